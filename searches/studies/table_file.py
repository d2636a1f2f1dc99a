"""Reads and writes a study's table as CSV. It keeps the columns that users add in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ...core.errors import InputError
from ...core.files import FileKind, read_text, replacing
from ..migrations import UNSEALED_VERSION
from .columns import (
    CHECKSUM,
    FIXED,
    LEADING,
    RESULTS,
    TEXTS,
    WINNER_PREFIX,
    Row,
    Value,
    checksum,
    figures_of,
    is_grid_path,
    row_seed,
)

TABLE_FILE = FileKind("a study's table", rb"(?i)(?=.*\breplicate\b)(?=.*\bstop_reason\b).*?,\W*study_seed\b")
MAX_TABLE_BYTES = 2**33
# From here on, a spreadsheet shows and saves an integer as 1.23457E+11.
LONG_INTEGER = 10**11

# A column's name or, if its heading is empty or repeats another, its position.
_Key: TypeAlias = str | int

_NUMBER_COLUMNS = {*LEADING, *RESULTS, "study_seed"}.difference(TEXTS)
_FRACTIONS = ("best_fitness", "long_run_fitness", "mean_population")
_NUMBER = re.compile(r"(?P<integer>-?\d{1,19})|-?(?:inf|\d+(?:\.\d*)?(?:e[-+]?\d+)?)", re.IGNORECASE)
_VERSION = re.compile(r"\d+\.\d+\.\d")
_SPELLED: Any = (str, bool)
# Both pandas and R read these spellings, and R writes them.
_WORDS: dict[str, Value] = {"": None, "NA": None, "TRUE": True, "FALSE": False}
_UNDECODED = "\N{REPLACEMENT CHARACTER}"
_FORMULA_STARTS = tuple("=+-@\t\r\n")


class CsvSource(NamedTuple):
    """What a row looked like in the CSV file that it was read from.

    Attributes:
        headings: Every column's heading, in the file's order.
        added: The text in each column that the user added.
        is_altered: Its results are not those that its search gave.
    """

    headings: dict[_Key, str]
    added: dict[_Key, str]
    is_altered: bool = False


class ReadRow(Row):
    """A row that was read from a file."""

    __slots__ = ("source",)
    source: CsvSource


_NO_SOURCE = CsvSource({}, {})


def source_of(row: Row) -> CsvSource:
    """Return what a row looked like in its file, if it came from one."""
    return getattr(row, "source", _NO_SOURCE)


def with_source(row: Row, source: CsvSource) -> Row:
    """Return a row that remembers `source`."""
    if source is _NO_SOURCE:
        return row
    copy = ReadRow(row)
    copy.source = source
    return copy


def write_rows(path: Path, columns: Sequence[str], rows: Sequence[Row], kind: FileKind | None) -> None:
    """Write rows. If columns were added to their file, all keep their places, and new ones follow."""
    source = next((source for source in map(source_of, rows) if source.added), _NO_SOURCE)
    headings = source.headings | {name: _encode(name) for name in columns if name not in source.headings}
    with replacing(path, kind) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(headings.values())
        writer.writerows(_texts(row, headings) for row in rows)


def read_rows(path: Path) -> tuple[list[Row], list[str], list[int]]:
    """Return a file's rows, its grid's columns, and the numbers of the lines that hold no whole row."""
    text = read_text(path, max_bytes=MAX_TABLE_BYTES, errors="replace")
    # A long genome passes the csv module's default limit.
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    # A zeroed line may have lost a quote, and would swallow the next.
    reader = csv.reader("?\n" if "\0" in line else line for line in io.StringIO(text))
    lines = (line for line in reader if any(map(str.strip, line)))
    headings = _by_key(next(lines, []))
    if missing := [name for name in FIXED if name not in (*headings, CHECKSUM)]:
        raise InputError(
            str(path),
            f"its first line has no column '{missing[0]}'; give a study's table, separated by commas",
        )
    grid = [key for key in headings if isinstance(key, str) and is_grid_path(key)]
    keys = list(headings)
    # A path that stands anywhere else may be the user's own column.
    ours: set[_Key] = {*FIXED, *set(grid).intersection(keys[keys.index("cell") : keys.index("replicate")])}
    least = 1 + max(position for position, key in enumerate(headings) if key in FIXED)
    rows, broken = [], []
    for line in lines:
        row = _read_row(headings, grid, ours, line) if least <= len(line) <= len(headings) else None
        if row is None:
            broken.append(reader.line_num)
        else:
            rows.append(row)
    # A stray byte in our columns costs one row. In the user's own text, it shows another encoding.
    added = (each for row in rows for each in source_of(row).added.values())
    if _UNDECODED in text and any(_UNDECODED in each for each in chain(headings.values(), added)):
        read_text(path, max_bytes=MAX_TABLE_BYTES)
    return rows, grid, broken


def _by_key(header: list[str]) -> dict[_Key, str]:
    """Find our columns in any letter case. Of two with one name, the likelier is ours."""
    names = [heading[1:] if heading.startswith("'") else heading.strip() for heading in header]
    lowered = [name.lower() for name in names]
    first = lowered.index("cell") - 1 if "cell" in lowered else 0
    is_recased = "replicate" not in names
    keys: dict[_Key, int] = {}
    for at in sorted(range(len(names)), key=lambda at: (names[at] != lowered[at], at < first)):
        name, lower = names[at], lowered[at]
        is_ours = lower in FIXED or (is_recased and (is_grid_path(lower) or lower.startswith(WINNER_PREFIX)))
        keys[next((key for key in (lower if is_ours else name, name) if key and key not in keys), at)] = at
    return {key: header[keys[key]] for key in sorted(keys, key=keys.__getitem__)}


def _read_row(headings: dict[_Key, str], grid: list[str], ours: set[_Key], line: list[str]) -> Row | None:
    texts = dict(zip(headings, line + [""] * (len(headings) - len(line)), strict=True))
    row: dict[Any, Value] = dict(zip(headings, map(_decode, texts.values()), strict=True))
    others = [key for key in headings if key not in ours]
    for key in others:
        if isinstance(key, int):
            del row[key]
    for name in [name for name in _NUMBER_COLUMNS if type(row[name]) in (str, float)]:
        if isinstance(row[name], str):
            return None
        if name not in _FRACTIONS:  # pandas gives whole numbers a point, if their column has a gap.
            row[name] = _decode(texts[name].removesuffix(".0"))
    if row["version"] is not None and not _VERSION.match(str(row["version"])):
        return None

    if row.get(CHECKSUM):
        figures, is_altered = figures_of(row), row[CHECKSUM] != checksum(row)
    else:
        figures = [name for name in row if name.startswith(WINNER_PREFIX)]
        is_altered = CHECKSUM in row and row["version"] not in (None, UNSEALED_VERSION)
        is_altered |= any(_UNDECODED in texts[key] for key in ours if key in texts)
    if (is_altered or not row.get(CHECKSUM)) and looks_rounded(row["seed"]):
        seed = row_seed(row["study_seed"], {name: row[name] for name in grid}, row["replicate"])
        is_altered |= isinstance(row["seed"], float)
        if seed != row["seed"] and rounds_to(seed, row["seed"]):
            row["seed"], is_altered = seed, True

    # Other rows' measures count as added too, which does no harm.
    added = {key: texts[key] for key in others if key not in figures}
    return with_source(row, CsvSource(headings, added, is_altered))


def looks_rounded(seed: Value) -> bool:
    """Return whether a seed may have lost its last digits."""
    return (
        isinstance(seed, int | float) and seed >= LONG_INTEGER and (isinstance(seed, float) or not seed % 100)
    )


def rounds_to(seed: int, shown: Value) -> bool:
    """Return whether a seed is what a table shows, or was before it was rounded."""
    if seed == shown or not looks_rounded(shown):
        return seed == shown
    rounded = float(shown or 0)
    digits = len(f"{rounded:.0f}".rstrip("0"))
    return math.isclose(seed, rounded, rel_tol=min(10.0 ** (1 - digits), 5e-3))


def _texts(row: dict[Any, Value], keys: Iterable[_Key]) -> list[Value]:
    if not (added := source_of(row).added.items()):  # The writer spells numbers and `None` as we do.
        return [_encode(value) if isinstance(value, _SPELLED) else value for value in map(row.get, keys)]
    texts = {key: text for key, text in added if key not in row or row[key] == _decode(text)}
    return [texts[key] if key in texts else _encode(row.get(key)) for key in keys]


def _encode(value: Value) -> str:
    """Mark text with an apostrophe if a spreadsheet would run it, or a reader would take it for a number."""
    if value is None:
        return ""
    if isinstance(value, str):
        is_plain = not value.startswith(_FORMULA_STARTS) and _decode(value) == value == value.strip()
        return value if is_plain else "'" + value
    return str(value).upper() if isinstance(value, bool) else repr(value)


@lru_cache(maxsize=256)  # Most values repeat from row to row.
def _decode(text: str) -> Value:
    text = text.lstrip(" ")
    if text.startswith("'"):
        return text[1:]
    text = text.rstrip()
    if number := _NUMBER.fullmatch(text):
        return int(text) if number["integer"] else float(text)
    return _WORDS.get(text.upper(), text)
