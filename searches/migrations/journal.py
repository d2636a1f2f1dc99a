"""Reads the journal of a study of evowalk 0.1.0."""

import json
from collections.abc import Iterator

from ..store.entries import Entry, Part, TableReader


def upgraded_journal(read_table: TableReader) -> Iterator[Entry]:
    """Yield its rows, as those of job 1."""
    for position, row in enumerate(read_table("study_rows", json.loads)):
        yield Entry(Part.ITEMS, 1, position, json.dumps(row).encode())
