"""Finds the gait that a body settles into, for the walker and for models.

The state at the start of one stride is saved as the anchor. A later stride closes a cycle if the state has
come back to the anchor, to within what it moves in a step or two: a period is seldom a whole number of steps.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.compilation.jit import inlined
from ..core.compilation.simd import Mask, Real, Rows, fma, maximum, minimum, where

# The counters of cycles. Zeroing them drops the anchor.
FIRST_STEP, FIRST_X, LAST_STEP, LAST_X, CYCLES, SHORTEST, LONGEST, COUNTERS = range(8)
# Beyond their steps, neurons' states may differ by this much, which is more if they feel the body.
STATES_APART, SENSING_STATES_APART = 0.003, 0.25
# The shortest and the longest cycle may differ by this factor.
LIKE_LENGTH = 1.05
# An episode that is to show a gait holds about this many strides.
STRIDES_AN_EPISODE = 5

_STEPS_APART = 2.0
# Fewer would leave the velocity at the mercy of where the steps fall.
_LEAST_CYCLES = 4
# Windows double until the walk is this many times as long as an episode, and as a stride.
_MOST_EPISODES, _MOST_STRIDES = 15, 64
# A longer window rules out more drift, so it may let the states lie this much further apart.
_LEEWAY_GROWTH = 3.0


@inlined
def has_returned(value: Real, change: Real, anchored: Real, tolerance: Real) -> Mask:
    """Return whether a number, which the last step changed by so much, is back at its anchor."""
    return abs(value - anchored) <= fma(_STEPS_APART, abs(change), tolerance)


@inlined
def count_stride(rows: Rows, at: int, begins: Mask, is_back: Mask, now: float, x: Real) -> tuple[Mask, Mask]:
    """Update the counters from row `at` on. Return whether the stride is the anchor, or closes a cycle."""
    is_first = begins & (rows[at + FIRST_STEP] == 0.0)
    closes, length = begins & ~is_first & is_back, now - rows[at + LAST_STEP]
    shortest = where(closes, minimum(length, rows[at + SHORTEST]), rows[at + SHORTEST])
    rows[at + SHORTEST] = where(is_first, 1e300, shortest)
    rows[at + LONGEST] = where(closes, maximum(length, rows[at + LONGEST]), rows[at + LONGEST])
    rows[at + CYCLES] += where(closes, 1.0, 0.0)
    rows[at + FIRST_STEP] = where(is_first, now, rows[at + FIRST_STEP])
    rows[at + FIRST_X] = where(is_first, x, rows[at + FIRST_X])
    rows[at + LAST_STEP] = where(is_first | closes, now, rows[at + LAST_STEP])
    rows[at + LAST_X] = where(closes, x, rows[at + LAST_X])
    return is_first, closes


def find_gaits(
    rows: FloatArray, at: int, steps: int, stride: Any, watch: Callable[[FloatArray, int, float], Any]
) -> FloatArray:
    """Walk on in ever longer windows. Return each state at the end of the one that shows its gait, or NaN.

    Args:
        rows: States at the end of an episode, which this changes. Their counters start at column `at`.
        steps: The length of that episode.
        stride: About how many steps a stride takes, for all rows or for each.
        watch: Advances some rows by a window's steps, with a factor on the tolerances. It returns which
            of them may have a gait, for all that it knows.
    """
    found, walking = np.full(rows.shape, np.nan), np.arange(len(rows))
    elapsed, window, leeway = steps, 3 * steps, 1.0
    strides = np.full(len(rows), stride)
    while len(walking):
        rows[:, at : at + COUNTERS], elapsed = 0.0, elapsed + window
        is_possible, counts = watch(rows, window, leeway), rows[:, at:].T
        # The cycles must be of similar length, and go on to the end.
        is_regular = (counts[LONGEST] <= LIKE_LENGTH * counts[SHORTEST] + _STEPS_APART) & (
            elapsed - counts[LAST_STEP] <= LIKE_LENGTH * counts[LONGEST] + _STEPS_APART
        )
        settled = is_possible & is_regular & (counts[CYCLES] >= _LEAST_CYCLES)
        found[walking[settled]] = rows[settled]
        has_stopped = (counts[FIRST_STEP] == 0) & (window >= 8 * strides[walking])
        has_time = elapsed < np.maximum(_MOST_EPISODES * steps, _MOST_STRIDES * strides[walking])
        going = has_time & ~(settled | has_stopped)
        rows, walking, window = rows[going], walking[going], 2 * window
        leeway = min(leeway * _LEEWAY_GROWTH, _LEEWAY_GROWTH**2)
    return found


def gait_measures(counts: FloatArray, dt: Any, can_settle: Any) -> dict[str, FloatArray]:
    """Return the measures of gaits from their counters, each of which is a row. They are NaN without one."""
    steps, distance = counts[LAST_STEP] - counts[FIRST_STEP], counts[LAST_X] - counts[FIRST_X]
    return {
        "steady_velocity": np.where(can_settle, np.fmax(distance / (steps * dt), 0.0), np.nan),
        "period": steps * dt / counts[CYCLES],
        "stride_length": distance / counts[CYCLES],
        "start_lag": distance / steps * counts[FIRST_STEP] - counts[FIRST_X],
    }


def steady_score(measures: dict[str, FloatArray], duration: Any, free_loss: Any) -> FloatArray:
    """Return the steady velocity, less what a slow start costs over 100 episodes beyond `free_loss`."""
    # Nothing else would keep a search from drifting into bodies that wait for long before they walk.
    loss = measures["start_lag"] / (100 * duration)
    return np.maximum(measures["steady_velocity"] - np.fmax(loss - free_loss, 0.0), 0.0)
