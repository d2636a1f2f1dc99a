"""Passes on what the engine logs for the user, to callers whose user does not see the terminal."""

import logging
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import NamedTuple


class _Listener(NamedTuple):
    level: int
    keep: Callable[[str], object]
    is_logged: bool


_log = logging.getLogger("evowalk")
_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)


@contextmanager
def collected_notices(level: int = logging.WARNING) -> Iterator[list[str]]:
    """Put this thread's notices of at least this level in a list, each once, in place of the log."""
    notices: list[str] = []

    def keep(text: str) -> None:
        if text not in notices:
            notices.append(text)

    with _listening(_Listener(level, keep, is_logged=False)):
        yield notices


@contextmanager
def copied_notices(keep: Callable[[str], object]) -> Iterator[None]:
    """Give a function the warnings of this thread and of its workers' threads. They are logged too."""
    with _listening(_Listener(logging.WARNING, keep, is_logged=True)):
        yield


def warn_once(text: str, subject: Hashable) -> None:
    """Log a warning only once for its subject. Every listener gets it, since each serves another job."""
    if _passes(logging.makeLogRecord({"msg": text, "levelno": logging.WARNING})):
        _log_once(text, subject)


@lru_cache(maxsize=256)
def _log_once(text: str, _subject: Hashable) -> None:
    _log.warning("%s", text)


@contextmanager
def _listening(listener: _Listener) -> Iterator[None]:
    before = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(before)


def _passes(record: logging.LogRecord) -> bool:
    if not (listener := _listener.get()) or record.levelno < listener.level:
        return True
    listener.keep(record.getMessage())
    return listener.is_logged


_log.addFilter(_passes)
