"""Disk space that a server owns in advance, so that it can cancel and delete jobs when the disk is full.

SQLite writes a change to its write-ahead log, and later copies it into the main file. Both are kept long
enough for that. The space is reused and never released, since another program might take it at once.
Where that is not enough, as on a copy-on-write file system, a file of filler is deleted as a last resort.
"""

import errno
import os
import secrets
import sys
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

MAX_LOG_BYTES = 16 * 2**20
_MIN_LOG_BYTES = 2**18
# Deleting an entry rewrites SQLite's lists of pages, which take about 1/450 of the entry's size.
_FILE_BYTES_A_LOG_BYTE = 256
_LOG_HEADER_BYTES, _FILLER_BYTES = 32, 2**18


class DiskReserve:
    """The space for one database. Make it before SQLite opens the file.

    SQLite removes its log on closing. So between two runs the log's space is kept in a `.spare` file.

    Attributes:
        log_bytes: The length below which the log must not be cut.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._log, self._spare = path, Path(f"{path}-wal"), path.with_suffix(".spare")
        self._filler = path.with_suffix(".filler")
        self._files: dict[Path, BinaryIO] = {}
        self.log_bytes = _MIN_LOG_BYTES
        with suppress(OSError):
            if self._log.exists():
                self._spare.unlink()
            else:
                with self._spare.open("r+b", buffering=0) as spare:
                    spare.write(bytes(_LOG_HEADER_BYTES))  # Without its header, a log counts as empty.
                    os.fsync(spare.fileno())
                self._spare.rename(self._log)
        self._write_filler()

    def allocate(self, file_bytes: int, *, has_grown: bool) -> None:
        """Get the space for a main file of this size, and for its log. A full disk raises `OSError`."""
        if has_grown:
            self._extend(self._path, file_bytes)
            self._write_filler()
        self.log_bytes = min(_MIN_LOG_BYTES + file_bytes // _FILE_BYTES_A_LOG_BYTE, MAX_LOG_BYTES)
        with suppress(OSError):  # A deletion must go ahead with the log that there is.
            self._extend(self._log, self.log_bytes)

    def release_filler(self) -> None:
        """Free a little of the disk. The filler is written again when the database next grows."""
        with suppress(OSError):
            self._filler.unlink()

    def keep_log(self) -> None:
        """Give the log a second name. Call it just before SQLite closes the file."""
        with suppress(OSError):
            os.link(self._log, self._spare)

    def close(self) -> None:
        """Call it after SQLite has closed the file: closing any descriptor would drop SQLite's lock."""
        for file in self._files.values():
            file.close()
        with suppress(OSError):
            if not self._log.exists() and self._spare.stat().st_size > self.log_bytes:
                os.truncate(self._spare, self.log_bytes)

    def _write_filler(self) -> None:
        with suppress(OSError):
            if not self._filler.exists() or self._filler.stat().st_size < _FILLER_BYTES:
                self._filler.touch(0o600)
                self._filler.write_bytes(secrets.token_bytes(_FILLER_BYTES))  # Zeros may be compressed.

    def _extend(self, path: Path, size: int) -> None:
        if sys.platform == "linux" and (length := path.stat().st_size) < size:
            if path not in self._files:
                self._files[path] = path.open("r+b", buffering=0)
            try:
                os.posix_fallocate(self._files[path].fileno(), length, size - length)
            except OSError as error:
                if error.errno != errno.EOPNOTSUPP:
                    raise
