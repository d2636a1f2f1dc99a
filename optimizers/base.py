"""What every algorithm provides, and what the search loop gives it in return."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.generation import StopReason
from ..core.kinds import KindSpec, Unloaded
from ..core.problem import Problem
from ..core.spec import Spec
from .starts import SIGMA_STEP, sample_around


@dataclass
class Progress:
    """A search's counters and its best so far. An optimizer reads them, and adds only to `gradient_steps`.

    In a new stage, `evaluations`, `non_finite` and both kinds of steps go on counting. All else starts
    afresh, and `earlier_generations` is the number of generations in the stages before.
    """

    generation: int = 0
    evaluations: int = 0
    gradient_steps: int = 0
    non_finite: int = 0
    best_fitness: float = -math.inf
    best_genome: FloatArray | None = None
    best_details: dict[str, float] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)
    best_generation: int = -1
    breakthrough_generation: int | None = None
    earlier_generations: int = 0
    environment_steps: int = 0

    @property
    def index(self) -> int:
        """The index, in the whole search, of the generation under way."""
        return self.earlier_generations + self.generation


class Population(NamedTuple):
    """A finished generation. The loop keeps the arrays, so do not change them afterwards.

    Attributes:
        genomes: `(n, genes)`.
        fitness: `(n,)`.
        parents: Each one's parent as a row of the generation before, or -1.
        details: The algorithm's own figures for this generation.
    """

    genomes: FloatArray
    fitness: FloatArray
    parents: IntArray | None = None
    details: dict[str, float] | None = None


class Contender(NamedTuple):
    """A genome that may be a noisy search's best.

    Attributes:
        genome: It is scored on fresh seeds.
        paired_seeds: If set, it and the best so far are both scored on this many, so that luck counts less.
    """

    genome: FloatArray
    paired_seeds: int = 0


class Context(NamedTuple):
    """What an optimizer works with.

    Attributes:
        problem: Bounds and optional knowledge. Fitness comes through `ask` and `tell` only.
        rng: The one source of randomness; the loop saves its state.
        progress: Counters and the best so far.
        starts: `(k, genes)` genomes that the user wants in the initial population; often none. In a
            later stage they are the last population of the stage before, best first.
        target_fitness: The fitness at which the search will stop, if any.
    """

    problem: Problem
    rng: np.random.Generator
    progress: Progress
    starts: FloatArray
    target_fitness: float | None


class AlgorithmSpec(KindSpec):
    """The settings of an algorithm. Only `optimizer` is required. Validating one loads no compiler."""

    role = "algorithm"
    # Whether it needs every bound to be finite.
    needs_bounds: ClassVar[bool] = True

    @abstractmethod
    def optimizer(self, context: Context) -> "Optimizer[Any]":
        """Start the algorithm, or raise an `InputError` if it does not suit the problem."""

    @property
    def largest_population(self) -> int:
        """The most individuals that it holds at once."""
        return 1

    def required_population(self, problem: Problem) -> int:
        """How many must fit within the limit on genes, which is checked before any is allocated."""
        return self.largest_population

    @property
    def follows_gradient(self) -> bool:
        """Whether it may use a task's gradient."""
        return True

    def default_evaluations(self, problem: Problem) -> int:
        """The budget of a search that sets no limit."""
        return max(problem.hints.evaluation_budget, 20 * self.largest_population)

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        """Return the reason for each field that can have no effect. A new search must leave those alone."""
        return {}


class UnloadedAlgorithm(Unloaded, AlgorithmSpec):
    """An algorithm whose class is not here."""

    model_config = Unloaded.model_config

    def optimizer(self, context: Context) -> "Optimizer[Any]":
        return self.loaded().optimizer(context)


SpecT = TypeVar("SpecT", bound=AlgorithmSpec)


