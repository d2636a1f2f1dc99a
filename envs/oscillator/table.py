"""A table of samples, and which of its columns are joints and which count time."""

import logging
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
# Spacing samples evenly makes a table at most so many times as long, or a short one about this long.
_MOST_GROWTH, _FEW_ROWS = 10, 100


class Table(NamedTuple):
    """Signals, and the times at which they were sampled.

    Attributes:
        names: The columns' headings, or empty strings.
        samples: A row for each sample. Gaps are NaN.
        gap: What to say of the first gap, if it cannot be bridged.
        clock: The heading and the values of a column that counts time, if there is one.
        is_closed: It runs from 0 to 100% of one cycle.
    """

    names: list[str]
    samples: FloatArray
    gap: InputError | None = None
    clock: tuple[str, FloatArray] | None = None
    is_closed: bool = False

    def joints(self) -> list[int]:
        """Return the columns that hold neither time nor a spread, or else all."""
        named = enumerate(zip(self.names, self.samples.T, strict=True))
        return [at for at, column in named if _is_joint(*column)] or list(range(len(self.names)))

    def chosen(self, joints: list[int]) -> Self:
        """Return some columns, and keep what the others say of time."""
        others = [(name, self.samples[:, at]) for at, name in enumerate(self.names) if at not in joints]
        clocks = [
            (name, values)
            for name, values in others
            if _is_clock(values) or (_names_a_clock(name) and _rises(values))
        ]
        return self._replace(
            names=[self.names[at] for at in joints],
            samples=self.samples[:, joints],
            clock=clocks[0] if clocks else None,
            is_closed=any(_is_percent(*clock) for clock in clocks),
        )

    def evenly_spaced(self) -> Self:
        """Return a table with a gap where the clock skips rows, or interpolated if it has no steady rate."""
        if self.clock is None:
            return self
        name, times = self.clock
        ticks = np.diff(times) / np.median(np.diff(times))
        is_steady = np.isclose(ticks, 1, atol=0.25).mean() > 0.9
        # Times that were rounded may tick twice as long now and then.
        is_skip = ticks > (1.75 if is_steady else 2.5)
        places = (times - times[0]) / np.ptp(times) * len(ticks)
        if _names_a_clock(name) and not is_steady and abs(places - np.arange(len(times))).max() > 0.75:
            count = max(ticks.sum() / ticks[~is_skip].mean(), min(ticks.sum() / ticks.min(), _FEW_ROWS))
            return self._interpolated(times, round(min(count, _MOST_GROWTH * len(ticks) + _FEW_ROWS)))
        if not is_skip.any() or ticks.sum() >= _MOST_GROWTH * len(ticks):
            return self
        rows = np.append(0, np.where(is_skip, ticks.round(), 1).cumsum()).astype(int)
        samples = np.full((rows[-1] + 1, len(self.names)), np.nan)
        samples[rows] = self.samples
        reason = f"time skips after sample {is_skip.argmax() + 1}; give samples at even intervals"
        return self._replace(samples=samples, gap=self.gap or InputError("", reason))

    def _interpolated(self, times: FloatArray, steps: int) -> Self:
        even, step = np.linspace(times[0], times[-1], steps + 1, retstep=True)
        logging.getLogger("evowalk").info("The times are uneven, so a sample is taken every %.4g.", step)
        columns = [np.interp(even, times, values) for values in self.samples.T]
        return self._replace(samples=np.column_stack(columns))


def _rises(values: FloatArray) -> bool:
    return len(values) >= LEAST_TIMED_ROWS and bool((np.diff(values) > 0).all())


def _is_clock(values: FloatArray) -> bool:
    ticks = np.diff(values)
    return _rises(values) and bool(np.isclose(ticks, np.median(ticks), rtol=0.6, atol=0).mean() > 0.6)


def _names_a_clock(name: str) -> bool:
    return bool(_CLOCK.fullmatch(name.replace("_", " ")))


def _is_percent(name: str, values: FloatArray) -> bool:
    is_named = re.search(r"%|percent|pct|cycle|phase", name, re.IGNORECASE)
    return values[0] == 0 and (values[-1] in (1, 100) if is_named else (values[-1], len(values)) == (100, 51))


def _is_joint(name: str, values: FloatArray) -> bool:
    return not (_names_a_clock(name) or _SPREAD.fullmatch(name.replace("_", " ")) or _is_clock(values))
