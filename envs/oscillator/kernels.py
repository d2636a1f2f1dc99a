"""The network's step, and the kernels that run it: many networks side by side, one in each vector lane.

A group is one vector wide. The groups of a tile take turns, since each step must wait for the one before.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from ...core.arrays import FloatArray
from ...core.compilation import lanes, simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.lanes import load_fast
from ...core.compilation.simd import LANES, Real, Rows, aligned, fma, spread, vectors
from ...core.compilation.vector_math import LOG2_E, sigmoid, sigmoid_base2

_TILE_GROUPS, _TILE_FLOATS = 13, 2_400


def unrolled(n: int) -> int:
    """Return `n` if that size gets kernels of its own, with unrolled loops, or 0 for those that all share."""
    return n if n == 6 else 0


@inlined
def step(weights: Rows, before: Rows, after: Rows, n: int) -> None:
    """Write the outputs that follow `before` to `after`. Rows hold scalars or vectors alike."""
    for neuron in range(n):
        after[neuron] = sigmoid(_input(weights, before, neuron, n))


@inlined
def _input(weights: Rows, before: Rows, neuron: int, n: int) -> Real:
    total = weights[neuron * (n + 1) + n]
    for source in range(n):
        total = fma(weights[neuron * (n + 1) + source], before[source], total)
    return total


@inlined
def fill(rows: Rows, count: int, value: float) -> None:
    """Set every lane of the first `count` rows."""
    for row in range(count):
        rows[row] = spread(value, rows[0])


@cache
def fitness_kernel(fixed_size: int) -> Callable[..., None]:
    """Return the kernel that writes exp(−RMSE) of free-running networks. See `unrolled` for the argument."""

    @kernel(simd, vector_math, lanes, variant=(fixed_size, LANES))
    def fill_fitness(
        genomes: FloatArray, out: FloatArray, size: int, target: FloatArray, initial: float
    ) -> None:
        n = fixed_size or size
        genes = n * (n + 1)
        tile = max(1, min(_TILE_GROUPS, _TILE_FLOATS // (genes * LANES)))
        # The groups' weights, then their outputs, their neurons' inputs, and their sums of squared errors.
        outputs_at = tile * genes * LANES
        inputs_at, squares_at = outputs_at + tile * n * LANES, outputs_at + 2 * tile * n * LANES
        memory = aligned(np.empty(squares_at + (tile + 1) * LANES))
        outputs, inputs = vectors(memory, outputs_at), vectors(memory, inputs_at)
        squares = vectors(memory, squares_at)
        for first in range(0, len(genomes), tile * LANES):
            count = min(tile * LANES, len(genomes) - first)
            groups = (count + LANES - 1) // LANES
            for group in range(groups):
                load_fast(genomes, first + group * LANES, memory, group * genes * LANES, genes)
            fill(squares, groups, 0.0)
            fill(outputs, groups * n, initial)
            for time, wanted in enumerate(target):
                # In two passes, whose short chains the processor overlaps better than it would one long one.
                for group in range(groups):
                    weights = vectors(memory, group * genes * LANES)
                    before = vectors(memory, outputs_at + group * n * LANES)
                    for neuron in range(n):
                        inputs[group * n + neuron] = _input(weights, before, neuron, n) * LOG2_E
                # Of the last step, only the first neurons count.
                for place in range(0, groups * n, 1 if time < len(target) - 1 else n):
                    outputs[place] = sigmoid_base2(inputs[place])
                for group in range(groups):
                    error = outputs[group * n] - wanted
                    squares[group] = fma(error, error, squares[group])
            for place in range(count):
                out[first + place] = math.exp(-math.sqrt(memory[squares_at + place] / len(target)))

    return fill_fitness
