"""A model's random numbers. Two rows of its state, a key and a count of draws, decide the next one."""

import math
from typing import Any

import numpy as np
from llvmlite import ir

from ...core.arrays import FloatArray
from ...core.compilation.jit import inlined
from ...core.compilation.simd import LANES, VECTOR, Real, intrinsic, log, sqrt
from ...core.compilation.vector_math import any_sin_cos
from .translation import STAND_INS, plain

# Steele, Lea and Flood's SplitMix64, with Stafford's mixer. Keys are spaced by another odd number.
_COUNT_STEP, _KEY_STEP = 0x9E3779B97F4A7C15, 0xD1342543DE82EF95
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))
# The greatest prime that a float counts up to, and the draws that are set aside for each episode.
_KEYS, _DRAWS = 2**53 - 111, 2.0**32


def streams(seeds: Any, episodes: Any) -> FloatArray:
    """Return the two rows, along the last axis, for these episodes of these seeds."""
    return np.stack(np.broadcast_arrays(np.asarray(seeds % _KEYS, np.float64), episodes % 2**21 * _DRAWS), -1)


@intrinsic
def _unit_uniform(typing: Any, key: Real, count: Real) -> Real:
    """Return a number in [0, 1)."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real = values[0].type
        whole = ir.VectorType(ir.IntType(64), LANES) if key == VECTOR else ir.IntType(64)
        spaced = zip(values, (_KEY_STEP, _COUNT_STEP), strict=True)
        bits = builder.add(*(builder.mul(builder.fptosi(x, whole), whole(step)) for x, step in spaced))
        for shift, factor in _ROUNDS:
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, whole(shift))), whole(factor))
        return builder.fmul(builder.sitofp(builder.lshr(bits, whole(11)), real), real(2.0**-53))

    return key(key, count), generate


def _plain_unit_uniform(key: float, count: float) -> float:
    bits = (int(key) * _KEY_STEP + int(count) * _COUNT_STEP) % 2**64
    for shift, factor in _ROUNDS:
        bits = (bits ^ bits >> shift) * factor % 2**64
    return np.float64(bits >> 11) * 2.0**-53


STAND_INS[_unit_uniform] = _plain_unit_uniform


@inlined
def unit_noise(key: Real, count: Real) -> Real:
    """Return a uniform number with mean 0 and variance 1."""
    return (_unit_uniform(key, count) - 0.5) * 12**0.5


def uniform(rng: Any, low: Real = 0.0, high: Real = 1.0) -> Real:
    """Draw a number from `low` up to `high`."""
    rng[1] += 1.0
    return low + (high - low) * _unit_uniform(rng[0], rng[1])


def normal(rng: Any, mean: Real = 0.0, deviation: Real = 1.0) -> Real:
    """Draw from a normal distribution, by Box and Muller's method."""
    radius = sqrt(-2.0 * log(1.0 - rng.uniform()))
    return mean + deviation * radius * any_sin_cos(math.tau * rng.uniform())[1]


class PlainRng(np.ndarray):
    """What `s.rng` is in plain Python."""

    uniform, normal = plain(inlined(uniform)), plain(inlined(normal))
