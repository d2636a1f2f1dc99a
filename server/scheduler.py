"""Time-slices the cores among searches, so that a short one finishes promptly beside long ones."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from time import monotonic
from typing import Any

from ..client.errors import BusyError
from ..core.errors import CancelledError, Interrupt
from ..core.execution.interrupts import interrupt
from ..core.execution.workers import Workers

# How long a slot keeps its core while others wait.
TURN_SECONDS = 0.05
# A slot counts as short until it has had a core for this long.
SHORT_SECONDS = 2.0


class Scheduler:
    """Admits a bounded number of `Slot`s, each on its own thread, and lets at most `cores` work at a time.

    Free cores alternate between short slots and the long one that has waited longest, so none starves.
    Among the short ones they alternate again: between the slot that has had the least time, and the newest.
    Without the second rule, a new search would wait behind a crowd of others that have only just started.
    """

    def __init__(self, cores: int, max_slots: int, max_bytes: int) -> None:
        self.cores = cores
        self.max_slots = max_slots
        self.max_bytes = max_bytes
        self._lock = threading.RLock()
        self._slots: set[Slot] = set()
        self._working: set[Slot] = set()
        self._short: list[Slot] = []
        self._long: deque[Slot] = deque()
        self._short_is_next = True
        self._ranks: Iterator[Any] = cycle([lambda slot: slot.seconds, lambda slot: -slot.admitted_at])
        self._closed = False

    @property
    def admitted(self) -> int:
        """The slots admitted and not yet closed."""
        return len(self._slots)

    @property
    def working(self) -> int:
        """The slots that hold a core."""
        return len(self._working)

    @property
    def waiting(self) -> int:
        """The slots that want a core."""
        return len(self._short) + len(self._long)

    def admit(self, *, already_accepted: bool = False, size: int = 0) -> "Slot":
        """Return a new slot, to be used in a `with` block.

        Args:
            already_accepted: Exempts the work from the limit, as after a restart.
            size: The bytes to set aside for it.

        Raises:
            BusyError: The queue or the memory is full.
        """
        with self._lock:
            if len(self._slots) >= self.max_slots and not already_accepted:
                raise BusyError(
                    f"the queue is full with {self.max_slots} searches; try again when one has ended"
                )
            slot = Slot(self)
            self.reserve(slot, size)
            slot.cancelled = self._closed
            self._slots.add(slot)
            return slot

    def reserve(self, slot: "Slot", size: int) -> None:
        """Set `size` bytes aside until the slot closes, or raise `BusyError`."""
        with self._lock:
            free = self.max_bytes - sum(other.reserved for other in self._slots)
            if size > free:
                raise BusyError(
                    f"this search needs about {size / 2**20:,.0f} MiB of memory, and {free / 2**20:,.0f} are "
                    "free; let others end, use a smaller population, or raise --memory-mb"
                )
            slot.reserved += size

    def close(self) -> None:
        """Cancel every slot, and any that comes later."""
        with self._lock:
            self._closed = True
            slots = list(self._slots)
        for slot in slots:
            slot.cancel()

    def enqueue(self, slot: "Slot") -> None:
        """Take back the slot's core, if it has one, and wake the slot when its turn comes."""
        with self._lock:
            self._working.discard(slot)
            (self._short if slot.seconds < SHORT_SECONDS else self._long).append(slot)
            self._assign_cores()

    def withdraw(self, slot: "Slot", *, for_good: bool = False) -> None:
        """Take back the slot's core, or its place among those that wait."""
        with self._lock:
            self._working.discard(slot)
            for queue in (self._short, self._long):
                if slot in queue:
                    queue.remove(slot)
            if for_good:
                self._slots.discard(slot)
            self._assign_cores()

    def _assign_cores(self) -> None:
        while self.waiting and self.working < self.cores:
            if self._short and (self._short_is_next or not self._long):
                slot = min(self._short, key=next(self._ranks))
                self._short.remove(slot)
                self._short_is_next = False
            else:
                slot = self._long.popleft()
                self._short_is_next = True
            self._working.add(slot)
            slot.woken.set()


class Slot:
    """One search's place in the scheduler. Only `cancel` may be called from another thread.

    Attributes:
        workers: What the slot's problem computes with. Its pause hook gives way to others, and raises
            `CancelledError` once the slot is cancelled.
        seconds: How long the slot has had a core.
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

    def __enter__(self) -> "Slot":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the slot's place in the queue."""
        self._scheduler.withdraw(self, for_good=True)

    def reserve(self, size: int) -> None:
        """Set `size` bytes aside for this slot, or raise `BusyError`."""
        self._scheduler.reserve(self, size)

    def cancel(self) -> None:
        """Make the slot raise `CancelledError`: now if it waits, and else at its next pause or soon."""
        was_cancelled, self.cancelled = self.cancelled, True
        self.woken.set()
        if not was_cancelled and (thread := self._thread):
            interrupt(thread, partial(self._is_stuck, thread))

    def _is_stuck(self, thread: threading.Thread) -> bool:
        """Return whether the thread still works. If so, free its slot now: native code may never yield."""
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
        except Interrupt:
            raise CancelledError("the search was cancelled") from None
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
        """Let others have the core if this slot's turn is over."""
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
