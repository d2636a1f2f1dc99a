"""How like itself a recording is, some samples on. Signals have a column a joint, and NaN for a gap."""

import math
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray

# Below this, a likeness is too often chance.
LEAST_PERIOD = 8
# A cycle may be this many times as long as the usual one, or as short.
UNEVENNESS = 1.4
# The share of its variance in which a recording may differ from itself one period on.
_MOST_MISMATCH = 0.6
# The same, beyond its noise, where it may as well be a single cycle with two or three like humps.
_MOST_MISMATCH_OF_HUMPS, _MOST_NOISE = 0.04, 0.15
# A recording is cut into so many stretches, each of at least this many samples, if it shows no period whole.
_PARTS, _LEAST_PART = (2, 4, 8, 16, 32), 100


def comparable(samples: FloatArray) -> FloatArray:
    """Return the joints on one scale, without their spikes, each weighted by how little of it is noise."""
    signal = np.zeros_like(samples)
    for joint, values in enumerate(samples.T):
        known = np.isfinite(values)
        low, high = np.percentile(values[known], [2, 98], method="nearest")
        low, high = (low, high) if high > low else (values[known].min(), values[known].max())
        if high > low:
            values = ((values - low) / (high - low)).clip(-0.25, 1.25)
            noise = np.diff(values[known]).var() / 2 / np.nanvar(values)
            signal[:, joint] = (values - np.nanmean(values)) / np.nanstd(values) * max(1 - noise, 0.05)
    return np.where(np.isfinite(samples), signal, np.nan)


def usual_period(signal: FloatArray, may_be_one: bool) -> int | None:
    """Return the samples after which a signal repeats, if it does.

    One that may well be a single cycle needs a clearer repeat.
    """
    whole = _first_repeat(signal, may_be_one)
    is_sure = whole and len(signal) > 2 * whole
    return whole if is_sure else _period_of_parts(signal) or whole


def _first_repeat(signal: FloatArray, may_be_one: bool) -> int | None:
    """Return the first lag at which a signal is about as like itself as it ever is.

    This follows de Cheveigné and Kawahara's YIN.
    """
    count, sum_a, sum_b, squares, products = _sums(signal, signal)
    overlap, lags = count.sum(axis=1), np.maximum(np.arange(len(signal)), 1)
    with_drift = (squares - 2 * products).sum(axis=1) / overlap
    distance = with_drift - ((sum_a - sum_b) ** 2 / count).sum(axis=1) / overlap
    usual = np.maximum(distance.cumsum(), 1e-9) / lags
    mismatch, repeats = distance / usual, len(signal) / lags
    # Noise is the distance that would be left at a lag of 0.
    noise = np.clip((4 * distance[1] - distance[2]) / 3, 0, min(distance[1], _MOST_NOISE * with_drift.mean()))
    # Any two flat stretches of one joint are alike, so there an overlap is judged by its own variance.
    variance = (squares - (sum_a**2 + sum_b**2) / count).sum(axis=1) / overlap
    scale = np.minimum(usual, variance * signal.shape[1] ** 2)
    is_close = with_drift - noise < _MOST_MISMATCH_OF_HUMPS * scale
    needed = np.where(is_close, 1.8, 3.3) if may_be_one else np.where(is_close, 1.1, 2.0)
    is_clear = (mismatch < _MOST_MISMATCH) & (lags >= LEAST_PERIOD) & (repeats > needed)
    is_clear &= count.max(axis=1) > max(len(signal) / 12, LEAST_PERIOD)
    dips = [lag for lag in _dips(mismatch, 1) if is_clear[lag]]
    for lag in sorted(dips):
        # Over more cycles than these, uneven ones may add up to a better likeness by chance.
        rival = next(other for other in dips if other < 3.5 * lag)
        if mismatch[lag] <= 1.2 * mismatch[rival] + 0.1:
            return next(other for other in dips if lag <= other < lag * UNEVENNESS)
    return None


def _period_of_parts(signal: FloatArray) -> int | None:
    """Return the period that many stretches have, where knocks or a changing pace hide it in the whole."""
    for count in _PARTS:
        if len(signal) < count * _LEAST_PART:
            break
        parts = [part for part in np.array_split(signal, count) if np.isfinite(part).any(axis=0).all()]
        found = np.array([_first_repeat(comparable(part), may_be_one=True) or np.nan for part in parts])
        groups = [found[abs(found / period - 1) < 0.15] for period in found]
        if groups and len(alike := max(groups, key=len)) >= max(2, count / 4):
            return round(np.median(alike))
    return None


