"""What a search reports: one `Generation` at a time, and a `Summary` when it stops."""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self

import numpy as np

from .arrays import ENVIRONMENT_STEPS, FloatArray, IntArray


class StopReason(StrEnum):
    """Why a search ended."""

    TARGET_FITNESS = "target_fitness"
    MAX_GENERATIONS = "max_generations"
    MAX_GENERATIONS_AFTER_BREAKTHROUGH = "max_generations_after_breakthrough"
    MAX_EVALUATIONS = "max_evaluations"
    MAX_ENVIRONMENT_STEPS = "max_environment_steps"
    MAX_SECONDS = "max_seconds"
    EXTINCT = "extinct"
    POPULATION_CEILING = "population_ceiling"
    CONVERGED = "converged"
    INTERRUPTED = "interrupted"
    CANCELLED = "cancelled"


class _Record:
    """Makes `==` work on dataclasses that hold arrays."""

    __slots__ = ()

    def __eq__(self: Any, other: object) -> bool:
        names = [each.name for each in fields(self)]
        if type(other) is not type(self):
            return NotImplemented
        pairs = ((getattr(self, name), getattr(other, name)) for name in names)
        return all(
            np.array_equal(ours, theirs) if np.ndarray in (type(ours), type(theirs)) else ours == theirs
            for ours, theirs in pairs
        )


@dataclass(slots=True, eq=False)
class Generation(_Record):
    """One generation of a search. An infinite fitness means that none was finite.

    Fitness has the task's own sign, so on one that `minimizes` the best is the least.

    Attributes:
        index: 0 for the initial population.
        best_fitness: The best of the whole search so far.
        generation_best: The best of this generation.
        mean_fitness: The mean over this generation's finite fitnesses.
        std_fitness: Their standard deviation.
        population_size: The individuals in this generation.
        evaluations: Fitness calls so far.
        gradient_steps: Gradient steps so far.
        non_finite: Fitness calls so far that gave NaN or an infinity.
        phase: 1, or 2 from the breakthrough generation on.
        best_genome: The genome of `best_fitness` if it changed in this generation.
        details: The algorithm's own figures, such as `births`, and any `environment_steps`.
        population: `(population_size, genes)` genomes, with `record_population`.
        fitness: Each individual's fitness, with `record_population` or `record_lineage`.
        parents: Each individual's parent as a row of the generation before, or -1, with `record_lineage`.
    """

    index: int
    best_fitness: float
    generation_best: float
    mean_fitness: float
    std_fitness: float
    population_size: int
    evaluations: int
    gradient_steps: int
    non_finite: int
    phase: int
    best_genome: FloatArray | None = None
    details: dict[str, float] = field(default_factory=dict)
    population: FloatArray | None = None
    fitness: FloatArray | None = None
    parents: IntArray | None = None

    @property
    def environment_steps(self) -> int:
        """The steps of all episodes so far, or 0 if the task counts none."""
        return int(self.details.get(ENVIRONMENT_STEPS, 0))


@dataclass(eq=False, kw_only=True)
class Summary(_Record):
    """How a search ended.

    Attributes:
        stop_reason: Why it ended.
        best_fitness: The winner's fitness; on a noisy task, its score on fresh seeds.
        best_genome: The winner, or `None` if no fitness was finite.
        generations: The index of the last generation.
        evaluations: Every fitness call, whatever it was for.
        environment_steps: The steps of all their episodes, or 0 if the task counts none.
        gradient_steps: Every gradient step.
        non_finite: Fitness calls that gave NaN or an infinity.
        breakthrough_generation: The first generation above the task's plateau, if any.
        long_run_fitness: The winner's fitness over a run twenty times as long, if the task has a horizon.
        evaluation_budget: The evaluations that it was allowed, if its spec set no limit.
        best_details: The algorithm's figures on the winner, such as its own `evaluations`.
        measures: The task's named measures of the winner. One that is undefined for it is left out.
    """

    stop_reason: StopReason
    best_fitness: float
    best_genome: FloatArray | None
    generations: int
    evaluations: int
    environment_steps: int = 0
    gradient_steps: int
    non_finite: int
    breakthrough_generation: int | None
    long_run_fitness: float | None = None
    evaluation_budget: int | None = None
    best_details: dict[str, float] = field(default_factory=dict)
    measures: dict[str, float] = field(default_factory=dict)

    @classmethod
    def up_to(cls, last: Generation, best_genome: FloatArray | None, breakthrough: int | None) -> Self:
        """Sum up a search that was interrupted after its generation `last`."""
        shared: dict[str, Any] = {
            each.name: getattr(last, each.name) for each in fields(cls) if hasattr(last, each.name)
        }
        shared["best_genome"] = best_genome
        return cls(
            **shared,
            stop_reason=StopReason.INTERRUPTED,
            generations=last.index,
            breakthrough_generation=breakthrough,
        )

    def scalars(self) -> dict[str, Any]:
        """Return the fields that hold a single value, or `None`."""
        values = {
            each.name: getattr(self, each.name) for each in fields(Summary) if each.name != "best_genome"
        }
        return {name: value for name, value in values.items() if not isinstance(value, dict)}
