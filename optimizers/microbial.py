"""Harvey's microbial genetic algorithm, with a generation's tournaments held at once."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..core.limits import MAX_POPULATION
from ..core.problem import Problem
from .base import Context, Population
from .population import MutationSpec, PopulationOptimizer, Variance, recombination


class MicrobialSpec(MutationSpec):
    """Individuals meet in pairs. The loser takes some of the winner's genes, and is mutated."""

    kind: Literal["microbial"] = "microbial"
    population_size: int = Field(100, ge=2, le=MAX_POPULATION, description="Individuals in a generation.")
    mutation_variance: Variance = Field(
        0.1, description=MutationSpec.model_fields["mutation_variance"].description
    )
    infection_rate: float = Field(
        0.5, ge=0, le=1, description="The chance that the loser takes any one gene of the winner."
    )
    deme_size: int | None = Field(
        None,
        ge=1,
        le=MAX_POPULATION,
        description="Individuals stand in a ring, and meet at most this far apart. By default, anywhere.",
    )

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        is_whole = (self.deme_size or 0) >= self.population_size - 1
        return {"deme_size": "it takes in the whole population"} if is_whole else {}

    def optimizer(self, context: Context) -> "Microbial":
        return Microbial(self, context)


class Microbial(PopulationOptimizer[MicrobialSpec]):
    """In each generation everyone meets one other, so that the losers can be evaluated in one batch."""

    is_trusted = True
    saved = ("genomes", "fitness", "winners", "losers")

    def __init__(self, spec: MicrobialSpec, context: Context) -> None:
        super().__init__(spec, context)
        self.genomes = np.empty((0, 0))
        self.fitness = np.empty(0)
        self.winners, self.losers = np.zeros((2, spec.population_size // 2), np.int64)

    def ask(self) -> FloatArray:
        if self.progress.generation == 0:
            self.genomes = self.draw()
            return self.genomes
        spec, pairs = self.spec, (self.winners, self.losers)
        self.genomes = genomes = self.genomes.copy()
        recombination.hold_tournaments(self.fitness, self._held, spec.deme_size or len(genomes), *pairs)
        recombination.infect(genomes, *pairs, self._held, spec.infection_rate)
        genomes[self.losers] = children = self.mutated(genomes, self.losers, spec.mutation_variance)
        # On a noisy task the winners run again too, or a lucky one would never lose.
        return genomes if self.problem.noisy else children

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        if self.progress.generation == 0:
            self.fitness = fitness
            return Population(genomes, fitness)
        self.fitness = self.fitness.copy()
        self.fitness[slice(None) if self.problem.noisy else self.losers] = fitness
        # A lineage has room for one parent: the one that is expected to give more genes.
        parents = np.arange(len(self.genomes))
        if self.spec.infection_rate >= 0.5:
            parents[self.losers] = self.winners
        return Population(self.genomes, self.fitness, parents)
