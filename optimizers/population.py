"""What the algorithms with a population of fixed size share: its first draw, and the paper's mutation."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.lazy import deferred
from ..core.limits import MAX_POPULATION
from ..core.problem import Problem
from .base import AlgorithmSpec, Context, Optimizer

draws = deferred("evowalk.optimizers.draws")
kernels = deferred("evowalk.optimizers.kernels")
recombination = deferred("evowalk.optimizers.recombination")

Variance = Annotated[float, Field(ge=0, le=1e6)]


class PopulationSpec(AlgorithmSpec):
    """The size of the population, and how it is drawn."""

    population_size: int = Field(100, ge=1, le=MAX_POPULATION, description="Individuals in a generation.")
    initialization: Literal["uniform", "centre_crossing"] = Field(
        "uniform", description="Draw new genomes uniformly, or from the task's centre-crossing circuits."
    )

    @property
    def largest_population(self) -> int:
        return self.population_size

    @property
    def follows_gradient(self) -> bool:
        return False


class MutationSpec(PopulationSpec):
    """A population that changes by mutation."""

    mutation_variance: Variance = Field(
        0.5, description="Variance of a mutation's length, each gene's range being counted as 2."
    )


SpecT = TypeVar("SpecT", bound=PopulationSpec)


class PopulationOptimizer(Optimizer[SpecT]):
    """An optimizer with the operators of Seys and Beer, section 2."""

    def __init__(self, spec: SpecT, context: Context) -> None:
        super().__init__(spec, context)
        if spec.initialization == "centre_crossing" and not self.problem.hints.has_hint:
            raise InputError("initialization", "this task has no centre-crossing circuits; use 'uniform'")
        if len(self.starts) > spec.population_size and not self.inherits:
            raise InputError("population_size", f"raise it to hold all {len(self.starts)} initial_genomes")

    def draw(self) -> FloatArray:
        """Return a population of new genomes, or at first the one that an earlier stage left."""
        if self.inherits and self.progress.generation == 0:
            return self.starts.copy()
        problem, size = self.problem, self.spec.population_size
        if self.spec.initialization != "uniform":
            genomes = problem.hint(self.rng, size)
        elif self.progress.generation and type(problem).uniform is Problem.uniform:
            # The same numbers sooner, which is worth a compile only where every generation is drawn.
            kernels.fill_uniform(self._held, *problem.box, genomes := np.empty((size, problem.genes)))
        else:
            genomes = problem.uniform(self.rng, size)
        return self.with_starts(genomes) if self.progress.generation == 0 else genomes

    def mutated(
        self, genomes: FloatArray, parents: IntArray, variance: float, unchanged: int = 0
    ) -> FloatArray:
        """Return a child of each of the rows `parents`. The first `unchanged` are plain copies."""
        offspring = np.empty((len(parents), genomes.shape[1]))
        lower, upper = self.problem.lower, self.problem.upper
        kernels.mutate(genomes, parents, unchanged, self._held, math.sqrt(variance), lower, upper, offspring)
        return offspring

    @cached_property
    def _held(self) -> Any:
        return draws.hold(self.rng)
