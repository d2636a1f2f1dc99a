"""`Recording`: the joint signals of a user's table, evenly spaced in time, in which to find a cycle."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError
from .clocks import MIN_TIMED_ROWS, find_clock, is_clock_like, is_plain_clock, resample
from .table import Table, check_size, unclear
from .target import MAX_JOINTS, is_jagged

# One number that recurs this many ranges away from all the others stands for a gap, as -9999 does.
_SENTINEL_DISTANCE = 4


class Recording(NamedTuple):
    """Signals in which to seek a cycle.

    Attributes:
        names: The joints' headings, or empty strings.
        samples: `(rows, joints)`, with NaN for a gap.
        gap: What to say of the first gap, if other cycles cannot fill it.
        clock: The column that gave the times, or an empty string.
        spans_a_cycle: The times run from 0 to 1 or to 100, as a share of one cycle would.
        notices: What was inferred that the user should check.
    """

    names: list[str]
    samples: FloatArray
    gap: str
    clock: str
    spans_a_cycle: bool
    notices: list[str]

    @classmethod
    def of(cls, table: Table, columns: Sequence[Any], time: Any, is_literal: bool) -> Self:
        """Choose from a table, by a target's `columns` and `time`. If literal, no number stands for a gap."""
        clock, joints, others = choose_columns(table, columns, time, len(table.samples))
        samples, gap, notices = table.samples[:, joints], "", list[str]()
        for at in (at for at in (*joints, clock) if at in table.faults):
            raise InputError("", table.faults[at])
        if (abs(samples) > 1e100).any():
            raise InputError("", "give finite numbers within ±1e100")
        if not is_literal:
            samples[np.column_stack([_sentinels(values) for values in samples.T])] = np.nan
        for row, joint in np.argwhere(np.isnan(samples))[:1]:
            gap = _gap_message(table, row, joints[joint])
        if (clock := find_clock(table, joints) if time is None else clock) is not None:
            samples, notices, skip = resample(table, samples, clock)
            gap = gap or skip
        left_out = [] if columns else [at for at in others if at not in (*joints, clock)]
        if doubtful := [table.label(at) for at in left_out if not is_plain_clock(table.samples[:, at])]:
            notices.append(
                f"Left out as counts or deviations: {', '.join(doubtful)}. Set 'columns' to choose."
            )
        names = [table.name(at) for at in joints]
        if clock is None:
            return cls(names, samples, gap, "", False, notices)
        spans_a_cycle = table.samples[[0, -1], clock].tolist() in ([0, 1], [0, 100])
        return cls(names, samples, gap, table.label(clock), spans_a_cycle, notices)

    def named(self, is_chosen: BoolArray) -> str:
        """Return the names of some joints, for a message."""
        return ", ".join(self.names[at] or f"joint {at + 1}" for at in np.flatnonzero(is_chosen))


def choose_columns(
    table: Table, columns: Sequence[Any], time: Any, rows: int
) -> tuple[int | None, list[int], list[int]]:
    """Return any given clock, the joints, and all that could be joints, if so many rows are within limits."""
    clock = None if time is None or time is False else table.find(time)[0]
    others = [at for at in range(len(table.headings)) if at != clock and at not in table.clocks]
    others = sorted(set(others) & set(table.numeric())) or others[:1]
    joints = [at for column in columns for at in table.find(column)] or _default_joints(table, others)
    if len(joints) > max(MAX_JOINTS, rows):
        problem = f"it has {len(joints)} columns, but only {rows} rows"
        remedy = "if each row is a joint, transpose it, or else set 'columns'"
        raise InputError("", f"{problem}, and the limit is {MAX_JOINTS} joints; {remedy}")
    if not 0 < len(joints) <= MAX_JOINTS:
        raise unclear(
            f"there are {len(joints)} joints, and the limit is {MAX_JOINTS}", table.headings, joints
        )
    check_size(rows, len(joints))
    return clock, joints, others


def _sentinels(values: FloatArray) -> BoolArray:
    """Return where a curve jumps to one far number. The levels of a pulse, noisy or not, are no curve."""
    known = values[np.isfinite(values)]
    for end in (known.min(), known.max()) if len(known) else ():
        rest = known[known != end]
        is_far = 1 < len(rest) < len(known) - 1 and abs(rest - end).min() > _SENTINEL_DISTANCE * np.ptp(rest)
        if is_far and len(np.unique(rest)) >= MIN_TIMED_ROWS and not is_jagged(rest):
            return np.asarray(values == end)
    return np.zeros(len(values), bool)


def _gap_message(table: Table, row: int, column: int) -> str:
    # Deleting the row is no remedy, since without a clock that shortens the cycle.
    where, value = table.where(row), table.samples[row, column]
    if not np.isnan(value):
        remedy = "correct it or, if it is meant, give the numbers with the kind 'cycle'"
        return f"{where}: {table.label(column)} jumps to {value:g}, which looks like a gap; {remedy}"
    if table.lines is None:
        fault = f"{where} is missing in {table.label(column)}"
    else:
        fault = f"{where}: column {column} holds nothing" + f" for {table.label(column)}" * bool(
            table.name(column)
        )
    return f"{fault}, and no other cycle fills the gap; give a finite number, or choose other 'columns'"


def _default_joints(table: Table, columns: list[int]) -> list[int]:
    columns = [at for at in columns if not table.is_deviation(at)] or columns
    joints = [at for at in columns if not is_clock_like(table.samples[:, at])]
    # Where all rise, the target is a ramp.
    return joints or [at for at in columns if not is_plain_clock(table.samples[:, at])][-1:] or columns[-1:]
