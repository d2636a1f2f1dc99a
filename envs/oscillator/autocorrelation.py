"""Autocorrelation and template matching, for signals of shape `(samples, joints)` with NaN for a gap.

Both use the squared difference, as de Cheveigné and Kawahara's YIN does, so a good match is a low `mismatch`.
"""

import math
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray

# Below this many samples, a repeat is too often chance.
MIN_PERIOD = 8
# A cycle may be this many times as long as the usual one, or as short.
MAX_STRETCH = 1.4
# The share of its variance in which a signal may differ from itself one period later.
_MAX_MISMATCH = 0.6
_MAX_CANDIDATES = 5


def normalised(samples: FloatArray) -> FloatArray:
    """Return the joints on one scale, without spikes or a steep trend. A noisy joint is made smaller."""
    signal = np.zeros_like(samples)
    for joint, values in enumerate(samples.T):
        known = np.flatnonzero(np.isfinite(values))
        level = values - np.polyval(np.polyfit(known, values[known], 1), np.arange(len(values)))
        if np.nanvar(level) <= 1e-8 * np.nanvar(values):
            continue
        if np.nanvar(level) < 0.15 * np.nanvar(values):  # Such as a marker that moves along the floor.
            values = level
        low, high = np.percentile(values[known], [2, 98], method="nearest")
        low, high = (low, high) if high > low else (values[known].min(), values[known].max())
        if high > low:
            values = ((values - low) / (high - low)).clip(-0.25, 1.25)
            noise = np.diff(values[known]).var() / 2 / np.nanvar(values)
            signal[:, joint] = (values - np.nanmean(values)) / np.nanstd(values) * max(1 - noise, 0.05)
    return np.where(np.isfinite(samples), signal, np.nan)


