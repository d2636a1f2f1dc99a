"""Shares the batch of an external search among many workers.

The search is told its batch whole and in order, once every row has an answer. So its history cannot depend on
who answered what, or when. A lease is only a time before which a row is offered to nobody else.
"""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.arrays import FloatArray, IntArray, as_scores
from ...core.errors import InputError
from ...core.execution.workers import Workers
from .ask_tell import Batch, ask, check_asked, tell
from .codec import decode, encode
from .entries import Entry, Part
from .errors import ConflictError, JobStateError, StoreFullError
from .record import SearchRecord
from .store import Store

# Returns a context that holds a core, for the calls that run the algorithm.
Working: TypeAlias = Callable[[], AbstractContextManager[Workers]]

DEFAULT_LEASE_SECONDS, MAX_LEASE_SECONDS, MAX_WAIT_SECONDS = 60.0, 30 * 86_400, 3600
# After a restart every lease lasts at least this long, for its worker to find the server and renew it.
GRACE_SECONDS = 3.0
# How soon a waiting call notices that its caller has left.
_POLL_SECONDS = 0.5
# Past this, the batches used longest ago are forgotten, and read from the store again when needed.
_KEPT_BYTES = 2**28


class Lease(NamedTuple):
    """Genomes that one worker is to evaluate.

    Attributes:
        search_id: The search that they are from. Its name may pass to another meanwhile.
        number: That of their batch.
        rows: Their places in it.
        genomes: `(len(rows), genes)`.
        seeds: On a noisy task, the seed to evaluate each genome with.
    """

    search_id: str
    number: int
    rows: IntArray
    genomes: FloatArray
    seeds: IntArray | None


