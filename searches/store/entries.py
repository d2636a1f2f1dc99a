"""The format of a store's file: one table of entries, each with its place as the key, and a checksum."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

# A change to the table, or to the encoding of an entry, needs a new format.
FORMAT = 3
# From this one on, entries are laid out as they are today, and their specs say their own versions.
FIRST_WITH_ENTRIES = 2
MAX_JOB, MAX_POSITION = 2**24 - 1, 2**36 - 1
TABLE = "CREATE TABLE entries (key INTEGER PRIMARY KEY, data BLOB NOT NULL)"

# Given a table of the first format and a function, yields `function(*row)` for each row that it accepts.
TableReader: TypeAlias = Callable[[str, Callable[..., Any]], Iterator[Any]]


class Part(IntEnum):
    """What an entry holds. The file is in this order, so the two copies of a spec lie far apart."""

    SPEC = 0
    CHECKPOINT = 1
    TOLD = 2
    SAMPLES = 2  # What a search that is told nothing keeps of its own evaluations.
    RECORD = 3
    ITEMS = 4  # A run of generations, or a row.
    SPEC_COPY = 5
    ANSWERS = 6  # Those so far for the batch that waits, and its leases.
    NEW_BEST = 7  # Marks each run of generations that has a best genome.


class Entry(NamedTuple):
    """Bytes, and their place."""

    part: Part
    job: int
    position: int
    data: bytes


# Marks a file that was rebuilt, until its jobs have been put in order. No job has the number 0.
NEEDS_REPAIR = Entry(Part.SPEC, 0, 0, b"")


class FileType(NamedTuple):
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

    def insert(self, connection: sqlite3.Connection, entry: Entry) -> None:
        """Put an entry into a file of this type."""
        key = key_of(*entry[:3])
        connection.execute(
            "REPLACE INTO entries VALUES (?, ?)", (key, self._crc(key, entry.data) + entry.data)
        )

    def entry(self, key: int, stored: Any) -> Entry | None:
        """Return the entry in a row of the table, unless its checksum is wrong."""
        if key < 0 or not isinstance(stored, bytes) or stored[:4] != self._crc(key, data := stored[4:]):
            return None
        return Entry(Part(key >> 60), key >> 36 & MAX_JOB, key & MAX_POSITION, data)

    def _crc(self, key: int, data: bytes) -> bytes:
        return zlib.crc32(data, zlib.crc32(key.to_bytes(9), self.application_id)).to_bytes(4)


def key_of(part: int, job: int, position: int) -> int:
    """Return the key of a place."""
    return part << 60 | job << 36 | position
