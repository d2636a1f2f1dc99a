"""A SQLite file of entries with checksums, which repairs itself when it is opened."""

import logging
import shutil
import sqlite3
import struct
import threading
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from enum import IntEnum
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from ...core.errors import CancelledError
from ...core.files import replacing
from .errors import DamagedError, InUseError, StoreError, StoreFullError
from .salvage import PAGE_BYTES, salvaged

# A change to the table, or to the encoding of an entry, needs a new format.
FORMAT = 2
MAX_JOB, MAX_POSITION = 2**24 - 1, 2**36 - 1
_TABLE = "CREATE TABLE entries (key INTEGER PRIMARY KEY, data BLOB NOT NULL)"
# On macOS a plain sync stops at the drive's cache. Some builds overwrite deleted data, which takes room.
_SETTINGS = """PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON; PRAGMA secure_delete = OFF;
    PRAGMA journal_size_limit = 16777216; PRAGMA writable_schema = OFF"""
_SHRINK_PAGES = 1024
# A file-size limit or a user's disk quota shows as a failed write.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, struct.error)

# Given a table of the first format and a function, yields `function(*row)` for each row that it accepts.
TableReader: TypeAlias = Callable[[str, Callable[..., Any]], Iterator[Any]]

_log = logging.getLogger("evowalk")


class Part(IntEnum):
    """What an entry holds. The file is in this order, so the two copies of a spec lie far apart."""

    SPEC = 0
    CHECKPOINT = 1
    TOLD = 2
    RECORD = 3
    ITEMS = 4  # A run of generations, or a row.
    SPEC_COPY = 5
    UNMENDED = 6  # Marks a file that was rebuilt, until its jobs have been put in order.


class Entry(NamedTuple):
    """Bytes, and their place."""

    part: Part
    job: int
    position: int
    data: bytes


class Purpose(NamedTuple):
    """What a file is for.

    Attributes:
        name: Says so in messages.
        application_id: Marks the file.
        journal_mode: SQLite's.
        old_table: One by which the file's first format is known.
        upgrade: Reads the entries of that format.
    """

    name: str
    application_id: int
    journal_mode: str
    old_table: str
    upgrade: Callable[[TableReader], Iterable[Entry]]


