"""A table of samples, and which of its columns are joints and which count time."""

import re
from typing import NamedTuple, Self

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError

_CLOCK = re.compile(
    r"(t|time(stamp)?|(sub.?)?frames?|samples?|index|step|stride|trial|phase|percent(age)?|pct)\b.*"
    r"|\W*%.*|.*\b(gait.?)?cycle\b\W*(%|percent|pct)?\W*",
    re.IGNORECASE,
)
_SPREAD = re.compile(r".*\b\d?(sd|std|stdev|sem)\b.*", re.IGNORECASE)
# With fewer rows, a column that rises steadily need not be time.
LEAST_TIMED_ROWS = 8


class Table(NamedTuple):
    """Signals, sampled at even intervals.

    Attributes:
        names: The columns' headings, or empty strings.
        samples: A row for each sample. Gaps are NaN.
        gap: What to say of the first gap, if it cannot be bridged.
        is_closed: It runs from 0 to 100% of one cycle.
    """

    names: list[str]
    samples: FloatArray
    gap: InputError | None = None
    is_closed: bool = False

    def without_clocks(self) -> Self:
        """Return the columns that are joints, spaced as the others say."""
        joints = [at for at, name in enumerate(self.names) if is_joint(name, self.samples[:, at])]
        return self.chosen(joints) if joints else self

    def chosen(self, joints: list[int]) -> Self:
        """Return some columns, with a gap wherever another that counts time skips rows."""
        table = self._replace(names=[self.names[at] for at in joints], samples=self.samples[:, joints])
        clocks = [at for at, values in enumerate(self.samples.T) if at not in joints and _is_clock(values)]
        if not clocks:
            return table
        ticks = np.diff(self.samples[:, clocks[0]])
        ticks /= np.median(ticks)
        # Times that were rounded may tick twice as long now and then.
        is_skip = ticks > (1.75 if np.isclose(ticks, 1, atol=0.25).mean() > 0.9 else 2.5)
        if is_skip.any() and ticks.sum() < 10 * len(ticks):
            rows = np.append(0, np.where(is_skip, ticks.round(), 1).cumsum()).astype(int)
            samples = np.full((rows[-1] + 1, len(joints)), np.nan)
            samples[rows] = table.samples
            reason = f"time skips after sample {is_skip.argmax() + 1}; give samples at even intervals"
            table = table._replace(samples=samples, gap=table.gap or InputError("", reason))
        return table._replace(
            is_closed=any(_is_percent(self.names[at], self.samples[:, at]) for at in clocks)
        )


def _is_clock(values: FloatArray) -> bool:
    if len(values) < LEAST_TIMED_ROWS or not ((ticks := np.diff(values)) > 0).all():
        return False
    return bool(np.isclose(ticks, np.median(ticks), rtol=0.6, atol=0).mean() > 0.6)


def _is_percent(name: str, values: FloatArray) -> bool:
    is_named = re.search(r"%|percent|pct|cycle|phase", name, re.IGNORECASE)
    return values[0] == 0 and (values[-1] in (1, 100) if is_named else (values[-1], len(values)) == (100, 51))


def is_joint(name: str, values: FloatArray) -> bool:
    words = name.replace("_", " ")
    return not (_CLOCK.fullmatch(words) or _SPREAD.fullmatch(words) or _is_clock(values))
