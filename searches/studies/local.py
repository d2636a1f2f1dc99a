"""Runs a study's batches on this machine."""

import logging
import threading
from collections.abc import Callable, Generator, Sequence
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Protocol

from ...core.errors import CancelledError, TaskError
from ...core.lazy import deferred
from ...core.process import ProcessPool
from ...core.shipping import CodeError
from ...core.workers import Workers
from .backlog import Backlog, after_crash
from .batch import RowSearch, run_batch
from .parcel import Code, Parcel, returned
from .table import Row

POLL_SECONDS = 0.2
_STOP_SECONDS = 2.0


class Runner(Protocol):
    """Somewhere to run one batch at a time."""

    def prepare(self) -> None:
        """Get ready for a batch. No searches wait for it meanwhile."""

    def run(self, batch: list[RowSearch]) -> list[RowSearch]:
        """Do what `run_batch` does."""

    def cancel(self) -> None:
        """From another thread, make the call in progress, and any later one, raise `CancelledError`."""


def local_runners(backlog: Backlog, cores: int) -> list[Runner]:
    """Return runners that fill `cores`. The first is this process, so a small study waits for no other."""
    count = min(cores, backlog.unfinished)
    # A task with processes of its own spreads over the cores by itself.
    in_threads = count == 1 or any(cell.search.task.needs.processes for cell in backlog.spec.cells)
    code = None if in_threads else Code(backlog.spec)
    return [_LocalRunner(cores // count, code if number else None) for number in range(count)]


def run_on(runners: Sequence[Runner], backlog: Backlog) -> Generator[list[Row], None, None]:
    """Yield the rows of each batch as it ends, and none now and then. Closing stops the runners."""
    news: SimpleQueue[list[Row] | BaseException] = SimpleQueue()
    changed = threading.Condition()
    stopping = False

    def drive(runner: Runner) -> None:
        try:
            while True:
                runner.prepare()
                with changed:
                    batch = changed.wait_for(lambda: stopping or backlog.take(len(runners)))
                if not isinstance(batch, list):
                    return
                news.put(backlog.settle(runner.run(batch)))
                with changed:
                    changed.notify_all()
        except BaseException as error:
            news.put(error)

    missing = backlog.unfinished
    # Daemons, because a runner that is compiling cannot be stopped.
    threads = [threading.Thread(target=drive, args=(runner,), daemon=True) for runner in runners]
    for thread in threads:
        thread.start()
    try:
        while missing:
            try:
                rows = news.get(timeout=POLL_SECONDS)
            except Empty:
                rows = []
            if isinstance(rows, BaseException):
                raise rows
            missing -= len(rows)
            yield rows
    finally:
        with changed:
            stopping = True
            changed.notify_all()
        for runner in runners:
            runner.cancel()
        deadline = monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - monotonic()))


class _LocalRunner:
    """A spawned process, which is replaced if it dies. Without `code`, it is a thread of this one."""

    def __init__(self, threads: int, code: Code | None) -> None:
        self._threads, self._code = threads, code
        self._pool = ProcessPool("a worker process", Workers(1, self._pause))
        self._is_ready = self._cancelled = False

    def prepare(self) -> None:
        if self._code and not self._is_ready:
            try:
                self._pool.map(_get_ready, [(self._code,)])
            except TaskError as error:
                raise TaskError(f"{error} as it started; try it with one worker") from None
            except CodeError as error:
                logging.getLogger("evowalk").warning("Your code runs in this process instead: %s.", error)
                self._code = None
            self._is_ready = True

    def run(self, batch: list[RowSearch]) -> list[RowSearch]:
        if self._code is None:
            return run_batch(batch, Workers(self._threads, self._pause))
        try:
            [reply] = self._pool.map(_run_in_process, [(Parcel(batch, self._code), self._threads)])
        except TaskError:
            self._is_ready = False
            return after_crash(batch)
        return returned(reply, batch)

    def cancel(self) -> None:
        self._cancelled = True
        self._pool.close()

    def _pause(self) -> None:
        if self._cancelled:
            raise CancelledError("the study was stopped")


def _get_ready(beat: Callable[[], None], code: Code) -> int:
    deferred("numba").config  # noqa: B018  Slow to load, so no batch should wait for it.
    return len(code.load())


def _run_in_process(beat: Callable[[], None], parcel: Parcel, threads: int) -> bytes:
    return parcel.run(Workers(threads))
