"""Keeps the rows of an unfinished study beside its table, so that no crash loses them."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.errors import InputError
from ..migrations.journal import upgraded_journal
from ..store.database import Database
from ..store.entries import Entry, FileType, Part
from ..store.errors import InUseError, StoreError
from ..store.waiting import patiently, wait_a_while
from .columns import Row

_STUDY = 1


def _entries(rows: Iterable[Row], start: int) -> Iterator[Entry]:
    return (Entry(Part.ITEMS, _STUDY, at, json.dumps(row).encode()) for at, row in enumerate(rows, start))


_JOURNAL = FileType("a study's journal", int.from_bytes(b"EvoJ"), "DELETE", "study_rows", upgraded_journal)


class Journal:
    """One process's exclusive hold on the file `<table>.partial`. Damaged rows are left out."""

    def __init__(self, table: Path) -> None:
        self.path = table.with_name(table.name + ".partial")
        try:
            self._database = Database(self.path, _JOURNAL)
        except InUseError:
            reason = "a running study is using it; wait for that one, or name another output"
            raise InputError(str(self.path), reason) from None
        except StoreError as error:
            raise InputError("output", str(error)) from None

    def rows(self) -> list[Row]:
        """Return every row that was added."""
        return [json.loads(entry.data) for entry in self._database.entries(Part.ITEMS, _STUDY)]

    def add(self, rows: Iterable[Row]) -> None:
        """Store rows on the disk, all or none."""
        last = self._database.last(Part.ITEMS, _STUDY)
        entries = list(_entries(rows, last.position + 1 if last else 0))
        patiently(lambda: self._database.write(entries), wait_a_while)

    def clear(self) -> None:
        """Forget every row."""
        self._database.write([], [(_STUDY, Part.ITEMS)])

    def close(self) -> None:
        """Let go of the file, and remove it if it holds nothing."""
        self._database.close()
        if not self._database.sizes[_STUDY, Part.ITEMS]:
            self.path.unlink(missing_ok=True)
