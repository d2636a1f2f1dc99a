"""Finds the cycles in a recording, and their mean.

Autocorrelation only proposes periods. One is accepted if the mean of its cycles explains the recording.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from .autocorrelation import MAX_STRETCH, MIN_PERIOD, candidate_periods, match_template, normalised, smoothed
from .recording import Recording
from .target import interpolated

# So many stretches of a recording are tried as the first template.
_TEMPLATES = 5
# Then their mean is tried at these lengths.
_STRETCHES = (0.9, 0.95, 1.0, 1.05, 1.1)
# A point this many times further from the other cycles' than is usual is a fault of the recording.
_OUTLIER = 10
# With fewer cycles, what is usual for them cannot be told.
_MANY = 5
_MAX_STRETCH_AT_END = 1.1
# The share of the variance that a mean cycle must explain.
_MIN_EXPLAINED = 0.5
# Cycles that differ by less than this share of their variance, beyond noise, are the same.
_SAME = 0.04
# One cycle may have up to three humps that look alike.
_MAX_HUMPS = 3.3
# Cycles are compared at about so many points. What is finer, such as mains hum, is noise to them.
_RESOLUTION = 40
# More numbers than these, or numbers with times, were recorded rather than typed.
_MAX_TYPED = 200
# The last sample of a whole cycle is within this share of its range of the first.
_MAX_END_GAP = 0.25


class _Cycles(NamedTuple):
    starts: FloatArray
    lengths: FloatArray


class _Fit(NamedTuple):
    """How well the mean of some cycles explains a recording. All figures are shares of a variance.

    Attributes:
        cycles: Those cycles.
        by_joint: What it explains of each joint, within the cycles.
        within: The same for all joints together.
        overall: What it explains of the whole recording, with the parts that are in no cycle.
        misfit: What is left within the cycles, other than noise.
    """

    cycles: _Cycles
    by_joint: FloatArray
    within: float
    overall: float
    misfit: float

    @property
    def period(self) -> float:
        return float(self.cycles.lengths.mean())


def mean_cycle(recording: Recording, period: float | None) -> tuple[FloatArray, FloatArray]:
    """Return the mean cycle from the first sample's phase on, and each cycle's length.

    Gaps stay NaN where no cycle fills them. Doubts are added to the recording's notices.

    Raises:
        InputError: The recording is neither one cycle nor several, or has none of the given `period`.
    """
    samples, count = recording.samples, len(recording.samples)
    if count > (period + 1 if period else 2) and np.isfinite(samples).sum(axis=0).min() > 1:
        if (whole := _exact_period(samples)) and period in (None, whole):
            return samples[:whole], np.full(count // whole, float(whole))
        if walk := _between_standing(recording, period):
            return _averaged(*walk), walk[1].lengths
        if cycles := _stated_cycles(normalised(samples), period) if period else _found_cycles(recording):
            return _averaged(recording, cycles), cycles.lengths
    known = np.flatnonzero(np.isfinite(samples).all(axis=1))
    if not period and recording.clock and not recording.spans_a_cycle and 1 < len(known) < count:
        recording.notices.append("Incomplete rows at its ends are left out.")
        samples = samples[known[0] : known[-1] + 1]
    elif period != count > 4 and (period == count - 1 or _repeats_first_row(recording)):
        samples = samples[:-1]
    return samples, np.array([float(len(samples))])


def _stated_cycles(signal: FloatArray, period: float) -> _Cycles:
    if not (cycles := _cycles_in(smoothed(signal, _grain(signal, period)), period)):
        raise InputError("period", f"nothing repeats after about {period:g} samples; leave this out")
    if abs((found := cycles.lengths.mean()) / period - 1) > 0.1:
        reason = f"the nearest cycle in the recording lasts {found:.4g} samples"
        raise InputError("period", f"{reason}; give that, or leave this out")
    return cycles


def _between_standing(recording: Recording, period: float | None) -> tuple[Recording, _Cycles] | None:
    """Return a recording with gaps for its still ends, and its cycles, if there are clearly some between."""
    samples, count = recording.samples, len(recording.samples)
    start, stop = _still_rows(samples), count - _still_rows(samples[::-1])
    moving, rows = samples[start:stop], f"samples {start + 1} to {stop}"
    is_short = len(moving) <= max(2 * MIN_PERIOD, 1.4 * (period or 0))
    if recording.spans_a_cycle or is_short or len(moving) > 0.85 * count:
        return None
    if np.isfinite(moving).sum(axis=0).min() < 2:
        return None
    signal = normalised(moving)
    fits = [] if period else [fit for fit in _fits(signal, True) if len(moving) > 1.4 * fit.period]
    # Two humps may be one stance, but more are strides.
    accepted = [fit for fit in fits if _is_certain(fit, len(moving), len(moving) < 2.5 * fit.period, False)]
    fit = _shortest_whole(signal, accepted, True)
    if not (usual := fit.period if fit else period):
        # A stance that begins a cycle has only one still end.
        is_between = min(start, count - stop) > count / 10 or len(moving) < count / 2
        for each in (each for each in fits if is_between and each.overall > _MIN_EXPLAINED):
            raise _ask(f"only {rows} move, and they may repeat every {each.period:.4g}", count)
        return None
    # Beside a knock, the walk itself may look still.
    ends = [end for end in (samples[:start], samples[stop:]) if len(end) > _MANY * usual]
    if any(usual / 4 < lag < len(end) / _MANY for end in ends for lag in _repeated_lags(end)):
        return None
    cycles = _with_doubts(recording._replace(samples=moving), fit) if fit else _stated_cycles(signal, usual)
    if max(start, count - stop) > usual:
        recording.notices.append(f"Only {rows} move, and the rest is left out.")
    samples = np.pad(moving, [(start, count - stop), (0, 0)], constant_values=np.nan)
    return recording._replace(samples=samples), cycles._replace(starts=cycles.starts + start)


def _still_rows(samples: FloatArray) -> int:
    """Return for how many rows the joints stay near where they begin."""
    distances = []
    for values in samples.T:
        known = values[np.isfinite(values)]
        swing = np.ptp(np.percentile(known, [1, 99]))
        if len(known) > 2 and swing > 20 * np.median(
            abs(np.diff(known, 2))
        ):  # Else noise hides any stillness.
            distances.append(np.nan_to_num(abs(values - np.median(known[:5])) / swing))
    is_away = np.mean(distances or [np.ones(2)], axis=0) > 0.1
    return int((is_away[:-1] & is_away[1:]).argmax())  # A spike is no movement.


def _found_cycles(recording: Recording) -> _Cycles | None:
    """Return the cycles, or `None` if the recording is a single one."""
    samples, count = recording.samples, int(np.isfinite(recording.samples).any(axis=1).sum())
    if count < 2 * MIN_PERIOD:
        return None
    signal, end_gaps = normalised(samples), _end_gaps(samples)
    # A joint that only rises or falls, such as the distance walked, never ends where it began.
    is_ramp = (end_gaps > 0.99) | ((end_gaps > 0.5) & (_trends(samples) > 0.7))
    end_gap = end_gaps.mean() if is_ramp.all() else end_gaps[~is_ramp].mean()
    may_be_one = end_gap < (_MAX_END_GAP if recording.spans_a_cycle else 0.05)

    fits, is_restless = _fits(signal, may_be_one), _swings(signal) >= _MANY
    accepted = [fit for fit in fits if _is_certain(fit, count, may_be_one, recording.spans_a_cycle)]
    if is_restless and not accepted:  # Otherwise a bout might be the ripple in the flat part of a stride.
        accepted = [fit for fit in fits if _fills_bouts(fit, count)]
    fit = _shortest_whole(signal, accepted, may_be_one)
    # What is taken for a cycle, without many like ones to bear it out, must not repeat within itself.
    whole = fit.period if fit else count
    if not recording.spans_a_cycle and not (fit and count >= _MANY * whole and fit.overall > 0.7):
        for part in (part for part in fits if _repeats_within(part, whole)):
            raise _ask(f"parts of it repeat every {part.period:.4g} samples, but not the whole", count)
    if fit:
        # Noise has no cycle, but a smooth movement that the mean cycle loses may be the real one.
        is_lost = (fit.by_joint < _MIN_EXPLAINED / 2) & (np.nanvar(signal, axis=0) > 0.8)
        if is_lost.any() and may_be_one and not end_gaps[is_lost].any():
            raise _ask(f"all but {recording.named(is_lost)} repeat every {fit.period:.4g} samples", count)
        return _with_doubts(recording, fit)

    explained, period = max(((fit.overall, fit.period) for fit in fits), default=(0, 0))
    doubts = {
        "its ends do not meet": not may_be_one,
        "it swings often": is_restless and not recording.spans_a_cycle,
        f"a period of {period:.4g} would explain {explained:.0%}": explained > 0.6,
    }
    reasons = ", and ".join(doubt for doubt, holds in doubts.items() if holds)
    is_open = (end_gap > _MAX_END_GAP and not is_ramp.all()) or (explained > 0.6 and not may_be_one)
    # Numbers that were typed as one cycle may swing as they like.
    if not recording.spans_a_cycle and (is_open or (is_restless and (recording.clock or count > _MAX_TYPED))):
        raise _ask(f"it is unclear whether this is one cycle, as {reasons}", count)
    if reasons:
        recording.notices.append(f"Check that it is one cycle, or else set 'period': {reasons}.")
    return None


def _ask(reason: str, count: int) -> InputError:
    remedy = f"give the samples in a cycle, which is {count} if the recording is a single one"
    return InputError("period", f"{reason}; {remedy}")


def _with_doubts(recording: Recording, fit: _Fit) -> _Cycles:
    """Return the cycles of an accepted fit, and note what the user should check."""
    is_poor, is_short = fit.overall < 0.7 or fit.misfit > 0.15, len(recording.samples) < 3 * fit.period
    doubts = {
        f"The mean cycle explains only {fit.overall:.0%} of the recording.": is_poor,
        "So few cycles leave the period in doubt; set 'period' if it is wrong.": is_short,
        "Its pace varies widely.": fit.cycles.lengths.std() > 0.12 * fit.period,
        "A steady rise or fall is left out as drift.": _trends(recording.samples).max() > 0.7,
    }
    recording.notices.extend(doubt for doubt, holds in doubts.items() if holds)
    return fit.cycles


def _fits(signal: FloatArray, may_be_one: bool) -> list[_Fit]:
    """Try the periods that the whole suggests, then those that noise, hum or a knock may have hidden."""
    lags, hidden = candidate_periods(signal), []
    for width in (5, 25, 125):
        if len(signal) >= _RESOLUTION * width:
            hidden += [width * lag for lag in _repeated_lags(smoothed(signal, width)[::width])]
    for count in (4, 16):
        parts = np.array_split(signal, count) if len(signal) >= 100 * count else []
        found = np.array([lag for part in parts for lag in _repeated_lags(part)])
        group = max((found[abs(found / lag - 1) < 0.15] for lag in found), key=len, default=found)
        hidden += [round(np.median(group))] if len(group) >= count / 4 else []
    fits: list[_Fit] = []
    for usual in hidden:
        lags += [] if any(abs(usual / lag - 1) < 0.15 for lag in lags) else [usual]
    for lag in sorted(lags):
        if fit := _fit(signal, lag, may_be_one, _grain(signal, lag)):
            fits.append(fit)
            if fit.overall > 0.9 and len(fit.cycles.starts) >= 2 * _MANY and fit.misfit <= _SAME / 2:
                break  # No longer period could do better.
    return fits


def _repeated_lags(part: FloatArray) -> list[int]:
    if np.isfinite(part).sum(axis=0).min() < 2:
        return []
    return [lag for lag in candidate_periods(normalised(part)) if lag < len(part) / 2]


def _grain(signal: FloatArray, period: float) -> int:
    """Return the samples that count as one point of a cycle, or of its overlap with the next."""
    return _odd(max(min(period, len(signal) - period), 0) / _RESOLUTION)


def _fit(signal: FloatArray, usual: float, may_be_one: bool, grain: int) -> _Fit | None:
    signal = smoothed(signal, grain)
    if not (cycles := _cycles_in(signal, usual)):
        return None
    # Drift would make a short overlap match too easily, and could pass for the slow swing of a single cycle.
    points, has_drift = _aligned(signal, cycles), len(signal) >= usual * (2 * _MAX_HUMPS if may_be_one else 2)
    points = _without_drift(points, cycles, len(signal)) if has_drift else points
    repeated = np.ma.masked_where(np.broadcast_to(points.count(axis=0) < 2, points.shape), points)
    residuals, freedom = repeated - repeated.mean(axis=0), (points.count(axis=0) - 1).clip(0).sum(axis=0)
    if not freedom.any():
        return None
    left = (residuals**2).sum(axis=(0, 1)).filled(0) / np.maximum(freedom, 1)
    rough = ((residuals[:, grain:] - residuals[:, :-grain]) ** 2).sum(axis=(0, 1)).filled(0) / freedom.clip(1)
    variance, weights = points.var(axis=(0, 1)).filled(0) + 1e-12, np.nanvar(signal, axis=0) + 1e-12
    # Any two flat stretches of one joint are alike, so an overlap is judged by its own variance.
    scale = np.minimum(variance, repeated.var(axis=(0, 1)).filled(0) * len(weights) ** 2 + 1e-12)
    by_joint = (1 - left / scale).clip(0)
    # The parts at both ends make about one cycle, and are no sign against the others.
    covered = (points.count(axis=(0, 1)) / (np.isfinite(signal).sum(axis=0) - usual).clip(1)).clip(0, 1)
    # Where the ends meet, a trend is a part of the movement that needs explaining.
    total = weights * (1 - _trends(signal)) + 1e-12 if has_drift and not may_be_one else weights
    overall = (by_joint * variance * covered / total).clip(0, by_joint)
    shares = by_joint, overall, ((left - rough / 2) / scale).clip(0, 1)
    return _Fit(cycles, by_joint, *(float(np.average(share, weights=weights)) for share in shares))


def _is_certain(fit: _Fit, count: int, may_be_one: bool, spans_a_cycle: bool) -> bool:
    """Return whether a period is certain. The fewer its cycles, the more alike they must be."""
    repeats = count / fit.period
    is_alike = fit.within > 0.8 and fit.misfit < _SAME * (1 if repeats < 2.5 else 3)
    if may_be_one and repeats < _MAX_HUMPS:  # These may be the humps of one cycle.
        return repeats > 1.2 and is_alike and (fit.misfit < _SAME / 8 or not spans_a_cycle)
    return is_alike if repeats < 2 else fit.overall > (0.6 if repeats < _MAX_HUMPS else _MIN_EXPLAINED)


def _repeats_within(fit: _Fit, length: float) -> bool:
    """Return whether cycles, larger than a ripple, fill some or all of something that is much longer."""
    is_alike = len(fit.cycles.starts) > 1 and fit.within > 0.8 and fit.misfit < 3 * _SAME
    return fit.overall > (0.05 if is_alike else 0.6) and length > 2.6 * fit.period


def _fills_bouts(fit: _Fit, count: int) -> bool:
    """Return whether cycles explain long bouts, between upsets such as the handling of a sensor."""
    is_long = len(fit.cycles.starts) >= 2 * _MANY and fit.cycles.lengths.sum() > 0.3 * count
    return is_long and fit.within > 0.6 and fit.overall > 0.05


def _shortest_whole(signal: FloatArray, fits: list[_Fit], may_be_one: bool) -> _Fit | None:
    """Return the shortest cycles, unless they are unlike parts of longer ones, as steps are of strides."""
    if not fits:
        return None
    best, grain = fits[0], _grain(signal, fits[0].period)
    if best.misfit <= _SAME / 2:
        return best
    lags = [fit.period for fit in fits[1:] if fit.period < _MAX_HUMPS**2 * best.period]
    for lag in (2 * best.period, 3 * best.period):
        lags += [lag] if 2 * lag < len(signal) and not any(abs(each / lag - 1) < 0.1 for each in lags) else []
    # All are seen at one grain, or the longer would seem the smoother.
    longer = [fit for lag in lags if (fit := _fit(signal, lag, may_be_one, grain))]
    longer = [fit for fit in longer if fit.overall > 0.8 * best.overall]
    for fit in sorted(longer, key=lambda fit: fit.period):
        by_chance = best.misfit * math.exp(-3 / math.sqrt(len(best.cycles.starts)))
        is_better = fit.misfit < min(by_chance, best.misfit - _SAME / 2)
        # Any stretch of a walk is like some later one, so three in a row must be seen twice.
        repeats = 1.3 if fit.period < 2.5 * best.period else 2
        if is_better and fit.period < min(_MAX_HUMPS * best.period, len(signal) / repeats):
            best = fit
    return best


def _trends(signal: FloatArray) -> FloatArray:
    """Return the share of each joint's variance that a straight line explains."""
    values = np.ma.masked_invalid(signal).anom(axis=0)
    times = np.ma.array(np.indices(signal.shape)[0], mask=values.mask).anom(axis=0)
    return np.ma.filled((values * times).mean(axis=0) ** 2 / values.var(axis=0) / times.var(axis=0), 0)


