"""A model's random numbers. Two rows of its state, a key and a count of draws, decide the next one."""

import math
from functools import partial
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.tracing.codegen import COUNT_STEP, KEY_STEP, MIXING_ROUNDS
from ...core.tracing.graph import FLOAT, record
from .functions import elementwise

# The greatest prime that a float counts up to, and the draws that are set aside for each episode.
_KEYS, _DRAWS = 2**53 - 111, 2.0**32


def streams(seeds: Any, episodes: Any) -> FloatArray:
    """Return the two rows, along the last axis, for these episodes of these seeds."""
    return np.stack(np.broadcast_arrays(np.asarray(seeds % _KEYS, np.float64), episodes % 2**21 * _DRAWS), -1)


def _mixed(key: Any, count: Any) -> Any:
    with np.errstate(over="ignore"):
        bits = np.uint64(key) * np.uint64(KEY_STEP) + np.uint64(count) * np.uint64(COUNT_STEP)
        for shift, factor in MIXING_ROUNDS:
            bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return (bits >> np.uint64(11)) * 2.0**-53


# Gives a number in [0, 1) for a key and a count.
unit_uniform = elementwise(partial(record, "random", FLOAT), _mixed)


class Rng:
    """What `s.rng` is. Its methods are like those of NumPy's `Generator`."""

    def __init__(self, rows: Any) -> None:
        self._rows = rows

    def fork(self, ahead: float, key: Any) -> Any:
        """Return the rows of another stream: so many draws ahead, and with this added to its key."""
        return (self._rows[0] + key) % _KEYS, self._rows[1] + ahead

    def random(self, size: Any = None) -> Any:
        """Draw from 0 up to 1."""
        counts = 1.0 if size is None else 1.0 + np.arange(np.empty(size).size).reshape(size)
        drawn = unit_uniform(self._rows[0], self._rows[1] + counts)
        self._rows[1] += np.size(counts)
        return drawn

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Draw from `low` up to `high`."""
        low, high = _operand(low), _operand(high)
        return low + (high - low) * self.random(_size(size, low, high))

    def normal(
        self, mean: Any = 0.0, deviation: Any = 1.0, size: Any = None, *, loc: Any = 0, scale: Any = 1
    ) -> Any:
        """Draw from a normal distribution, by Box and Muller's method."""
        mean, deviation = _operand(mean) + _operand(loc), _operand(deviation) * _operand(scale)
        size = _size(size, mean, deviation)
        radius = np.sqrt(-2.0 * np.log(1.0 - self.random(size)))
        return mean + deviation * radius * np.cos(math.tau * self.random(size))

    def standard_normal(self, size: Any = None) -> Any:
        """Draw from the normal distribution of mean 0 and deviation 1."""
        return self.normal(size=size)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        """Draw from the exponential distribution of that mean."""
        return -_operand(scale) * np.log(1.0 - self.random(_size(size, scale)))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        """Draw numbers whose logarithm is normal."""
        return np.exp(self.normal(mean, sigma, size))

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        """Draw how many events fall in an interval, where `lam` are expected."""
        if (size := _size(size, lam)) is not None:
            return np.reshape([self.poisson(each) for each in np.broadcast_to(lam, size).flat], size)
        count, time = 0, self.exponential()
        while time < lam:
            count, time = count + 1, time + self.exponential()
        return count

    def binomial(self, n: int, p: Any, size: Any = None) -> Any:
        """Draw how many of `n` tries succeed."""
        return sum(self.random(_size(size, p)) < p for _ in range(n))

    def permutation(self, x: Any) -> Any:
        """Return the items of a sequence, or the whole numbers below `x`, in a random order."""
        return np.argsort(self.random(x)) if isinstance(x, int) else np.asarray(x)[self.permutation(len(x))]

    def integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        """Draw whole numbers from `low` up to `high`, or from 0 up to `low`."""
        drawn = np.floor(self.uniform(0, low, size) if high is None else self.uniform(low, high, size))
        return drawn.astype(int) if np.ndim(drawn) else int(drawn)

    def choice(self, a: Any, size: Any = None, *, p: Any = None) -> Any:
        """Draw items of a sequence, or whole numbers below `a`, with replacement."""
        is_count = isinstance(a, int | np.integer)
        if p is None:
            places = self.integers(a if is_count else len(a), size=size)
        else:
            places = np.searchsorted(np.cumsum(p)[:-1], self.random(size), side="right")
        return places if is_count else a[places] if size is None else np.asarray(a)[places]


def _operand(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, list | tuple) else value


def _size(size: Any, *parameters: Any) -> Any:
    return (np.broadcast_shapes(*[np.shape(each) for each in parameters]) or None) if size is None else size
