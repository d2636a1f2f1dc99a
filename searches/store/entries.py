"""The format of a store's file: one table of entries, each with an integer key and a checksum."""

import sqlite3
import zlib
from enum import IntEnum
from typing import Any, NamedTuple

# A change to the table, or to the encoding of an entry, needs a new format.
FORMAT = 3
MAX_JOB, MAX_POSITION = 2**24 - 1, 2**36 - 1
TABLE = "CREATE TABLE entries (key INTEGER PRIMARY KEY, data BLOB NOT NULL)"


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
    """One row of the file: its data, and the part, job and position that make its key."""

    part: Part
    job: int
    position: int
    data: bytes


# Marks a file that was rebuilt, until `repair_jobs` has run. No job has the number 0.
NEEDS_REPAIR = Entry(Part.SPEC, 0, 0, b"")


class FileType(NamedTuple):
    """A kind of database file: a data folder's, or a study's journal.

    Attributes:
        name: What messages call it.
        application_id: Marks the file.
        journal_mode: SQLite's.
    """

    name: str
    application_id: int
    journal_mode: str

    def insert(self, connection: sqlite3.Connection, entry: Entry) -> None:
        """Put an entry into a file of this type."""
        key = key_of(*entry[:3])
        connection.execute("REPLACE INTO entries VALUES (?, ?)", (key, self.with_checksum(key, entry.data)))

    def with_checksum(self, key: int, data: bytes) -> bytes:
        """Return an entry's data as it stands in the table."""
        return self._crc(key, data) + data

    def entry(self, key: int, stored: Any) -> Entry | None:
        """Return the entry in a row of the table, unless its checksum is wrong."""
        if key < 0 or not isinstance(stored, bytes) or stored[:4] != self._crc(key, data := stored[4:]):
            return None
        return Entry(Part(key >> 60), key >> 36 & MAX_JOB, key & MAX_POSITION, data)

    def _crc(self, key: int, data: bytes) -> bytes:
        return zlib.crc32(data, zlib.crc32(key.to_bytes(9), self.application_id)).to_bytes(4)


DATA_FILE = FileType("evowalk's data", int.from_bytes(b"EvoW"), "WAL")
JOURNAL_FILE = FileType("a study's journal", int.from_bytes(b"EvoJ"), "DELETE")


def key_of(part: int, job: int, position: int) -> int:
    """Return the primary key of an entry."""
    return part << 60 | job << 36 | position
