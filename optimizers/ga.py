"""The genetic algorithm of Seys and Beer, "Evolving Walking: The Anatomy of an Evolutionary Search"."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.limits import MAX_POPULATION
from ..core.problem import Problem
from .base import Context, Population
from .population import MutationSpec, PopulationOptimizer, Variance, kernels, recombination

# Up to this size, a population is ranked sooner by counting than by sorting.
_FEW = 128


class GaSpec(MutationSpec):
    """Elites, rank-based selection and mutation, with crossover or hill climbing if asked for."""

    kind: Literal["ga"] = "ga"
    late_mutation_variance: Variance | None = Field(
        None, description="Mutation variance after the breakthrough. The paper's two-phase GA uses 0.05."
    )
    late_population_size: int | None = Field(
        None, ge=1, le=MAX_POPULATION, description="Population size after the breakthrough."
    )
    elites: int = Field(1, ge=0, le=MAX_POPULATION, description="How many of the best are copied unchanged.")
    selection_pressure: float = Field(
        1.1, ge=1, le=2, description="Children that the best expects; the worst expects 2 minus this."
    )
    ties: Literal["position", "random"] = Field(
        "position", description="Rank equals by their place in the population (elites first), or at random."
    )
    crossover: Literal["none", "uniform", "two_point"] = Field(
        "none", description="Take each gene from either parent, or those between two cuts from the second."
    )
    crossover_probability: float = Field(
        0.5, ge=0, le=1, description="The chance that a child is crossed, in place of being mutated."
    )
    hill_climbing: bool = Field(
        False,
        description="Select a whole population by rank, mutate each, and keep the parent if its child is "
        "worse. There are then no elites and no crossover.",
    )

    @model_validator(mode="after")
    def _require_children(self) -> Self:
        for name in ("population_size", "late_population_size"):
            size = getattr(self, name)
            if size is not None and size <= self.elites and not self.hill_climbing:
                raise InputError(name, f"must exceed elites ({self.elites}); raise it, or lower elites")
        return self

    @property
    def largest_population(self) -> int:
        return max(self.population_size, self.late_population_size or 0)

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        late = (
            ("late_mutation_variance", "late_population_size")
            if problem.hints.breakthrough_fitness is None
            else ()
        )
        idle = dict.fromkeys(late, "this task has no breakthrough")
        if self.hill_climbing:
            unused = ("elites", "crossover", "crossover_probability")
            return idle | dict.fromkeys(unused, "hill climbing only selects and mutates")
        if self.crossover == "none":
            idle["crossover_probability"] = "crossover is not 'uniform' or 'two_point'"
        elif self.crossover == "two_point" and problem.genes == 1:
            idle["crossover"] = "one gene cannot be cut"
        return idle

    def optimizer(self, context: Context) -> "Ga":
        return (HillClimbing if self.hill_climbing else Ga)(self, context)


class Ga(PopulationOptimizer[GaSpec]):
    """Each generation is the elites, then the children: in their parents' order of rank, unless crossed."""

    is_trusted = True
    saved = ("genomes", "fitness", "parents")

    def __init__(self, spec: GaSpec, context: Context) -> None:
        super().__init__(spec, context)
        self.genomes = np.empty((0, 0))
        self.fitness = np.empty(0)
        self.parents: IntArray | None = None
        self._ranks = np.empty(_FEW, np.int64)
        # An elite keeps its fitness, unless luck may have had a part in it.
        self._known = 0 if self.problem.noisy else spec.elites

    def ask(self) -> FloatArray:
        spec = self.spec
        if self.progress.generation == 0:
            self.genomes = self.draw()
            return self.genomes
        parents, variance = self._select(spec.elites)
        if spec.crossover != "none":
            self.rng.shuffle(parents[spec.elites :])
        before, self.genomes = self.genomes, self.mutated(self.genomes, parents, variance, spec.elites)
        if spec.crossover != "none":
            how = self._held, spec.crossover_probability, spec.crossover == "two_point"
            recombination.cross(before, parents[spec.elites :], *how, self.genomes[spec.elites :])
        return self.genomes[self._known :]

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        if self.parents is None:
            self.fitness = fitness
        else:
            self.fitness = self.fitness[self.parents]
            self.fitness[self._known :] = fitness
        return Population(self.genomes, self.fitness, self.parents)

    def _select(self, elites: int) -> tuple[IntArray, float]:
        """Choose the next generation's parents, and return them with this phase's mutation variance."""
        spec = self.spec
        size, variance = spec.population_size, spec.mutation_variance
        if self.progress.breakthrough_generation is not None:
            size = spec.late_population_size or size
            variance = variance if spec.late_mutation_variance is None else spec.late_mutation_variance
        self.parents = parents = np.empty(size, np.int64)
        kernels.select_by_rank(self._ranking(), elites, spec.selection_pressure, self.rng.random(), parents)
        return parents, variance

    def _ranking(self) -> IntArray:
        if self.spec.ties == "random":
            return np.lexsort((self.rng.random(len(self.fitness)), -self.fitness))
        if len(self.fitness) <= _FEW:
            kernels.rank_few(self.fitness, self._ranks)
            return self._ranks[: len(self.fitness)]
        return (-self.fitness).argsort(kind="stable")


class HillClimbing(Ga):
    """Each selected parent has a mutated child, which takes its place unless it is worse."""

    is_trusted = True
    saved = Ga.saved

    def ask(self) -> FloatArray:
        if self.progress.generation == 0:
            return super().ask()
        children = self.mutated(self.genomes, *self._select(elites=0))
        # On a noisy task the parents run again too, or a lucky one would never be replaced.
        return np.concatenate([children, self.genomes]) if self.problem.noisy else children

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        if self.parents is None:
            return super().tell(genomes, fitness)
        size = len(self.parents)
        to_beat = (fitness[size:] if self.problem.noisy else self.fitness)[self.parents]
        is_worse = fitness[:size] < to_beat
        self.genomes = np.where(is_worse[:, None], self.genomes[self.parents], genomes[:size])
        self.fitness = np.maximum(fitness[:size], to_beat)
        return Population(self.genomes, self.fitness, self.parents)
