"""The joints of a table, at even intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from .clocks import find_clock, is_clock_like, is_plain_clock, resample
from .table import Table, check_size, unclear
from .target import MAX_JOINTS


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
    def of(cls, table: Table, columns: Sequence[Any], time: Any) -> Self:
        """Choose from a table, by a target's `columns` and `time`."""
        clock = None if time is None or time is False else table.find(time)[0]
        others = [at for at in range(len(table.headings)) if at != clock and at not in table.clocks]
        others = sorted(set(others) & set(table.numeric())) or others[:1]
        joints = [at for column in columns for at in table.find(column)] or _default_joints(table, others)
        if not 0 < len(joints) <= MAX_JOINTS:
            raise unclear(
                f"there are {len(joints)} joints, and the limit is {MAX_JOINTS}", table.headings, joints
            )
        check_size(len(table.samples), len(joints))
        samples, gap, notices = table.samples[:, joints], "", list[str]()
        for at in (at for at in (*joints, clock) if at in table.faults):
            raise InputError("", table.faults[at])
        if (abs(samples) > 1e100).any():
            raise InputError("", "give finite numbers within ±1e100")
        for row, joint in np.argwhere(np.isnan(samples))[:1]:
            fault = " is missing" if table.lines is None else f": column {joints[joint]} holds nothing"
            gap = f"{table.where(row)}{fault}; give a finite number, or delete the row"
        if (clock := find_clock(table, joints) if time is None else clock) is not None:
            samples, notices, skip = resample(table, joints, clock)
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


def _default_joints(table: Table, columns: list[int]) -> list[int]:
    columns = [at for at in columns if not table.is_deviation(at)] or columns
    joints = [at for at in columns if not is_clock_like(table.samples[:, at])]
    # Where all rise, the target is a ramp.
    return joints or [at for at in columns if not is_plain_clock(table.samples[:, at])][-1:] or columns[-1:]
