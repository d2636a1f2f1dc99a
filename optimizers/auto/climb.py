"""A climb is one run of Beyer and Sendhoff's matrix adaptation evolution strategy (MA-ES).

It learns what CMA-ES learns, with no eigendecomposition. This variant gives the worse half negative weights,
and can raise the matrix's learning rate at first, which finds a circuit's narrow ridge much sooner. If the
rate stayed high, sampling noise would distort the matrix.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.arrays import FloatArray
from ...core.problem import Problem
from ..bounds_penalty import penalised_ranking
from ..starts import greatest_step
from .climb_kernels import recombine, reshape, sample

# Past this, a full matrix costs more than most fitness functions, and takes too long to learn.
MAX_FULL_GENES = 128
# A boost fades over this many of the matrix's learning times.
BOOST_SPAN = 2.0
MAX_RANK_MU_RATE = 0.5


class Rates(NamedTuple):
    """The weight of each rank, and the usual learning rates of CMA-ES."""

    weights: FloatArray
    path: float
    path_gain: float
    step: float
    rank_one: float
    rank_mu: float


@lru_cache(maxsize=64)
def rates_for(size: int, genes: int, width: int) -> Rates:
    """Return the rates for batches of `size`, and a matrix of `genes` rows and `width` columns."""
    # The last bit of NumPy's own logarithm depends on the processor.
    weights = math.log((size + 1) / 2) - np.array([math.log(rank + 1) for rank in range(size)])
    better, worse = weights[: size // 2], weights[size // 2 :]
    better /= better.sum()
    worse /= -worse.sum()
    parents = float(1 / (better**2).sum())  # Their effective number.
    path = (parents + 2) / (genes + parents + 5)
    damping = 1 + path + 2 * max(0, math.sqrt((parents - 1) / (genes + 1)) - 1)
    rank_one = 2 / ((genes + 2) * (width + 2) + parents)
    rank_mu = rank_one * (parents - 1.75 + 1 / parents)
    return Rates(weights, path, math.sqrt(path * (2 - path) * parents), path / damping, rank_one, rank_mu)


@dataclass
class Climb:
    """A normal distribution that follows fitness uphill. Its fields are plain data.

    Attributes:
        mean: Its centre, which may lie a little outside the bounds.
        step: Its spread, in units of `Problem.radius`.
        shape: The matrix that turns noise into directions, or its diagonal as one column.
        path: The recent moves, in units of noise. A long path lengthens the step.
        noise: The standard normal draws behind the last batch.
        directions: Those draws, shaped.
        points: Where they led, before clipping.
        rate_boost: The rank-μ rate starts at 1 + rate_boost times the usual one.
        age: The batches told so far.
    """

    mean: FloatArray
    step: float
    shape: FloatArray
    path: FloatArray
    noise: FloatArray
    directions: FloatArray
    points: FloatArray
    rate_boost: float
    age: int = 0

    @classmethod
    def start(cls, genome: FloatArray, step: float, size: int, rate_boost: float) -> Self:
        """Begin with a round distribution about `genome`, and batches of `size`."""
        genes = len(genome)
        shape = np.eye(genes) if genes <= MAX_FULL_GENES else np.ones((genes, 1))
        noise, directions, points = np.zeros((3, size, genes))
        return cls(genome.copy(), step, shape, np.zeros(genes), noise, directions, points, rate_boost)

    def ask(self, problem: Problem, rng: np.random.Generator) -> FloatArray:
        """Return a batch of genomes within the bounds."""
        genomes, bounds = np.empty_like(self.noise), (problem.radius, problem.lower, problem.upper)
        rng.standard_normal(out=self.noise)
        sample(self.mean, self.step, self.shape, self.noise, *bounds, self.directions, self.points, genomes)
        return genomes

    def tell(self, problem: Problem, fitness: FloatArray) -> None:
        """Learn from the fitness of the last batch."""
        ranking = penalised_ranking(fitness, self.points, problem)
        rates = rates_for(len(ranking), *self.shape.shape)
        batch = self.noise, self.directions, ranking, rates.weights
        length = recombine(
            self.mean, self.step, self.path, *batch, rates.path, rates.path_gain, problem.radius
        )
        boost = 1 + self.rate_boost * math.exp(-self.age * rates.rank_mu / BOOST_SPAN)
        size = reshape(
            self.shape, self.path, *batch, rates.rank_one, min(boost * rates.rank_mu, MAX_RANK_MU_RATE)
        )
        self.step = min(self.step * size * math.exp(rates.step * (length - 1)), greatest_step(problem))
        self.age += 1

    def retreat(self, genome: Any) -> None:
        """Go back to `genome` with half the step, in place of learning from the last batch."""
        self.mean, self.step = genome.copy(), self.step / 2