class Optimizer(ABC, Generic[SpecT]):
    """An algorithm that asks for fitness and is told it. A generation may take several such rounds.

    Attributes:
        saved: The attributes that make up its state, between any two calls. Each holds plain data:
            `None`, numbers, strings, arrays, and lists or string-keyed dicts of these. A class that
            does not list them has all of its attributes saved.
        saved_records: The attributes that hold a dataclass of plain data, a list of them or
            `None`, each with that dataclass.
        is_trusted: Spares the checks of what `ask` and `tell` return, which must then be C-ordered float64
            arrays within the bounds. A subclass does not inherit it.
        stop_reason: Set it to end the search with the current generation.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    saved_records: ClassVar[dict[str, type]] = {}
    is_trusted: ClassVar[bool] = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.is_trusted = vars(cls).get("is_trusted", False)

    def __init__(self, spec: SpecT, context: Context) -> None:
        self.spec = spec
        self.problem, self.rng, self.progress, self.starts, self.target_fitness = context
        self.stop_reason: StopReason | None = None
        if self.problem.centre is not None:
            if spec.needs_bounds and not self.problem.is_bounded:
                reason = f"'{spec.kind}' needs two bounds for every gene; give them, or use 'auto' or 'cmaes'"
                raise InputError("kind", reason)
            if not len(self.starts):
                self.starts = np.array([self.problem.centre])

    @abstractmethod
    def ask(self) -> FloatArray:
        """Return one or more C-ordered genomes to evaluate, all finite and within the bounds."""

    @abstractmethod
    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population | None:
        """Take the fitness of what was asked, in which NaN and infinities have become minus infinity.

        Returns:
            The generation, if this round completes one.
        """

    def note_measures(self, measures: dict[str, FloatArray]) -> None:
        """Take the measures that came with the fitness about to be told, if the task counts steps."""

    def challenger(self, fitness: FloatArray, top: int) -> int | None:
        """Return the row of the batch, about to be told, that becomes the search's best, if any."""
        return top if fitness[top] > self.progress.best_fitness else None

    def contender(self, population: Population, is_last: bool) -> Contender | None:
        """On a noisy problem, return what to re-evaluate after a generation, which may be the last."""
        if population.fitness.max(initial=-math.inf) > self.progress.best_fitness:
            return Contender(population.genomes[population.fitness.argmax()])
        return None

    def describe(self, row: int) -> dict[str, float]:
        """Return the result's figures on that row of the batch about to be told."""
        return {}

    @property
    def repeats(self) -> int:
        """How many equal runs of rows the batch last asked for has. If noisy, each gets its own seed."""
        return 1

    @property
    def observation_memory(self) -> float:
        """The weight that earlier observations keep in their statistics, when that batch's are added."""
        return 1.0

    @property
    def horizon(self) -> float:
        """The share of their limit at which that batch's episodes may stop. Below 1, no generation ends."""
        return 1.0

    @property
    def defers_target(self) -> bool:
        """Whether it has work left, such as pruning, even though the target fitness is reached."""
        return False

    @property
    def inherits(self) -> bool:
        """Whether its `starts` are the population of an earlier stage."""
        return self.progress.earlier_generations > 0

    def with_starts(self, genomes: FloatArray) -> FloatArray:
        """Put the user's starting genomes in the first rows of an initial population.

        If the task has a `sigma`, the other rows are drawn about the first of them.
        """
        if self.problem.sigma is not None and len(self.starts) and not self.inherits:
            genomes[:] = sample_around(self.problem, self.rng, self.starts[0], SIGMA_STEP, len(genomes))
        genomes[: len(self.starts)] = self.starts[: len(genomes)]
        return genomes

    def state(self) -> dict[str, Any]:
        """Return its state as plain data, which may share memory with it."""
        state = {name: getattr(self, name) for name in self.saved}
        if "saved" not in vars(type(self)):
            given = ("spec", "stop_reason", *Context._fields)
            own = {
                name: item for name, item in vars(self).items() if name not in given and item is not self.rng
            }
            state |= {name: item for name, item in own.items() if _is_state(item)}
        return state | {
            name: _each(getattr(self, name), lambda each: dict(vars(each))) for name in self.saved_records
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state`."""
        for name in self.saved if "saved" in vars(type(self)) else state:
            setattr(self, name, state[name])
        for name, kind in self.saved_records.items():
            setattr(self, name, _each(state[name], partial(_record, kind)))


def _is_state(item: object) -> bool:
    """Whether an attribute may change. A helper says that it does not, by `is_constant = True`."""
    is_given = isinstance(item, Spec | Problem | Context | Progress)
    return not (is_given or callable(item) or getattr(item, "is_constant", False))


def _each(value: Any, convert: Callable[[Any], Any]) -> Any:
    return [convert(each) for each in value] if isinstance(value, list) else value and convert(value)


def _record(kind: type, fields: dict[str, Any]) -> Any:
    return kind(**fields)
