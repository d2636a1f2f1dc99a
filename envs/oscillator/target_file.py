"""Reads a target from the columns of a CSV file."""

import csv
import io
import math
import re
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from reprlib import repr as short_repr
from typing import NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.files import read_text
from .table import LEAST_TIMED_ROWS, Table

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(\s\d{3})+(\.\d*)?")
# A missing or mistyped first value must not pass for a heading.
_FAILED_NUMBER = re.compile(
    r"(?![a-z]{3}).*\d[.,]\d.*|\W*\d[\W\d]*\w{0,3}|[-+]?inf|nan?|#?n/a|null|none|#\w+/?0?[!?]|[-?]+",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)
_GAP = re.compile(r"|nan?|#?n/a|null|none", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*[)\]]|deg(rees?)?|°|rad(ians?)?|%|m?s|sec|[mc]?m|n\W?m?(/kg)?|-?", re.IGNORECASE)


class _Row(NamedTuple):
    line: int
    cells: list[str]
    blanks_above: int = 0

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def number_columns(self) -> list[int]:
        return [index for index, cell in enumerate(self.cells) if _NUMBER.fullmatch(cell)]

    def fault(self, reason: str) -> ValueError:
        return ValueError(f"line {self.line}: {reason}")


def read_table(path: Path, columns: Sequence[str | int], with_gaps: bool) -> Table:
    """Return the numbers in some columns of a file whose cells are split by commas, semicolons or spaces.

    Args:
        path: The file. A title and headings may stand above the numbers.
        columns: Headings, or positions counted from 0. By default all that hold joints.
        with_gaps: Leave it to the caller whether a missing value is a fault.

    Raises:
        InputError: The columns are unclear, or hold something other than plain numbers.
    """
    try:
        text = read_text(path, max_bytes=32 * 2**20)
        names = [str(column) for column in columns if not str(column).isdecimal()]
        heading, rows = _split_heading(_rows(text), names[0] if names else None)
        numeric = sorted({index for row in rows for index in row.number_columns()})
        chosen = [_column_index(heading, rows, numeric, str(column)) for column in columns]
        if not columns and len(numeric) > 1 and not _are_plainly_apart(heading, rows, text):
            reason = "several columns hold numbers (or decimal commas split them: write points)"
            raise _unclear(reason, heading, rows, numeric)
        if not names:
            _check_start(heading, rows, (chosen or numeric)[0])
        _check_rows(heading, rows, (chosen or numeric)[0])
        rows = _with_empty_cells(heading, rows)
        # Of the columns that were not asked for, only the first two can matter, as clocks.
        read = list(dict.fromkeys([*chosen, *numeric[: 2 if columns else None]]))
        samples = np.column_stack(
            [_numbers(rows, index, is_wanted=index in (chosen or read)) for index in read]
        )
        table = Table([heading.cell(index) for index in read], samples)
        joints = [read.index(index) for index in chosen] or table.joints()
        for row, joint in np.argwhere(np.isnan(samples[:, joints]))[:1].tolist():
            gap = InputError("", f"{path}: {_no_number(rows[row], read[joints[joint]])}")
            if not with_gaps:
                raise gap
            table = table._replace(gap=gap)
        return table.chosen(joints)
    except InputError as error:
        raise InputError("", str(error)) from None
    except (ValueError, csv.Error) as error:
        raise InputError("", f"{path}: {error}") from None


