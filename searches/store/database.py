"""A SQLite file of entries with checksums, which repairs itself when it is opened."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from .entries import MAX_JOB, MAX_POSITION, Entry, FileType, Part, key_of
from .errors import damaged, translate_errors
from .opening import OpenFile
from .page_recovery import PAGE_BYTES

# A job and a part of it: all of that part, or what follows from a position on.
Drop: TypeAlias = tuple[int, Part] | tuple[int, Part, int]

_SHRINK_PAGES = 1024


class Database:
    """One process's exclusive hold on a file, all of which is checked first. Any thread may use it.

    Attributes:
        sizes: The bytes of each job's entries, by job and part.
        used_bytes: The room that all of them take in the file.
    """

    def __init__(self, path: Path, file_type: FileType) -> None:
        self.path, self._file_type = path, file_type
        self._lock = threading.RLock()
        file = OpenFile(path, file_type)
        self._connection, self.sizes = file.connection, file.sizes
        self._measure()

    def close(self) -> None:
        """Let go of the file."""
        with self._lock:
            self._connection.close()

    def last(self, part: Part, job: int, position: int = MAX_POSITION) -> Entry | None:
        """Return the entry at a position, or else the nearest one before it."""
        sql = "SELECT * FROM entries WHERE key BETWEEN ? AND ? ORDER BY key DESC LIMIT 1"
        row = self._query(sql, key_of(part, job, 0), key_of(part, job, min(position, MAX_POSITION)))
        return row and self._checked(*row)

    def entries(self, part: Part, job: int | None = None, start: int = 0) -> Iterator[Entry]:
        """Yield a part of one job from position `start`, or of every job, in order."""
        key, end = key_of(part, job or 0, start), key_of(part, MAX_JOB if job is None else job, MAX_POSITION)
        while row := self._query("SELECT * FROM entries WHERE key BETWEEN ? AND ? LIMIT 1", key, end):
            yield self._checked(*row)
            key = row[0] + 1

    def write(self, entries: Iterable[Entry], drop: Iterable[Drop] = (), *, flush: bool = True) -> None:
        """Drop parts of jobs and then store entries: all of it, or none.

        Args:
            flush: Wait for the disk, so that the change survives a power cut as well as a crash.
        """
        added: Counter[tuple[int, int]] = Counter()
        with self._lock, translate_errors(self.path):
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            with self._connection:
                for job, part, *start in drop:
                    ends = key_of(part, job, sum(start)), key_of(part, job, MAX_POSITION)
                    sql = "SELECT total(length(data) - 4) FROM entries WHERE key BETWEEN ? AND ?"
                    added[job, part] = -int(self._query(sql, *ends)[0] if start else self.sizes[job, part])
                    self._connection.execute("DELETE FROM entries WHERE key BETWEEN ? AND ?", ends)
                for entry in entries:
                    self._file_type.insert(self._connection, entry)
                    added[entry.job, entry.part] += len(entry.data)
            self.sizes.update(added)
            self._measure()

    def shrink(self) -> None:
        """Hand free pages back to the file system, in steps short enough to let other calls in."""
        with translate_errors(self.path):
            for _ in range(0, self._query("PRAGMA freelist_count")[0], _SHRINK_PAGES):
                with self._lock:
                    self._connection.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
            self._query("PRAGMA wal_checkpoint(TRUNCATE)")

    def _measure(self) -> None:
        pages = self._query("PRAGMA page_count")[0] - self._query("PRAGMA freelist_count")[0]
        self.used_bytes: int = pages * PAGE_BYTES

    def _query(self, sql: str, *values: int) -> Any:
        with self._lock, translate_errors(self.path):
            return next(iter(self._connection.execute(sql, values).fetchall()), None)

    def _checked(self, key: int, stored: Any) -> Entry:
        if entry := self._file_type.entry(key, stored):
            return entry
        raise damaged(self.path, "a checksum is wrong")
