"""Shares the cores among searches, so that a short one finishes promptly beside long ones."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from ..client.errors import BusyError
from ..core.errors import CancelledError
from ..core.workers import Workers

# How long a job keeps its core while others wait.
TURN_SECONDS = 0.05
# A job counts as short until it has had a core for this long.
SHORT_SECONDS = 2.0


class Scheduler:
    """A bounded set of jobs, each on its own thread, of which at most `cores` work at a time.

    Free cores go by turns to the short job that has had the least time and to the long job that has waited
    longest. So short jobs get half of the pool however many long ones there are, and neither kind starves.
    """

    def __init__(self, cores: int, max_jobs: int, max_bytes: int) -> None:
        self.cores = cores
        self.max_jobs = max_jobs
        self.max_bytes = max_bytes
        self._lock = threading.Lock()
        self._jobs: set[Job] = set()
        self._working: set[Job] = set()
        self._short: list[Job] = []
        self._long: deque[Job] = deque()
        self._short_is_next = True
        self._closed = False

    @property
    def jobs(self) -> int:
        """The jobs admitted and not yet closed."""
        return len(self._jobs)

    @property
    def working(self) -> int:
        """The jobs that hold a core."""
        return len(self._working)

    @property
    def waiting(self) -> int:
        """The jobs that want a core."""
        return len(self._short) + len(self._long)

    def admit(self, *, promised: bool = False) -> "Job":
        """Return a new job, to be used in a `with` block.

        Args:
            promised: The work was accepted earlier, as before a restart, so it is exempt from the limit.

        Raises:
            BusyError: The queue is full.
        """
        with self._lock:
            if len(self._jobs) >= self.max_jobs and not promised:
                raise BusyError(
                    f"the queue is full with {self.max_jobs} searches; try again when one has ended"
                )
            job = Job(self)
            job.cancelled = self._closed
            self._jobs.add(job)
            return job

    def reserve(self, job: "Job", size: int) -> None:
        """Set `size` bytes aside until the job closes, or raise `BusyError`."""
        with self._lock:
            free = self.max_bytes - sum(other.reserved for other in self._jobs)
            if size > free:
                raise BusyError(
                    f"this search needs about {size / 2**20:,.0f} MiB, and {free / 2**20:,.0f} are free; "
                    "use a smaller population, or try again when others have ended"
                )
            job.reserved += size

    def close(self) -> None:
        """Cancel every job, and any that comes later."""
        with self._lock:
            self._closed = True
            jobs = list(self._jobs)
        for job in jobs:
            job.cancel()

    def enqueue(self, job: "Job") -> None:
        """Take back the job's core, if it has one, and wake the job when its turn comes."""
        with self._lock:
            self._working.discard(job)
            (self._short if job.seconds < SHORT_SECONDS else self._long).append(job)
            self._hand_out()

    def withdraw(self, job: "Job", *, for_good: bool = False) -> None:
        """Take back the job's core, or its place among those that wait."""
        with self._lock:
            self._working.discard(job)
            for queue in (self._short, self._long):
                if job in queue:
                    queue.remove(job)
            if for_good:
                self._jobs.discard(job)
            self._hand_out()

    def _hand_out(self) -> None:
        while self.waiting and self.working < self.cores:
            if self._short and (self._short_is_next or not self._long):
                job = min(self._short, key=lambda short: short.seconds)
                self._short.remove(job)
                self._short_is_next = False
            else:
                job = self._long.popleft()
                self._short_is_next = True
            self._working.add(job)
            job.woken.set()


class Job:
    """One search's share of the cores. Only `cancel` may be called from another thread.

    Attributes:
        workers: What the job's problem computes with. Its pause hook gives way to others, and raises
            `CancelledError` once the job is cancelled.
        seconds: How long the job has had a core.
        reserved: The bytes set aside for it.
    """

    def __init__(self, scheduler: Scheduler) -> None:
        self.workers = Workers(1, self.pause)
        self.seconds = 0.0
        self.reserved = 0
        self.cancelled = False
        self.woken = threading.Event()
        self._scheduler = scheduler
        self._turn_began: float | None = None

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Give up the job's place in the queue."""
        self._scheduler.withdraw(self, for_good=True)

    def reserve(self, size: int) -> None:
        """Set `size` bytes aside for this job, or raise `BusyError`."""
        self._scheduler.reserve(self, size)

    def cancel(self) -> None:
        """Make the job raise `CancelledError` at its next pause, or now if it is waiting."""
        self.cancelled = True
        self.woken.set()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Wait for a core and hold it, giving way at each pause. Never wait for a client inside."""
        try:
            self._await_turn()
            yield
        finally:
            self._end_turn()
            self._scheduler.withdraw(self)

    def pause(self) -> None:
        """Let others have the core if this job's turn is over."""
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
