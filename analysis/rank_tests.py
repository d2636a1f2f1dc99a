"""Two-sided rank tests of two samples, an effect size, and the correction for many tests."""

import math
from functools import lru_cache
from itertools import combinations, compress

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..core.arrays import FloatArray
from .estimates import Z_SCORE, Estimate
from .groups import Group
from .survival import log_rank_p_value

# A permutation test is exact if there are at most this many ways to split the values into two groups.
MAX_SPLITS = 200_000
# Up to this size, pairs and groups without ties get an exact test.
EXACT_SIZE = 50


def rank_test(first: Group, second: Group) -> tuple[str, float]:
    """Return the name of the test that suits two samples, and its p-value: NaN if either is empty."""
    is_time = first.quantity.time is not None
    if _are_paired(first, second):
        differences = _differences_by_seed(first, second)
        name = f"{'sign' if is_time else 'signed-rank'}, {len(differences):,} paired seeds"
        unequal = differences[differences != 0]
        if not len(unequal):
            return name, 1.0 if len(differences) else math.nan
        return name, _sign_test(unequal) if is_time else _signed_rank_test(unequal)
    name, test = ("log-rank", _log_rank) if is_time else ("Mann-Whitney", _mann_whitney)
    return name, test(first, second) if len(first.values) and len(second.values) else math.nan


def cliffs_delta(first: Group, second: Group) -> Estimate:
    """Return the probability that a value of `first` exceeds one of `second`, less that of the reverse.

    Two values whose order censoring hides count as tied. The interval is Newcombe's score interval, which
    keeps a width where the groups do not overlap.
    """
    m, n = len(first.values), len(second.values)
    if not m * n:
        return Estimate()
    delta = (_wins(first, second) - _wins(second, first)) / (m * n)
    return Estimate(delta, _lower_end((1 + delta) / 2, m, n), -_lower_end((1 - delta) / 2, m, n))


@lru_cache(maxsize=4096)
def _lower_end(found: float, m: int, n: int) -> float:
    """Return the least delta that the probability which was `found` allows, by bisection."""
    low, high = 0.0, found
    while high - low > 1e-13:
        middle = (low + high) / 2
        spread = 1 + ((m + n) / 2 - 1) * ((1 - middle) / (2 - middle) + middle / (1 + middle))
        is_too_far = found - middle > Z_SCORE * math.sqrt(middle * (1 - middle) * spread / (m * n))
        low, high = (middle, high) if is_too_far else (low, middle)
    return 2 * low - 1


