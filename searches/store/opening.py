"""Opens a store's file: checks all of it, and rebuilds one that is damaged or of an earlier format."""

import logging
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from itertools import chain, starmap
from pathlib import Path
from typing import Any

from ...core.files import replacing
from ..migrations import database_file as migration
from .entries import FORMAT, NEEDS_REPAIR, TABLE, Entry, FileType
from .errors import DamagedError, StoreError, damaged, translate_errors
from .page_recovery import PAGE_BYTES, recover_rows

# On macOS a plain sync stops at the drive's cache. Some builds overwrite deleted data, which takes room.
_SETTINGS = """PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON; PRAGMA secure_delete = OFF;
    PRAGMA writable_schema = OFF"""

_log = logging.getLogger("evowalk")


class OpenFile:
    """A file that has been found whole, or made so.

    Attributes:
        connection: Holds it against other processes.
        sizes: The bytes of its entries, by job and part.
    """

    def __init__(self, path: Path, file_type: FileType) -> None:
        self._path, self._file_type = path, file_type
        self._is_damaged = False
        self.sizes: Counter[tuple[int, int]] = Counter()
        with translate_errors(path):
            self.connection = locked(path)
            try:
                self._open()
                self.connection.executescript(
                    f"PRAGMA journal_mode = {file_type.journal_mode}; {_SETTINGS}; BEGIN EXCLUSIVE; COMMIT"
                )
            except BaseException:
                self.connection.close()
                raise

    def _open(self) -> None:
        file_type, owner, version, tables = self._file_type, None, None, None
        with suppress(DamagedError), translate_errors(self._path):
            self._pragma("writable_schema = ON")  # Lets SQLite read a file that has lost its end.
            owner, version = self._pragma("application_id"), self._pragma("user_version")
            tables = dict(self.connection.execute("SELECT name, sql FROM sqlite_master"))
        has_entries = version in migration.FORMATS_WITH_ENTRIES
        if tables == {} and not version and self._path.stat().st_size % PAGE_BYTES == 0:
            self._create(self.connection, [])
        elif migration.needs_conversion(file_type, owner, version, tables or ()):
            self._is_damaged = not self._has_sound_pages()
            self._rebuild(migration.converted(self.connection, self._path, file_type, self._mark_damaged))
        elif owner == file_type.application_id and version and version > FORMAT:
            reason = f"holds data of format {version}, and this evowalk reads up to {FORMAT}"
            raise StoreError(f"{self._path} {reason}; upgrade evowalk, or name another")
        elif owner not in (None, file_type.application_id):
            raise self._foreign()
        elif not (has_entries and tables == {"entries": TABLE} and self._is_whole()):
            self.connection.close()  # Which moves SQLite's log into the file.
            found = filter(None, starmap(file_type.entry, recover_rows(self._path)))
            if not (first := next(found, None)) and not has_entries:
                raise self._foreign()
            self._is_damaged = True
            self._rebuild(chain([first] if first else [], found))
        elif version != FORMAT:  # An earlier release could not read what is added from now on.
            self._pragma(f"user_version = {FORMAT}")

    def _mark_damaged(self) -> None:
        self._is_damaged = True

    def _foreign(self) -> StoreError:
        return StoreError(
            f"{self._path} is not {self._file_type.name}, or is damaged past repair; name another"
        )

    def _has_sound_pages(self) -> bool:
        with suppress(DamagedError), translate_errors(self._path):
            return self._pragma("integrity_check(1)") == "ok"
        return False

    def _is_whole(self) -> bool:
        with suppress(DamagedError), translate_errors(self._path):
            self.connection.executescript("DELETE FROM entries WHERE 0")  # Shows that it can be written.
            self.sizes.clear()
            with closing(self.connection.execute("SELECT * FROM entries")) as rows:
                for row in rows:
                    if not (entry := self._file_type.entry(*row)):
                        return False
                    self.sizes[entry.job, entry.part] += len(entry.data)
            return self._has_sound_pages()
        return False

    def _pragma(self, name: str) -> Any:
        rows = self.connection.execute(f"PRAGMA {name}").fetchall()
        return rows[0][0] if rows else None

    def _create(self, connection: sqlite3.Connection, entries: Iterable[Entry]) -> None:
        connection.executescript(
            f"""PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {TABLE};
            PRAGMA application_id = {self._file_type.application_id}; PRAGMA user_version = {FORMAT}"""
        )
        for entry in entries:
            self._file_type.insert(connection, entry)
        connection.commit()

    def _rebuild(self, entries: Iterable[Entry]) -> None:
        """Write a new file, which takes the place of the old one only when it is whole."""
        with replacing(self._path) as scratch:
            with closing(locked(scratch)) as new:
                new.execute("PRAGMA journal_mode = OFF")
                self._create(new, chain(entries, [NEEDS_REPAIR]))
            if not self._is_damaged:  # This raises if SQLite's log cannot be moved into the file.
                self.connection.execute("PRAGMA journal_mode = DELETE")
            self.connection.close()
            if self._is_damaged:
                kept = shutil.copy(self._path, f"{self._path}.damaged")
                _log.warning(
                    "%s was damaged. What is whole is kept, and the old file is %s.", self._path, kept
                )
                with suppress(FileNotFoundError):  # SQLite would apply it to the new file.
                    Path(f"{self._path}-wal").replace(f"{kept}-wal")
        self.connection = locked(self._path)
        if not self._is_whole():
            raise damaged(self._path, "the disk does not keep what is written")


def locked(path: Path) -> sqlite3.Connection:
    """Open a file. The lock that SQLite then takes lasts until this process lets go, or dies."""
    connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection
