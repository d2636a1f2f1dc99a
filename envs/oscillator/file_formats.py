"""Reads the table in a file: OpenSim's .sto and .mot, a .trc, a Vicon Nexus export, or plain columns.

A format is known by its own keywords, whatever the file is called. Each reader finds the headings and the
lines of numbers, which are then parsed alike.
"""

import csv
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from itertools import takewhile, zip_longest
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any, TypeAlias

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.files import read_text
from .clocks import MIN_TIMED_ROWS
from .recording import choose_columns
from .table import MAX_NUMBERS, Table, matches, unclear
from .target import MAX_JOINTS

_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_TIME_OF_DAY = re.compile(r"(?:(\d+):)?(\d+):(\d\d)(?:[.,:](\d+))?")
_GAP = re.compile(r"|-?nan(\(ind\))?|na|#?n/a|null|none", re.IGNORECASE)
# A missing or mistyped first value must not pass for a heading.
_FAILED_NUMBER = re.compile(r"(?![a-z]).*\d[.,]\d.*|\W*\d[\W\d]*\w{1,3}|[-+]?inf|#\w+/?0?[!?]|[-?]+", re.I)
_UNIT = re.compile(
    r"[(\[].*[)\]]|deg(rees?)?|°|rad(ians?)?|%|m?s|sec|[mc]?m|n\W?m?|g|\S+/\S+|-?", re.IGNORECASE
)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)
# Two quotes alone are not blank: that is how pandas writes a lone column's missing value.
_BLANK = re.compile(r'(?!""$)[\s,;"]*')
_BLANK_OR_COMMENT = re.compile(rf"{_BLANK.pattern}$|\s*#(\s|$)")
_NO_NUMBERS = "found no numbers; give one a row, in columns split by commas, semicolons or tabs"
_MAX_CELLS, _MAX_COLUMNS = 10 * MAX_NUMBERS, 20_000
# A file of more characters is first read in an excerpt: so many runs of rows, with about so many cells each.
_LONG_FILE, _RUNS, _RUN_CELLS = 2**20, 20, 2000

_Headings: TypeAlias = list[tuple[str, str]]


def read_table(path: Path, columns: Sequence[str | int], time: Any) -> Table:
    """Return a file's table or, if it has several, the one with a target's `columns` and `time`."""
    try:
        text = read_text(path).replace("−", "-")
        if text.count("\n") > MAX_NUMBERS:
            raise ValueError(f"it has over {MAX_NUMBERS:,} lines, which is the limit; give fewer")
        read, lines = _reader(text), _Text(text, columns)
        if len(text) > _LONG_FILE:  # Parsing takes seconds, and the joints decide the limit.
            lines.is_excerpt = True
            choose_columns(read(lines), columns, time, lines.row_count)
            lines.is_excerpt = False
        return read(lines)
    except (ValueError, csv.Error) as error:
        raise InputError("", getattr(error, "reason", str(error))) from None


def _reader(text: str) -> Callable[["_Text"], Table]:
    if end := _line_starting("endheader", text):
        return partial(_opensim, end=end[0])
    if _line_starting("PathFileType", text) and (labels := _line_starting("Frame#", text)):
        return partial(_trc, labels=labels[0])
    if labels := _line_starting(r"Frame\W+Sub ?Frame", text):
        return partial(_nexus, labels=labels)
    return _plain


def _line_starting(pattern: str, text: str) -> list[int]:
    found = re.finditer(rf'\n[ \t"]*{pattern}', f"\n{text}", re.IGNORECASE)
    return [text.count("\n", 0, each.start()) for each in found]


