"""One run of the evolution strategy behind the search for a policy.

It differs from ARS in weighting samples by rank, in its momentum, and in adapting its noise.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from statistics import fmean
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from ...core.arrays import FloatArray
from ..mirrored import Pairs, find_on_plateau
from .climb import rates_for


class Regime(NamedTuple):
    """How a climb moves.

    Attributes:
        noise: The noise at first. `least` and `most` limit its drift.
        patience: The batches before the climb may be given up.
        return_share: The part of a step that follows the pairs' differences in return. Ranks give the rest.
        bias_gain: How much farther biases move than their `weight_units`.
    """

    noise: float
    least: float
    most: float
    patience: int
    learning_rate: float
    momentum: float
    return_share: float = 0.0
    bias_gain: float = 1.0


Kind: TypeAlias = Literal["narrow", "careful", "wide"]
REGIMES: dict[Kind, Regime] = {
    # This measures in weights, and keeps a network nearly linear.
    "narrow": Regime(0.06, 0.045, 0.12, 150, learning_rate=1.4, momentum=0.3, return_share=0.5),
    # With more noise, a body that falls learns to dive forward and never to balance. Biases set its posture.
    "careful": Regime(0.035, 0.035, 0.035, 150, learning_rate=1.1, momentum=0.3, bias_gain=2.0),
    # This measures by the bounds.
    "wide": Regime(0.3, 0.02, 0.35, 200, learning_rate=1.6, momentum=0.0),
}
# Half the pairs get this times the noise, and half this much less. The noise drifts towards the better half.
# Short steps win more often than they deserve, which the bias makes up for.
NOISE_SPREAD, NOISE_RATE, NOISE_BIAS = 1.3, 0.15, 0.25
# The share of a new mean in the running average.
AVERAGING = 0.3
# A climb has stalled when its last third has brought less than this share of its gain, over this many levels.
LEAST_GAIN, LEAST_LEVELS = 0.07, 9
# Discrete actions ignore the weights' scale, so weights that grow only drown the noise. A narrow climb then
# shrinks them by this share in each step.
WEIGHT_DECAY = 0.03


@dataclass
class PolicyClimb:
    """Its fields are plain data.

    Attributes:
        mean: The centre of its pairs, and `average` a running average of that.
        noise: Their standard deviation, and `kind` which `Regime` it has.
        directions: The draws behind the last batch, in units of the noise.
        velocity: Its last step, in the same units.
        batches: How many it has learnt from.
        levels: The mean fitness of each one whose episodes were whole.
    """

    mean: FloatArray
    average: FloatArray
    noise: float
    kind: Kind
    directions: FloatArray
    velocity: FloatArray
    batches: int = 0
    levels: list[float] = field(default_factory=list)

    @classmethod
    def start(cls, genome: FloatArray, size: int, noise: float | None, kind: Kind) -> Self:
        """Begin at `genome`, with batches of `size`, less one if that is odd."""
        noise, directions = noise or REGIMES[kind].noise, np.zeros((size // 2, len(genome)))
        return cls(genome.copy(), genome.copy(), noise, kind, directions, np.zeros(len(genome)))

    @property
    def is_wide(self) -> bool:
        return self.kind == "wide"

    def ask(self, pairs: Pairs, rng: np.random.Generator) -> FloatArray:
        """Return a batch of genomes within the bounds."""
        rng.standard_normal(out=self.directions)
        self.directions[::2] *= NOISE_SPREAD
        self.directions[1::2] /= NOISE_SPREAD
        return pairs.about(self.mean, self.noise * self.directions)

    def tell(self, pairs: Pairs, genomes: FloatArray, returns: FloatArray, is_discrete: bool) -> None:
        """Learn from the `(pairs, 2)` finite returns of the last batch."""
        self.batches += 1
        if returns.min() == returns.max():
            self.noise = pairs.widened(self.noise)
            return
        regime, factor = REGIMES[self.kind], 1.0
        if (row := find_on_plateau(returns)) is not None:
            self.mean = self.average = genomes[row].copy()
        else:
            weights = _rank_weights(returns)
            step = (_pulls(returns, weights, regime.return_share)[:, None] * self.directions).sum(axis=0)
            self.velocity = regime.momentum * self.velocity + (1 - regime.momentum) * step
            if is_discrete and not self.is_wide:
                self.mean = self.mean + WEIGHT_DECAY * (pairs.origin - self.mean)
            self.mean = pairs.moved(self.mean, regime.learning_rate * self.noise * self.velocity)
            self.average = self.average + AVERAGING * (self.mean - self.average)
            lead = weights[::2].mean() - weights[1::2].mean()
            factor = math.exp(NOISE_RATE * (len(weights) * lead + NOISE_BIAS))
        # A noise that was given below the least may stay there.
        self.noise = min(max(factor * self.noise, min(self.noise, regime.least)), regime.most)

    def has_stalled(self) -> bool:
        """Return whether its levels have stopped rising."""
        levels, count, third = self.levels, len(self.levels), len(self.levels) // 3
        # Asked too often, noise would say yes.
        if self.batches < REGIMES[self.kind].patience or count < LEAST_LEVELS or count % max(count // 15, 1):
            return False
        first, before, now = map(
            fmean, (levels[: -(-count // 30)], levels[-2 * third : -third], levels[-third:])
        )
        return now - before <= LEAST_GAIN * abs(now - first)


def _pulls(returns: FloatArray, weights: FloatArray, return_share: float) -> FloatArray:
    """Return how far to go along each pair's direction."""
    by_rank, gaps = weights[:, 0] - weights[:, 1], returns[:, 0] - returns[:, 1]
    # Ranks mostly tell the pairs' episodes apart, when those differ more than the policies do.
    if not (return_share and (size := math.hypot(*gaps.tolist()))):
        return by_rank
    return (1 - return_share) * by_rank + return_share * math.hypot(*weights.ravel().tolist()) * (gaps / size)


def _rank_weights(returns: FloatArray) -> FloatArray:
    """Return weights that add up to 1, and fall with rank to 0 for the worse half. Equals share theirs."""
    ordered, totals = np.sort(returns, axis=None), _cumulative_weights(returns.size)
    first, stop = ordered.searchsorted(returns), ordered.searchsorted(returns, "right")
    return np.asarray((totals[stop] - totals[first]) / (stop - first))


@lru_cache(maxsize=16)
def _cumulative_weights(size: int) -> FloatArray:
    weights = np.maximum(rates_for(size, 1, 1).weights, 0)
    return np.append(0.0, weights[::-1].cumsum())
