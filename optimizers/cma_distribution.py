"""The normal distribution that one run of CMA-ES adapts.

The full form follows Hansen's "The CMA evolution strategy: a tutorial" (2016), with negative weights. The
diagonal form follows Ros and Hansen's sep-CMA-ES (2008).
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import FloatArray

# A run ends when its step has shrunk by this factor, or has grown this long, or its axes differ by this much.
LEAST_SHRINKAGE, DIVERGED_STEP, MAX_AXIS_RATIO = 1e-12, 1e20, 1e14
_TINY = 1e-8


class Rates(NamedTuple):
    """The constants of a run, under the tutorial's names. `weights` go by rank."""

    weights: FloatArray
    mu_eff: float
    c_1: float
    c_mu: float
    c_c: float
    c_sigma: float


@lru_cache(maxsize=32)
def _full_rates(genes: int, size: int) -> Rates:
    raw = np.array([math.log((size + 1) / 2) - math.log(rank) for rank in range(1, size + 1)])
    mu_eff, worse_mu_eff = (half.sum() ** 2 / (half**2).sum() for half in np.split(raw, [size // 2]))
    c_1 = 2 / ((genes + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1 - _TINY, 2 * (mu_eff - 2 + 1 / mu_eff) / ((genes + 2) ** 2 + mu_eff))
    # The negative weights sum to no more than keeps the covariance positive definite.
    negative = min(1 + c_1 / c_mu, 1 + 2 * worse_mu_eff / (mu_eff + 2), (1 - c_1 - c_mu) / (genes * c_mu))
    weights = raw * np.where(raw >= 0, 1 / raw[raw > 0].sum(), -negative / raw[raw < 0].sum())
    c_c = (4 + mu_eff / genes) / (genes + 4 + 2 * mu_eff / genes)
    return Rates(weights, mu_eff, c_1, c_mu, c_c, (mu_eff + 2) / (genes + mu_eff + 5))


@lru_cache(maxsize=32)
def _diagonal_rates(genes: int, size: int) -> Rates:
    raw = np.array([math.log(size // 2 + 1) - math.log(rank) for rank in range(1, size // 2 + 1)])
    weights = raw / sum(raw)
    mu_eff = 1 / sum(weights**2)
    c_1 = 2 / ((genes + 1.3) ** 2 + mu_eff)
    of_many = min(1, (2 * mu_eff - 1) / ((genes + 2) ** 2 + mu_eff))
    full_c_mu = 2 / mu_eff / (genes + math.sqrt(2)) ** 2 + (1 - 1 / mu_eff) * of_many
    # A diagonal is learnt sooner, but rates that sum to more than 1 would make variances negative.
    c_mu = min((genes + 2) / 3 * full_c_mu, 1 - c_1)
    return Rates(weights, mu_eff, c_1, c_mu, 4 / (genes + 4), (mu_eff + 2) / (genes + mu_eff + 3))


@dataclass
class Distribution:
    """A run's state, all of it plain data.

    Attributes:
        covariance: `(genes, genes)`, or `(genes,)` in the diagonal form.
        recent_costs: For each recent generation, in a ring, a pair of numbers that are 0 if it was flat.
        axis_lengths: The square roots of the covariance's eigenvalues.
        axes: Its eigenvectors, as columns. The diagonal form has none.
    """

    mean: FloatArray
    step_size: float
    covariance: FloatArray
    step_size_path: FloatArray
    covariance_path: FloatArray
    recent_costs: FloatArray
    generation: int = 0
    axis_lengths: FloatArray | None = None
    axes: FloatArray | None = None

    @classmethod
    def about(cls, mean: FloatArray, step_size: float, size: int, is_diagonal: bool) -> Self:
        """Start a round one, for generations of `size` points."""
        genes = len(mean)
        covariance = np.ones(genes) if is_diagonal else np.eye(genes)
        recent_costs = np.zeros(2 * (10 + math.ceil(30 * genes / size)))
        return cls(mean, step_size, covariance, np.zeros(genes), np.zeros(genes), recent_costs)

    def points(self, normals: FloatArray) -> FloatArray:
        """Turn `(size, genes)` standard normal numbers into points of the distribution."""
        lengths = self._decompose()
        if self.axes is None:
            return self.mean + self.step_size * (lengths * normals)
        shape = np.ascontiguousarray(self.axes * lengths)
        return self.mean + self.step_size * np.array([shape.dot(row) for row in normals])

    def update(self, ranked: FloatArray, is_flat: bool) -> None:
        """Learn from a generation's points, best first."""
        (size, genes), lengths, axes = ranked.shape, self._decompose(), self.axes
        weights, mu_eff, c_1, c_mu, c_c, c_sigma = (_diagonal_rates if axes is None else _full_rates)(
            genes, size
        )
        self.generation += 1
        self.recent_costs[(2 * self.generation + 1) % len(self.recent_costs)] = not is_flat

        steps = (ranked - self.mean) / self.step_size
        shift = (steps[: size // 2].T * weights[: size // 2]).sum(axis=1)
        self.mean = self.mean + self.step_size * shift
        if axes is None:
            whitened, rank_mu = shift / lengths, (weights[:, None] * steps[: size // 2] ** 2).sum(axis=0)
        else:
            whitening = np.ascontiguousarray(axes * (1 / lengths)).dot(axes.T)
            # A bad step counts as if it had the usual length, or a long one could make a variance negative.
            usual = genes / (np.linalg.norm(whitening.dot(steps.T), axis=0) ** 2 + _TINY)
            scaled = np.where(weights >= 0, weights, weights * usual)
            products = steps[:, :, None] * steps[:, None, :]
            whitened, rank_mu = whitening.dot(shift), (scaled[:, None, None] * products).sum(axis=0)

        is_steady = self._adapt_step_size(whitened, c_sigma, mu_eff)
        path = (1 - c_c) * self.covariance_path + is_steady * math.sqrt(c_c * (2 - c_c) * mu_eff) * shift
        rank_one = path**2 if axes is None else np.outer(path, path)
        kept = 1 + c_1 * ((not is_steady) * c_c * (2 - c_c)) - c_1 - c_mu * weights.sum()
        self.covariance = kept * self.covariance + c_1 * rank_one + c_mu * rank_mu
        self.covariance_path, self.axis_lengths, self.axes = path, None, None

    def has_ended(self, first_step: float) -> bool:
        """Return whether the run has gone flat, converged or diverged, or can no longer move its mean."""
        lengths, mean, step = self._decompose(), self.mean, self.step_size
        variances = self.covariance if self.axes is None else self.covariance.diagonal()
        turn = self.generation % len(mean)
        axis = 1.0 if self.axes is None else self.axes[:, turn]
        return bool(
            (2 * self.generation > len(self.recent_costs) and not self.recent_costs.any())
            or step * max(variances.max(), self.covariance_path.max()) < LEAST_SHRINKAGE * first_step
            or step * lengths.max() > DIVERGED_STEP
            or np.any(mean == mean + 0.2 * step * np.sqrt(variances))
            or np.all(mean == mean + 0.1 * step * lengths[turn] * axis)
            or lengths.max() > MAX_AXIS_RATIO * lengths.min()
        )

    def _adapt_step_size(self, whitened: FloatArray, c_sigma: float, mu_eff: float) -> bool:
        """Lengthen the step if its path is longer than chance would make it. Return false if far longer."""
        genes, gain = len(whitened), math.sqrt(c_sigma * (2 - c_sigma) * mu_eff)
        self.step_size_path = (1 - c_sigma) * self.step_size_path + gain * whitened
        length = np.linalg.norm(self.step_size_path)
        expected = math.sqrt(genes) * (1 - 1 / (4 * genes) + 1 / (21 * genes**2))
        damping = 1 + 2 * max(0, math.sqrt((mu_eff - 1) / (genes + 1)) - 1) + c_sigma
        self.step_size *= float(np.exp(c_sigma / damping * (length / expected - 1)))
        # The path starts at zero, so it is short at first.
        grown = math.sqrt(1 - (1 - c_sigma) ** (2 * (self.generation + 1)))
        return bool(length / grown < (1.4 + 2 / (genes + 1)) * expected)

    def _decompose(self) -> FloatArray:
        """Return the axes' lengths, and find them and the axes if the covariance has changed."""
        if self.axis_lengths is None:
            variances = self.covariance
            if variances.ndim == 2:
                variances, self.axes = np.linalg.eigh((variances + variances.T) / 2)
            # Rounding can leave one below zero.
            self.axis_lengths = np.sqrt(np.where(variances < 0, _TINY, variances))
            if self.axes is not None:
                self.covariance = np.ascontiguousarray(self.axes * self.axis_lengths**2).dot(self.axes.T)
        return self.axis_lengths
