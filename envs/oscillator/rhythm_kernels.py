"""Kernels for networks of leaky neurons. A neuron's `rate` is one over its time constant.

The first `warm_up` steps of a run are not scored. `target` has a column for each of the first neurons.
"""

import math

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation import lanes, simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.lanes import load
from ...core.compilation.simd import LANES, Rows, aligned, fma, spread, vectors
from . import kernels
from .kernels import fill, step

# Picks the steps that the matrix is summed over. Its multiples spread evenly, whatever the period.
_GOLDEN = (math.sqrt(5) - 1) / 2


@inlined
def _leak(before: Rows, after: Rows, rates: FloatArray) -> None:
    for neuron in range(len(rates)):
        after[neuron] = fma(rates[neuron], after[neuron], (1 - rates[neuron]) * before[neuron])


@kernel(simd, vector_math, kernels)
def run_one(genome: FloatArray, rates: FloatArray, outputs: FloatArray) -> None:
    """Fill each row of the `(steps + 1, n)` outputs from the row before."""
    for time in range(1, len(outputs)):
        step(genome, outputs[time - 1], outputs[time], len(rates))
        _leak(outputs[time - 1], outputs[time], rates)


@kernel(simd, vector_math, lanes, kernels, variant=LANES)
def fill_fitness(
    genomes: FloatArray, out: FloatArray, rates: FloatArray, target: FloatArray, initial: float, warm_up: int
) -> None:
    """Write exp(−RMSE) of free-running networks."""
    n, genes = len(rates), genomes.shape[1]
    memory = aligned(np.empty((genes + 2 * n + 2) * LANES))
    weights, squares = vectors(memory, 0), vectors(memory, genes * LANES)
    for first in range(0, len(genomes), LANES):
        load(genomes, first, memory, 0, genes)
        before, after = vectors(memory, (genes + 1) * LANES), vectors(memory, (genes + 1 + n) * LANES)
        fill(squares, 1, 0.0)
        fill(before, n, initial)
        for time in range(-warm_up, len(target)):
            step(weights, before, after, n)
            _leak(before, after, rates)
            for joint in range(target.shape[1] if time >= 0 else 0):
                error = after[joint] - target[time, joint]
                squares[0] = fma(error, error, squares[0])
            before, after = after, before
        for lane in range(min(LANES, len(genomes) - first)):
            out[first + lane] = math.exp(-math.sqrt(memory[genes * LANES + lane] / target.size))


@kernel(simd, vector_math, kernels, variant=LANES)
def fill_curvature(
    genome: FloatArray,
    genes: IntArray,
    sums: FloatArray,
    share: float,
    rates: FloatArray,
    target: FloatArray,
    initial: float,
    warm_up: int,
) -> None:
    """Carry the derivatives J of the outputs by some `genes` forwards in time, as RTRL does.

    The last row of `sums` becomes Σ J·error, and the lower triangle above it Σ JᵀJ over a `share` of steps.
    """
    n, count = len(rates), len(genes)
    chunks = (count + LANES - 1) // LANES
    width = chunks * LANES
    # Rows of `width`: the sums, then the neurons' derivatives at even and at odd steps.
    memory = aligned(np.zeros((count + 1 + 2 * n) * width + LANES))
    old_at, new_at, slopes = (count + 1) * width, (count + 1 + n) * width, vectors(memory, count * width)
    before, after, gains = np.full(n + 1, initial), np.empty(n), np.empty(n)
    before[n] = 1.0
    rows, sources = genes // (n + 1), genes % (n + 1)
    for time in range(-warm_up, len(target)):
        step(genome, before, after, n)
        old, new = vectors(memory, old_at), vectors(memory, new_at)
        for neuron in range(n):
            gains[neuron] = rates[neuron] * after[neuron] * (1 - after[neuron])
            for chunk in range(chunks):
                total = spread(0.0, old[0])
                for source in range(n):
                    total = fma(genome[neuron * (n + 1) + source], old[source * chunks + chunk], total)
                at = neuron * chunks + chunk
                new[at] = fma(gains[neuron], total, (1 - rates[neuron]) * old[at])
        for column in range(count):
            memory[np.uintp(new_at + rows[column] * width + column)] += (
                gains[rows[column]] * before[sources[column]]
            )
        _leak(before, after, rates)
        for joint in range(target.shape[1] if time >= 0 else 0):
            own = vectors(memory, new_at + joint * width)
            for chunk in range(chunks):
                slopes[chunk] = fma(after[joint] - target[time, joint], own[chunk], slopes[chunk])
            for row in range(count if time * _GOLDEN % 1 < share else 0):
                line, factor = vectors(memory, row * width), memory[new_at + joint * width + row]
                for chunk in range(row // LANES + 1):
                    line[chunk] = fma(factor, own[chunk], line[chunk])
        for neuron in range(n):
            before[neuron] = after[neuron]
        old_at, new_at = new_at, old_at
    for row in range(count + 1):
        for column in range(min(row + 1, count)):
            sums[row, column] = memory[row * width + column]
