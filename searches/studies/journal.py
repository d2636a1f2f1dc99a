"""Stores a study's rows as they finish, so that no crash loses them: on a server, or beside a local table."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ...core.errors import InputError
from ..store.database import Database
from ..store.entries import JOURNAL_FILE, MAX_POSITION, Entry, Part
from ..store.errors import InUseError, StoreError
from ..store.record import SearchState, StudyRecord
from ..store.retry import Wait, retry_while_full, wait_a_while
from ..store.store import Store
from .columns import Row


class Journal:
    """The rows of one job in a database, in the order in which they finished."""

    def __init__(self, database: Database, job: int) -> None:
        self._database, self._job = database, job

    def rows(self) -> Iterator[Row]:
        """Yield every row."""
        return (row for row, _ in self.rows_with_sizes())

    def rows_with_sizes(self, skip: int = 0) -> Iterator[tuple[Row, int]]:
        """Yield the rows after the first `skip`, each with its size in bytes."""
        for entry in self._database.entries(Part.ITEMS, self._job, min(skip, MAX_POSITION)):
            yield json.loads(entry.data), len(entry.data)

    def add(self, rows: Sequence[Row], wait: Wait = wait_a_while) -> None:
        """Store rows on the disk, all or none. While it is full, `wait` is called."""
        last = self._database.last(Part.ITEMS, self._job)
        numbered = enumerate(rows, last.position + 1 if last else 0)
        entries = [Entry(Part.ITEMS, self._job, at, json.dumps(row).encode()) for at, row in numbered]
        retry_while_full(partial(self._commit, entries, rows), wait)

    def _commit(self, entries: list[Entry], rows: Sequence[Row]) -> None:
        self._database.write(entries)


class LocalJournal(Journal):
    """One process's exclusive hold on the file `<table>.partial`. Damaged rows are left out."""

    def __init__(self, table: Path) -> None:
        self.path = table.with_name(table.name + ".partial")
        try:
            super().__init__(Database(self.path, JOURNAL_FILE), job=1)
        except InUseError:
            reason = "a running study is using it; wait for that one, or name another output"
            raise InputError(str(self.path), reason) from None
        except StoreError as error:
            raise InputError("output", str(error)) from None

    def clear(self) -> None:
        """Forget every row."""
        self._database.write([], [(self._job, Part.ITEMS)])

    def close(self) -> None:
        """Let go of the file, and remove it if it holds nothing."""
        self._database.close()
        if not self._database.sizes[self._job, Part.ITEMS]:
            self.path.unlink(missing_ok=True)


class JobJournal(Journal):
    """The rows of a server's study. Its record is updated with them, and the last row finishes it."""

    def __init__(self, store: Store, study: StudyRecord) -> None:
        super().__init__(store.database, study.number)
        self._store, self._study = store, study

    def _commit(self, entries: list[Entry], rows: Sequence[Row]) -> None:
        study, done = self._study, self._study.done + len(rows)
        self._study = self._store.commit(
            study,
            entries,
            flush=True,
            steps=study.steps + 1,
            done=done,
            failed=study.failed + sum(bool(row.get("error")) for row in rows),
            state=SearchState.FINISHED if done >= study.total else SearchState.RUNNING,
            best_fitness=study.best_with(rows),
        )
