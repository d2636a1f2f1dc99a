"""The network's step, and the kernels that run it: many networks side by side, one in each vector lane.

A group is one vector wide. The groups of a tile take turns, since each step must wait for the one before.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from ...core import lanes, simd, vector_math
from ...core.arrays import FloatArray
from ...core.jit import inlined, kernel
from ...core.lanes import load
from ...core.simd import LANES, Rows, aligned, fma, spread, vectors
from ...core.vector_math import sigmoid

_TILE_GROUPS, _TILE_FLOATS = 4, 32_000


def unrolled(n: int) -> int:
    """Return `n` if that size gets kernels of its own, with unrolled loops, or 0 for those that all share."""
    return n if n == 6 else 0


@inlined
def step(weights: Rows, before: Rows, after: Rows, n: int) -> None:
    """Write the outputs that follow `before` to `after`. Rows hold scalars or vectors alike."""
    for neuron in range(n):
        row = neuron * (n + 1)
        total = weights[row + n]
        for source in range(n):
            total = fma(weights[row + source], before[source], total)
        after[neuron] = sigmoid(total)


@kernel(simd, vector_math, nogil=False)
def run_one(genome: FloatArray, outputs: FloatArray) -> None:
    """Fill each row of the `(steps + 1, n)` outputs from the row before."""
    for time in range(1, len(outputs)):
        step(genome, outputs[time - 1], outputs[time], outputs.shape[1])


@inlined
def fill(rows: Rows, count: int, value: float) -> None:
    """Set every lane of the first `count` rows."""
    for row in range(count):
        rows[row] = spread(value, rows[0])


@inlined
def tile_size(stride: int) -> int:
    """Return the groups in a tile, if each takes `stride` floats."""
    return max(1, min(_TILE_GROUPS, _TILE_FLOATS // stride))


@cache
def fitness_kernel(fixed_size: int) -> Callable[..., None]:
    """Return the kernel that writes exp(−RMSE) of free-running networks. See `unrolled` for the argument."""

    @kernel(simd, vector_math, lanes, variant=(fixed_size, LANES))
    def fill_fitness(
        genomes: FloatArray, out: FloatArray, size: int, target: FloatArray, initial: float
    ) -> None:
        n = fixed_size or size
        genes = n * (n + 1)
        # A group holds the weights, the sum of squared errors, and the outputs of even and of odd steps.
        squares_at, outputs_at = genes * LANES, (genes + 1) * LANES
        stride = outputs_at + 2 * n * LANES
        tile = tile_size(stride)
        memory = aligned(np.empty(tile * stride + LANES))
        for first in range(0, len(genomes), tile * LANES):
            count = min(tile * LANES, len(genomes) - first)
            groups = (count + LANES - 1) // LANES
            for group in range(groups):
                load(genomes, first + group * LANES, memory, group * stride, genes)
                fill(vectors(memory, group * stride + squares_at), 1, 0.0)
                fill(vectors(memory, group * stride + outputs_at), n, initial)
            before_at, after_at = outputs_at, outputs_at + n * LANES
            for wanted in target:
                for group in range(groups):
                    at = group * stride
                    after, squares = vectors(memory, at + after_at), vectors(memory, at + squares_at)
                    step(vectors(memory, at), vectors(memory, at + before_at), after, n)
                    squares[0] = fma(after[0] - wanted, after[0] - wanted, squares[0])
                before_at, after_at = after_at, before_at
            for place in range(count):
                total = memory[place // LANES * stride + squares_at + place % LANES]
                out[first + place] = math.exp(-math.sqrt(total / len(target)))

    return fill_fitness
