"""A table of samples, from a file or from memory, and the choice of its joints."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from ...core.arrays import FloatArray, IntArray, as_floats
from ...core.errors import InputError
from .target import PAPER_STEPS

MAX_NUMBERS = 2_000_000
# The manual's convention for columns that hold a standard deviation, which no numbers can show.
_DEVIATION = re.compile(r"\b\d?(sd|std|stdev)\b|\w sem\b")


@dataclass(frozen=True)
class Table:
    """Columns of numbers, with what their source says about them.

    Attributes:
        headings: Each column's group, such as a marker, and its own name. Either may be empty.
        samples: `(rows, columns)`. A cell without a number is NaN.
        clocks: The columns that are known to be no joints: a format's times, dates, or a pandas index.
        lines: The line of each row, if it is from a file.
        faults: By column, why it cannot be a joint.
    """

    headings: list[tuple[str, str]]
    samples: FloatArray
    clocks: list[int] = field(default_factory=list)
    lines: IntArray | None = None
    faults: dict[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, given: Any) -> Self:
        """Return the table in a list, an array, a DataFrame or a Series."""
        if hasattr(given, "iloc") and len(given):
            return cls._of_pandas(given if given.ndim == 2 else given.to_frame(given.name or ""))
        samples = as_floats(unmasked(given), "values")
        samples = samples[:, None] if samples.ndim == 1 and np.ndim(given) else samples
        if samples.ndim != 2 or not samples.size:
            raise InputError("values", "give a list of numbers, or a table with a row for each sample")
        if samples.shape[1] >= max(PAPER_STEPS, len(samples) + 1):
            samples = samples.T  # A list of joints.
        names = getattr(given, "columns", [""] * samples.shape[1])
        return cls([("", str(name)) for name in names], samples)

    @classmethod
    def _of_pandas(cls, frame: Any) -> Self:
        # The index comes last, so that positions count as they do in pandas.
        levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
        levels = [level for level in levels if type(level).__name__ != "RangeIndex"]  # Mere row numbers.
        columns = [values for _, values in frame.items()] + levels
        names = [*frame.columns, *(level.name or "the index" for level in levels)]
        samples, clocks, faults = np.full((len(frame), len(columns)), np.nan), [], {}
        for at, values in enumerate(columns):
            if is_time := values.dtype.kind in "mM":
                values = (values.array - values.min()).total_seconds()
            try:
                samples[:, at] = values if is_time else values.to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError) as error:
                faults[at] = f"{names[at]!r} holds something other than numbers ({error})"
            if is_time or at >= frame.shape[1]:
                clocks.append(at)
            elif at in faults and any(isinstance(value, int | float) and value == value for value in values):
                samples[:, at] = 0  # A joint with a faulty cell is refused, and not left out as text is.
        headings = [name if isinstance(name, tuple) else ("", name) for name in names]
        return cls([(str(name[0]), str(name[-1])) for name in headings], samples, clocks, faults=faults)

    def beside(self, other: "Table") -> "Table":
        """Return these columns, followed by those of a table with as many rows."""
        width = len(self.headings)
        return Table(
            self.headings + other.headings,
            np.hstack([self.samples, other.samples]),
            [*self.clocks, *(width + at for at in other.clocks)],
            self.lines,
            self.faults | {width + at: fault for at, fault in other.faults.items()},
        )

    def name(self, column: int) -> str:
        """Return a column's full heading, which may be empty."""
        return " ".join(filter(None, self.headings[column]))

    def label(self, column: int) -> str:
        """Return what to call a column in a message."""
        return repr(name) if (name := self.name(column)) else f"column {column}"

    def where(self, row: int) -> str:
        """Return what to call a row in a message."""
        return f"sample {row + 1}" if self.lines is None else f"line {self.lines[row]}"

    def numeric(self) -> list[int]:
        """Return the columns that hold any number."""
        return np.flatnonzero(~np.isnan(self.samples).all(axis=0)).tolist()

    def is_deviation(self, column: int) -> bool:
        """Return whether a column is headed as a standard deviation."""
        return bool(_DEVIATION.search(_words(self.name(column))))

    def find(self, wanted: str | int) -> list[int]:
        """Return the column with a heading or position, or all the columns of a group."""
        if str(wanted).isdecimal() and int(wanted) < len(self.headings):
            return [int(wanted)]
        found = matches(self.headings, str(wanted))
        groups = {self.headings[at][0] for at in found}
        if len(groups) != 1 or len({_words(self.name(at)) for at in found}) < len(found):
            problem = f"{len(found)} columns are headed {wanted!r}"
            raise unclear(problem, self.headings, found or self.numeric())
        return found


def unmasked(values: Any) -> Any:
    """Return numbers with NaN for any that a masked array, or a list of them, hides."""
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        return [unmasked(each) for each in values]
    return np.where(values.mask, np.nan, values.data) if np.ma.isMaskedArray(values) else values


def matches(headings: Sequence[tuple[str, str]], wanted: str) -> list[int]:
    """Return the columns that a name may mean. Case, separators and a group's "subject:" do not matter."""
    found = []
    for at, (group, name) in enumerate(headings):
        short = group.rpartition(":")[2]
        if _words(wanted) in map(_words, (name, group, short, f"{group} {name}", f"{short} {name}")):
            found.append(at)
    return found if _words(wanted) else []


def unclear(problem: str, headings: Sequence[tuple[str, str]], columns: Sequence[int]) -> InputError:
    """Return an error that asks for `columns`, and lists some to choose from."""
    each = (repr(headings[at][0]) if headings[at][0] else f"{at} {headings[at][1]!r}" for at in columns)
    choices = textwrap.shorten(", ".join(dict.fromkeys(each)), 1500, placeholder=" and more")
    return InputError("", f"{problem}; set 'columns' to headings or positions: {choices}")


def check_size(rows: int, joints: int) -> None:
    """Refuse a recording with more than `MAX_NUMBERS` in its joints."""
    if rows > (most := MAX_NUMBERS // joints):
        remedy = "give fewer" + f", or choose fewer than {joints} joints with 'columns'" * (joints > 1)
        raise InputError("", f"there are {rows:,} samples, and the limit is {most:,}; {remedy}")


def _words(name: str) -> str:
    return " ".join(re.split(r"[\s_.:]+", name.casefold())).strip()
