"""Reads a target from one column of a CSV file."""

import csv
import io
import re
from pathlib import Path
from reprlib import repr as short_repr
from typing import NamedTuple

from ...core.errors import InputError
from ...core.files import read_text

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# A missing or mistyped first value must not pass for a heading.
_FAILED_NUMBER = re.compile(
    r".*\d[.,]\d.*|\W*\d[\W\d]*\w{0,3}|[-+]?inf|nan?|#?n/a|null|none|#\w+/?0?[!?]|[-?]+", re.IGNORECASE
)
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum|mean|average", re.IGNORECASE)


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


def read_column(path: Path, column: str | int | None = None) -> tuple[float, ...]:
    """Return the numbers in one column of a file whose cells are split by commas, semicolons or tabs.

    Args:
        path: The file. A title and headings may stand above the numbers.
        column: A heading, or a position counted from 0. Not needed if only one column holds numbers.

    Raises:
        InputError: The column is unclear, or holds something other than plain numbers.
    """
    try:
        text = read_text(path, max_bytes=32 * 2**20)
        name = None if column is None or str(column).isdecimal() else str(column)
        heading, rows = _split_heading(_rows(text), name)
        index = _column_index(heading, rows, name) if column is None or name is not None else int(column)
        if name is None:
            _check_start(heading, rows, index)
        _check_rows(heading, rows, index)
        _check_gaps(heading, rows)
        return _numbers(rows, index)
    except InputError as error:
        raise InputError("", str(error)) from None
    except (ValueError, csv.Error) as error:
        raise InputError("", f"{path}: {error}") from None


def _rows(text: str) -> list[_Row]:
    unquoted = re.sub(r'"[^"]*"', "", text)
    numeric_lines = [line.strip() for line in unquoted.splitlines() if re.search(r"\d", line)]
    # Titles and footers may hold any mark, so judge by a line from the middle.
    sample = numeric_lines[len(numeric_lines) // 2] if numeric_lines else unquoted
    delimiter = next((mark for mark in ";\t" if mark in sample), ",")
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows, blanks, lines = [], 0, text.split("\n")
    for given in reader:
        cells = [cell.strip().replace("−", "-") for cell in given]
        # Two quotes alone are how pandas writes a missing value.
        if not any(cells) and lines[reader.line_num - 1] != '""':
            blanks += 1
        elif not re.match(r"#(\s|$)", cells[0]):
            rows.append(_Row(reader.line_num, cells, blanks))
            blanks = 0
    return rows if all(len(row.cells) == 1 for row in rows) else [row for row in rows if any(row.cells)]


def _split_heading(rows: list[_Row], name: str | None) -> tuple[_Row, list[_Row]]:
    """Return the row of headings, empty if there is none, and the rows under it."""
    named = (at + 1 for at, row in enumerate(rows) if name is not None and _positions(row, name))
    numeric = (at for at, row in enumerate(rows) if row.number_columns())
    start = next(named, 0) or next(numeric, len(rows))
    if start == len(rows):
        raise ValueError("found no numbers; give one a row, in columns split by commas, semicolons or tabs")
    while start > 1 and not any(rows[start - 1].cells):  # Missing values, under a heading.
        start -= 1
    return rows[start - 1] if start else _Row(0, []), rows[start:]


def _positions(heading: _Row, name: str) -> list[int]:
    wanted = name.casefold().split()
    return [index for index, cell in enumerate(heading.cells) if cell.casefold().split() == wanted]


def _column_index(heading: _Row, rows: list[_Row], name: str | None) -> int:
    numeric = sorted({index for row in rows for index in row.number_columns()})
    matches = numeric if name is None else _positions(heading, name)
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(
        f"{index} {short_repr(heading.cell(index) or rows[0].cell(index))}" for index in numeric[:12]
    )
    problem = (
        "several columns hold numbers (or decimal commas split them: write points)"
        if name is None
        else f"{len(matches)} columns are headed {name!r}"
    )
    raise ValueError(f"{problem}; set 'column' to one heading or position: {choices}")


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


def _check_gaps(heading: _Row, rows: list[_Row]) -> None:
    """Refuse a blank row among the values of a lone column, where it is an empty cell."""
    if any(sum(map(bool, row.cells)) > 1 for row in rows):
        return
    gaps = [row.blanks_above for row in rows[1:]] + [min(rows[0].blanks_above, 1)] * bool(heading.cells)
    is_double_spaced = len(gaps) > 1 and all(gaps)
    for row in rows[1:]:
        if row.blanks_above > is_double_spaced:
            empty = row._replace(line=row.line - 1)
            raise empty.fault("this cell is empty; give it a number, or delete the row")


def _check_rows(heading: _Row, rows: list[_Row], index: int) -> None:
    width = len(heading.cells) if heading.cell(index) else len(rows[0].cells)
    for row in rows:
        if any(row.cells[width:]):
            raise row.fault("more cells than the first row has; if those are decimal commas, write points")
    if any(_SUMMARY.fullmatch(cell) for cell in rows[-1].cells):
        raise rows[-1].fault("this looks like a summary, not a step of the target; delete the row")


def _numbers(rows: list[_Row], index: int) -> tuple[float, ...]:
    for row in rows:
        if not _NUMBER.fullmatch(row.cell(index)):
            found = short_repr(row.cell(index)) if row.cell(index) else "nothing"
            raise row.fault(f"column {index} holds {found}; give a plain number, such as -0.25")
    with_comma = [row for row in rows if "," in row.cell(index)]
    if with_comma and (
        all(_THOUSANDS.fullmatch(row.cell(index)) for row in with_comma)
        or any("." in row.cell(index) for row in rows)
    ):
        raise with_comma[0].fault(
            f"the comma in {with_comma[0].cell(index)!r} may mark decimals or thousands; "
            "write decimal points, and nothing between thousands"
        )
    return tuple(float(row.cell(index).replace(",", ".")) for row in rows)
