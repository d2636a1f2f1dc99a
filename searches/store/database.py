"""Reads and writes the checksummed entries of one SQLite file, in transactions."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from .disk_reserve import MAX_LOG_BYTES, DiskReserve
from .entries import FORMAT, MAX_JOB, MAX_POSITION, Entry, FileType, Part, key_of
from .errors import StoreFullError, damaged, translate_errors
from .opening import OpenFile
from .page_recovery import PAGE_BYTES

ResultT = TypeVar("ResultT")
# A job and a part of it: all of that part, or what follows from a position on.
Drop: TypeAlias = tuple[int, Part] | tuple[int, Part, int]

# The most entries that one transaction deletes, or pages that it moves. Other calls get in between.
_STEP = 1024


class Database:
    """One process's exclusive hold on a file, all of which is checked first. Any thread may use it.

    Args:
        reserve: Whether to hold the disk space that `overwrite` and `purge` need.

    Attributes:
        sizes: The bytes of each job's entries, by job and part.
        used_bytes: The space that all of them take in the file.
    """

    def __init__(self, path: Path, file_type: FileType, *, reserve: bool = False) -> None:
        self.path, self._file_type = path, file_type
        self._lock = threading.RLock()
        self._reserve = DiskReserve(path) if reserve else None
        file = OpenFile(path, file_type)
        self._connection, self.sizes = file.connection, file.sizes
        self._query(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES}")
        self._pages = 0
        self.write([], flush=False)  # Measures the file, and allocates the reserve.

    def close(self) -> None:
        """Let go of the file."""
        with self._lock:
            if self._reserve:
                self._reserve.keep_log()
            self._connection.close()
            if self._reserve:
                self._reserve.close()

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
        with self._lock:
            with self._transaction(flush=flush):
                for job, part, *start in drop:
                    ends = key_of(part, job, sum(start)), key_of(part, job, MAX_POSITION)
                    sql = "SELECT total(length(data) - 4) FROM entries WHERE key BETWEEN ? AND ?"
                    added[job, part] = -int(self._query(sql, *ends)[0] if start else self.sizes[job, part])
                    self._connection.execute("DELETE FROM entries WHERE key BETWEEN ? AND ?", ends)
                for entry in entries:
                    self._file_type.insert(self._connection, entry)
                    added[entry.job, entry.part] += len(entry.data)
            self.sizes.update(added)

    def overwrite(self, entry: Entry) -> None:
        """Replace an entry by one of the same length. Unlike `write`, this never needs a new page."""
        key = key_of(*entry[:3])
        with self._transaction(flush=True), self._connection.blobopen("entries", "data", key) as blob:
            blob.write(self._file_type.with_checksum(key, entry.data))

    def despite_full_disk(self, write: Callable[[], ResultT]) -> ResultT:
        """Make a small write. On a full disk, try again with an empty log, and then without the filler."""
        with self._lock:
            with suppress(StoreFullError):
                return write()
            with suppress(StoreFullError):
                self._query("PRAGMA wal_checkpoint(RESTART)")
                return write()
            if self._reserve:
                self._reserve.release_filler()
            return write()

    def purge(self, job: int) -> None:
        """Delete every entry of a job, and give the space back to the file system."""
        for part in Part:
            self._in_steps(partial(self._drop_last, job, part))
        self._in_steps(self._release_pages)
        with self._lock:
            # SQLite cuts its log to the limit at the first write after it was emptied.
            self._query("PRAGMA wal_checkpoint(RESTART)")
            self._query(f"PRAGMA journal_size_limit = {self._reserve.log_bytes if self._reserve else 0}")
            with suppress(StoreFullError):
                self._query(f"PRAGMA user_version = {FORMAT}")
            self._query(f"PRAGMA journal_size_limit = {MAX_LOG_BYTES}")

    def _in_steps(self, step: Callable[[int], bool]) -> None:
        """Call `step` with a size until it has nothing left to do. On a full disk the size is halved."""
        size, has_more = _STEP, True
        while has_more:
            try:
                has_more = self.despite_full_disk(partial(step, size))
            except StoreFullError:
                if not (size := size // 2):
                    raise

    def _drop_last(self, job: int, part: Part, count: int) -> bool:
        last = "SELECT key FROM entries WHERE key BETWEEN ? AND ? ORDER BY key DESC LIMIT ?"
        ends = key_of(part, job, 0), key_of(part, job, MAX_POSITION)
        (key,) = self._query(f"SELECT min(key) FROM ({last})", *ends, count)
        if key is not None:
            self.write([], [(job, part, key & MAX_POSITION)], flush=False)
        return key is not None

    def _release_pages(self, count: int) -> bool:
        (before,) = self._query("PRAGMA freelist_count")
        with translate_errors(self.path):
            self._connection.executescript(f"PRAGMA incremental_vacuum({count})")
        self.write([], flush=False)  # Measures the shorter file.
        return 0 < self._query("PRAGMA freelist_count")[0] < before

    @contextmanager
    def _transaction(self, *, flush: bool) -> Iterator[None]:
        with self._lock, translate_errors(self.path):
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            with self._connection:
                self._connection.execute("BEGIN")
                yield
                (pages,), (free,) = self._query("PRAGMA page_count"), self._query("PRAGMA freelist_count")
                if self._reserve and pages != self._pages:
                    self._reserve.allocate(pages * PAGE_BYTES, has_grown=0 < self._pages < pages)
            self._pages = pages
            self.used_bytes: int = (pages - free) * PAGE_BYTES

    def _query(self, sql: str, *values: int) -> Any:
        with self._lock, translate_errors(self.path):
            return next(iter(self._connection.execute(sql, values).fetchall()), None)

    def _checked(self, key: int, stored: Any) -> Entry:
        if entry := self._file_type.entry(key, stored):
            return entry
        raise damaged(self.path, "a checksum is wrong")
