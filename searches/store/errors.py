"""The store's errors, and how SQLite's and the system's are translated into them."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.errors import CancelledError, EvowalkError

# A file-size limit or a user's disk quota shows as a failed write.
_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_FSYNC)
_DISK_FULL_ERRNOS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class StoreError(EvowalkError):
    """The stored data cannot be used."""


class StoreFullError(StoreError):
    """The disk is full or the quota is reached. What was stored before is intact."""


class InUseError(StoreError):
    """Another process holds the file."""


class DamagedError(StoreError):
    """Stored data is missing, or is not what was written."""


class NotFoundError(StoreError):
    """No job has this id."""


class ConflictError(StoreError):
    """A request repeats an earlier one, but with other contents."""


class JobStateError(StoreError):
    """The job has ended, or is not of the kind that the request needs."""


@contextmanager
def translate_errors(path: Path) -> Iterator[None]:
    """Turn the errors of SQLite and of the system into ours."""
    try:
        yield
    except sqlite3.ProgrammingError:
        raise CancelledError("the store is closed; try again once it is open") from None
    except (sqlite3.DataError, OverflowError):
        raise StoreError("this search's state is too large to store; use a smaller population") from None
    except (sqlite3.DatabaseError, OSError, UnicodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0 if isinstance(error, OSError) else sqlite3.SQLITE_CORRUPT)
        if code in _DISK_FULL or getattr(error, "errno", None) in _DISK_FULL_ERRNOS:
            raise StoreFullError(f"the disk of {path} is full ({error}); free some room") from None
        # SQLite also takes a file for read-only if its header names an unknown version.
        if code & 255 in _DAMAGE or (code == sqlite3.SQLITE_READONLY and os.access(path, os.W_OK)):
            raise damaged(path, error) from None
        if code & 255 == sqlite3.SQLITE_BUSY:
            reason = "is in use by another server or search; stop that one, or name another folder"
            raise InUseError(f"{path} {reason}") from None
        raise StoreError(f"cannot use {path} ({error}); check the path, or name another") from None


def damaged(path: Path, sign: object) -> DamagedError:
    """Return the error for a file that shows this `sign` of damage."""
    return DamagedError(f"{path} is damaged ({sign}); start evowalk on it again, which keeps what is whole")
