"""Survival analysis of how long searches take to reach a goal: Kaplan–Meier curves, medians and fits."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import BoolArray, FloatArray, as_floats
from ..core.errors import InputError
from ..core.lazy import deferred
from .estimates import TAIL, Z_SCORE, Estimate, share

_least_squares = deferred("scipy.optimize:least_squares")

# The fit reads the curve at each whole time, or at this many where there are more.
MAX_FIT_POINTS = 2000
MIN_FIT_STEPS = 3
RESAMPLES = 200


@dataclass(frozen=True, eq=False)
class SurvivalCurve:
    """The Kaplan–Meier share of searches yet to arrive, with its pointwise 95% band.

    Entry i holds from `times[i]` until the next. The first entry is the state before any arrival.
    """

    times: FloatArray
    waiting: FloatArray
    low: FloatArray
    high: FloatArray

    def index_at(self, times: ArrayLike) -> np.ndarray:
        """Return the entries that hold at `times`."""
        return np.searchsorted(self.times[1:], times, side="right")


@dataclass(frozen=True)
class ExponentialFit:
    """Seys and Beer's N(t) = N₀·exp(−p·t), fitted to the share of searches yet to arrive.

    Attributes:
        initial: N₀.
        rate: p, the probability of arriving in one unit of time.
        r_squared: The share of the curve's variance that the fit explains.
        until: The last time that the fit covers.
    """

    initial: float
    rate: float
    r_squared: float
    until: float

    @property
    def median(self) -> float:
        """The median that the rate predicts. Like the paper, this leaves N₀ out."""
        return math.log(2) / self.rate

    def __call__(self, times: ArrayLike) -> FloatArray:
        return _decay(np.asarray(times, dtype=float), self.initial, self.rate)


class Durations:
    """The time that each search took to arrive or, if it never did, the time for which it was watched.

    Searches that never arrived are right-censored: they count as still waiting up to their time.

    Args:
        times: Generations, evaluations or any other count from 0.
        arrived: Whether each search arrived. By default, all did.
    """

    def __init__(self, times: ArrayLike, arrived: ArrayLike | None = None) -> None:
        self.times = as_floats(times, "times")
        self.arrived: BoolArray = np.asarray(np.ones(self.times.shape) if arrived is None else arrived, bool)
        if self.times.ndim != 1 or not (np.isfinite(self.times) & (self.times >= 0)).all():
            raise InputError("times", "give a list of finite times from 0 up, one for each search")
        if self.arrived.shape != self.times.shape:
            raise InputError("arrived", f"give one true or false for each of the {len(self)} times")

    def __len__(self) -> int:
        return len(self.times)

    def subset(self, chosen: ArrayLike) -> Self:
        """Return the searches that a mask or a list of indices picks."""
        index = np.asarray(chosen)
        return type(self)(self.times[index], self.arrived[index])

    def counts(self, times: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return how many searches were still watched at each of `times`, and how many arrived just then."""
        arrivals = np.sort(self.times[self.arrived])
        watched = len(self) - np.searchsorted(np.sort(self.times), times)
        arrived = np.searchsorted(arrivals, times, "right") - np.searchsorted(arrivals, times)
        return watched.astype(float), arrived.astype(float)

    @cached_property
    def curve(self) -> SurvivalCurve:
        """The survival curve, with Greenwood's log-log band."""
        if not len(self):
            return SurvivalCurve(np.zeros(1), np.ones(1), np.zeros(1), np.ones(1))
        times = np.r_[0.0, np.unique(self.times)]
        watched, arrivals = self.counts(times)
        arrivals[0] = 0
        waiting = np.cumprod((watched - arrivals) / watched, dtype=float)
        with np.errstate(all="ignore"):
            error = np.sqrt(np.cumsum(arrivals / (watched * (watched - arrivals)))) / -np.log(waiting)
            low, high = waiting ** np.exp(Z_SCORE * error), waiting ** np.exp(-Z_SCORE * error)
        # Greenwood's formula says nothing while all, or none, are waiting. The binomial bound does.
        low = np.select([waiting == 1, waiting == 0], [TAIL ** (1 / watched), 0], low)
        high = np.select(
            [waiting == 1, waiting == 0], [1, 1 - TAIL ** (1 / self.arrived.sum().clip(1))], high
        )
        return SurvivalCurve(times, waiting, low, high)

    def median(self) -> Estimate:
        """Return the first time by which half have arrived, with Brookmeyer and Crowley's interval."""
        if not len(self):
            return Estimate()
        curve = self.curve

        def crossing(shares: FloatArray) -> float:
            # The product of many fractions can miss an exact half by a rounding error.
            return float(curve.times[shares <= 0.5 + 1e-9].min(initial=math.inf))

        return Estimate(crossing(curve.waiting), crossing(curve.low), crossing(curve.high), curve.times[-1])

    def arrived_by(self, time: float) -> Estimate:
        """Return the share that has arrived by `time`; NaN if the searches all stopped sooner."""
        curve = self.curve
        if not len(self) or (time > curve.times[-1] and curve.waiting[-1] > 0):
            return Estimate()
        index = curve.index_at(time)
        return Estimate(*(1 - float(each[index]) for each in (curve.waiting, curve.high, curve.low)))

    def rate(self) -> Estimate:
        """Return the arrivals for each generation watched, generation 0 included, with an exact interval."""
        return share(int(self.arrived.sum()), int(self.times.sum()) + len(self))

    def exponential_fit(self, ignored_tail: float = 0.1) -> ExponentialFit | None:
        """Fit the paper's exponential by least squares, leaving out the slowest share of the searches.

        Returns `None` if the curve takes fewer than three steps before its tail.
        """
        curve = self.curve
        kept = curve.waiting >= ignored_tail
        if len(np.unique(curve.waiting[kept])) <= MIN_FIT_STEPS:
            return None
        until = float(curve.times[kept][-1])
        times = np.linspace(0, until, min(max(int(until), MIN_FIT_STEPS) + 1, MAX_FIT_POINTS))
        waiting = curve.waiting[curve.index_at(times)]
        # Fitting in units of the whole span keeps the problem well scaled, for generations or evaluations.
        best = _least_squares(lambda guess: _decay(times / until, *guess) - waiting, (1.0, 1.0))
        r_squared = 1 - np.mean(best.fun**2) / waiting.var()
        return ExponentialFit(float(best.x[0]), float(best.x[1]) / until, float(r_squared), until)

    def fit_estimates(self, ignored_tail: float = 0.1) -> dict[str, Estimate]:
        """Return the fit's `initial`, `rate`, `r_squared` and `median`, with bootstrap intervals."""
        names = ("initial", "rate", "r_squared", "median")
        fit = self.exponential_fit(ignored_tail)
        if fit is None:
            return dict.fromkeys(names, Estimate())
        resamples = np.random.default_rng(0).integers(len(self), size=(RESAMPLES, len(self)))
        refits = [
            fit,
            *filter(None, (self.subset(indices).exponential_fit(ignored_tail) for indices in resamples)),
        ]
        return {
            name: Estimate(
                getattr(fit, name),
                *np.quantile([getattr(refit, name) for refit in refits], [TAIL, 1 - TAIL]).tolist(),
            )
            for name in names
        }


def log_rank_p_value(first: Durations, second: Durations) -> float:
    """Return the two-sided p-value of the log-rank test that two groups of searches are equally fast."""
    times = np.union1d(first.times, second.times)
    (ours, our_arrivals), (theirs, their_arrivals) = first.counts(times), second.counts(times)
    watched, arrivals = ours + theirs, our_arrivals + their_arrivals
    excess = (our_arrivals - arrivals * ours / watched).sum()
    variance = (ours * theirs / watched**2 * arrivals * (watched - arrivals) / (watched - 1).clip(1)).sum()
    return math.erfc(abs(excess) / math.sqrt(2 * variance)) if variance else 1.0


def _decay(times: FloatArray, initial: float, rate: float) -> FloatArray:
    return initial * np.exp(-rate * times)
