"""Reads text files, and writes outputs atomically, never over an input or a file of another kind."""

import os
import re
import shutil
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex
from tempfile import TemporaryFile
from typing import NamedTuple

from .errors import InputError

_CHUNK = 2**20


class FileKind(NamedTuple):
    """A kind of output, and a regular expression that matches the first bytes of any such file."""

    name: str
    start: bytes

    def fits(self, path: Path) -> bool:
        """Return whether the file at `path` is of this kind, or holds nothing to lose."""
        with path.open("rb") as file:
            head = file.read(_CHUNK).removeprefix(b"\xef\xbb\xbf")
        return not head or re.match(self.start, head, re.DOTALL) is not None


def read_text(path: Path, *, max_bytes: int = 64 * 2**20, errors: str = "strict") -> str:
    """Return a UTF-8 file's text, whatever its line ends, with or without a byte-order mark."""
    chunks: list[str] = []
    try:
        # In chunks, since a pipe's size is unknown, and `read(limit)` sets the whole limit aside.
        with path.open(encoding="utf-8-sig", errors=errors) as file:
            # Windows PowerShell redirects in UTF-16, which `errors` must not pass off as damage.
            if file.buffer.peek(2)[:2] in (BOM_UTF16_LE, BOM_UTF16_BE):  # type: ignore[attr-defined]
                raise UnicodeError
            while max_bytes >= 0 and (chunk := file.read(min(_CHUNK, max_bytes + 1))):
                chunks.append(chunk)
                max_bytes -= len(chunk)
    except OSError as error:
        raise InputError(str(path), f"cannot read it ({error.strerror}); check the path") from None
    except UnicodeError:
        raise InputError(str(path), "this is not UTF-8 text; save it again with the UTF-8 encoding") from None
    if max_bytes < 0:
        limit = sum(map(len, chunks)) // 2**20
        raise InputError(str(path), f"the file is over {limit} MiB; is it the right one?")
    return "".join(chunks)


def check_output(path: Path, kind: FileKind | None, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse an output path now, rather than after the work is done.

    Args:
        path: Where the output is to go.
        kind: What it will be. A file of another kind is not replaced, unless this is `None`.
        inputs: The files that the work reads, none of which is replaced.
    """
    reason = None
    try:
        TemporaryFile(dir=Path(os.path.realpath(path)).parent).close()
        with suppress(FileNotFoundError):
            path.stat()
            if not path.is_file():
                reason = "this is not a plain file"
            elif any(each and each.exists() and path.samefile(each) for each in inputs):
                reason = "this is an input, and would be lost"
            elif kind and not kind.fits(path):
                reason = f"this file is not {kind.name}, and would be lost"
            elif not os.access(path, os.W_OK):
                reason = "this file is read-only"
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        reason = f"cannot write there ({cause}); it needs an existing, writable folder"
    if reason:
        raise InputError(str(path), f"{reason}; name another output")


@contextmanager
def replacing(path: Path, kind: FileKind | None = None) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that takes the place of `path` once it is on the disk."""
    check_output(path, kind)
    path = path.resolve()  # A link stays a link.
    scratch = path.with_name(f".evowalk-{token_hex(4)}{path.suffix[:16]}")
    try:
        if path.exists():  # A private file stays private.
            scratch.touch(0o600)
            shutil.copymode(path, scratch)
        yield scratch
        _sync(scratch, os.O_RDWR)
        scratch.replace(path)
        with suppress(OSError):  # Windows, and some network drives, cannot sync a folder.
            _sync(path.parent, os.O_RDONLY)
    except OSError as error:
        raise InputError(str(path), f"cannot write it ({error.strerror}); try another place") from None
    finally:
        scratch.unlink(missing_ok=True)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":
            import fcntl

            # There, `fsync` stops at the drive's own cache. Network drives lack this call.
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)
