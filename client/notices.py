"""Collects what the engine logs for the user, for callers whose user does not see the terminal."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_collector: ContextVar[tuple[int, list[str]] | None] = ContextVar("collector", default=None)


@contextmanager
def collected_notices(level: int = logging.WARNING) -> Iterator[list[str]]:
    """Put this thread's notices of at least this level in a list, each once, in place of the log."""
    notices: list[str] = []
    before = _collector.set((level, notices))
    try:
        yield notices
    finally:
        _collector.reset(before)


def _passes(record: logging.LogRecord) -> bool:
    if not (collector := _collector.get()) or record.levelno < collector[0]:
        return True
    if (text := record.getMessage()) not in collector[1]:
        collector[1].append(text)
    return False


logging.getLogger("evowalk").addFilter(_passes)
