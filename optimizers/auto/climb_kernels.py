"""The compiled steps of a `Climb`.

`shape` is the matrix M that turns standard normal noise into directions: `(genes, genes)`, or `(genes, 1)`
for its diagonal alone. Plain loops keep BLAS, and so its number of threads, out of the result.
A square is a product, as numba takes long to compile a power.
"""

import math

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.jit import kernel


@kernel(nogil=False)
def sample(
    mean: FloatArray,
    step: float,
    shape: FloatArray,
    noise: FloatArray,
    radius: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    directions: FloatArray,
    points: FloatArray,
    genomes: FloatArray,
) -> None:
    """Fill `directions` with M·noise, `points` with where they lead, and `genomes` with those, clipped."""
    genes, width = shape.shape
    for row in range(len(noise)):
        for gene in range(genes):
            first = gene if width == 1 else 0
            direction = 0.0
            for column in range(width):
                direction += shape[gene, column] * noise[row, first + column]
            directions[row, gene] = direction
            points[row, gene] = value = mean[gene] + step * direction * radius[gene]
            genomes[row, gene] = min(max(value, lower[gene]), upper[gene])


@kernel(nogil=False)
def recombine(
    mean: FloatArray,
    step: float,
    path: FloatArray,
    noise: FloatArray,
    directions: FloatArray,
    ranking: IntArray,
    weights: FloatArray,
    path_rate: float,
    path_gain: float,
    radius: FloatArray,
) -> float:
    """Move `mean` and `path` towards the better half. Return the path's length over its usual length."""
    genes, squares = len(mean), 0.0
    for gene in range(genes):
        shift = drift = 0.0
        for rank in range(len(ranking) // 2):
            shift += weights[rank] * directions[ranking[rank], gene]
            drift += weights[rank] * noise[ranking[rank], gene]
        path[gene] = (1 - path_rate) * path[gene] + path_gain * drift
        squares += path[gene] * path[gene]
        mean[gene] += step * shift * radius[gene]
    return math.sqrt(squares / (genes - 0.5 + 0.125 / genes))


@kernel(nogil=False)
def reshape(
    shape: FloatArray,
    path: FloatArray,
    noise: FloatArray,
    directions: FloatArray,
    ranking: IntArray,
    weights: FloatArray,
    rank_one_rate: float,
    rank_mu_rate: float,
) -> float:
    """Stretch M along the path and the good directions, and shrink it along the bad ones.

    M is then scaled back to unit size, so that the step alone says how far samples spread. Returns the
    size that it had.
    """
    genes, width = shape.shape
    squares = 0.0
    for gene in range(genes):
        first = gene if width == 1 else 0
        along = 0.0
        for column in range(width):
            along += shape[gene, column] * path[first + column]
        for column in range(width):
            shape[gene, column] += rank_one_rate / 2 * (along * path[first + column] - shape[gene, column])
        for rank in range(len(ranking)):
            row = ranking[rank]
            pull = rank_mu_rate / 2 * weights[rank] * directions[row, gene]
            for column in range(width):
                shape[gene, column] += pull * noise[row, first + column]
        for column in range(width):
            squares += shape[gene, column] * shape[gene, column]
    size = math.sqrt(squares / genes)
    for gene in range(genes):
        for column in range(width):
            shape[gene, column] /= size
    return size
