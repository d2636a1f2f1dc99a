"""Medians, means and shares, each with its 95% confidence interval.

This, `survival.py` and `rank_tests.py` do without `scipy.stats`, which takes longer to import than a command
takes to run. The tests hold them against it.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
Z_SCORE = -float(special.ndtri(TAIL))


@dataclass(frozen=True)
class Estimate:
    """A value and its 95% confidence interval. An end that the data cannot fix is infinite.

    Attributes:
        value: NaN if there were no data. Infinite for a median that the searches stopped short of or, with no
            `limit`, for the fitness of searches that found nothing feasible.
        low: The interval's lower end.
        high: The interval's upper end.
        limit: For an infinite median, the longest time watched: all that is known is that it lies beyond.
    """

    value: float = math.nan
    low: float = -math.inf
    high: float = math.inf
    limit: float = math.inf

    def columns(self, name: str) -> dict[str, float]:
        """Return the value and its interval, for a row of a table."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}

    def __format__(self, number_format: str) -> str:
        """Write as `71 (68 to 74)`, or `> 1,000`. Without a format, show about three digits."""

        def number(value: float) -> str:
            return format(value, number_format) if number_format else short_number(value)

        if math.isnan(self.value):
            return "–"
        if math.isinf(self.value):
            return "infeasible" if math.isinf(self.limit) else f"> {number(self.limit)}"
        if math.isinf(self.low) and math.isfinite(self.high):
            return f"{number(self.value)} (at most {number(self.high)})"
        if math.isinf(self.low) or (self.low, self.high) == (0, math.inf):
            return number(self.value)
        if math.isinf(self.high):
            return f"{number(self.value)} (at least {number(self.low)})"
        return f"{number(self.value)} ({number(self.low)} to {number(self.high)})"

    def __str__(self) -> str:
        return format(self)


def short_number(value: float) -> str:
    """Write three significant digits, or the whole part if that is longer."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def median(values: ArrayLike) -> Estimate:
    """Return the median, with the exact interval from order statistics, which takes six values or more.

    NaN stands for a missing value, and is left out.
    """
    sample = np.sort(_present(values))
    if not sample.size:
        return Estimate()
    rank = np.searchsorted(special.bdtr(np.arange(sample.size), sample.size, 0.5), TAIL)
    with np.errstate(invalid="ignore"):  # Between opposite infinities there is no median.
        middle = float(np.median(sample))
    return Estimate(middle, float(sample[rank - 1]), float(sample[-rank])) if rank else Estimate(middle)


def mean(values: ArrayLike) -> Estimate:
    """Return the mean, with Student's interval. NaN stands for a missing value, and is left out."""
    sample = _present(values)
    if sample.size < 2:
        return Estimate(*sample.tolist())
    if np.isinf(sample).any():
        return Estimate(sum(sample.tolist()))
    middle = float(sample.mean())
    margin = float(-special.stdtrit(sample.size - 1, TAIL) * sample.std(ddof=1) / math.sqrt(sample.size))
    return Estimate(middle, middle - margin, middle + margin)


def share(count: int, total: int) -> Estimate:
    """Return `count / total`, with Clopper and Pearson's exact interval."""
    if not total:
        return Estimate()
    low = special.betaincinv(count, total - count + 1, TAIL) if count else 0
    high = special.betaincinv(count + 1, total - count, 1 - TAIL) if count < total else 1
    return Estimate(count / total, float(low), float(high))


def ratio(first: Estimate, second: Estimate) -> Estimate:
    """Return `first / second` for independent, positive estimates, adding their errors on a log scale."""
    if not (0 < first.value < math.inf and 0 < second.value < math.inf):
        return Estimate()
    value = first.value / second.value
    if not all(0 < each.low <= each.high < math.inf for each in (first, second)):
        return Estimate(value)
    down = math.hypot(math.log(first.value / first.low), math.log(second.high / second.value))
    up = math.hypot(math.log(first.high / first.value), math.log(second.value / second.low))
    return Estimate(value, value * math.exp(-down), value * math.exp(up))


def _present(values: ArrayLike) -> np.ndarray:
    sample = np.asarray(values, dtype=float).ravel()
    return sample[~np.isnan(sample)]
