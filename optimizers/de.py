"""Differential evolution, rand/1/bin (Storn and Price, 1997)."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..core.lazy import deferred
from ..core.limits import MAX_POPULATION
from ..core.problem import Problem
from .base import Context, Population
from .descent import InitialWeight, idle_initial_weight, small_genomes
from .population import PopulationOptimizer, PopulationSpec

de_kernels = deferred("evowalk.optimizers.de_kernels")


class DeSpec(PopulationSpec):
    """Each individual is challenged by its cross with a + F·(b − c), for three others drawn at random."""

    kind: Literal["de"] = "de"
    population_size: int = Field(50, ge=4, le=MAX_POPULATION, description="Individuals in a generation.")
    differential_weight: float = Field(0.5, ge=0, le=2, description="F, the scale of the difference.")
    crossover_rate: float = Field(
        0.2, ge=0, le=1, description="CR, the chance that a gene comes from the mutant. One always does."
    )
    initial_weight: InitialWeight = 0.5

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        return idle_initial_weight(problem)

    def optimizer(self, context: Context) -> "De":
        return De(self, context)


class De(PopulationOptimizer[DeSpec]):
    """A trial takes its parent's place if it is at least as fit."""

    is_trusted = True
    saved = ("genomes", "fitness")

    def __init__(self, spec: DeSpec, context: Context) -> None:
        super().__init__(spec, context)
        self.genomes = np.empty((0, 0))
        self.fitness = np.empty(0)
        self._rows = np.arange(max(spec.population_size, len(self.starts)))

    def draw(self) -> FloatArray:
        if not self.problem.hints.genes_are_weights or self.spec.initialization != "uniform":
            return super().draw()
        # The paper compares DE with CEA and RTRL, so it starts from the same small weights.
        spec = self.spec
        return self.with_starts(
            small_genomes(self.problem, self.rng, spec.population_size, spec.initial_weight)
        )

    def ask(self) -> FloatArray:
        if self.progress.generation == 0:
            return self.draw()
        # On a noisy task the parents run again too, or a lucky one would never be replaced.
        return np.concatenate([self._trials(), self.genomes]) if self.problem.noisy else self._trials()

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        if self.progress.generation == 0:
            self.genomes, self.fitness = genomes, fitness
            return Population(genomes, fitness)
        to_beat = self.fitness
        if self.problem.noisy:
            (genomes, _), (fitness, to_beat) = np.split(genomes, 2), np.split(fitness, 2)
        de_kernels.keep_winners(self.genomes, to_beat, genomes, fitness)
        self.genomes, self.fitness = genomes, fitness
        return Population(genomes, fitness, self._rows[: len(genomes)])

    def describe(self, row: int) -> dict[str, float]:
        """Count the evaluations spent on the winner's place in the population."""
        return {"evaluations": self.progress.generation + 1, "gradient_steps": 0}

    def _trials(self) -> FloatArray:
        spec, problem, trials = self.spec, self.problem, np.empty_like(self.genomes)
        settings = (spec.differential_weight, spec.crossover_rate, problem.lower, problem.upper)
        de_kernels.fill_trials(self.genomes, self._held, *settings, trials)
        return trials
