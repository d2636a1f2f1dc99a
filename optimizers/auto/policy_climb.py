"""One run of the evolution strategy behind the search for a policy.

It differs from ARS in weighting samples by rank, in its momentum, and in adapting its noise.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import FloatArray
from ..mirrored import Pairs, find_on_plateau
from .climb import rates_for


class Scale(NamedTuple):
    """The noise at first and its limits, and the generations before a climb may be given up."""

    noise: float
    least: float
    most: float
    patience: int


# A narrow climb measures in weights, and keeps a network nearly linear. A wide one measures by the bounds.
NARROW, WIDE = Scale(0.06, 0.045, 0.12, 150), Scale(0.3, 0.02, 0.35, 200)
# Half the pairs get this times the noise, and half this much less. The noise drifts towards the better half.
# Short steps win more often than they deserve, which the bias makes up for.
NOISE_SPREAD, NOISE_RATE, NOISE_BIAS = 1.3, 0.15, 0.25
LEARNING_RATE, MOMENTUM = 1.6, 0.4
# The share of a new mean in the running average.
AVERAGING = 0.3
# A climb has stalled when its last third has brought less than this share of its gain.
LEAST_GAIN = 0.07
# Discrete actions ignore the weights' scale, so weights that grow only drown the noise. A narrow climb then
# shrinks them by this share in each step.
WEIGHT_DECAY = 0.01


@dataclass
class PolicyClimb:
    """Its fields are plain data.

    Attributes:
        mean: The centre of its pairs, and `average` a running average of that.
        noise: Their standard deviation, and `is_wide` which `Scale` it has.
        directions: The draws behind the last batch, in units of the noise.
        velocity: Its last step, in the same units. A narrow climb carries some of that into the next.
        levels: Each generation's mean fitness.
    """

    mean: FloatArray
    average: FloatArray
    noise: float
    is_wide: bool
    directions: FloatArray
    velocity: FloatArray
    levels: list[float] = field(default_factory=list)

    @classmethod
    def start(cls, genome: FloatArray, size: int, noise: float | None, *, is_wide: bool) -> Self:
        """Begin at `genome`, with batches of `size`, less one if that is odd."""
        noise, directions = noise or (WIDE if is_wide else NARROW).noise, np.zeros((size // 2, len(genome)))
        return cls(genome.copy(), genome.copy(), noise, is_wide, directions, np.zeros(len(genome)))

    def ask(self, pairs: Pairs, rng: np.random.Generator) -> FloatArray:
        """Return a batch of genomes within the bounds."""
        rng.standard_normal(out=self.directions)
        self.directions[::2] *= NOISE_SPREAD
        self.directions[1::2] /= NOISE_SPREAD
        return pairs.about(self.mean, self.noise * self.directions)

    def tell(self, pairs: Pairs, genomes: FloatArray, returns: FloatArray, is_discrete: bool) -> None:
        """Learn from the `(pairs, 2)` finite returns of the last batch."""
        if returns.min() == returns.max():
            self.noise = pairs.widened(self.noise)
            return
        factor = 1.0
        if (row := find_on_plateau(returns)) is not None:
            self.mean = self.average = genomes[row].copy()
        else:
            weights = _rank_weights(returns)
            step = ((weights[:, :1] - weights[:, 1:]) * self.directions).sum(axis=0)
            step = self.velocity = step if self.is_wide else MOMENTUM * self.velocity + (1 - MOMENTUM) * step
            if is_discrete and not self.is_wide:
                self.mean = self.mean + WEIGHT_DECAY * (pairs.origin - self.mean)
            self.mean = pairs.moved(self.mean, LEARNING_RATE * self.noise * step)
            self.average = self.average + AVERAGING * (self.mean - self.average)
            lead = weights[::2].mean() - weights[1::2].mean()
            factor = math.exp(NOISE_RATE * (len(weights) * lead + NOISE_BIAS))
        # A noise that was given below the least may stay there.
        self.noise = min(max(factor * self.noise, min(self.noise, self._scale.least)), self._scale.most)

    def has_stalled(self) -> bool:
        """Return whether its levels have stopped rising."""
        levels, third = self.levels, len(self.levels) // 3
        if len(levels) < self._scale.patience or len(levels) % 10:
            return False
        first, before, now = map(fmean, (levels[:5], levels[-2 * third : -third], levels[-third:]))
        return now - before <= LEAST_GAIN * abs(now - first)

    @property
    def _scale(self) -> Scale:
        return WIDE if self.is_wide else NARROW


def _rank_weights(returns: FloatArray) -> FloatArray:
    """Return weights that add up to 1, and fall with rank to 0 for the worse half. Equals share theirs."""
    ordered, totals = np.sort(returns, axis=None), _cumulative_weights(returns.size)
    first, stop = ordered.searchsorted(returns), ordered.searchsorted(returns, "right")
    return np.asarray((totals[stop] - totals[first]) / (stop - first))


@lru_cache(maxsize=16)
def _cumulative_weights(size: int) -> FloatArray:
    weights = np.maximum(rates_for(size, 1, 1).weights, 0)
    return np.append(0.0, weights[::-1].cumsum())
