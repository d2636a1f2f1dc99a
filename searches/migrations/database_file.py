"""Converts the SQLite files of evowalk 0.1.0, which have a table for each kind of data and no checksums."""

import json
import sqlite3
import struct
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..store.entries import DATA_FILE, FORMAT, Entry, FileType, Part
from ..store.errors import DamagedError, translate_errors
from .data_folder import upgraded

# These need no conversion: their entries are laid out as today's, and their specs say their own versions.
FORMATS_WITH_ENTRIES = range(2, FORMAT + 1)
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error)


def needs_conversion(file_type: FileType, owner: Any, version: Any, tables: Container[str]) -> bool:
    """Return whether a file with this application id, version and these tables is one of 0.1.0."""
    table = "searches" if file_type == DATA_FILE else "study_rows"
    return version == 1 and owner in (0, file_type.application_id) and table in tables


def converted(
    connection: sqlite3.Connection, path: Path, file_type: FileType, on_damage: Callable[[], None]
) -> Iterator[Entry]:
    """Return the entries that such a file stands for. A row that cannot be read is left out."""
    connection.text_factory = lambda text: text.decode(errors="replace")

    def read_table(table: str, read: Callable[..., Any]) -> Iterator[Any]:
        for order in ("", " ORDER BY rowid DESC"):  # A damaged page is approached from both sides.
            with suppress(DamagedError), translate_errors(path):
                for row in connection.execute(f"SELECT * FROM {table}{order}"):
                    try:
                        yield read(*row)
                    except _UNREADABLE:
                        on_damage()
                return
            on_damage()

    if file_type == DATA_FILE:
        return upgraded(read_table)
    rows = enumerate(read_table("study_rows", json.loads))
    return (Entry(Part.ITEMS, 1, position, json.dumps(row).encode()) for position, row in rows)
