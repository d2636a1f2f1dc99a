"""A model as optimizers see it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import TaskError
from ...core.execution.workers import Workers
from ...core.problem import Problem
from ...core.trials import Trials, trial_seeds
from .declaration import Declaration
from .genome import Genome
from .model import Model
from .program import Program

# Keeps the table of states small, however many episodes there are.
_MOST_FLOATS = 2**20
# Roughly, for one instruction and one lane. It only sizes the pieces of a batch.
_INSTRUCTION_SECONDS = 4e-11


class ModelProblem(Problem):
    """Fitness is the mean score of a genome's episodes. Without seeds, the seed is 0.

    Args:
        lane_fields: The constants in which the trials of `means_by_trial` may differ.
    """

    is_trusted = takes_long_seeds = True

    def __init__(self, model: Any, workers: Workers, lane_fields: tuple[str, ...] = ()) -> None:
        self._workers, self._genome = workers, Genome(model, lane_fields)
        self._program = self._genome.program
        self.lower, self.upper = np.full(self._genome.size, -1.0), np.full(self._genome.size, 1.0)
        self.noisy = self._program.draws
        self.has_hint = self._genome.controller is not None or hasattr(model, "hint")
        self.breakthrough_fitness, self.may_have_plateau = model.breakthrough_fitness, self.has_hint
        self.evaluation_budget = model.evaluation_budget
        network = self._genome.controller and self._genome.controller.network
        if network and any(layer.is_dynamic for layer in network.layers.values()):
            self.connections = self._genome.weight_genes

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        return self.means_by_trial("fitness", genomes, [seeds], [self._program.model])[0]["fitness"]

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return the mean length of each genome's episodes, and the means of the model's own measures."""
        return self.means_by_trial("measures", genomes, [seeds], [self._program.model])[0]

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks."""
        return self._genome.hinted(self.uniform(rng, count))

    def means_by_trial(
        self, read: str, genomes: FloatArray, seeds: Sequence[IntArray | None], trials: Sequence[Any]
    ) -> list[dict[str, FloatArray]]:
        """Return the "fitness" or the "measures" of genomes in each trial, which has its own seeds."""
        columns = [np.zeros(len(genomes), np.int64) if each is None else each for each in seeds]
        parameters = self._genome.parameters(genomes)
        return episode_means(self._program, read, parameters, np.column_stack(columns), trials, self._workers)


class ModelTrials(Trials):
    """Plays all the trials that differ only in numbers in one batch, each in its own lanes."""

    def _problems(self, task: Any, workers: Workers) -> list[Problem]:
        self._variants = task.variants()
        # A number that decides a size cannot differ between lanes.
        for kinds in ((float, int), (float,), ()):
            try:
                self._groups = [
                    (places, ModelProblem(self._variants[places[0]], workers, names))
                    for places, names in _groups(self._variants, kinds if task.compiled else ())
                ]
                break
            except TaskError:
                if not kinds:
                    raise
        by_place = {place: problem for places, problem in self._groups for place in places}
        return [by_place[place] for place in range(len(self._variants))]

    def _scores(self, genomes: FloatArray, seeds: IntArray | None) -> list[dict[str, FloatArray]]:
        return self._by_trial("fitness", genomes, seeds)

    def _measures(self, genomes: FloatArray, seeds: IntArray | None) -> list[dict[str, FloatArray]]:
        return self._by_trial("measures", genomes, seeds)

    def _by_trial(
        self, read: str, genomes: FloatArray, seeds: IntArray | None
    ) -> list[dict[str, FloatArray]]:
        found: dict[int, dict[str, FloatArray]] = {}
        for places, problem in self._groups:
            own = [None if seeds is None else trial_seeds(seeds, place) for place in places]
            trials = [self._variants[place] for place in places]
            found.update(zip(places, problem.means_by_trial(read, genomes, own, trials), strict=True))
        return [found[place] for place in range(len(found))]


def _groups(variants: list[Any], kinds: tuple[type, ...]) -> list[tuple[list[int], tuple[str, ...]]]:
    """Return the trials that differ only in constants of these types, and the names of those constants."""
    first = vars(variants[0])
    differing = [name for name in first if any(vars(each)[name] != first[name] for each in variants)]
    own = [name for name in differing if name == "dt" or name not in Model.model_fields]
    numbers = [
        name
        for name in own
        if any(all(type(vars(each)[name]) is kind for each in variants) for kind in kinds)
    ]
    groups: dict[Any, list[int]] = {}
    for place, variant in enumerate(variants):
        others = repr([vars(variant)[name] for name in differing if name not in numbers])
        groups.setdefault((others, Declaration.computed_parts(variant)), []).append(place)
    return [(places, tuple(numbers) if len(places) > 1 else ()) for places in groups.values()]


def episode_means(
    program: Program,
    read: str,
    parameters: FloatArray,
    seeds: IntArray,
    trials: Sequence[Any],
    workers: Workers,
) -> list[dict[str, FloatArray]]:
    """Return, for each trial, each genome's means of what the program's method `read` gives of its episodes.

    Args:
        parameters: A row for each genome.
        seeds: Shape `(genomes, trials)`.
        trials: Models that differ from the program's in its `lane_fields` at most.
    """
    model, count, step = program.model, len(parameters), program.stage("step")
    episodes = model.episodes if program.draws else 1
    constants = np.array([[getattr(trial, name) for name in program.lane_fields] for trial in trials], float)
    means: list[dict[str, FloatArray]] = [{} if count else {"fitness": np.empty(0)} for _ in trials]
    each = len(trials) * episodes
    most = max(1, _MOST_FLOATS // (each * program.rows)) if step.cost else 1

    def play(start: int, stop: int) -> None:
        for first in range(start, stop, most):
            if not step.cost:
                workers.pause()
            some = slice(first, min(first + most, stop))
            ends = program.ends(
                parameters[some], program.starts(seeds[some], episodes, constants), model.steps
            )
            by_trial = ends.reshape(-1, len(trials), episodes, program.rows)
            for place, trial in enumerate(trials):
                for name, values in getattr(program, read)(by_trial[:, place], trial).items():
                    mean = np.ascontiguousarray(values).sum(axis=1) / episodes
                    means[place].setdefault(name, np.full(count, np.nan))[some] = mean

    # Plain Python costs nothing here, and so keeps to one thread, as a debugger wants.
    workers.run(play, count, each * model.steps * step.cost * _INSTRUCTION_SECONDS, -(-step.lanes // each))
    return means
