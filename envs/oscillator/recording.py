"""Finds the cycle in a table of samples: its period, where each cycle lies, and their mean."""

import logging
import math
from typing import Any, TypeAlias

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from .likeness import LEAST_PERIOD, UNEVENNESS, comparable, passes, usual_period
from .target import interpolated

# So many stretches of a recording are tried as the first template.
_TEMPLATES = 5
# Then their mean is tried at these lengths.
_STRETCHES = (0.9, 0.95, 1.0, 1.05, 1.1)
# A point this many times further from the other cycles' than is usual is a fault of the recording.
_OUTLIER = 10
# With fewer cycles, what is usual for them cannot be told.
_MANY = 5
_UNEVENNESS_OF_FEW = 1.1
# Published gaits are tables of one cycle, with so many rows.
_TABLE_ROWS = (51, 100, 101)

# Each one's start, and each one's length.
_Cycles: TypeAlias = tuple[FloatArray, FloatArray]


def mean_cycle(samples: FloatArray, period: float | None, is_closed: bool) -> tuple[FloatArray, FloatArray]:
    """Return the points of the mean cycle, from the first sample's phase on, and each cycle's length.

    Args:
        samples: A row for each sample and a column for each joint. Gaps are NaN, and stay so in the result
            where no cycle fills them.
        period: The usual length of a cycle, if it is known.
        is_closed: The last row is known to stand for the same moment as the first.
    """
    is_one = len(samples) <= period + 1 if period else is_closed
    if not is_one and len(samples) > 2 and np.isfinite(samples).sum(axis=0).min() > 1:
        if (whole := _exact_repeat(samples)) and period in (None, whole):
            return samples[:whole], np.full(len(samples) // whole, float(whole))
        if cycles := _stated_cycles(samples, period) if period else _found_cycles(samples):
            return _averaged(samples, *cycles), cycles[1]
    if period != len(samples) and len(samples) > 4:
        if is_closed or period == len(samples) - 1 or _ends_as_it_starts(samples):
            samples = samples[:-1]
        elif len(samples) > 24 and np.isfinite(samples).all() and not _joins_up(samples):
            logging.getLogger("evowalk").warning(
                "No repeat was found in the target, so all %d samples count as one cycle, though its ends do "
                "not meet. If it holds more than one, state its period.",
                len(samples),
            )
    return samples, np.array([float(len(samples))])


def _stated_cycles(samples: FloatArray, period: float) -> _Cycles:
    if not (cycles := _cycles_in(comparable(samples), period)):
        raise InputError("period", f"nothing repeats after about {period:g} samples; leave this out")
    if abs((found := cycles[1].mean()) / period - 1) > 0.1:
        reason = f"the nearest cycle in the recording lasts {found:.4g} samples"
        raise InputError("period", f"{reason}; give that, or leave this out")
    return cycles


def _found_cycles(samples: FloatArray) -> _Cycles | None:
    is_table = len(samples) in _TABLE_ROWS
    if len(samples) < 2 * LEAST_PERIOD or (
        is_table and len(samples) % 2 and (samples[0] == samples[-1]).all()
    ):
        return None
    signal = comparable(samples)
    usual = usual_period(signal, may_be_one=is_table or _joins_up(samples))
    cycles = _cycles_in(signal, usual) if usual else None
    if cycles and (parts := _parts_of_a_cycle(signal, *cycles)) > 1:
        return _cycles_in(signal, parts * cycles[1].mean()) or cycles
    return cycles


def _exact_repeat(samples: FloatArray) -> int | None:
    lags = np.flatnonzero((samples[2 : len(samples) // 2 + 1] == samples[0]).all(axis=1))[:1000] + 2
    return next((lag for lag in lags.tolist() if np.array_equal(samples[lag:], samples[:-lag])), None)


def _joins_up(samples: FloatArray) -> bool:
    """Return whether the step from the last sample to the first is like those around it, or another jump."""
    steps = np.nan_to_num(abs(np.diff(samples, axis=0)))
    is_jump = steps > 0.3 * (np.nanmax(samples, axis=0) - np.nanmin(samples, axis=0))
    usual = np.vstack([steps[:5], steps[-5:], steps.mean(axis=0), steps * is_jump]).max(axis=0)
    return not (abs(samples[0] - samples[-1]) > 2.5 * usual).any()


def _ends_as_it_starts(samples: FloatArray) -> bool:
    """Return whether the last row only repeats the first, as in a table from 0 to 100% of a stride."""
    scaled = samples / np.maximum(np.ptp(samples, axis=0), 1e-100)
    kept, dropped = (
        np.square(np.diff([*rows[-3:], *rows[:3]], 3, axis=0)).sum() for rows in (scaled, scaled[:-1])
    )
    if len(samples) % 50 == 1:  # Measured tables seldom close exactly.
        return bool(kept >= dropped / 100)
    # Coarse numbers may be equal by chance.
    is_smoother = dropped < kept / 10 if _is_coarse(samples) else dropped < kept
    return bool(abs(scaled[-1] - scaled[0]).max() < 1e-3 and (is_smoother or len(samples) % 10 == 1))


def _is_coarse(samples: FloatArray) -> bool:
    return len(np.unique(samples, axis=0)) < len(samples) - 1


def _cycles_in(signal: FloatArray, usual: float) -> _Cycles | None:
    """Return the cycles, if any. Pauses, stumbles and long gaps are in none."""
    size = min(_odd(usual), len(signal))
    places = np.linspace(0, len(signal) - size, _TEMPLATES).astype(int)
    marks, _ = max((passes(signal, [signal[at : at + size]]) for at in places), key=lambda found: found[1])
    for _ in range(2):
        if len(marks) < 2:
            break
        windows = marks - usual / 2, np.full(len(marks), float(usual))
        sizes = sorted({_odd(usual * stretch) for stretch in (_STRETCHES if len(marks) >= _MANY else [1])})
        templates = [_mean(_points(signal, *windows, size, 0.5 / size)) for size in sizes]
        marks, _ = passes(signal, templates)
    # Where there are so few cycles, one that is far from their usual length is a chance likeness at an end.
    lengths, is_short = np.diff(marks), len(signal) <= 3 * usual
    most = _UNEVENNESS_OF_FEW if is_short else UNEVENNESS
    is_cycle = (lengths > usual / most) & (lengths < usual * most)
    if is_cycle.any():
        return marks[:-1][is_cycle], lengths[is_cycle]
    return (np.zeros(1), np.array([float(usual)])) if is_short else None


def _odd(length: float) -> int:
    return 2 * int(length / 2) + 1


def _parts_of_a_cycle(signal: FloatArray, starts: FloatArray, lengths: FloatArray) -> int:
    """Return 2 or 3 if these are the humps of longer cycles, and so most like the next but one or two."""
    # Coarse shapes, in which noise counts for little.
    shapes = _points(signal, starts, lengths, 64).reshape(len(starts), 8, 8, -1).mean(axis=2)
    apart = []
    for parts in (1, 2, 3):
        is_run = starts[parts:] - starts[:-parts] < (parts + 0.5) * lengths.mean()
        squares = np.ma.masked_invalid((shapes[parts:] - shapes[:-parts])[is_run]) ** 2
        if is_run.sum() < 3 or not squares.count():
            break
        apart.append(squares.mean())
        is_no_chance = apart[-1] < apart[0] * math.exp(-3 / math.sqrt(is_run.sum()))
        if is_no_chance and apart[0] - apart[-1] > 0.03 * np.nanvar(shapes):
            return parts
    return 1


def _averaged(samples: FloatArray, starts: FloatArray, lengths: FloatArray) -> FloatArray:
    """Return the mean of the cycles, without drift, outliers, and the harmonics that are only noise."""
    period = lengths.mean()
    if len(starts) < 3:  # So few that the parts at both ends are needed too.
        starts = np.array([starts[0] - period, *starts, starts[-1] + lengths[-1]])
        lengths = np.array([period, *lengths, period])
    size, time = round(period), np.arange(len(samples))[:, None] - len(samples) / 2
    where = starts, lengths, size, -starts[0] / period
    cycles = _without_outliers(np.ma.masked_invalid(_points(samples, *where)))
    # Drift is what changes from cycle to cycle at one phase.
    moments = np.ma.array(_points(np.broadcast_to(time, samples.shape), *where), mask=cycles.mask)
    later = moments - moments.mean(axis=0)
    slope = (later * (cycles - cycles.mean(axis=0))).sum(axis=(0, 1)) / (later**2).sum(axis=(0, 1))
    cycles = _without_outliers(cycles - moments * np.ma.filled(slope, 0))
    mean = _mean(cycles)
    if len(cycles) >= _MANY and np.isfinite(mean).all():
        mean = _without_noise(mean, (cycles - mean).filled(0))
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
