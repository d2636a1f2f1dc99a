"""A model as optimizers see it."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import TaskError
from ...core.execution.workers import Workers
from ...core.problem import Problem
from ...core.trials import Trials, trial_seeds
from ...core.variants import Variants
from .declaration import Declaration
from .gait import gait_of
from .genome import Genome
from .model import Model
from .program import Program

# Keeps the table of states small, however many episodes there are.
_MOST_FLOATS = 2**20
# Roughly, for one instruction and one lane. It only sizes the pieces of a batch.
_INSTRUCTION_SECONDS = 4e-11
# The `constants` of a program without `lane_fields`.
NO_CONSTANTS = np.empty((1, 0))
# Those of every model's numbers that only its steps read.
_STEP_FIELDS = ("dt", "noise", "start_state_spread", "modulation_amplitude", "modulation_period")
# These only set parameters, so that one program can serve all their values.
_GATE_FIELDS = ("lesions", "clamps", "cut_connections")


class ModelProblem(Problem):
    """Fitness is the mean score of a genome's episodes. Without seeds, the seed is 0.

    Args:
        numbers: The constants in which the variants of `means` differ, with each variant's value.
        program: See `Genome`.
    """

    is_trusted = takes_long_seeds = True

    def __init__(
        self, model: Any, workers: Workers, numbers: Mapping[str, FloatArray] = {}, program: Any = None
    ) -> None:
        self._workers, self._genome = workers, Genome(model, tuple(numbers), program)
        self.program = self._genome.program
        self.constants = np.column_stack([*numbers.values()]) if numbers else NO_CONSTANTS
        self.lower, self.upper = np.full(self._genome.size, -1.0), np.full(self._genome.size, 1.0)
        self.noisy = self.program.draws
        self.has_hint = self._genome.controller is not None or hasattr(model, "hint")
        self.breakthrough_fitness, self.may_have_plateau = model.breakthrough_fitness, self.has_hint
        self.evaluation_budget = model.evaluation_budget
        self.combined_measures = ("steady_velocity",) if gait_of(model) else ()

    @cached_property
    def connections(self) -> Any:
        """The hint that marks a CTRNN's weights."""
        network = self._genome.controller and self._genome.controller.network
        is_ctrnn = network and any(layer.is_dynamic for layer in network.layers.values())
        return self._genome.weight_genes if is_ctrnn else None

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> FloatArray:
        """Return the `(n,)` fitness of C-ordered `(n, genes)` genomes."""
        return self.means("fitness", genomes, _column(seeds, len(genomes)))["fitness"][:, 0]

    def measure(self, genomes: FloatArray, seeds: IntArray | None = None) -> dict[str, FloatArray]:
        """Return the mean length of each genome's episodes, and the means of the model's own measures."""
        means = self.means("measures", genomes, _column(seeds, len(genomes)))
        return {name: values[:, 0] for name, values in means.items()}

    def hint(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Draw centre-crossing networks."""
        return self._genome.hinted(self.uniform(rng, count))

    def means(self, read: str, genomes: FloatArray, seeds: IntArray) -> dict[str, FloatArray]:
        """Return the "fitness", "measures" or "scores" by genome and variant, as `seeds` are."""
        parameters = self._genome.parameters(genomes)
        return episode_means(self.program, read, parameters, seeds, self.constants, self._workers)

    def parameters(self, genomes: FloatArray) -> FloatArray:
        """Return genes as the program takes them."""
        return self._genome.parameters(genomes)


class ModelTrials(Trials):
    """Plays all the trials that differ only in numbers in one batch, each in its own lanes."""

    def _problems(self, task: Any, workers: Workers) -> list[Problem]:
        self._batches = batch_problems(Variants(task.variants()), workers)
        by_place = {place: problem for places, problem in self._batches for place in places.tolist()}
        return [by_place[place] for place in range(len(by_place))]

    def _scores(self, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        return self._by_trial("fitness", genomes, seeds)

    def _measures(self, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        return self._by_trial("measures", genomes, seeds)

    def _by_trial(self, read: str, genomes: FloatArray, seeds: IntArray | None) -> dict[str, FloatArray]:
        shape = len(genomes), len(self._trials)
        found: dict[str, FloatArray] = defaultdict(partial(np.full, shape, np.nan))
        for places, problem in self._batches:
            own = trial_seeds(_column(seeds, len(genomes)), places * (seeds is not None))
            for name, values in problem.means(read, genomes, own).items():
                found[name][:, places] = values
        return dict(found)


def batch_problems(variants: Variants, workers: Workers) -> list[tuple[IntArray, ModelProblem]]:
    """Return as few problems as can play these variants, each with the places of its own."""

    def problems(*kinds: type) -> list[tuple[IntArray, ModelProblem]]:
        found = []
        programs: dict[Any, Program] = {}
        is_shared = cache(lambda program: not program.may_read(_GATE_FIELDS))
        for task, places, numbers in variants.batches(kinds):
            others = [value for name, value in vars(task).items() if name not in (*_GATE_FIELDS, *numbers)]
            is_gated = any(getattr(task, name) for name in _GATE_FIELDS)
            key = repr(others), *numbers, is_gated, Declaration.computed_parts(task)
            known = programs[key] if key in programs and is_shared(programs[key]) else None
            found.append((places, problem := ModelProblem(task, workers, numbers, known)))
            programs.setdefault(key, problem.program)
        return found

    # A number that decides a size cannot differ between lanes.
    for kinds in ((float, int), (float,)):
        with suppress(TaskError):
            return problems(*kinds)
    return problems()


def batch_fields(model: Any) -> set[str]:
    """Return the numbers that a model's steps read, but for those that its declarations depend on."""
    fields = {name: getattr(model, name) for name in type(model).model_fields}
    numbers = {
        name
        for name, value in fields.items()
        if type(value) in (float, int) and (name in _STEP_FIELDS or name not in Model.model_fields)
    }

    def can_declare_without(name: str) -> bool:
        lacking = model.model_copy()
        vars(lacking).clear()
        vars(lacking).update({key: value for key, value in fields.items() if key != name})
        try:
            return Declaration.computed_parts(lacking) == parts
        except AttributeError:
            return False

    # What a model has worked out beforehand would be the first variant's in every lane.
    is_prepared = model.__pydantic_post_init__ or not all(
        hasattr(type(model), name) for name in vars(model).keys() - fields
    )
    if is_prepared or not model.compiled:
        return set()
    parts = Declaration.computed_parts(model)
    return numbers if parts == repr([]) else set(filter(can_declare_without, numbers))


def episode_means(
    program: Program,
    read: str,
    parameters: FloatArray,
    seeds: IntArray,
    constants: FloatArray,
    workers: Workers,
    episodes: int | None = None,
) -> dict[str, FloatArray]:
    """Return the means over episodes of what the program's method `read` gives, by genome and variant.

    Args:
        parameters: A row for each genome.
        seeds: Shape `(genomes, variants)`.
        constants: For each variant, or once for all, a row of the program's `lane_fields`.
        episodes: How many to average; by default, as many as the model says.
    """
    count, flat_seeds = episodes or (program.model.episodes if program.draws else 1), seeds.ravel()
    means: dict[str, FloatArray] = {} if seeds.size else {"fitness": np.empty(0)}

    def play(some: slice) -> None:
        genomes, variants = np.divmod(np.arange(some.start, some.stop), seeds.shape[1])
        starts = program.starts(flat_seeds[some], count, constants[variants % len(constants)])
        ends = program.ends(parameters[genomes], starts, program.model.steps, read != "fitness")
        for name, values in getattr(program, read)(ends).items():
            if name not in means:
                means.setdefault(name, np.full(seeds.size, np.nan))
            means[name][some] = np.ascontiguousarray(values).reshape(-1, count).sum(axis=1) / count

    in_pieces(program, play, seeds.size, count, workers)
    return {name: values.reshape(seeds.shape) for name, values in means.items()}


def in_pieces(
    program: Program, play: Callable[[slice], None], count: int, episodes: int, workers: Workers
) -> None:
    """Call `play` on slices that cover `count` items, each of which takes some `episodes`."""
    step = program.stage("step")
    most = max(1, _MOST_FLOATS // (episodes * program.rows)) if step.cost else 1

    def work(start: int, stop: int) -> None:
        for first in range(start, stop, most):
            if not step.cost:
                workers.pause()
            play(slice(first, min(first + most, stop)))

    # Plain Python costs nothing here, and so keeps to one thread, as a debugger wants.
    seconds = episodes * program.model.steps * step.cost * _INSTRUCTION_SECONDS
    workers.run(work, count, seconds, -(-step.lanes // episodes))


def _column(seeds: IntArray | None, count: int) -> IntArray:
    return np.zeros((count, 1), np.int64) if seeds is None else seeds[:, None]
