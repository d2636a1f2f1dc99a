"""Random sampling (Seys and Beer, section 4), in batches that stand for generations."""

from typing import Literal

from ..core.arrays import FloatArray
from .base import Context, Population
from .population import PopulationOptimizer, PopulationSpec


class RandomSpec(PopulationSpec):
    """Each generation is drawn afresh."""

    kind: Literal["random"] = "random"

    def optimizer(self, context: Context) -> "RandomSampling":
        return RandomSampling(self, context)


class RandomSampling(PopulationOptimizer[RandomSpec]):
    """Has no state but the random generator's."""

    is_trusted = True
    saved = ()

    def ask(self) -> FloatArray:
        return self.draw()

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        return Population(genomes, fitness)
