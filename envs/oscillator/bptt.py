"""Backpropagation through time, for many networks side by side. The loss is scale · ½ Σ error².

A group holds the weights, their slopes, their learning rates, two frames of deltas, and a frame of outputs
for each time. A frame's first row is what is fed back, which may be the target; its last is the true output.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from ...core.arrays import FloatArray
from ...core.compilation import lanes, simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.lanes import load, store
from ...core.compilation.simd import LANES, Real, Rows, aligned, fma, spread, vectors, where
from ...core.compilation.vector_math import clip
from ...core.limits import MAX_SLOPE
from . import kernels
from .kernels import fill, step

_TILE_GROUPS, _TILE_FLOATS = 4, 32_000


@inlined
def _frame_at(n: int, time: int) -> int:
    """Return where a time's frame starts within a group. Times −2 and −1 hold the deltas."""
    return (3 * n + 2 + time) * (n + 1) * LANES


@inlined
def _forwards(
    memory: FloatArray, groups: int, n: int, target: FloatArray, initial: float, forced: bool
) -> None:
    stride = _frame_at(n, len(target) + 1)
    for group in range(groups):
        fill(vectors(memory, group * stride + _frame_at(n, 0)), n, initial)
    for time in range(len(target)):
        for group in range(groups):
            at = group * stride
            after = vectors(memory, at + _frame_at(n, time + 1))
            step(vectors(memory, at), vectors(memory, at + _frame_at(n, time)), after, n)
            after[n] = after[0]
            if forced:
                after[0] = spread(target[time], after[0])


@inlined
def _backwards(memory: FloatArray, at: int, n: int, target: FloatArray, forced: bool, scale: float) -> None:
    """Fill the slopes of the group at index `at`, once it has run forwards."""
    genes = n * (n + 1)
    weights, slopes = vectors(memory, at), vectors(memory, at + genes * LANES)
    deltas, later = vectors(memory, at + _frame_at(n, -2)), vectors(memory, at + _frame_at(n, -1))
    fill(slopes, genes, 0.0)
    fill(later, n, 0.0)
    for time in range(len(target) - 1, -1, -1):
        before, after = vectors(memory, at + _frame_at(n, time)), vectors(memory, at + _frame_at(n, time + 1))
        error = scale * (after[n] - target[time])
        for neuron in range(n):
            blame = spread(0.0, error) if neuron else error
            if neuron or not forced:
                blame = _add_later_blame(blame, weights, later, neuron, n)
            output = after[neuron or n]
            deltas[neuron] = delta = blame * (output * (1.0 - output))
            row = neuron * (n + 1)
            for source in range(n):
                slopes[row + source] = fma(delta, before[source], slopes[row + source])
            slopes[row + n] += delta
        deltas, later = later, deltas


@inlined
def _add_later_blame(blame: Real, weights: Rows, later: Rows, neuron: int, n: int) -> Real:
    for receiver in range(n):
        blame = fma(weights[receiver * (n + 1) + neuron], later[receiver], blame)
    return blame


@cache
def descent_kernel(fixed_size: int) -> Callable[..., None]:
    """Return the kernel that takes plain gradient steps in place, the weights staying in their lanes.

    `alongside` holds each gene's learning rate. With no `steps`, it is filled with the gradient instead.
    See `kernels.unrolled` for the argument.
    """

    @kernel(simd, vector_math, lanes, kernels, variant=(fixed_size, LANES, MAX_SLOPE))
    def descend(
        genomes: FloatArray,
        alongside: FloatArray,
        size: int,
        target: FloatArray,
        initial: float,
        forced: bool,
        scale: float,
        max_weight: float,
        steps: int,
    ) -> None:
        n = fixed_size or size
        genes, stride = n * (n + 1), _frame_at(n, len(target) + 1)
        tile = max(1, min(_TILE_GROUPS, _TILE_FLOATS // stride))
        memory = aligned(np.empty(tile * stride + LANES))
        for first in range(0, len(genomes), tile * LANES):
            groups = min(tile, (len(genomes) - first + LANES - 1) // LANES)
            for group in range(groups):
                load(genomes, first + group * LANES, memory, group * stride, genes)
                if steps:
                    load(alongside, first + group * LANES, memory, group * stride + 2 * genes * LANES, genes)
            for _ in range(max(steps, 1)):
                _forwards(memory, groups, n, target, initial, forced)
                for group in range(groups):
                    _backwards(memory, group * stride, n, target, forced, scale)
                    rows = vectors(memory, group * stride)
                    for gene in range(genes if steps else 0):
                        slope, rate = rows[genes + gene], rows[2 * genes + gene]
                        move = where(abs(slope) < MAX_SLOPE, rate * slope, 0.0)
                        rows[gene] = clip(rows[gene] - move, max_weight)
            for group in range(groups):
                out, at = (genomes, 0) if steps else (alongside, genes * LANES)
                store(out, first + group * LANES, memory, group * stride + at, genes)

    return descend
