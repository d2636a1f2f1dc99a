"""How `auto` and `cmaes` keep a normal distribution near the bounds.

Their samples are clipped before they are evaluated. That alone would make the outside look flat, and let the
distribution grow into it, so the ranking also counts how far outside each sample lay.
"""

import math

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.compilation.jit import kernel
from ..core.problem import Problem

# Much less lets a wide distribution swell. A network's climbs start narrow, and need less.
PENALTY, NETWORK_PENALTY = 1.0, 0.5
# A full penalty would keep a narrow distribution from an optimum on the bounds. So below this share of a
# gene's range it fades with the deviation, to this share of itself over the square root of the genes.
WIDE, FADED = 0.15, 0.125


def penalised_ranking(fitness: FloatArray, points: FloatArray, problem: Problem) -> IntArray:
    """Return the rows of unclipped `points` from best to worst. The scale of `fitness` does not matter."""
    root = math.sqrt(problem.genes)
    penalty, least = (PENALTY, FADED / root) if problem.hints.is_black_box else (NETWORK_PENALTY, 1.0)
    ranking, weight = (-fitness).argsort(kind="stable"), penalty * len(points) / root
    places = np.empty(len(points))
    _place(fitness, ranking, points, problem.lower, problem.upper, weight, least, places)
    return places.argsort(kind="stable")


@kernel(nogil=False)
def _place(
    fitness: FloatArray,
    ranking: IntArray,
    points: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    weight: float,
    least: float,
    places: FloatArray,
) -> None:
    """Give each row its rank, plus its squared distance outside the bounds in the batch's own deviations."""
    size, genes = points.shape
    for rank, row in enumerate(ranking):
        places[row] = rank if fitness[row] > -math.inf else math.inf
    for gene in range(genes):
        mean = variance = 0.0
        for row in range(size):
            mean += points[row, gene] / size
        for row in range(size):
            variance += (points[row, gene] - mean) * (points[row, gene] - mean) / size
        if variance > 0:
            share = min(max(math.sqrt(variance) / (upper[gene] - lower[gene]) / WIDE, least), 1.0)
            for row in range(size):
                excess = max(lower[gene] - points[row, gene], points[row, gene] - upper[gene], 0.0)
                places[row] += share * weight * (excess * excess) / variance
