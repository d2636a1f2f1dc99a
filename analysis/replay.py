"""`evowalk.replay`: runs one episode of a search's winner or of a circuit."""

import logging
import math
from typing import Any

from ..core.arrays import FloatArray
from ..core.errors import EvowalkError, TaskError, described
from ..core.execution.workers import Workers
from ..core.lazy import deferred
from ..core.problem import TaskSpec
from ..envs.replay import Replay
from ..envs.walker.circuit import Circuit
from ..searches.run import score
from .sources import checked_seed, controller_in, files_among, trial_of

_replay_circuit = deferred("evowalk.envs.walker.replay:replay_circuit")


def replay(
    source: Any, /, *, seed: int = 0, trial: int | None = None, row: int | None = None, **changes: Any
) -> Replay:
    """Run a search's best controller, or a circuit, for one episode.

    Args:
        source: A result, a stored search as `Client.get` returns it, a circuit, a study's table or one of
            its `rows`, or the path of a result, a `.ns` file or a table.
        seed: The random seed of a noisy task, such as `gym`.
        trial: Which of the task's trials to run, counted from 1; by default the first.
        row: Which search of a table, by its column `row`; by default the best.
        changes: Fields of the task to change, such as `rules="one_way"` or `steps=10_000`. With a circuit,
            `task` is the model to put it in, in place of the walker.

    Raises:
        InputError: The source cannot be read, holds no controller, or does not suit the changes.
    """
    seed, inputs = checked_seed(seed), tuple(files_among([source, changes]))
    source = controller_in(source, row, trial, changes.pop("task", None))
    if isinstance(source, Circuit):
        episode: Replay = _replay_circuit(source, changes, seed)
    else:
        episode = replay_search(*trial_of(source, seed, trial, changes))
    episode.inputs = inputs
    return episode


def replay_search(task: TaskSpec, genome: FloatArray, seed: int) -> Replay:
    """Return the episode of a genome on a task without trials."""
    try:
        episode = task.replay(genome, seed)
        if not isinstance(episode, Replay):
            raise TaskError(f"the replay of '{task.kind}' is no evowalk.Replay; return one from `replay`")
        if _inherits_replay(task):
            _score_anew(episode, task, genome, seed)
    except Exception as error:
        if isinstance(error, EvowalkError) or not task.stamp():
            raise
        raise TaskError(f"the replay of '{task.kind}' {described(error)}") from error
    episode.task = task
    return episode


def _inherits_replay(task: TaskSpec) -> bool:
    """Return whether a subclass has changed the task's problem since its replay was written."""
    latest = next(vars(each) for each in type(task).__mro__ if vars(each).keys() & {"problem", "replay"})
    return "replay" not in latest


def _score_anew(episode: Replay, task: TaskSpec, genome: FloatArray, seed: int) -> None:
    fitness = score([genome], task, Workers(1), seed)["fitness"].item()
    if not math.isclose(fitness, episode.fitness, abs_tol=1e-12):
        logging.getLogger("evowalk").warning(
            "'%s' scores this genome %.6g, but the episode is its parent class's, which scores it %.6g. "
            "Give the class a method `replay` to show its own.",
            *(task.kind, fitness, episode.fitness),
        )
        episode.fitness = fitness
