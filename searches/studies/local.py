"""Runs a study's batches on this machine."""

import threading
from collections.abc import Callable, Generator, Sequence
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any, Protocol

from ...core.errors import CancelledError, TaskError
from ...core.process import Process
from ...core.workers import Workers
from .backlog import Backlog, after_crash
from .batch import RowSearch, run_batch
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
    # A gym task has processes of its own, and its environment may be registered in this one only.
    in_threads = any(cell.search.task.kind == "gym" for cell in backlog.spec.cells)
    kinds = [_ThreadRunner] + [_ThreadRunner if in_threads else _ProcessRunner] * (count - 1)
    return [kind(cores // count) for kind in kinds]


def run_on(runners: Sequence[Runner], backlog: Backlog) -> Generator[list[Row], None, None]:
    """Yield the rows of each batch as it ends, and none now and then. Closing stops the runners."""
    news: SimpleQueue[list[Row] | Exception] = SimpleQueue()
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
        except Exception as error:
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
            if isinstance(rows, Exception):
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


class _ThreadRunner:
    def __init__(self, threads: int) -> None:
        self._workers = Workers(threads, self._pause)
        self._cancelled = False

    def prepare(self) -> None:
        pass

    def run(self, batch: list[RowSearch]) -> list[RowSearch]:
        return run_batch(batch, self._workers)

    def cancel(self) -> None:
        self._cancelled = True

    def _pause(self) -> None:
        if self._cancelled:
            raise CancelledError("the study was stopped")


class _ProcessRunner:
    """A spawned process, which is replaced if it dies."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._lock = threading.Lock()
        self._process: Process | None = None
        self._cancelled = False

    def prepare(self) -> None:
        if self._process is None:
            try:
                self._call(_load_libraries)
            except TaskError as error:
                raise TaskError(f"a worker could not start: it {error}; try it with one worker") from None

    def run(self, batch: list[RowSearch]) -> list[RowSearch]:
        try:
            return self._call(_run_in_process, batch, self._threads)
        except TaskError:
            self._end_process()
            return after_crash(batch)

    def cancel(self) -> None:
        self._cancelled = True
        self._end_process()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            if self._cancelled:
                raise CancelledError("the study was stopped")
            self._process = process = self._process or Process()
        return process.call(function, arguments)

    def _end_process(self) -> None:
        with self._lock:
            if self._process is not None:
                self._process.kill()
            self._process = None


def _load_libraries(beat: Callable[[], None]) -> bool:
    from ...optimizers import loop

    return bool(loop)


def _run_in_process(beat: Callable[[], None], batch: list[RowSearch], threads: int) -> list[RowSearch]:
    return run_batch(batch, Workers(threads))