class Database:
    """One process's exclusive hold on a file, all of which is checked first. Any thread may use it.

    Attributes:
        sizes: The bytes of each job's entries, by job and part.
        used_bytes: The room that all of them take in the file.
    """

    def __init__(self, path: Path, purpose: Purpose) -> None:
        self.path = path
        self.sizes: Counter[tuple[int, int]] = Counter()
        self._purpose = purpose
        self._lock = threading.RLock()
        with explaining(path):
            self._connection = locked(path)
            try:
                self._open()
                self._connection.executescript(
                    f"PRAGMA journal_mode = {purpose.journal_mode}; {_SETTINGS}; BEGIN EXCLUSIVE; COMMIT"
                )
                self._measure()
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        """Let go of the file."""
        with self._lock:
            self._connection.close()

    def last(self, part: Part, job: int, position: int = MAX_POSITION) -> Entry | None:
        """Return the entry at a position, or else the nearest one before it."""
        sql = "SELECT * FROM entries WHERE key BETWEEN ? AND ? ORDER BY key DESC LIMIT 1"
        row = self._query(sql, _key(part, job, 0), _key(part, job, min(position, MAX_POSITION)))
        return row and self._checked(*row)

    def entries(self, part: Part, job: int | None = None, start: int = 0) -> Iterator[Entry]:
        """Yield a part of one job from position `start`, or of every job, in order."""
        key, end = _key(part, job or 0, start), _key(part, MAX_JOB if job is None else job, MAX_POSITION)
        while row := self._query("SELECT * FROM entries WHERE key BETWEEN ? AND ? LIMIT 1", key, end):
            yield self._checked(*row)
            key = row[0] + 1

    def write(
        self, entries: Iterable[Entry], drop: Iterable[tuple[int, Part]] = (), *, flush: bool = True
    ) -> None:
        """Drop whole parts of jobs and then store entries: all of it, or none.

        Args:
            flush: Wait for the disk, so that the change survives a power cut as well as a crash.
        """
        added: Counter[tuple[int, int]] = Counter()
        with self._lock, explaining(self.path):
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            with self._connection:
                for job, part in drop:
                    ends = _key(part, job, 0), _key(part, job, MAX_POSITION)
                    self._connection.execute("DELETE FROM entries WHERE key BETWEEN ? AND ?", ends)
                    added[job, part] = -self.sizes[job, part]
                for entry in entries:
                    self._insert(self._connection, entry)
                    added[entry.job, entry.part] += len(entry.data)
            self.sizes.update(added)
            self._measure()

    def shrink(self) -> None:
        """Hand free pages back to the file system, in steps short enough to let other calls in."""
        with explaining(self.path):
            for _ in range(0, self._query("PRAGMA freelist_count")[0], _SHRINK_PAGES):
                with self._lock:
                    self._connection.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")
            self._query("PRAGMA wal_checkpoint(TRUNCATE)")

    def _measure(self) -> None:
        pages = self._query("PRAGMA page_count")[0] - self._query("PRAGMA freelist_count")[0]
        self.used_bytes: int = pages * PAGE_BYTES

    def _query(self, sql: str, *values: int) -> Any:
        with self._lock, explaining(self.path):
            return next(iter(self._connection.execute(sql, values).fetchall()), None)

    def _checksum(self, key: int, data: bytes) -> bytes:
        return zlib.crc32(data, zlib.crc32(key.to_bytes(9), self._purpose.application_id)).to_bytes(4)

    def _insert(self, connection: sqlite3.Connection, entry: Entry) -> None:
        key = _key(*entry[:3])
        connection.execute(
            "REPLACE INTO entries VALUES (?, ?)", (key, self._checksum(key, entry.data) + entry.data)
        )

    def _checked(self, key: int, stored: Any) -> Entry:
        if key < 0 or not isinstance(stored, bytes) or stored[:4] != self._checksum(key, data := stored[4:]):
            raise _damaged(self.path, "a checksum is wrong")
        return Entry(Part(key >> 60), key >> 36 & MAX_JOB, key & MAX_POSITION, data)

    def _open(self) -> None:
        purpose, owner, version, tables = self._purpose, None, None, None
        with suppress(DamagedError), explaining(self.path):
            self._query("PRAGMA writable_schema = ON")  # Lets SQLite read a file that has lost its end.
            owner, version = self._query("PRAGMA application_id")[0], self._query("PRAGMA user_version")[0]
            tables = dict(self._connection.execute("SELECT name, sql FROM sqlite_master"))
        if tables == {} and not version and self.path.stat().st_size % PAGE_BYTES == 0:
            self._create(self._connection, [])
        elif version == 1 and owner in (0, purpose.application_id) and purpose.old_table in (tables or ()):
            self._damaged = not self._has_sound_pages()
            self._rebuild(purpose.upgrade(self._read_old))
        elif owner == purpose.application_id and version and version > FORMAT:
            reason = f"holds data of format {version}, and this evowalk reads up to {FORMAT}"
            raise StoreError(f"{self.path} {reason}; upgrade evowalk, or name another")
        elif owner not in (None, purpose.application_id):
            raise self._foreign()
        elif not (version == FORMAT and tables == {"entries": _TABLE} and self._is_whole()):
            self._connection.close()  # Which moves SQLite's log into the file.
            found = self._salvaged()
            if not (first := next(found, None)) and version != FORMAT:
                raise self._foreign()
            self._damaged = True
            self._rebuild(chain([first] if first else [], found))

    def _foreign(self) -> StoreError:
        return StoreError(f"{self.path} is not {self._purpose.name}, or is damaged past repair; name another")

    def _has_sound_pages(self) -> bool:
        with suppress(DamagedError):
            return self._query("PRAGMA integrity_check(1)") == ("ok",)
        return False

    def _is_whole(self) -> bool:
        with suppress(DamagedError), explaining(self.path):
            self.sizes.clear()
            with closing(self._connection.execute("SELECT * FROM entries")) as rows:
                for entry in (self._checked(*row) for row in rows):
                    self.sizes[entry.job, entry.part] += len(entry.data)
            return self._has_sound_pages()
        return False

    def _read_old(self, table: str, read: Callable[..., Any]) -> Iterator[Any]:
        self._connection.text_factory = lambda text: text.decode(errors="replace")
        for order in ("", " ORDER BY rowid DESC"):  # A damaged page is approached from both sides.
            with suppress(DamagedError), explaining(self.path):
                for row in self._connection.execute(f"SELECT * FROM {table}{order}"):
                    try:
                        yield read(*row)
                    except _UNREADABLE:
                        self._damaged = True
                return
            self._damaged = True

    def _salvaged(self) -> Iterator[Entry]:
        for row in salvaged(self.path):
            with suppress(DamagedError):
                yield self._checked(*row)

    def _create(self, connection: sqlite3.Connection, entries: Iterable[Entry]) -> None:
        connection.executescript(
            f"""PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; BEGIN; {_TABLE};
            PRAGMA application_id = {self._purpose.application_id}; PRAGMA user_version = {FORMAT}"""
        )
        for entry in entries:
            self._insert(connection, entry)
        connection.commit()

    def _rebuild(self, entries: Iterable[Entry]) -> None:
        """Write a new file, which takes the place of the old one only when it is whole."""
        with replacing(self.path) as scratch:
            with closing(locked(scratch)) as new:
                new.execute("PRAGMA journal_mode = OFF")
                self._create(new, chain(entries, [Entry(Part.UNMENDED, 0, 0, b"")]))
            if not self._damaged:  # This raises if SQLite's log cannot be moved into the file.
                self._connection.execute("PRAGMA journal_mode = DELETE")
            self._connection.close()
            if self._damaged:
                kept = shutil.copy(self.path, f"{self.path}.damaged")
                _log.warning(
                    "%s was damaged. What is whole is kept, and the old file is %s.", self.path, kept
                )
                with suppress(FileNotFoundError):  # SQLite would apply it to the new file.
                    Path(f"{self.path}-wal").replace(f"{kept}-wal")
        self._connection = locked(self.path)
        if not self._is_whole():
            raise _damaged(self.path, "the disk does not keep what is written")


