"""Two-sided rank tests of two samples, an effect size, and the correction for many tests."""

import math
from functools import lru_cache
from itertools import combinations, compress

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, stats

from ..core.arrays import FloatArray
from .estimates import TAIL, Estimate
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

    def lower_end(found: float) -> float:
        def excess(probability: float) -> float:
            spread = 1 + ((m + n) / 2 - 1) * (
                (1 - probability) / (2 - probability) + probability / (1 + probability)
            )
            return found - probability - z * math.sqrt(probability * (1 - probability) * spread / (m * n))

        return 2 * optimize.brentq(excess, 0, found * (1 - 1e-12)) - 1 if found else -1.0

    z = float(stats.norm.isf(TAIL))
    return Estimate(delta, lower_end((1 + delta) / 2), -lower_end((1 - delta) / 2))


def holm(p_values: ArrayLike) -> FloatArray:
    """Return p-values corrected by Holm's method. NaN stands for a test that was not made."""
    corrected = np.array(p_values, dtype=float)
    order = np.argsort(corrected)[: np.count_nonzero(~np.isnan(corrected))]
    corrected[order] = np.maximum.accumulate(corrected[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected


def _mann_whitney(first: Group, second: Group) -> float:
    m, n, both = len(first.values), len(second.values), np.r_[first.values, second.values]
    levels = np.unique(both)
    if len(levels) <= 2:  # The ranks then say no more than a table of counts, whose exact test is Fisher's.
        counts = [[np.sum(s.values == levels[0]), np.sum(s.values != levels[0])] for s in (first, second)]
        return float(stats.fisher_exact(counts).pvalue)
    is_exact = len(levels) == m + n and max(m, n) <= EXACT_SIZE
    if not is_exact and _can_enumerate(m, n):
        return _permutation_p_value(stats.rankdata(both), m)
    method = "exact" if is_exact else "asymptotic"
    return float(stats.mannwhitneyu(first.values, second.values, method=method).pvalue)


def _log_rank(first: Group, second: Group) -> float:
    if not _can_enumerate(len(first.values), len(second.values)):
        p_value = log_rank_p_value(first.durations, second.durations)
        return 1.0 if math.isnan(p_value) else p_value
    times, arrived = np.r_[first.values, second.values], np.r_[first.arrived, second.arrived]
    # A search's score is its arrival, less the hazard that it was exposed to.
    order, arrivals = np.sort(times), np.sort(times[arrived])
    hazard = np.r_[0, np.cumsum(1 / (len(times) - np.searchsorted(order, arrivals)))]
    return _permutation_p_value(
        arrived - hazard[np.searchsorted(arrivals, times, "right")], len(first.values)
    )


def _sign_test(differences: FloatArray) -> float:
    return float(stats.binomtest(int((differences > 0).sum()), len(differences)).pvalue)


def _signed_rank_test(differences: FloatArray) -> float:
    ranks, is_large = stats.rankdata(np.abs(differences)), len(differences) > EXACT_SIZE
    if is_large or len(set(ranks)) == len(ranks):
        signed = np.copysign(ranks, differences)  # Finite, as a difference need not be.
        return float(stats.wilcoxon(signed, method="auto" if is_large else "exact").pvalue)
    # The distribution of the rank sum, doubled to be whole. With ties, SciPy takes seconds or approximates.
    ranks, probabilities = (2 * ranks).astype(int), np.ones(1)
    for rank in ranks:
        probabilities = (np.pad(probabilities, (0, rank)) + np.pad(probabilities, (rank, 0))) / 2
    lesser = min(ranks[differences > 0].sum(), ranks[differences < 0].sum())
    return min(1.0, 2 * float(probabilities[: lesser + 1].sum()))


def _can_enumerate(m: int, n: int) -> bool:
    return min(m, n) <= 10 and math.comb(m + n, m) <= MAX_SPLITS


def _permutation_p_value(scores: FloatArray, size: int) -> float:
    """Return the share of subsets whose sum lies as far from its mean as that of the first `size` scores."""
    # SciPy's `permutation_test` gives the same, but takes a second for each pair of groups of ten.
    scores = scores - scores.mean()
    subsets = _subsets(len(scores), min(size, len(scores) - size))
    return float(np.mean(np.abs(scores[subsets].sum(axis=1)) >= abs(scores[:size].sum()) - 1e-9))


@lru_cache(maxsize=4)
def _subsets(count: int, size: int) -> np.ndarray:
    return np.array(list(combinations(range(count), size)))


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