class _Text:
    """A file's lines, counted from 0, with the mark between their cells and the columns that are wanted.

    Attributes:
        is_excerpt: Whether a table gets only some of its rows, and `row_count` how many the last has in all.
    """

    is_excerpt, row_count = False, 0

    def __init__(self, text: str, columns: Sequence[str | int]) -> None:
        self.lines, self.columns = text.split("\n"), columns
        self.names = [str(column) for column in columns if not str(column).isdecimal()]
        longest = max(self.lines, key=len)
        if max(*map(longest.count, ",;\t"), len(longest.split(None, _MAX_COLUMNS)) - 1) >= _MAX_COLUMNS:
            problem = f"it has over {_MAX_COLUMNS:,} columns, which is the limit"
            raise ValueError(f"{problem}; if each row is a joint, transpose it")
        # Titles and footers may hold any mark, so judge by a line of numbers from the middle.
        some = range(0, len(self.lines), len(self.lines) // 500 * 2 + 1)
        numeric = [at for at in some if re.search(r"\d", self.lines[at]) and not self.is_skipped(at)]
        if not numeric:
            raise ValueError(_NO_NUMBERS)
        self.middle = numeric[len(numeric) // 2]
        sample = re.sub(r'"[^"]*"', "0", self.lines[self.middle])
        self.delimiter = next((mark for mark in ";\t" if mark in sample), ",")
        is_spaced = len(sample.split()) > 1 and not re.fullmatch(r"\W*[1-9]\d{0,2}(\s\d{3})+(\.\d*)?", sample)
        if is_spaced and not re.search("[,;\t]", sample) and _number_columns(sample.split()):
            self.delimiter = " "

    def is_skipped(self, at: int) -> bool:
        """Return whether a line is blank, or a comment."""
        return bool(_BLANK_OR_COMMENT.match(self.lines[at]))

    def split(self, rows: Iterable[int]) -> Iterator[list[str]]:
        """Yield the cells of some lines."""
        lines = (self.lines[at].removeprefix("# ") for at in rows)
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)

    def cells(self, at: int) -> list[str]:
        """Return a line's cells, without empty ones at its end."""
        cells = [cell.strip() for cell in next(self.split([at]), [])]
        return cells[: max((place + 1 for place, cell in enumerate(cells) if cell), default=0)]

    def rows(self, start: int, stop: int | None = None) -> list[int]:
        """Return those of some lines that are not skipped."""
        skipped = map(_BLANK_OR_COMMENT.match, self.lines[start:stop])
        return [at for at, is_skipped in enumerate(skipped, start) if not is_skipped]

    def width(self, rows: Iterable[int]) -> int:
        """Return the most cells that some lines of numbers have."""
        mark, lines = self.delimiter.strip(" ") or None, map(self.lines.__getitem__, rows)
        return max((len(line.rstrip(' ,;\t"').split(mark)) for line in lines), default=0)

    def table(self, headings: _Headings, rows: list[int], clocks: Sequence[int] = ()) -> Table:
        """Parse some lines, which have a cell for each heading."""
        if not 0 < len(rows) * len(headings) <= _MAX_CELLS:
            raise ValueError(f"it has over {_MAX_CELLS:,} cells; give fewer" if rows else _NO_NUMBERS)
        self.row_count, run = len(rows), max(_RUN_CELLS // len(headings), MIN_TIMED_ROWS)
        if self.is_excerpt and len(rows) > _RUNS * run:  # In runs, so that a clock still looks like one.
            firsts = np.linspace(0, len(rows) - run, _RUNS, dtype=int)
            rows = [at for first in firsts for at in rows[first : first + run]]
        samples = np.full((len(rows), len(headings)), np.nan)
        words: dict[int, dict[int, str]] = defaultdict(dict)
        for row, line in enumerate(self.split(rows)):
            for column, cell in enumerate(line):
                try:
                    samples[row, column] = float(cell or "nan")
                except (ValueError, IndexError):
                    if not _GAP.fullmatch(cell := cell.strip()):
                        words[column][row] = cell
        for row in (min(words[column]) for column in words if column >= len(headings)):
            reason = "more cells than the first row has; if those are decimal commas, write points"
            raise ValueError(f"line {rows[row] + 1}: {reason}")
        table = Table(headings, samples, list(clocks), np.add(rows, 1))
        for column, cells in words.items():
            if np.isnan(samples[:, column]).all() and (seconds := _seconds(cells.values())):
                samples[list(cells), column] = np.unwrap(seconds, period=24 * 3600)
                table.clocks.append(column)
            elif fault := _read_decimal_commas(cells, samples[:, column]):
                table.faults[column] = f"{table.where(fault[0])}: column {column} holds {fault[1]}"
        return table


def _seconds(cells: Iterable[str]) -> list[float]:
    """Return the time of day in each cell, or nothing if a cell has none."""
    seconds = []
    for found in map(_TIME_OF_DAY.search, cells):
        if not found:
            return []
        hour, minute, second, fraction = found.groups("0")
        seconds.append(3600 * int(hour) + 60 * int(minute) + float(f"{second}.{fraction}"))
    return seconds


def _read_decimal_commas(cells: dict[int, str], column: FloatArray) -> tuple[int, str] | None:
    """Fill in a column's cells that are no plain numbers. Return the row and the cause of any fault."""
    has_points = bool((column[np.isfinite(column)] % 1).any())
    for row, cell in cells.items():
        column[row] = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan
    for row in (row for row in cells if np.isnan(column[row])):
        return row, f"{short_repr(cells[row])}; give a plain number, such as -0.25"
    if has_points or all(map(_THOUSANDS.fullmatch, cells.values())):
        return row, f"{cell!r}, whose comma may mark decimals or thousands; write only decimal points"
    return None


def _opensim(text: _Text, end: int) -> Table:
    """The labels follow "endheader". Time is first in a .sto file, but need not be in a .mot file."""
    labels, *rows = text.rows(end + 1) or [end]
    names = text.cells(labels)
    if text.delimiter in " \t":  # Only a label may hold a space, and only if tabs split the labels.
        line = text.lines[labels].strip()
        names = re.split(r" *\t\s*" if "\t" in line else " +", line)
    headings = [("", name.strip('"')) for name in names]
    return text.table(headings, rows, matches(headings, "time"))


def _trc(text: _Text, labels: int) -> Table:
    """A row holds a frame, a time, and X, Y and Z for each marker. Labels name markers or coordinates."""
    cells, rows = text.cells(labels), text.rows(labels + 1)
    names = {at: name for at, name in enumerate(cells[2:]) if name}
    width = max(text.width(rows) - 2, 0)
    is_spaced = len({at % 3 for at in names}) == 1
    if is_spaced or width >= 3 * len(names):
        markers = (
            {at // 3: name for at, name in names.items()} if is_spaced else dict(enumerate(names.values()))
        )
        # Some programs add markers that have no names.
        count = max(width, 3 * max(markers, default=0) + 3)
        headings = [(markers.get(at // 3, ""), "XYZ"[at % 3]) for at in range(count)]
    elif width <= len(names) == len(cells) - 2:
        headings = [_coordinate(name, "XYZ"[at % 3], cells) for at, name in names.items()]
    else:
        reason = f"{len(names)} names stand over {width} coordinates; give one to each marker or coordinate"
        raise ValueError(f"line {labels + 1}: {reason}")
    rows = rows[1:] if rows and not _number_columns(text.cells(rows[0])) else rows  # X1, Y1, Z1 and so on.
    table = text.table([("", name) for name in cells[:2]] + headings, rows, clocks=[0, 1])
    for marker in (table.samples[:, at : at + 3] for at in range(2, len(headings) + 2, 3)):
        # A hidden marker's cells are empty, though some programs write 0, 0, 0 for as long as it is hidden.
        is_hidden = abs(marker).sum(axis=1) == 0
        if (is_hidden[1:] & is_hidden[:-1]).any() and not is_hidden.all():
            marker[is_hidden] = np.nan
    return table


def _coordinate(label: str, axis: str, labels: list[str]) -> tuple[str, str]:
    """Return the marker and the axis in a label such as "Heel_x", or in one that stands three times."""
    if found := re.fullmatch(r"(.+)[\s_.:]([xyz])", label, re.IGNORECASE):
        return found[1], found[2]
    return (label, axis) if labels.count(label) == 3 else ("", label)


def _nexus(text: _Text, labels: list[int]) -> Table:
    """A section has a title, a rate, names, "Frame, Sub Frame" and components, units, and then its rows."""
    text.delimiter = next((mark for mark in ";\t" if mark in text.lines[labels[0]]), ",")
    sections = {}
    for at in labels:
        above = next((line for line in range(at - 1, -1, -1) if not text.is_skipped(line)), at)
        sections[at] = _grouped(text.cells(above) if above < at else [], text.cells(at))
    wanted = [at for at in labels if any(matches(sections[at], name) for name in text.names)]
    if len(labels) > 1 and (not wanted or len(text.names) < len(text.columns)):
        headings = [heading for each in sections.values() for heading in each if heading[0]]
        problem = f"no column is headed {text.names[0]!r}" if text.names and not wanted else ""
        raise unclear(problem or "it has several sections", headings, range(len(headings)))
    tables = []
    for at in wanted or labels:
        rows = text.rows(at + 1, next((later for later in labels if later > at), None))
        # The units begin with an empty cell, and what follows the section begins with a word.
        rows = rows[1:] if rows and not re.match(r'[ "]*\d', text.lines[rows[0]]) else rows
        rows = list(takewhile(lambda row: not text.lines[row].lstrip('"')[0].isalpha(), rows))
        table = text.table(sections[at], rows, clocks=[0, 1])
        frames, sub_frames = table.samples[:, 0], np.nan_to_num(table.samples[:, 1])
        # In hundredths, since a clock that counts in ones would be taken for a mere row number.
        table.samples[:, 0] = (frames * (sub_frames.max() + 1) + sub_frames) / 100
        table.samples[:, 1] = np.nan
        tables.append(table)
    if not all(np.array_equal(table.samples[:, 0], tables[0].samples[:, 0]) for table in tables):
        raise ValueError("these columns are in sections with different rates; choose them from one")
    return reduce(Table.beside, tables)


def _grouped(groups: list[str], names: list[str]) -> _Headings:
    """Return headings in which a group's name stands for each column up to the next group."""
    headings, last = [], ""
    for group, name in zip_longest(groups, names, fillvalue=""):
        headings.append((last := group or last, name))
    return headings


def _plain(text: _Text) -> Table:
    """Any titles, headings and units stand above the rows of numbers."""
    start = _first_row(text)
    rows, headings = text.rows(start), _headings(text, start)
    width = max(len(text.cells(at)) for at in [*rows[:100], text.middle])
    if not headings and _may_be_column_numbers(text, rows):
        raise ValueError(
            f"line {start + 1}: these may be values, or the numbers that pandas gives columns as headings; "
            "put words in their place if they are headings, or above them if they are not"
        )
    if any(map(_SUMMARY.fullmatch, text.cells(rows[-1]))):
        raise ValueError(f"line {rows[-1] + 1}: this looks like a summary, not a sample; delete the row")
    if width == 1:  # A blank row is then an empty cell, unless one follows every row.
        blanks = [at for at in range(start, rows[-1]) if _BLANK.fullmatch(text.lines[at])]
        is_double_spaced = len(rows) > 2 and (np.diff(rows) > 1).all()
        rows = sorted(rows + [at for at in blanks if not (is_double_spaced and (at - start) % 2)])
    table = text.table(headings or [("", "")] * width, rows)
    if not text.columns and 1 < len(table.numeric()) <= MAX_JOINTS:
        may_be_decimals = text.delimiter == "," and not headings and not any("." in at for at in text.lines)
        if may_be_decimals or len(rows) < MIN_TIMED_ROWS:
            problem = "several columns hold numbers (or decimal commas split them: write points)"
            raise unclear(problem, table.headings, table.numeric())
    return table


def _number_columns(cells: list[str]) -> set[int]:
    return {at for at, cell in enumerate(cells) if _NUMBER.fullmatch(cell)}


def _first_row(text: _Text) -> int:
    """Return the line after the last that has words, above the first that is full of numbers."""
    usual, start = _number_columns(text.cells(text.middle)), 0
    for at in (at for at in range(len(text.lines)) if not text.is_skipped(at)):
        cells = text.cells(at)
        numbers = _number_columns(cells)
        words = {column for column, cell in enumerate(cells) if not _GAP.fullmatch(cell)} - numbers
        if numbers and numbers >= usual:
            return next(line for line in range(start, at + 1) if not text.is_skipped(line))
        if words & usual or (words and not numbers):
            start = at + 1
    raise ValueError(_NO_NUMBERS)


def _headings(text: _Text, start: int) -> _Headings:
    """Return the headings above a line, or none if there are only titles."""
    lines = [at for at in range(start) if not _BLANK.fullmatch(text.lines[at])]
    lines = [at for at in lines if not text.is_skipped(at)] or lines
    above, width = [text.cells(at) for at in lines], len(text.cells(text.middle))
    if len(above) > 1 and 1 < len(above[-1]) <= len(above[-2]) and all(map(_UNIT.fullmatch, above[-1])):
        lines, above = lines[:-1], above[:-1]
    if len(above) > 1 and len(set(above[-1])) < len(above[-1]) and len(above[-2]) > 1:
        choices = [_grouped(*above[-2:])]  # As in X, Y, Z, X, Y, Z.
    else:
        choices = [_grouped([], cells) for cells in above[-1:]]
    for cells in above[-2::-1]:  # A name that stands over several columns is their group's.
        choices.append(_grouped(cells, above[-1]) if len(set(cells)) < len(cells) else _grouped([], cells))
    if named := [each for each in choices if text.names and matches(each, text.names[0])]:
        return named[0]
    if not choices or (text.is_skipped(lines[-1]) and not len(choices[0]) == width > 1):
        return []
    if any(map(_FAILED_NUMBER.fullmatch, above[-1])):
        name = min(filter(None, above[-1]), key=lambda cell: bool(_NUMBER.fullmatch(cell)))
        reason = "is not a number; correct it or, if it is a heading, name it in 'columns'"
        raise ValueError(f"line {lines[-1] + 1}: {name!r} {reason}")
    is_title = len(choices[0]) < width and (len(choices[0]) == 1 or lines[-1] < start - 1)
    # Where spaces split the cells, headings that hold spaces cannot be told apart.
    return [] if is_title or (text.delimiter == " " and len(choices[0]) != width) else choices[0]


def _may_be_column_numbers(text: _Text, rows: list[int]) -> bool:
    """Return whether the first row counts 0, 1, 2, as pandas heads columns that have no names."""
    first = list(filter(None, text.cells(rows[0])))
    if len(rows) == 1 or not first or not first[0].isdecimal():
        return False
    start = int(first[0])
    if first != [str(start + place) for place in range(len(first))]:
        return False
    # Where a table holds fractions, pandas writes even its whole numbers with a point.
    all_fractions = not any("".join(text.cells(at)[-1:]).lstrip("+-").isdecimal() for at in rows[1:100])
    return (start == 0 or all_fractions) if len(first) > 1 else (start == 0 and all_fractions)