def smoothed(signal: FloatArray, width: int) -> FloatArray:
    """Return the running mean of what is known within about `width` samples. Gaps stay."""
    if not (half := width // 2):
        return signal
    sums, counts = (
        np.pad(each, [(half + 1, half), (0, 0)]).cumsum(axis=0)
        for each in (np.nan_to_num(signal), np.isfinite(signal))
    )
    size = 2 * half + 1
    return (sums[size:] - sums[:-size]) / (counts[size:] - counts[:-size]).clip(1) + 0 * signal


def candidate_periods(signal: FloatArray) -> list[int]:
    """Return the lags at which a signal matches itself better than at any shorter lag, the shortest first."""
    count, sum_a, sum_b, squares, products = _sliding_sums(signal, signal)
    # Drift is allowed for, by taking the variance of the difference.
    difference = (squares - 2 * products - (sum_a - sum_b) ** 2 / count).sum(axis=1) / count.sum(axis=1)
    mismatch = difference * np.maximum(np.arange(len(signal)), 1) / np.maximum(difference.cumsum(), 1e-9)
    overlaps = count.max(axis=1) > max(len(signal) / 12, MIN_PERIOD)
    mismatch[~overlaps] = np.inf
    dips = _local_minima(mismatch)
    dips = dips[(dips >= MIN_PERIOD) & overlaps[dips + 1] & (mismatch[dips] < _MAX_MISMATCH)]
    lags: list[int] = []
    for lag in dips[mismatch[dips] <= np.minimum.accumulate(mismatch[dips])].tolist():
        if lags and lag < lags[-1] * MAX_STRETCH:  # Ripple puts many dips on the way down to one.
            lags[-1] = lag
        elif not lags or mismatch[lag] < mismatch[lags[-1]] - 0.01:
            lags.append(lag)
    return lags[:_MAX_CANDIDATES]


def measure_period(outputs: FloatArray) -> float:
    """Return the steps after which a network's outputs repeat, or NaN if they rest or never do."""
    if np.ptp(outputs[len(outputs) // 2 :], axis=0).max() < 1e-3:
        return math.nan
    count, _, _, squares, products = _sliding_sums(outputs, outputs)
    mismatch = ((squares - 2 * products) / count).sum(axis=1)[: len(outputs) // 2] / outputs.var(axis=0).sum()
    at = _local_minima(mismatch)
    lags, depths = _refined_minima(mismatch, at)
    if not len(at) or depths.min() > _MAX_MISMATCH:
        return math.nan
    # Between two samples, the depth of a short cycle's dip is known only roughly.
    lags = lags[depths < depths.min() + 0.005 + (mismatch[at - 1] + mismatch[at + 1]) / 16]
    period = lags[0]
    for lag in lags[1:]:  # Later repeats tell it more exactly.
        period = lag / round(lag / period) if abs(lag / period - round(lag / period)) < 0.1 else period
    return float(f"{period:.7g}")


def match_template(signal: FloatArray, templates: list[FloatArray]) -> tuple[FloatArray, float]:
    """Return the times at which the middle of a cycle occurs, and a score for all those matches.

    `templates` are that cycle at several lengths, all odd. The middle one is the usual.
    """
    size = len(templates[len(templates) // 2])
    mismatch = np.min([_mismatch(signal, template) for template in templates], axis=0)
    at = _separated_minima(mismatch, int(size / MAX_STRETCH))
    at = at[(np.maximum(mismatch[at - 1], mismatch[at + 1]) < 2) & (mismatch[at] < _MAX_MISMATCH)]
    return _refined_minima(mismatch, at)[0], float((1 - mismatch[at]).sum())


def _mismatch(signal: FloatArray, template: FloatArray) -> FloatArray:
    """Return the share of their variance in which they differ, with the template's middle at each sample."""
    padded = np.pad(signal, [(len(template) // 2, 0), (0, 0)], constant_values=np.nan)
    count, sum_a, sum_b, squares, products = (sums[: len(signal)] for sums in _sliding_sums(padded, template))
    shared, total = products - sum_a * sum_b / count, squares - (sum_a**2 + sum_b**2) / count
    mismatch = 1 - 2 * shared.sum(axis=1) / np.maximum(total.sum(axis=1), 1e-6)
    return np.where(count.max(axis=1) > len(template) / 2, mismatch, 2)


def _refined_minima(curve: FloatArray, at: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the place and the value of each minimum, from a parabola through three samples."""
    before, here, after = curve[at - 1], curve[at], curve[at + 1]
    shifts = (before - after) / (2 * (before - 2 * here + after))
    return at + shifts, here - (before - after) * shifts / 4


def _sliding_sums(long: FloatArray, short: FloatArray) -> tuple[FloatArray, ...]:
    """Slide `short` along. Return the count and the sums of a, b, a² + b² and a·b where both are known."""
    size = 2 ** math.ceil(math.log2(len(long) + len(short)))

    def spectra(signal: FloatArray) -> list[Any]:
        values = np.nan_to_num(signal)
        return [np.fft.rfft(each, size, axis=0) for each in (np.isfinite(signal) * 1.0, values, values**2)]

    (has_a, a, aa), (has_b, b, bb) = spectra(long), (each.conj() for each in spectra(short))
    products = (has_a * has_b, a * has_b, has_a * b, aa * has_b + has_a * bb, a * b)
    count, *sums = (np.fft.irfft(each, size, axis=0)[: len(long)] for each in products)
    return np.maximum(count.round(), 1), *sums


def _local_minima(curve: FloatArray) -> IntArray:
    return np.flatnonzero((curve[1:-1] < curve[:-2]) & (curve[1:-1] <= curve[2:])) + 1


def _separated_minima(curve: FloatArray, distance: int) -> IntArray:
    """Return the places of the minima that have no lower one within `distance`."""
    minima, is_free, kept = _local_minima(curve), np.ones(len(curve), bool), []
    for place in minima[curve[minima].argsort(kind="stable")].tolist():
        if is_free[place]:
            kept.append(place)
            is_free[max(place - distance, 0) : place + distance + 1] = False
    return np.sort(np.array(kept, int))