def _swings(signal: FloatArray) -> float:
    """Return how often the usual joint goes from low to high."""
    sides = (np.sign(values[abs(values) > np.nanstd(values) / 2]) for values in signal.T)
    return float(np.median([(np.diff(side) > 0).sum() for side in sides]))


def _end_gaps(samples: FloatArray) -> FloatArray:
    """Return each joint's jump from its last sample to its first, as a share of its range.

    A jump counts as 0 if it is like the steps next to it, or if the joint moves only in jumps.
    """
    gaps = np.zeros(samples.shape[1])
    for joint, values in enumerate(column[np.isfinite(column)] for column in samples.T):
        values = values.clip(*np.percentile(values, [1, 99], method="nearest"))  # Without spikes.
        steps, gap = abs(np.diff(values)), abs(values[0] - values[-1])
        if gap > 2.5 * max(*steps[:5], *steps[-5:], steps.mean() if np.median(steps) else steps.max()):
            gaps[joint] = gap / np.ptp(values)
    return gaps


def _exact_period(samples: FloatArray) -> int | None:
    """Return the least number of rows, from 2, after which the very same numbers repeat."""
    lags = np.flatnonzero((samples[2 : len(samples) // 2 + 1] == samples[0]).all(axis=1))[:1000] + 2
    return next((lag for lag in lags.tolist() if np.array_equal(samples[lag:], samples[:-lag])), None)


def _repeats_first_row(recording: Recording) -> bool:
    """Return whether the last row stands for the first, as in a table from 0 to 100% of a stride."""
    samples = recording.samples
    scaled = samples / np.maximum(np.ptp(samples, axis=0), 1e-100)
    # How rough the join is with that row, and without it.
    kept, dropped = (
        np.square(np.diff([*rows[-3:], *rows[:3]], 3, axis=0)).sum() for rows in (scaled, scaled[:-1])
    )
    if recording.spans_a_cycle:  # Measured tables seldom close exactly.
        return bool(kept >= dropped / 100)
    # Coarse numbers may be equal by chance.
    gap, is_coarse = abs(scaled[-1] - scaled[0]).max(), len(np.unique(samples, axis=0)) < len(samples) - 1
    return bool(gap < 0.02 and dropped < kept / (10 if is_coarse or gap > 1e-3 else 1))


def _cycles_in(signal: FloatArray, usual: float) -> _Cycles | None:
    """Return the cycles of about a given length, if any. Pauses, stumbles and long gaps are in none."""
    size = min(_odd(usual), len(signal))
    places = np.linspace(0, len(signal) - size, _TEMPLATES).astype(int)
    matches = (match_template(signal, [signal[at : at + size]]) for at in places)
    marks, _ = max(matches, key=lambda found: found[1])
    for _ in range(2):
        if len(marks) < 2:
            break
        # Few matches cannot tell stretches apart, and a stretched template would misplace those at the ends.
        length, stretches = (usual, _STRETCHES) if len(marks) >= _MANY else (_odd(usual), [1.0])
        windows = marks - length / 2, np.full(len(marks), float(length))
        sizes = sorted({_odd(usual * stretch) for stretch in stretches})
        templates = [_mean(_points(signal, *windows, size, 0.5 / size)) for size in sizes]
        marks, _ = match_template(signal, templates)
    # At either end, only a part of the template is matched, which is more easily done by chance.
    lengths, is_short = np.diff(marks), len(signal) <= 3 * usual
    is_at_end = (marks[:-1] < usual / 3) | (marks[1:] > len(signal) - usual / 3)
    most = np.where(is_at_end | is_short, _MAX_STRETCH_AT_END, MAX_STRETCH)
    is_cycle = (lengths > usual / most) & (lengths < usual * most)
    if is_cycle.any():
        return _Cycles(marks[:-1][is_cycle], lengths[is_cycle])
    return _Cycles(np.zeros(1), np.array([float(usual)])) if is_short else None


def _odd(length: float) -> int:
    return 2 * int(length / 2) + 1


def _aligned(samples: FloatArray, cycles: _Cycles) -> Any:
    """Return the cycles at their mean length, as a masked array of shape `(cycles, points, joints)`."""
    (starts, lengths), period = cycles, cycles.lengths.mean()
    if len(starts) < 3:  # So few that the parts at both ends are needed too.
        starts = np.array([starts[0] - period, *starts, starts[-1] + lengths[-1]])
        lengths = np.array([period, *lengths, period])
    return np.ma.masked_invalid(_points(samples, starts, lengths, round(period), -starts[0] / period))


def _without_drift(points: Any, cycles: _Cycles, rows: int) -> Any:
    """Remove each joint's straight trend, judged by what changes from cycle to cycle at one phase."""
    times = _aligned(np.arange(rows, dtype=np.float64)[:, None] - rows / 2, cycles) + 0 * points
    later = times - times.mean(axis=0)
    slope = (later * (points - points.mean(axis=0))).sum(axis=(0, 1)) / (later**2).sum(axis=(0, 1))
    return points - times * np.ma.filled(slope, 0)


def _averaged(recording: Recording, cycles: _Cycles) -> FloatArray:
    """Return the mean of the cycles, without drift, outliers, and the harmonics that are only noise."""
    samples, weights = recording.samples, None
    aligned = _aligned(samples, cycles)
    # A sensor that holds one number for whole cycles, but moves in several others, had stopped.
    is_frozen = np.ma.filled(aligned.ptp(axis=1) == 0, False)
    aligned[np.broadcast_to((is_frozen & ((~is_frozen).sum(axis=0) > 2))[:, None], aligned.shape)] = (
        np.ma.masked
    )
    level = _without_drift(_without_outliers(aligned), cycles, len(samples))
    points = _without_outliers(level)
    if len(cycles.starts) < 3:  # The parts at both ends fade out, or the mean would jump where they stop.
        rows = np.indices(samples.shape)[0]
        fade = np.minimum(rows, rows[::-1]) / cycles.lengths.mean() * 4
        weights = _aligned(fade, cycles).filled(0).clip(1e-3, 1)
    mean = np.ma.filled(np.ma.average(points, axis=0, weights=weights), np.nan)
    if len(points) >= _MANY and np.isfinite(mean).all():
        mean = _without_noise(mean, (points - mean).filled(0))
    recorded = np.ma.where(level.mask, aligned, level).transpose(2, 0, 1)
    ranges = [np.ptp(np.percentile(each.compressed(), [2, 98])) if each.count() else 0 for each in recorded]
    if lost := recording.named(np.ptp(mean, axis=0) < 0.55 * np.array(ranges)):
        recording.notices.append(f"Most of the movement of {lost} does not repeat, and is lost.")
    # The digits below are noise, and would depend on the processor.
    swings = np.maximum(np.nan_to_num(np.ptp(mean, axis=0)), 1e-6 * np.nanmax(abs(samples), axis=0))
    digits = [5 - math.floor(math.log10(max(swing, 1e-100))) for swing in swings]
    return np.column_stack([values.round(places) for values, places in zip(mean.T, digits, strict=True)])


def _without_outliers(cycles: Any) -> Any:
    distance = abs(cycles - np.ma.median(cycles, axis=0))
    usual = np.maximum(np.ma.median(distance, axis=(0, 1)), np.ma.median(distance, axis=0))
    return np.ma.masked_where(distance > _OUTLIER * usual, cycles) if len(cycles) >= _MANY else cycles


def _without_noise(mean: FloatArray, residuals: FloatArray) -> FloatArray:
    """Drop all harmonics from the first four in a row that the cycles do not agree upon."""
    spectrum = np.fft.rfft(mean, axis=0)
    noise = (abs(np.fft.rfft(residuals, axis=1)) ** 2).mean(axis=0) / (len(residuals) - 1)
    for joint, is_clear in enumerate((abs(spectrum) ** 2 > 4 * noise).T):
        first = next(at for at in range(1, len(spectrum) + 1) if not is_clear[at : at + 4].any())
        spectrum[first:, joint] = 0
    return np.fft.irfft(spectrum, len(mean), axis=0)


def _points(
    samples: FloatArray, starts: FloatArray, lengths: FloatArray, size: int, phase: float = 0.0
) -> FloatArray:
    """Return `size` points of each cycle from `phase` on, and NaN outside the recording."""
    places = starts[:, None] + lengths[:, None] * ((np.arange(size) / size + phase) % 1)
    after, before = 2 * samples[-1] - samples[-2], 2 * samples[0] - samples[1]
    cycles = interpolated(np.vstack([samples, after, after, before, before]), places)
    cycles[(places < -0.5) | (places > len(samples) - 0.5)] = np.nan
    return cycles


def _mean(cycles: FloatArray) -> FloatArray:
    return np.ma.masked_invalid(cycles).mean(axis=0).filled(np.nan)
