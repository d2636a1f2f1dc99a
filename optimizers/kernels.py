"""Compiled inner loops of the search loop and of the mutation-based algorithms.

A generation of 100 walkers takes about as long as a hundred NumPy calls, so these few are fused.
"""

import math

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.compilation import simd
from ..core.compilation.jit import kernel
from ..core.compilation.simd import LANES, aligned, vectors, where
from .draws import HeldGenerator

# Mutated together: few enough for their random numbers to stay in the cache.
_CHILDREN_AT_ONCE = 128


@kernel(nogil=False)
def screen(fitness: FloatArray) -> tuple[int, int]:
    """Turn NaN and infinities into minus infinity, in place. Return the first best row and their number."""
    top, best, non_finite = 0, -math.inf, 0
    for row in range(len(fitness)):
        if not math.isfinite(fitness[row]):
            fitness[row] = -math.inf
            non_finite += 1
        if fitness[row] > best:
            top, best = row, fitness[row]
    return top, non_finite


@kernel(nogil=False)
def spread(fitness: FloatArray) -> tuple[float, float, float]:
    """Return the greatest, the mean and the standard deviation of the finite values."""
    best, total, count = -math.inf, 0.0, 0
    for value in fitness:
        if value > -math.inf:
            best = max(best, value)
            total += value
            count += 1
    if count == 0:
        return best, best, 0.0
    mean, squares = total / count, 0.0
    for value in fitness:
        if value > -math.inf:
            squares += (value - mean) * (value - mean)
    return best, mean, math.sqrt(squares / count)


@kernel(simd, variant=LANES, nogil=False)
def rank_few(fitness: FloatArray, ranking: IntArray) -> None:
    """List the rows from best to worst, equals in their order. Counting has no branch to mispredict."""
    size, blocks = len(fitness), (len(fitness) + LANES - 1) // LANES
    memory = aligned(np.full((2 * blocks + 1) * LANES, -math.inf))
    for row in range(size):
        memory[row] = fitness[row]
    values, ahead = vectors(memory, 0), vectors(memory, blocks * LANES)
    for block in range(blocks):
        even = odd = 0.0
        for other in range(0, blocks * LANES, 2):
            even += where(memory[np.uintp(other)] > values[block], 1.0, 0.0)
            odd += where(memory[np.uintp(other + 1)] > values[block], 1.0, 0.0)
        ahead[block] = even + odd
    equals = np.zeros(size, np.int64)
    for row in range(size):
        place = int(memory[blocks * LANES + row])
        ranking[place + equals[place]] = row
        equals[place] += 1


@kernel(nogil=False)
def select_by_rank(ranking: IntArray, elites: int, pressure: float, offset: float, parents: IntArray) -> None:
    """Fill `parents` with the elites, then by stochastic universal sampling over linear ranks.

    Args:
        ranking: Rows from best to worst.
        elites: How many of the best are kept.
        pressure: The children that the best expects; the worst expects 2 - pressure.
        offset: Where the first pointer stands, uniform in [0, 1).
        parents: The output.
    """
    size, children = len(ranking), len(parents) - elites
    for rank in range(elites):
        parents[rank] = ranking[rank]
    decline = 2 * (pressure - 1) / max(size - 1, 1)
    spacing = size / children
    rank, covered = 0, pressure
    for child in range(children):
        while covered <= (child + offset) * spacing and rank < size - 1:
            rank += 1
            covered += pressure - decline * rank
        parents[elites + child] = ranking[rank]


@kernel(nogil=False)
def fill_uniform(held: HeldGenerator, least: FloatArray, greatest: FloatArray, genomes: FloatArray) -> None:
    """Do as `Problem.uniform` does."""
    rng = held.rng
    for row in range(np.uintp(len(genomes))):
        for gene in range(np.uintp(len(least))):
            value = rng.random() * (greatest[gene] - least[gene]) + least[gene]
            genomes[row, gene] = greatest[gene] if value > greatest[gene] else value


@kernel(nogil=False)
def mutate(
    genomes: FloatArray,
    parents: IntArray,
    unchanged: int,
    held: HeldGenerator,
    deviation: float,
    lower: FloatArray,
    upper: FloatArray,
    offspring: FloatArray,
) -> None:
    """Fill `offspring` with copies of their parents, and move all but the first `unchanged`.

    The direction is uniform and the length normal, measured as if each gene's bounds were [-1, 1].
    """
    # Unsigned indices spare a test for negative ones, which would keep these loops out of the vector lanes.
    genes = np.uintp(genomes.shape[1])
    for elite in range(unchanged):
        for gene in range(genes):
            offspring[elite, gene] = genomes[parents[elite], gene]
    for first in range(unchanged, len(parents), _CHILDREN_AT_ONCE):
        count = min(_CHILDREN_AT_ONCE, len(parents) - first)
        # Each child's direction, and then its length. Arithmetic between the draws would slow them down.
        normals = held.rng.standard_normal((count, genomes.shape[1] + 1))
        for child in range(np.uintp(count)):
            squares = np.finfo(np.float64).tiny
            for gene in range(genes):
                squares += normals[child, gene] * normals[child, gene]
            normals[child, genes] = 0.5 * deviation * normals[child, genes] / math.sqrt(squares)
        for child in range(np.uintp(count)):
            row, scale = np.uintp(first) + child, normals[child, genes]
            parent = np.uintp(parents[row])
            for gene in range(genes):
                moved = genomes[parent, gene] + scale * normals[child, gene] * (upper[gene] - lower[gene])
                moved = lower[gene] if moved < lower[gene] else moved
                offspring[row, gene] = upper[gene] if moved > upper[gene] else moved