class _PendingBatch:
    """A batch, its answers so far, and when each row is `due` to be offered: never, once it is answered."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.due = np.zeros(len(batch.genomes))
        self.scores: dict[str, FloatArray] = {}

    def free_rows(self, now: float, most: int) -> IntArray:
        """Return some rows that are due, in order. Those that nobody has tried are chosen first."""
        free = np.flatnonzero(self.due <= now)
        return np.sort(free[np.argsort(self.due[free], kind="stable")[:most]])

    def unanswered(self, rows: IntArray) -> IntArray:
        """Return where in `rows` each row without an answer first stands."""
        if not len(rows) or rows.min() < 0 or rows.max() >= len(self.due):
            raise InputError("rows", f"give some of this batch's rows, which are 0 to {len(self.due) - 1}")
        unique, places = np.unique(rows, return_index=True)
        return places[self.due[unique] < math.inf]

    def scores_with(self, rows: IntArray, scores: Mapping[str, FloatArray]) -> dict[str, FloatArray]:
        """Return the answers so far and these. A measure is NaN in the rows that were told without it."""
        merged = {name: np.full(len(self.due), np.nan) for name in scores} | self.scores
        merged = as_scores(dict(sorted(merged.items())), len(self.due))  # A checked copy.
        for name, values in scores.items():
            merged[name][rows] = values
        return merged


class Leases:
    """The leases on a store's searches. They and their answers are stored, so they outlast a restart."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._grace_ends = time.time() + GRACE_SECONDS
        self._locks: dict[str, threading.Lock] = {}
        self._batches: dict[str, _PendingBatch] = {}

    def lease(
        self,
        search: SearchRecord,
        most: int,
        seconds: float,
        wait_seconds: float,
        working: Working,
        alive: Callable[[], bool],
    ) -> Lease:
        """Lease up to `most` genomes. If none comes free within `wait_seconds`, the lease is empty."""
        if most < 1:
            raise InputError("max_genomes", f"give 1 or more, not {most}")
        if not 0 <= wait_seconds <= MAX_WAIT_SECONDS:
            raise InputError("wait_seconds", f"give 0 to {MAX_WAIT_SECONDS:,}, not {wait_seconds:g}")
        _check_seconds(seconds)
        deadline = time.monotonic() + wait_seconds
        while True:
            next_change = self._store.next_change(search)
            with self._locked_batch(search, working) as (search, pending):
                batch, now, is_awaited = pending.batch, time.time(), alive()
                rows = pending.free_rows(now, most if is_awaited else 0)
                if len(rows):
                    self._hold(search, pending, rows, now + seconds)
                if len(rows) or not is_awaited or time.monotonic() >= deadline:
                    seeds = None if batch.seeds is None else batch.seeds[rows]
                    return Lease(search.id, batch.number, rows, batch.genomes[rows], seeds)
                expiry = pending.due.min() - now
            next_change.wait(min(expiry, deadline - time.monotonic(), _POLL_SECONDS))

    def renew(
        self, search: SearchRecord, number: int, rows: Sequence[int], seconds: float, working: Working
    ) -> bool:
        """Let a lease last `seconds` from now. Return whether any of its rows still lacks an answer."""
        _check_seconds(seconds)
        check_asked(search, number)
        with suppress(JobStateError), self._locked_batch(search, working, number) as (search, pending):
            given = np.array(rows, np.int64)
            if len(open_rows := given[pending.unanswered(given)]):
                # A worker whose lease has expired must not shorten the next worker's.
                least = pending.due[open_rows] if seconds else 0.0
                self._hold(search, pending, open_rows, np.maximum(least, time.time() + seconds))
                if not seconds:
                    self._store.note(search)  # Wakes the workers that wait.
                return True
        return False

    def tell(
        self, search: SearchRecord, number: int, rows: Sequence[int], answer: object, working: Working
    ) -> SearchRecord:
        """Store the first answer for each row. The last one of a batch advances the search."""
        check_asked(search, number)
        given, scores = np.array(rows, np.int64), as_scores(answer, len(rows))
        with suppress(JobStateError), self._locked_batch(search, working, number) as (search, pending):
            if len(places := pending.unanswered(given)):
                new_rows, new = given[places], {name: values[places] for name, values in scores.items()}
                merged = pending.scores_with(new_rows, new)
                if len(new_rows) < np.count_nonzero(pending.due < math.inf):
                    self._add(search, new_rows, scores=new)
                    pending.scores, pending.due[new_rows] = merged, math.inf
                else:
                    # A caller that tells the whole batch may have got there first.
                    with suppress(ConflictError), working() as workers:
                        tell(self._store, search, number, merged, workers)
                    self._batches.pop(search.id, None)
        return self._store.get(search.id, SearchRecord)

    def forget(self, job_id: str) -> None:
        """Let go of what is kept in memory for a job that has been deleted."""
        self._batches.pop(job_id, None)
        self._locks.pop(job_id, None)

    @contextmanager
    def _locked_batch(
        self, search: SearchRecord, working: Working, number: int | None = None
    ) -> Iterator[tuple[SearchRecord, _PendingBatch]]:
        """Hold the batch that waits. Raise `JobStateError` if there is none, or if it is not `number`."""
        with self._locks.setdefault(search.id, threading.Lock()):
            pending = self._batches.pop(search.id, None)
            search = self._store.running(search)
            while not (pending and pending.batch.number == search.steps):
                pending = self._read(search, working)
                search = self._store.running(search)
            self._batches[search.id] = pending
            if number not in (None, search.steps):
                raise JobStateError(f"batch {number} is complete")
            yield search, pending

    def _read(self, search: SearchRecord, working: Working) -> _PendingBatch:
        with working() as workers:
            pending = _PendingBatch(ask(self._store, search, workers))
        for entry in self._store.database.entries(Part.ANSWERS, search.number):
            if (saved := decode(entry.data))["batch"] == pending.batch.number:
                rows, due = saved["rows"], np.maximum(saved.get("due", math.inf), self._grace_ends)
                pending.due[rows] = np.maximum(pending.due[rows], due)
                if "scores" in saved:
                    pending.scores = pending.scores_with(rows, saved["scores"])
        bytes_left = _KEPT_BYTES
        for search_id, kept in reversed(list(self._batches.items())):
            if (bytes_left := bytes_left - kept.batch.genomes.nbytes) < 0:
                self._batches.pop(search_id, None)
        return pending

    def _hold(
        self, search: SearchRecord, pending: _PendingBatch, rows: IntArray, due: float | FloatArray
    ) -> None:
        pending.due[rows] = due
        # At worst, a lease that is not stored has its genomes evaluated twice.
        with suppress(StoreFullError, JobStateError):
            self._add(search, rows, due=due)

    def _add(self, search: SearchRecord, rows: IntArray, **fields: object) -> None:
        """Store a lease or an answer under its first row, so that a renewal replaces the earlier lease."""
        is_answer = "scores" in fields
        saved = encode({"batch": search.steps, "rows": rows, **fields})
        entry = Entry(Part.ANSWERS, search.number, 2 * int(rows[0]) + is_answer, saved)
        self._store.add(search, entry, flush=is_answer)


def _check_seconds(seconds: float) -> None:
    if not 0 <= seconds <= MAX_LEASE_SECONDS:
        raise InputError("lease_seconds", f"give 0 to {MAX_LEASE_SECONDS:,}, not {seconds:g}")