def period_of(outputs: FloatArray) -> float:
    """Return the steps after which a network's outputs repeat, or NaN if they rest or never do."""
    if np.ptp(outputs[len(outputs) // 2 :], axis=0).max() < 1e-3:
        return math.nan
    count, _, _, squares, products = _sums(outputs, outputs)
    mismatch = ((squares - 2 * products) / count).sum(axis=1)[: len(outputs) // 2] / outputs.var(axis=0).sum()
    at = np.array(sorted(_dips(mismatch, 1)), int)
    lags, depths = _bottoms(mismatch, at)
    if not len(at) or depths.min() > _MOST_MISMATCH:
        return math.nan
    # Between two samples, the depth of a short cycle's dip is known only roughly.
    lags = lags[depths < depths.min() + 0.005 + (mismatch[at - 1] + mismatch[at + 1]) / 16]
    period = lags[0]
    for lag in lags[1:]:  # Later repeats tell it more exactly.
        period = lag / round(lag / period) if abs(lag / period - round(lag / period)) < 0.1 else period
    return float(f"{period:.7g}")


def passes(signal: FloatArray, templates: list[FloatArray]) -> tuple[FloatArray, float]:
    """Return the moments at which the middle of a cycle passes, and the sum of their likenesses.

    `templates` are that cycle at several lengths, all odd. The middle one is the usual.
    """
    size = len(templates[len(templates) // 2])
    mismatch = np.min([_mismatch(signal, template) for template in templates], axis=0)
    at = np.array(sorted(_dips(mismatch, int(size / UNEVENNESS))), int)
    at = at[(np.maximum(mismatch[at - 1], mismatch[at + 1]) < 2) & (mismatch[at] < _MOST_MISMATCH)]
    return _bottoms(mismatch, at)[0], float((1 - mismatch[at]).sum())


def _mismatch(signal: FloatArray, template: FloatArray) -> FloatArray:
    """Return the share of their variance in which they differ, with the template's middle at each sample."""
    padded = np.pad(signal, [(len(template) // 2, 0), (0, 0)], constant_values=np.nan)
    count, sum_a, sum_b, squares, products = (sums[: len(signal)] for sums in _sums(padded, template))
    shared, total = products - sum_a * sum_b / count, squares - (sum_a**2 + sum_b**2) / count
    mismatch = 1 - 2 * shared.sum(axis=1) / np.maximum(total.sum(axis=1), 1e-6)
    return np.where(count.max(axis=1) > len(template) / 2, mismatch, 2)


def _bottoms(curve: FloatArray, at: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the place and the depth of each dip, between the samples."""
    before, here, after = curve[at - 1], curve[at], curve[at + 1]
    shifts = (before - after) / (2 * (before - 2 * here + after))
    return at + shifts, here - (before - after) * shifts / 4


def _sums(long: FloatArray, short: FloatArray) -> tuple[FloatArray, ...]:
    """Slide `short` along. Return the count and the sums of a, b, a² + b² and a·b where both are known."""
    size = 2 ** math.ceil(math.log2(len(long) + len(short)))

    def spectra(signal: FloatArray) -> list[Any]:
        values = np.nan_to_num(signal)
        return [np.fft.rfft(each, size, axis=0) for each in (np.isfinite(signal) * 1.0, values, values**2)]

    (has_a, a, aa), (has_b, b, bb) = spectra(long), (each.conj() for each in spectra(short))
    products = (has_a * has_b, a * has_b, has_a * b, aa * has_b + has_a * bb, a * b)
    count, *sums = (np.fft.irfft(each, size, axis=0)[: len(long)] for each in products)
    return np.maximum(count.round(), 1), *sums


def _dips(curve: FloatArray, reach: int) -> list[int]:
    """Return the places of a curve's minima, the deepest first, that have no deeper one within `reach`."""
    inner = np.flatnonzero((curve[1:-1] < curve[:-2]) & (curve[1:-1] <= curve[2:])) + 1
    is_free, dips = np.ones(len(curve), bool), []
    for place in inner[curve[inner].argsort(kind="stable")].tolist():
        if is_free[place]:
            dips.append(place)
            is_free[max(place - reach, 0) : place + reach + 1] = False
    return dips
