"""Finds the time column of a recording by its values, and resamples the joints at even intervals."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError
from .table import Table, check_size
from .target import is_jagged

# With fewer rows, a column that rises steadily need not be time.
MIN_TIMED_ROWS = 8
# An interval is a gap if it is this many times as long as the long ones near it.
_GAP_RATIO = 2.5
# A short table of events is resampled at its finest interval, but to no more steps than this.
_MAX_EVENT_STEPS = 100
# A heading never makes a clock, but it settles a doubt about a column whose numbers may be one.
_TIME_HEADING = re.compile(r"time|(?<![a-z/])(t|m?s|secs?|seconds)(?![a-z])", re.IGNORECASE)
# Two clocks whose steps differ by these factors are one clock in two units.
_UNIT_RATIOS = (1, 60, 3600, 1e3, 1e6, 1e9)
_IGNORE_IT = "or set 'time' to the right column, or to false if the rows are evenly spaced"


def is_clock_like(values: FloatArray) -> bool:
    """Return whether a column is a clock or is monotonic, as a distance is, and so holds no cycle."""
    steps = _steps(values)
    if len(steps) < MIN_TIMED_ROWS - 1:
        return False
    return _is_clock(steps) or bool(np.count_nonzero(steps) > 1 and not steps.min() < 0 < steps.max())


def find_clock(table: Table, joints: Sequence[int]) -> int | None:
    """Return the column that holds the times of the samples, if one does.

    Raises:
        InputError: Two columns may and they disagree, or one may as well be a distance.
    """
    steps = {at: _steps(table.samples[:, at]) for at in table.numeric() if at not in joints}
    known = [at for at in table.clocks if at in steps]
    is_long = len(table.samples) >= MIN_TIMED_ROWS
    clocks = [at for at in steps if (is_long or at in known) and _is_clock(steps[at])]
    # A count of rows or frames says least, since it is even whenever the samples were taken.
    counters = [at for at in clocks if np.median(steps[at]) == 1 and not (steps[at] % 1).any()]
    timed = [at for at in clocks if at not in counters]
    timed = [at for at in timed if at in known] or [at for at in timed if steps[at].min() >= 0] or timed
    if counters and not set(timed) & set(known):
        timed = [at for at in timed if not _is_phase(table.samples[:, at])]
    if even := [at for at in timed if _is_even(table.samples[:, at])]:
        _check_one_rate(table, {at: steps[at].mean() for at in even if _TIME_HEADING.search(table.name(at))})
        return even[0]  # Nothing that is measured rises so evenly.
    sure = [at for at in timed if at in known or _is_time(table, at, joints)]
    if not timed or (counters and not sure and len(timed) > 1):
        return next(iter(counters + [at for at in known if (steps[at] < 0).any()]), None)
    clock, *rivals = sure or timed + counters
    for rival in rivals if steps[clock].min() >= 0 else []:
        if np.nanmax(abs(_in_rows(table.samples[:, clock]) - _in_rows(table.samples[:, rival]))) > 1:
            both = f"{table.label(clock)} and {table.label(rival)}"
            raise InputError("time", f"{both} both rise, but not alike; set this to the one that is time")
    if not sure:
        remedy = "set this to that column, or to false if the rows are evenly spaced"
        raise InputError("time", f"{table.label(clock)} may be an uneven time, or a distance; {remedy}")
    return clock


def resample(table: Table, samples: FloatArray, clock: int) -> tuple[FloatArray, list[str], str]:
    """Return its joints at even intervals, what was done to get them, and what to say of a gap in time.

    Raises:
        InputError: Time goes back, or many samples share a time.
    """
    rows = np.flatnonzero(np.isfinite(table.samples[:, clock]))
    times, name = table.samples[rows, clock], table.label(clock)
    steps = np.diff(times)
    if len(rows) < 3 or not steps.any():
        return samples, [], ""
    samples = samples[rows]
    if _is_phase(times):
        steps = np.where(steps < 0, np.median(steps), steps)
    for row in np.flatnonzero(steps < 0)[:1] + 1:
        reason = f"{name} goes back at {table.where(rows[row])}; give one trial, in the order of time"
        raise InputError("", f"{reason}, {_IGNORE_IT}")
    times = np.append(0, steps.cumsum())
    is_copy = np.append(False, (steps == 0) & ~(abs(np.diff(samples, axis=0)) > 0).any(axis=1))
    is_repeat = np.append(False, steps == 0)
    # Coarse times repeat, but so do those of two legs in one column, whose numbers then zigzag.
    if _is_even(times) and not (is_repeat.any() and (is_copy.mean() > 0.4 or any(map(is_jagged, samples.T)))):
        return samples, [], ""
    if (is_repeat & ~is_copy).mean() > 0.1:
        reason = f"{name} repeats at {table.where(rows[is_repeat.argmax()])}, and often; give one row a time"
        raise InputError("", f"{reason}, {_IGNORE_IT}")

    rows, samples, steps = rows[~is_repeat], samples[~is_repeat], steps[steps > 0]
    is_gap = _gaps(steps)
    step = _usual_step(steps[~is_gap])
    # No cycle outlasts all the samples, so a longer gap would only take up memory.
    times = np.append(0, np.where(is_gap, np.minimum(steps, step * len(rows)), steps).cumsum())
    count = round(max(times[-1] / step, min(times[-1] / steps.min(), _MAX_EVENT_STEPS)))
    check_size(count + 1, samples.shape[1])
    places, wanted = (times / times[-1] * count).round(6), np.arange(count + 1)
    even = np.column_stack([np.interp(wanted, places, values) for values in samples.T])
    before = np.searchsorted(places, wanted, side="right") - 1
    even[np.append(is_gap, False)[before] & (wanted > places[before])] = np.nan
    notice = f"{name} is uneven or repeats, so a sample is taken every {times[-1] / count:.4g} of it."
    gap = f"{name} skips after {table.where(rows[is_gap.argmax()])}; fill the gap, {_IGNORE_IT}"
    return even, [notice], gap if is_gap.any() else ""


def is_plain_clock(values: FloatArray) -> bool:
    """Return whether a column rises by equal steps, so that leaving it out needs no warning."""
    return len(steps := _steps(values)) > 1 and bool(steps.min() > 0) and _is_even(values)


def _steps(values: FloatArray) -> FloatArray:
    return np.diff(values[np.isfinite(values)])


def _is_clock(steps: FloatArray) -> bool:
    """A clock rises in many rows, and goes back only in rare jumps. Or it runs evenly backwards."""
    is_back = steps < 0
    if len(steps) and is_back.all():
        return bool(np.ptp(steps) < -0.01 * steps.mean())
    if is_back.any():
        rare = is_back.sum() <= len(steps) / MIN_TIMED_ROWS and not (is_back[1:] & is_back[:-1]).any()
        return bool(rare and np.median(steps) > 0 and -steps[is_back].max() > np.median(steps) / 2)
    return bool(np.count_nonzero(steps) > max(len(steps) / 5, 2))


def _is_time(table: Table, column: int, joints: Sequence[int]) -> bool:
    """Return whether a column that rises unevenly is surely time.

    Times jitter and skip, while a distance changes its pace smoothly. Where a true clock changes its pace,
    the joints bend with it.
    """
    steps = np.nan_to_num(np.diff(table.samples[:, column]))
    if len(steps) < 3 * MIN_TIMED_ROWS or steps.min() < 0 or _TIME_HEADING.search(table.name(column)):
        return True
    pace = steps.clip(0, np.percentile(steps, 95))  # Without skips.
    if np.diff(pace).var() >= pace.var() or pace.std() < 0.01 * pace.mean():
        return True
    samples = table.samples[:, joints]
    # How far each sample is from the middle of its neighbours, in time and then in each joint.
    shifts = (-np.diff(steps) / np.maximum(2 * (steps[1:] + steps[:-1]), 1e-100))[:, None]
    bends, expected = -np.diff(samples, 2, axis=0) / 2, shifts * (samples[2:] - samples[:-2])
    by_clock, by_row = (np.nansum((shifts * errors) ** 2) for errors in (bends - expected, bends))
    return bool(by_clock < by_row / 4)


def _check_one_rate(table: Table, steps: dict[int, float]) -> None:
    """Refuse clocks with different steps, since a row then holds samples from different times."""
    for (one, fine), (other, coarse) in pairwise(sorted(steps.items(), key=lambda each: each[1])):
        if not np.isclose(coarse / fine, _UNIT_RATIOS, rtol=0.01).any():
            both = f"columns {one} ({table.label(one)}) and {other} ({table.label(other)})"
            remedy = "set this to one of them, and 'columns' to the joints that it times"
            raise InputError("time", f"{both} are clocks with different rates; {remedy}")


def _is_phase(values: FloatArray) -> bool:
    """Return whether a clock starts afresh again and again, as the percent of each stride does."""
    restarts, low, high = values[1:][np.diff(values) < 0], np.nanmin(values), np.nanmax(values)
    return len(restarts) > 1 and bool(restarts.max() < low + 0.1 * (high - low))


def _in_rows(times: FloatArray) -> FloatArray:
    """Return times on the scale of the row numbers."""
    times = np.where(np.isinf(times), np.nan, times)
    return (times - np.nanmin(times)) / (np.nanmax(times) - np.nanmin(times)) * (len(times) - 1)


def _is_even(times: FloatArray) -> bool:
    """Return whether times are evenly spaced, but for their rounding."""
    errors, steps = _in_rows(times) - np.arange(len(times)), _steps(times)
    sizes, counts = np.unique((steps / steps.mean()).round(3), return_counts=True)
    # Rounding gives steps of two sizes, a last digit apart. If one is rare, a row is missing or repeated.
    is_rounded = len(sizes) == 2 and counts.min() > max(2, len(steps) / 20)
    return bool(np.nanmax(errors) - np.nanmin(errors) <= 0.1 + is_rounded * 2 * np.ptp(sizes))


def _gaps(steps: FloatArray) -> BoolArray:
    """Return which intervals are gaps, as against the long steps of a solver."""
    from scipy.ndimage import rank_filter

    return np.asarray(steps > _GAP_RATIO * rank_filter(steps, -3, size=21, mode="mirror"))


def _usual_step(steps: FloatArray) -> float:
    """Return the interval of a steady rate that now and then drops a sample, or else the mean one."""
    steady = steps[abs(steps / np.median(steps) - 1) < 0.4]
    return float(steady.mean() if steady.sum() > 0.7 * steps.sum() else steps.mean())