def holm(p_values: ArrayLike) -> FloatArray:
    """Return p-values corrected by Holm's method. NaN stands for a test that was not made."""
    corrected = np.array(p_values, dtype=float)
    order = np.argsort(corrected)[: np.count_nonzero(~np.isnan(corrected))]
    corrected[order] = np.maximum.accumulate(corrected[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def _mann_whitney(first: Group, second: Group) -> float:
    m, n, both = len(first.values), len(second.values), np.r_[first.values, second.values]
    levels, ranks = np.unique(both), _ranks(both)
    if len(levels) <= 2:  # The ranks then say no more than a table of counts.
        return _fisher_test(int((both[:m] == levels[0]).sum()), int((both == levels[0]).sum()), m, n)
    if len(levels) == m + n and max(m, n) <= EXACT_SIZE:
        return _twice_lesser_tail(_rank_sum_counts(m, n), int(ranks[:m].sum()))
    if _can_enumerate(m, n):
        return _permutation_p_value(ranks, m)
    distance = abs(ranks[:m].sum() - m * ranks.mean()) - 0.5
    return min(1.0, math.erfc(distance / math.sqrt(2 * m * n * ranks.var() / (m + n - 1))))


def _fisher_test(count: int, total: int, m: int, n: int) -> float:
    """Return the exact p-value for `count` of `m` values, when `total` of all `m + n` are of their kind."""
    counts = np.arange(max(total - n, 0), min(total, m) + 1)
    logs = -special.gammaln(np.add([counts, m - counts, total - counts, n - total + counts], 1)).sum(axis=0)
    weights = np.exp(logs - logs.max())
    return float(weights[logs <= logs[count - counts[0]] + 1e-7].sum() / weights.sum())


@lru_cache(maxsize=256)
def _rank_sum_counts(m: int, n: int) -> FloatArray:
    """Return in how many ways `m` of the ranks from 1 to `m + n` make each sum."""
    counts = np.zeros((m + 1, m * (m + n) + 2))
    counts[0, 0] = 1
    for rank in range(1, m + n + 1):
        counts[1:, rank:] += counts[:-1, :-rank]
    return counts[m].copy()


def _log_rank(first: Group, second: Group) -> float:
    if not _can_enumerate(len(first.values), len(second.values)):
        return log_rank_p_value(first.durations, second.durations)
    times, arrived = np.r_[first.values, second.values], np.r_[first.arrived, second.arrived]
    # A search's score is its arrival, less the hazard that it was exposed to.
    order, arrivals = np.sort(times), np.sort(times[arrived])
    hazard = np.r_[0, np.cumsum(1 / (len(times) - np.searchsorted(order, arrivals)))]
    return _permutation_p_value(
        arrived - hazard[np.searchsorted(arrivals, times, "right")], len(first.values)
    )


def _sign_test(differences: FloatArray) -> float:
    fewer = min((differences > 0).sum(), (differences < 0).sum())
    return min(1.0, 2 * float(special.bdtr(fewer, len(differences), 0.5)))


def _signed_rank_test(differences: FloatArray) -> float:
    ranks = _ranks(np.abs(differences))
    if len(ranks) > EXACT_SIZE:
        return math.erfc(abs(np.copysign(ranks, differences).sum()) / math.sqrt(2 * (ranks**2).sum()))
    ranks = (2 * ranks).astype(int)  # Whole, even with ties.
    counts = np.r_[1.0, np.zeros(ranks.sum())]
    for rank in ranks.tolist():
        counts[rank:] += counts[:-rank]
    return _twice_lesser_tail(counts, ranks[differences > 0].sum())


def _ranks(values: FloatArray) -> FloatArray:
    """Return ranks from 1. Equal values share their mean rank."""
    order = np.sort(values)
    return (np.searchsorted(order, values) + np.searchsorted(order, values, "right") + 1) / 2


def _twice_lesser_tail(counts: FloatArray, found: int) -> float:
    return min(1.0, 2 * float(min(counts[: found + 1].sum(), counts[found:].sum()) / counts.sum()))


def _can_enumerate(m: int, n: int) -> bool:
    return min(m, n) <= 10 and math.comb(m + n, m) <= MAX_SPLITS


def _permutation_p_value(scores: FloatArray, size: int) -> float:
    """Return the share of subsets whose sum lies as far from its mean as that of the first `size` scores."""
    scores = scores - scores.mean()
    distance, size = abs(scores[:size].sum()) - 1e-9, min(size, len(scores) - size)
    # Each subset is one of the first half and one of the second, which are far fewer to sum.
    first, second, count = scores[::2], scores[1::2], 0
    for taken in range(size + 1):
        sums = first[_subsets(len(first), taken)].sum(axis=1)
        rests = np.sort(second[_subsets(len(second), size - taken)].sum(axis=1))
        count += (rests.searchsorted(-distance - sums, "right") + len(rests)).sum()
        count -= rests.searchsorted(distance - sums).sum()
    return min(1.0, float(count) / math.comb(len(scores), size))


@lru_cache(maxsize=64)
def _subsets(count: int, size: int) -> np.ndarray:
    return np.array(list(combinations(range(count), size)), dtype=int, ndmin=2)


def _wins(first: Group, second: Group) -> int:
    """Count the pairs in which the value of `first` is known to be the greater."""
    known = np.sort(second.values[second.arrived])
    below, up_to = np.searchsorted(known, first.values), np.searchsorted(known, first.values, "right")
    return int(np.where(first.arrived, below, up_to).sum())


def _are_paired(first: Group, second: Group) -> bool:
    pairing_keys = set(first.pairing_keys)
    is_one_each = len(pairing_keys) == len(first.pairing_keys) == len(second.pairing_keys)
    return (
        is_one_each
        and pairing_keys == set(second.pairing_keys)
        and all(seed is not None for seed, *_ in pairing_keys)
    )


def _differences_by_seed(first: Group, second: Group) -> FloatArray:
    """Return each seed's difference, or for times its sign. A seed with several pairs gives their mean."""
    others = _by_pairing_key(second)
    by_seed: dict[object, list[float]] = {}
    for key, (value, arrived) in _by_pairing_key(first).items():
        if key in others:
            other, other_arrived = others[key]
            if first.quantity.time:
                is_later = other_arrived and (value, not arrived) > (other, False)
                is_sooner = arrived and (other, not other_arrived) > (value, False)
                difference = float(is_later - is_sooner)
            else:
                difference = 0.0 if value == other else value - other  # Two infeasible searches tie.
            by_seed.setdefault(key[0], []).append(difference)
    return np.array([_mean_difference(np.array(each)) for each in by_seed.values()])


def _mean_difference(differences: FloatArray) -> float:
    """Infinite differences outweigh all others, unless they cancel."""
    is_finite = np.isfinite(differences)
    if balance := np.sign(differences[~is_finite]).sum():
        return balance * math.inf
    # Rounded, so that 0.3 − 0.2 ties with 0.2 − 0.1.
    return float(f"{differences[is_finite].sum() / len(differences):.10g}")


def _by_pairing_key(sample: Group) -> dict[tuple[object, ...], tuple[float, bool]]:
    found = zip(sample.values.tolist(), sample.arrived.tolist(), strict=True)
    return dict(zip(compress(sample.pairing_keys, sample.has_value), found, strict=True))
