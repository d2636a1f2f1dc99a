"""Shares the cores among searches, so that a short one finishes promptly beside long ones."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from time import monotonic
from typing import Any

from ..client.errors import BusyError
from ..core.errors import CancelledError
from ..core.execution.threads import interrupt
from ..core.workers import Workers

# How long a share keeps its core while others wait.
TURN_SECONDS = 0.05
# A share counts as short until it has had a core for this long.
SHORT_SECONDS = 2.0


class Scheduler:
    """A bounded set of shares, each on its own thread, of which at most `cores` work at a time.

    Free cores go by turns to a short share and to the long one that has waited longest. So short ones get
    half of the pool however many long ones there are, and neither kind starves. Of their turns, half go to
    the one that has had the least time. The others go to the newest, so a crowd of young ones is no delay.
    """

    def __init__(self, cores: int, max_shares: int, max_bytes: int) -> None:
        self.cores = cores
        self.max_shares = max_shares
        self.max_bytes = max_bytes
        self._lock = threading.RLock()
        self._shares: set[Share] = set()
        self._working: set[Share] = set()
        self._short: list[Share] = []
        self._long: deque[Share] = deque()
        self._short_is_next = True
        self._ranks: Iterator[Any] = cycle([lambda share: share.seconds, lambda share: -share.admitted_at])
        self._closed = False

    @property
    def admitted(self) -> int:
        """The shares admitted and not yet closed."""
        return len(self._shares)

    @property
    def working(self) -> int:
        """The shares that hold a core."""
        return len(self._working)

    @property
    def waiting(self) -> int:
        """The shares that want a core."""
        return len(self._short) + len(self._long)

    def admit(self, *, promised: bool = False, size: int = 0) -> "Share":
        """Return a new share, to be used in a `with` block.

        Args:
            promised: The work was accepted earlier, as before a restart, so it is exempt from the limit.
            size: The bytes to set aside for it.

        Raises:
            BusyError: The queue or the memory is full.
        """
        with self._lock:
            if len(self._shares) >= self.max_shares and not promised:
                raise BusyError(
                    f"the queue is full with {self.max_shares} searches; try again when one has ended"
                )
            share = Share(self)
            self.reserve(share, size)
            share.cancelled = self._closed
            self._shares.add(share)
            return share

    def reserve(self, share: "Share", size: int) -> None:
        """Set `size` bytes aside until the share closes, or raise `BusyError`."""
        with self._lock:
            free = self.max_bytes - sum(other.reserved for other in self._shares)
            if size > free:
                raise BusyError(
                    f"this search needs about {size / 2**20:,.0f} MiB of memory, and {free / 2**20:,.0f} are "
                    "free; let others end, use a smaller population, or raise --memory-mb"
                )
            share.reserved += size

    def close(self) -> None:
        """Cancel every share, and any that comes later."""
        with self._lock:
            self._closed = True
            shares = list(self._shares)
        for share in shares:
            share.cancel()

    def enqueue(self, share: "Share") -> None:
        """Take back the share's core, if it has one, and wake the share when its turn comes."""
        with self._lock:
            self._working.discard(share)
            (self._short if share.seconds < SHORT_SECONDS else self._long).append(share)
            self._hand_out()

    def withdraw(self, share: "Share", *, for_good: bool = False) -> None:
        """Take back the share's core, or its place among those that wait."""
        with self._lock:
            self._working.discard(share)
            for queue in (self._short, self._long):
                if share in queue:
                    queue.remove(share)
            if for_good:
                self._shares.discard(share)
            self._hand_out()

    def _hand_out(self) -> None:
        while self.waiting and self.working < self.cores:
            if self._short and (self._short_is_next or not self._long):
                share = min(self._short, key=next(self._ranks))
                self._short.remove(share)
                self._short_is_next = False
            else:
                share = self._long.popleft()
                self._short_is_next = True
            self._working.add(share)
            share.woken.set()


class Share:
    """One search's turns on the cores. Only `cancel` may be called from another thread.

    Attributes:
        workers: What the share's problem computes with. Its pause hook gives way to others, and raises
            `CancelledError` once the share is cancelled.
        seconds: How long the share has had a core.
        reserved: The bytes set aside for it.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.workers = Workers(1, self.pause)
        self.admitted_at, self.seconds = monotonic(), 0.0
        self.reserved = 0
        self.cancelled = False
        self.woken = threading.Event()
        self._scheduler = scheduler
        self._turn_began: float | None = None
        # The thread that is in `working`, if it may be interrupted there.
        self._thread: threading.Thread | None = None

    def __enter__(self) -> "Share":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the share's place in the queue."""
        self._scheduler.withdraw(self, for_good=True)

    def reserve(self, size: int) -> None:
        """Set `size` bytes aside for this share, or raise `BusyError`."""
        self._scheduler.reserve(self, size)

    def cancel(self) -> None:
        """Make the share raise `CancelledError`: now if it waits, and else at its next pause or soon."""
        was_cancelled, self.cancelled = self.cancelled, True
        self.woken.set()
        if not was_cancelled and (thread := self._thread):
            interrupt(thread, partial(self._is_stuck, thread))

    def _is_stuck(self, thread: threading.Thread) -> bool:
        """If so, it gives up its place at once. A call into a library may not let it be interrupted."""
        if is_stuck := self._thread is thread:
            self.close()
        return is_stuck

    @contextmanager
    def working(self, *, interruptible: bool = True) -> Iterator[None]:
        """Wait for a core and hold it, giving way at each pause. Never wait for a client inside.

        Args:
            interruptible: Whether a cancel may raise anywhere in the block, if no pause comes.
        """
        try:
            self._thread = threading.current_thread() if interruptible else None
            self._await_turn()
            yield
        finally:
            self._thread = None
            self._end_turn()
            self._scheduler.withdraw(self)

    @contextmanager
    def resting(self) -> Iterator[None]:
        """Within `working`, do without the core for the length of the block."""
        self._end_turn()
        self._scheduler.withdraw(self)
        yield
        self._await_turn()

    def pause(self) -> None:
        """Let others have the core if this share's turn is over."""
        if self.cancelled:
            raise CancelledError("the search was cancelled")
        if self._turn_began is not None and monotonic() - self._turn_began > TURN_SECONDS:
            self._end_turn()
            self._await_turn()

    def _end_turn(self) -> None:
        if self._turn_began is not None:
            self.seconds += monotonic() - self._turn_began
            self._turn_began = None

    def _await_turn(self) -> None:
        scheduler = self._scheduler
        self.woken.clear()
        self.pause()
        scheduler.enqueue(self)
        self.woken.wait()
        self.pause()
        # A search that has the server to itself spreads its large batches over the idle cores.
        self.workers.threads = max(1, scheduler.cores // (scheduler.working + scheduler.waiting))
        self._turn_began = monotonic()
