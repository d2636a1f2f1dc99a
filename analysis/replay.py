"""Finds the controller in a result, a stored search or a circuit file, and runs it again."""

import logging
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from numbers import Integral
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, as_scores
from ..core.errors import EvowalkError, InputError, TaskError, described
from ..core.files import FileKind
from ..core.lazy import deferred
from ..core.problem import TaskSpec
from ..core.trials import trial_seeds
from ..core.workers import Workers
from ..envs.replay import Replay
from ..envs.walker.circuit import Circuit
from ..envs.walker.circuit_file import read_circuit
from ..envs.winner import winner_of
from ..searches.result import Result
from ..searches.studies.table import StudyTable
from .rerun import Finished

_replay_circuit = deferred("evowalk.envs.walker.replay:replay_circuit")
_JSON = FileKind("JSON", rb"\s*\{")


def replay(
    source: Any, /, *, seed: int = 0, trial: int | None = None, row: int | None = None, **changes: Any
) -> Replay:
    """Run a search's best controller, or a circuit, for one episode.

    Args:
        source: A result, a stored search as `Client.get` returns it, a circuit, a study's table, or the
            path of a result, a `.ns` file or a table.
        seed: Chooses the episode of a task that has chance in it, such as `gym`.
        trial: Which of the task's trials to run, counted from 1; by default the first.
        row: Which search of a table, by its column `row`; by default the best.
        changes: Fields of the task to change, such as `rules="one_way"` or `steps=10_000`.

    Raises:
        InputError: The source cannot be read, holds no controller, or does not suit the changes.
    """
    seed, inputs = checked_seed(seed), tuple(files_among([source, changes]))
    source = controller_in(source, row)
    if isinstance(source, Circuit):
        if trial is not None:
            raise InputError("trial", "a circuit has no trials; leave this out")
        episode: Replay = _replay_circuit(source, changes, seed)
    else:
        episode = _replay_search(*trial_of(source, seed, trial, changes))
    episode.inputs = inputs
    return episode


def checked_seed(seed: Any) -> int:
    """Return the seed of an episode."""
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError("seed", f"give a whole number from 0, not {seed!r}")
    return int(seed)


def files_among(values: Any) -> Iterator[Path]:
    """Yield the files that `values` name, in tables among them too."""
    for value in values:
        if isinstance(value, Mapping):
            yield from files_among(value.values())
        elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113
            yield Path(value).resolve()


def controller_in(source: Any, row: int | None) -> Any:
    """Return what a source stands for: a file's contents, and of a table one search."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        source = StudyTable.from_csv(path) if path.suffix.lower() == ".csv" else read_source(path)
    if isinstance(source, StudyTable):
        return Finished.of_row(source, source.position_of(row))
    if row is not None:
        raise InputError("row", "this goes with a study's table; leave it out")
    return source


def read_source(path: Path) -> Result | Circuit:
    """Read a result file or a circuit file."""
    # By content: circuit files go by many suffixes, and a result may have any name.
    is_json = path.suffix.lower() == ".json"
    with suppress(OSError):  # The reader says why.
        is_json = is_json or (path.stat().st_size > 0 and _JSON.fits(path))
    return Result.load(path, partial=True) if is_json else read_circuit(path)


def trial_of(
    source: Any, seed: int, trial: int | None, changes: dict[str, Any]
) -> tuple[TaskSpec, FloatArray, int]:
    """Return the changed task, the genome and the seed for one trial of a search's winner."""
    genome, stored = winner_of(source)
    if stored is None:
        raise InputError("source", f"give a result, a circuit or a file's path, not {short_repr(source)}")
    trials = stored.loaded().variants()
    if trial not in (None, *range(1, len(trials) + 1)):
        raise InputError("trial", f"give a number from 1 to {len(trials)}, not {trial!r}")
    for name in (
        sorted(changes.keys() & {"trials", "combine"}) if stored.has_trials or "trials" in changes else ()
    ):
        raise InputError(name, "a replay is of one trial; set that trial's fields themselves")
    if trial is None and len(trials) > 1:
        logging.getLogger("evowalk").warning(
            "This is trial 1 of %d. Choose another with --trial.", len(trials)
        )
    place = int(trial or 1) - 1
    task, genome, seed = trials[place].for_replay(**changes), np.array(genome), trial_seeds(seed, place)
    idle = task.idle_settings()
    for name in task.changed(*sorted(idle.keys() & changes.keys())):
        raise InputError(name, f"this has no effect, as {idle[name]}; leave it out")
    return task, genome, seed


def _replay_search(task: TaskSpec, genome: FloatArray, seed: int) -> Replay:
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
    with closing(task.problem(Workers(1))) as problem:
        scores = problem.evaluate(problem.checked([genome]), np.array([seed]) if problem.noisy else None)
    fitness = float(as_scores(scores, 1)["fitness"][0])
    if not math.isclose(fitness, episode.fitness, abs_tol=1e-12):
        logging.getLogger("evowalk").warning(
            "'%s' scores this genome %.6g, but the episode is its parent class's, which scores it %.6g. "
            "Give the class a method `replay` to show its own.",
            *(task.kind, fitness, episode.fitness),
        )
        episode.fitness = fitness