def locked(path: Path) -> sqlite3.Connection:
    """Open a file. The lock that SQLite then takes lasts until this process lets go, or dies."""
    connection = sqlite3.connect(path, timeout=0, check_same_thread=False)
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    return connection


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn the errors of SQLite and of the system into ours."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise CancelledError("the store is closed; try again once it is open") from None
    except (sqlite3.DataError, OverflowError):
        raise StoreError("this search's state is too large to store; use a smaller population") from None
    except (sqlite3.DatabaseError, OSError, UnicodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0 if isinstance(error, OSError) else sqlite3.SQLITE_CORRUPT)
        if code in _NO_ROOM:
            raise StoreFullError(f"the disk of {path} is full ({error}); free some room") from None
        if code & 255 in _DAMAGE:
            raise _damaged(path, error) from None
        if code & 255 == sqlite3.SQLITE_BUSY:
            reason = "is in use by another server or search; stop that one, or name another folder"
            raise InUseError(f"{path} {reason}") from None
        raise StoreError(f"cannot use {path} ({error}); check the path, or name another") from None


def _damaged(path: Path, sign: object) -> DamagedError:
    return DamagedError(f"{path} is damaged ({sign}); start evowalk on it again, which keeps what is whole")


def _key(part: int, job: int, position: int) -> int:
    return part << 60 | job << 36 | position
