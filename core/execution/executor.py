"""Hands batches of work to idle workers, and tries again what a dying worker took with it."""

import math
import weakref
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import closing
from queue import Empty, SimpleQueue
from typing import Any, Protocol, TypeVar

from .payload import Payload
from .processes import CrashError, ProcessWorker
from .threads import POLL_SECONDS, Pause, Worker

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT", covariant=True)

# An item that was present at so many deaths of a worker is given up. Its last try is alone.
MAX_CRASHES = 3


class WorkQueue(Protocol[ItemT, ResultT]):
    """Items to be worked on, such as genomes or searches."""

    waiting: deque[ItemT]

    def take(self, workers: int) -> list[ItemT]:
        """Remove a batch from those `waiting`, of which there are some, for one of so many workers."""

    def arguments(self, batch: list[ItemT]) -> tuple[Any, ...]:
        """Return the arguments of the call that works on a batch."""

    def settle(self, batch: list[ItemT], call: Future[Any]) -> ResultT:
        """Take in a call that has ended, and put back what is left to do. It may hold a `CrashError`."""


class Executor:
    """A number of workers, each started when it is first needed and replaced once it has stopped.

    Args:
        new_worker: Makes the worker for a slot, counted from 0. So workers may be of several kinds.
        width: The number of slots.
        is_in_this_process: Whether they are all plain threads.
    """

    def __init__(
        self, new_worker: Callable[[int], Worker], width: int, *, is_in_this_process: bool = False
    ) -> None:
        self._new_worker, self._width, self.is_in_this_process = new_worker, width, is_in_this_process
        self._workers: dict[int, Worker] = {}
        weakref.finalize(self, _stop, self._workers)

    def width(self) -> int:
        """Return how many calls can run at once."""
        return self._width

    def close(self) -> None:
        """From any thread, stop the workers and their calls."""
        _stop(self._workers)

    def run(
        self, function: Payload, queue: WorkQueue[Any, ResultT], pause: Pause, *, warm_up: bool = False
    ) -> Generator[ResultT | None, None, None]:
        """Work a queue off, and yield what it makes of each call, or `None` after a while without one.

        Closing the generator stops the calls under way.

        Args:
            function: Is called in a worker, with a `Pause` and then the queue's arguments.
            pause: Is called here, often.
            warm_up: Give a new process an empty batch first, so that no work waits for it to start.
        """
        ended: SimpleQueue[Future[Any]] = SimpleQueue()
        running: dict[Future[Any], tuple[int, list[Any], int]] = {}
        retries: deque[tuple[list[Any], int]] = deque()

        def fill_slots() -> None:
            batch: list[Any]
            width, busy = self.width(), {slot for slot, _, _ in running.values()}
            for slot in (slot for slot in range(width) if slot not in busy):
                if not (retries or queue.waiting):
                    return
                if warm_up and not self._worker(slot).is_ready:
                    batch, crashes = [], 0
                else:
                    batch, crashes = retries.popleft() if retries else (queue.take(width), 0)
                call = self._worker(slot).submit(function, *queue.arguments(batch))
                running[call] = slot, batch, crashes
                call.add_done_callback(ended.put)

        def settle_next() -> ResultT | None:
            try:
                call = ended.get(timeout=POLL_SECONDS)
            except Empty:
                return None
            _, batch, crashes = running.pop(call)
            if batch and isinstance(call.exception(), CrashError) and crashes + 1 < MAX_CRASHES:
                parts = [[item] for item in batch] if crashes + 2 == MAX_CRASHES else [batch]
                retries.extend((part, crashes + 1) for part in parts)
                return None
            return queue.settle(batch, call)

        try:
            fill_slots()
            while retries or queue.waiting or any(batch for _, batch, _ in running.values()):
                pause()
                result = settle_next()
                fill_slots()  # First, so that no worker waits while the result is stored.
                yield result
        finally:
            _stop({slot: self._workers[slot] for slot, _, _ in running.values() if slot in self._workers})

    def map(self, function: Payload, calls: Sequence[tuple[Any, ...]], pause: Pause) -> list[Any]:
        """Return what `function` gives for the arguments of each call, or raise the first error."""
        with closing(self.run(function, _Calls(calls), pause)) as ended:
            results = dict(filter(None, ended))
        return [results[number] for number in range(len(calls))]

    def _worker(self, slot: int) -> Worker:
        if slot not in self._workers or self._workers[slot].stopped_by:
            self._workers[slot] = self._new_worker(slot)
        return self._workers[slot]


def on_threads(count: int) -> Executor:
    """Return an executor of threads, which gain where a function waits or releases the GIL."""
    return Executor(lambda slot: Worker(), count, is_in_this_process=True)


def on_processes(count: int, timeout_seconds: float = math.inf) -> Executor:
    """Return an executor of processes. See `ProcessWorker`."""
    return Executor(lambda slot: ProcessWorker(timeout_seconds), count)


class _Calls:
    """A `WorkQueue` of calls that are all known at the start."""

    def __init__(self, calls: Sequence[tuple[Any, ...]]) -> None:
        self._calls, self.waiting = calls, deque(range(len(calls)))

    def take(self, workers: int) -> list[int]:
        return [self.waiting.popleft()]

    def arguments(self, batch: list[int]) -> tuple[Any, ...]:
        return self._calls[batch[0]]

    def settle(self, batch: list[int], call: Future[Any]) -> tuple[int, Any]:
        return batch[0], call.result()


def _stop(workers: dict[int, Worker]) -> None:
    for worker in list(workers.values()):
        worker.stop()
