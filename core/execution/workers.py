"""Spreads a batch over threads, in pieces short enough to be paused or cancelled between."""

import math
import os
from collections.abc import Callable
from functools import cache
from numbers import Integral
from typing import Any

from ..errors import InputError
from ..lazy import deferred
from ..limits import MAX_THREADS
from .cgroups import cgroup_limits
from .threads import Pause, Worker

# Long enough that a piece's idle lanes cost little, short enough for a prompt cancel.
PIECE_SECONDS = 0.05
# Below this, waking another thread costs more than it saves.
SHARE_SECONDS = 0.0005


def available_cores() -> int:
    """Return the number of cores that this process may keep busy."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cgroup_limits().cores))


@cache
def available_memory() -> int:
    """Return the bytes of memory that this process may use."""
    # psutil is slow to import, and only Windows needs it.
    if hasattr(os, "sysconf"):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    else:
        total = deferred("psutil").virtual_memory().total
    return int(min(total, cgroup_limits().memory))


class Workers:
    """How a problem may use the processor.

    Args:
        threads: How many threads may work on one batch; by default, one for each core.
        pause: Called on the caller's thread before each piece of work. It may block, to give way to
            other searches, or raise `CancelledError`.
        new_executor: Makes the `Executor` on which the user has asked for their function to be called.
            Without it, that function stays on the caller's thread.
    """

    def __init__(
        self,
        threads: int | None = None,
        pause: Pause = lambda: None,
        new_executor: Callable[[], Any] | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, Integral) and 1 <= threads <= MAX_THREADS):
            raise InputError("threads", f"give a whole number from 1 to {MAX_THREADS}, not {threads!r}")
        self.threads = available_cores() if threads is None else int(threads)
        self.pause, self.new_executor = pause, new_executor

    def run(
        self, work: Callable[[int, int], None], count: int, seconds_each: float, granule: int = 1
    ) -> None:
        """Call `work(start, stop)` on ranges that together cover `range(count)`.

        Args:
            work: Must release the GIL to gain from threads, and write only to its own range.
            count: The number of items.
            seconds_each: A rough cost of one item. It sizes the pieces and never changes a result.
            granule: Pieces are multiples of this, such as the number of vector lanes.
        """
        seconds = count * seconds_each
        if seconds < 2 * SHARE_SECONDS:
            self.pause()
            work(0, count)
            return
        threads = min(self.threads, int(seconds / SHARE_SECONDS))
        pieces = threads * (1 + int(seconds / (threads * PIECE_SECONDS)))
        size = granule * -(-count // (pieces * granule))
        starts = iter(range(0, count, size))

        def drain(pause: Pause) -> None:
            for start in starts:
                pause()
                work(start, min(start + size, count))

        idle = _idle_workers(os.getpid())
        helpers = [_take(idle) for _ in range(threads - 1)]
        try:
            for helper in helpers:
                helper.submit(drain)
            drain(self.pause)
            for helper in helpers:
                helper.wait(self.pause)
        except BaseException:
            for helper in helpers:
                helper.stop()
            raise
        idle += helpers


@cache
def _idle_workers(process_id: int) -> list[Worker]:
    """One list a process: threads do not survive a fork."""
    return []


def _take(idle: list[Worker]) -> Worker:
    try:
        return idle.pop()
    except IndexError:
        return Worker()
