"""Diffusive search (Seys and Beer, section 4): the GA's mutation without its selection."""

from typing import Literal

import numpy as np

from ..core.arrays import FloatArray
from .base import Context, Population
from .population import MutationSpec, PopulationOptimizer


class DiffusiveSpec(MutationSpec):
    """No elite and no selection: each individual has one mutated child."""

    kind: Literal["diffusive"] = "diffusive"

    def optimizer(self, context: Context) -> "Diffusive":
        return Diffusive(self, context)


class Diffusive(PopulationOptimizer[DiffusiveSpec]):
    """Independent random walks."""

    is_trusted = True
    saved = ("genomes",)

    def __init__(self, spec: DiffusiveSpec, context: Context) -> None:
        super().__init__(spec, context)
        self.genomes = np.empty((0, 0))
        self._rows = np.arange(spec.population_size)

    def ask(self) -> FloatArray:
        if self.progress.generation == 0:
            return self.draw()
        return self.mutated(self.genomes, self._rows, self.spec.mutation_variance)

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        self.genomes = genomes
        return Population(genomes, fitness, self._rows if self.progress.generation else None)