def _rows(text: str) -> list[_Row]:
    unquoted = re.sub(r'"[^"]*"', "", text)
    numeric_lines = [line.strip() for line in unquoted.splitlines() if re.search(r"\d", line)]
    # Titles and footers may hold any mark, so judge by a line from the middle.
    sample = numeric_lines[len(numeric_lines) // 2] if numeric_lines else unquoted
    delimiter, words = next((mark for mark in ";\t" if mark in sample), ","), sample.split()
    is_spaced = len(words) > 1 and all(map(_PLAIN_NUMBER.fullmatch, words))
    if is_spaced and delimiter == "," and not _SPACED_THOUSANDS.fullmatch(sample):
        text, delimiter = text.replace("\t", " "), " "
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, blanks, lines = [], 0, text.split("\n")
    for given in reader:
        cells = [cell.strip().replace("−", "-") for cell in given]
        # Two quotes alone are how pandas writes a missing value.
        if not any(cells) and lines[reader.line_num - 1] != '""':
            blanks += 1
        elif delimiter == " " and sum(map(bool, cells)) > len(words) and not _NUMBER.fullmatch(cells[0]):
            continue  # A title, or headings that hold spaces and so cannot be told apart.
        elif not re.match(r"#(\s|$)", cells[0]):
            rows.append(_Row(reader.line_num, cells, blanks))
            blanks = 0
    return rows if all(len(row.cells) == 1 for row in rows) else [row for row in rows if any(row.cells)]


def _split_heading(rows: list[_Row], name: str | None) -> tuple[_Row, list[_Row]]:
    """Return the row of headings, empty if there is none, and the rows under it."""
    named = (at + 1 for at, row in enumerate(rows) if name is not None and _positions(row, name))
    start = next(named, 0) or _first_values(rows)
    if start == len(rows):
        raise ValueError("found no numbers; give one a row, in columns split by commas, semicolons or tabs")
    while start > 1 and not any(rows[start - 1].cells):  # Missing values, under a heading.
        start -= 1
    if start < len(rows) - 1 and _are_units(rows[start], rows[start - 1]):
        return rows[start - 1], rows[start + 1 :]
    if name is None and rows[start].blanks_above and 1 < len(rows[start - 1].cells) < len(rows[start].cells):
        return _Row(0, []), rows[start:]  # That was the end of a preamble.
    is_under_units = name is None and start > 1 and _are_units(rows[start - 1], rows[start - 2])
    return rows[start - 1 - is_under_units] if start else _Row(0, []), rows[start:]


def _first_values(rows: list[_Row]) -> int:
    """Return the place of the first row of numbers, past any preamble whose lines hold fewer than a row."""
    usual = len(rows[len(rows) // 2].number_columns()) if rows else 0
    full = next((at for at, row in enumerate(rows) if len(row.number_columns()) >= usual), 0)
    is_words = [not row.number_columns() and not all(map(_GAP.fullmatch, row.cells)) for row in rows[:full]]
    start = max(compress(range(full), is_words), default=0)
    return next((at for at in range(start, len(rows)) if rows[at].number_columns()), len(rows))


def _are_units(row: _Row, above: _Row) -> bool:
    is_headed = 0 < sum(map(bool, row.cells)) <= sum(map(bool, above.cells))
    return is_headed and len(row.cells) > 1 and all(map(_UNIT.fullmatch, row.cells))


def _positions(heading: _Row, name: str) -> list[int]:
    wanted = name.casefold().split()
    return [index for index, cell in enumerate(heading.cells) if cell.casefold().split() == wanted]


def _column_index(heading: _Row, rows: list[_Row], numeric: list[int], column: str) -> int:
    matches = [int(column)] if column.isdecimal() else _positions(heading, column)
    if len(matches) != 1:
        raise _unclear(f"{len(matches)} columns are headed {column!r}", heading, rows, numeric)
    return matches[0]


def _are_plainly_apart(heading: _Row, rows: list[_Row], text: str) -> bool:
    """Return whether several columns are surely that, and long enough to tell joints from clocks."""
    has_marks = sum(map(bool, heading.cells)) > 1 or any(mark in text for mark in ".;\t")
    return has_marks and len(rows) >= LEAST_TIMED_ROWS


def _unclear(problem: str, heading: _Row, rows: list[_Row], numeric: list[int]) -> ValueError:
    choices = ", ".join(
        f"{index} {short_repr(heading.cell(index) or rows[0].cell(index))}" for index in numeric[:12]
    )
    return ValueError(f"{problem}; set 'column', or 'columns', to headings or positions: {choices}")


def _check_start(heading: _Row, rows: list[_Row], index: int) -> None:
    """Refuse a file in which it is unclear where the headings end and the numbers begin."""
    title = heading.cell(index)
    if _FAILED_NUMBER.fullmatch(title):
        raise heading.fault(
            f"{title!r} is not a number; correct it or, if it is a heading, set 'column' to it"
        )
    if not heading.cells and len(rows) > 1 and rows[0].number_columns() != rows[1].number_columns():
        raise rows[0].fault("these may be headings or values; head each column with a word")
    first = [rows[0].cells[place] for place in rows[0].number_columns()]
    if sum(map(bool, heading.cells)) < len(first) and _may_be_column_numbers(first, rows[1:], index):
        raise rows[0].fault(
            "this may be a value, or the number that pandas gives a column as its heading; "
            "put a word in its place if it is a heading, or above it if it is not"
        )


def _may_be_column_numbers(first: list[str], rest: list[_Row], index: int) -> bool:
    if not (rest and all(map(str.isdecimal, first))):
        return False
    start = int(first[0])
    if first != [str(start + place) for place in range(len(first))]:
        return False
    # Where a table holds fractions, pandas writes even its whole numbers with a point.
    all_fractions = not any(row.cell(index).lstrip("+-").isdecimal() for row in rest)
    return (start == 0 or all_fractions) if len(first) > 1 else (start == 0 and all_fractions)


def _with_empty_cells(heading: _Row, rows: list[_Row]) -> list[_Row]:
    """Put back each blank row among the values of a lone column, where it is an empty cell."""
    if any(sum(map(bool, row.cells)) > 1 for row in rows):
        return rows
    gaps = [row.blanks_above for row in rows[1:]] + [min(rows[0].blanks_above, 1)] * bool(heading.cells)
    spacing = 2 if len(gaps) > 1 and all(gaps) else 1
    whole = rows[:1]
    for row in rows[1:]:
        whole += [_Row(row.line - 1, [])] * (row.blanks_above // spacing) + [row]
    return whole


def _check_rows(heading: _Row, rows: list[_Row], index: int) -> None:
    width = len(heading.cells) if heading.cell(index) else len(rows[0].cells)
    for row in rows:
        if any(row.cells[width:]):
            raise row.fault("more cells than the first row has; if those are decimal commas, write points")
    if any(_SUMMARY.fullmatch(cell) for cell in rows[-1].cells):
        raise rows[-1].fault("this looks like a summary, not a step of the target; delete the row")


def _no_number(row: _Row, index: int) -> ValueError:
    if not row.cells:
        return row.fault("this cell is empty; give it a number, or delete the row")
    found = short_repr(row.cell(index)) if row.cell(index) else "nothing"
    return row.fault(f"column {index} holds {found}; give a plain number, such as -0.25")


def _numbers(rows: list[_Row], index: int, is_wanted: bool) -> list[float]:
    known = [bool(_NUMBER.fullmatch(row.cell(index))) for row in rows]
    for row, is_known in zip(rows, known, strict=True):
        if is_wanted and not (is_known or _GAP.fullmatch(row.cell(index))):
            raise _no_number(row, index)
    with_comma = [row for row in rows if "," in row.cell(index)]
    if (
        is_wanted
        and with_comma
        and (
            all(_THOUSANDS.fullmatch(row.cell(index)) for row in with_comma)
            or any("." in row.cell(index) for row in rows)
        )
    ):
        raise with_comma[0].fault(
            f"the comma in {with_comma[0].cell(index)!r} may mark decimals or thousands; "
            "write decimal points, and nothing between thousands"
        )
    cells = (row.cell(index).replace(",", ".") for row in rows)
    return [float(cell) if is_known else math.nan for cell, is_known in zip(cells, known, strict=True)]
