"""Processes that take turns for cheap searches and studies, which as threads would queue for Python's lock.

A turn there starts from plain state and hands the new state back. So the history is the same, and a turn that
goes wrong is simply taken again here.
"""

import logging
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from time import monotonic
from typing import Any

from ..core.errors import CancelledError, EvowalkError
from ..core.generation import Generation
from ..core.process import Process
from ..core.workers import Workers, available_memory
from ..optimizers.loop import Loop
from ..searches.spec import SearchSpec
from ..searches.store.runner import Packer
from ..searches.studies.batch import BATCH_SECONDS, RowSearch, run_batch
from .logs import log
from .scheduler import TURN_SECONDS, Scheduler, Share

# A helper is started only after searches have competed for this long, and ends when it has long been idle.
RIVALRY_SECONDS, IDLE_SECONDS = 1.0, 60.0
# Work that goes on asks for a helper at least this often.
_LULL_SECONDS = 2 * BATCH_SECONDS
# Slower generations spend their time in kernels, which let go of the lock. A larger state is slow to send.
_CHEAP_SECONDS, _MAX_STATE_BYTES = 0.002, 2**18
# Helpers take an eighth of the memory at most.
_MEMORY_A_HELPER = 8 * 200 * 2**20


class Helpers:
    """Up to one process for each core but the one that the server's own threads can fill."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._most = min(scheduler.cores - 1, available_memory() // _MEMORY_A_HELPER)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._idle: deque[tuple[Process, float]] = deque()
        self._all: set[Process] = set()
        self._wanted_since = self._last_wanted = 0.0
        self.turns = 0
        threading.Thread(target=self._retire, name="helpers", daemon=True).start()

    def close(self) -> None:
        """End the processes."""
        self._closed.set()
        with self._lock:
            self._most = 0
        for process in list(self._all):
            process.kill()

    def call(self, spec: SearchSpec, function: Callable[..., Any], arguments: Callable[[], Any]) -> Any:
        """Return what a function gives in a free helper, or `None` if the turn is to be taken here.

        Args:
            spec: The search, or one like it, for which a new helper gets ready.
            arguments: Gives the function's, or `None` to stay here. It is called only if a helper is free.
        """
        if not (process := self._free(spec)):
            return None
        reply = None
        with self._using(process):
            if given := arguments():
                reply = process.call(function, given)
                self.turns += 1
        return reply

    def run_batch(self, batch: list[RowSearch]) -> list[RowSearch] | None:
        """Advance a study's batch in a free helper, if it suits one. A batch of one would run to its end."""
        searches = {each.cell: each.search for each in batch}.values()
        if len(batch) > 1 and all(map(_runs_anywhere, searches)):
            return self.call(batch[0].search, _run_batch, lambda: (batch,))
        return None

    def _free(self, spec: SearchSpec) -> Process | None:
        if self._scheduler.working < 2:
            return None
        with self._lock:
            if self._idle:
                return self._idle.pop()[0]
            if (now := monotonic()) - self._last_wanted > _LULL_SECONDS:
                self._wanted_since = max(now, self._wanted_since)
            self._last_wanted = now
            has_room = len(self._all) < min(self._most, self._scheduler.working - 1)
            if has_room and now - self._wanted_since >= RIVALRY_SECONDS:
                try:
                    self._all.add(process := Process())
                except OSError:  # The system allows no more processes.
                    self._most = len(self._all)
                else:
                    threading.Thread(target=self._prepare, args=(process, spec), daemon=True).start()
        return None

    def _prepare(self, process: Process, spec: SearchSpec) -> None:
        """Load the kernels, so that no search waits for that."""
        with self._using(process):
            process.call(_take_turn, (spec, None, len))

    @contextmanager
    def _using(self, process: Process) -> Iterator[None]:
        """Leave a helper idle after the block or, if it fails there, end it and raise nothing."""
        try:
            yield
        except EvowalkError as error:
            process.kill()
            with self._lock:
                self._all.discard(process)
                self._wanted_since = monotonic() + IDLE_SECONDS  # What ended this one may end the next.
            if not self._closed.is_set():
                log("helper lost", logging.WARNING, reason=str(error))
        else:
            self._idle.append((process, monotonic()))

    def _retire(self) -> None:
        while not self._closed.wait(IDLE_SECONDS / 4):
            with self._lock:
                while self._idle and monotonic() - self._idle[0][1] > IDLE_SECONDS:
                    self._all.discard(process := self._idle.popleft()[0])
                    process.kill()


class Help:
    """Takes one search's turns in a helper, while its generations are cheap and one is free."""

    def __init__(self, helpers: Helpers, spec: SearchSpec, share: Share) -> None:
        self._helpers, self._spec, self._share = helpers, spec, share
        self._may_move = _runs_anywhere(spec) and not (spec.record_population or spec.record_lineage)
        self._is_cheap = False
        self._timed: tuple[float, int] | None = None

    def __call__(self, loop: Loop, done: int, pack: Packer) -> tuple[Any, Generation] | None:
        """Advance a loop that has made `done` generations. Return its new ones, packed, and the last."""
        seconds, generations = self._timed or (self._share.seconds, done)
        if not self._timed or self._share.seconds > seconds:
            self._is_cheap = self._share.seconds - seconds < _CHEAP_SECONDS * (done - generations)
            self._timed = self._share.seconds, done

        def arguments() -> tuple[SearchSpec, bytes, Packer] | None:
            self._may_move = len(state := pickle.dumps(loop.state())) < _MAX_STATE_BYTES
            return (self._spec, state, pack) if self._may_move else None

        if (
            self._may_move
            and self._is_cheap
            and (made := self._helpers.call(self._spec, _take_turn, arguments))
        ):
            later_state, packed, last = made
            loop.restore(later_state)
            return packed, last
        return None


def _runs_anywhere(spec: SearchSpec) -> bool:
    """A helper has only evowalk's own code."""
    return not (spec.task.stamp() or spec.algorithm.stamp() or spec.task.needs.env_ids)


def _take_turn(beat: Callable[[], None], spec: SearchSpec, state: bytes | None, pack: Packer) -> Any:
    with closing((loop := spec.accepted().start(Workers(1))).problem):
        if state:
            loop.restore(pickle.loads(state))
        deadline, made = monotonic() + TURN_SECONDS, [loop.step()]
        while loop.stop_reason is None and monotonic() < deadline:
            made.append(loop.step())
        return loop.state(), pack(made), made[-1]


def _run_batch(beat: Callable[[], None], batch: list[RowSearch]) -> list[RowSearch]:
    """Return nothing of a batch that overruns, since here it can neither give way nor be cancelled."""
    deadline = monotonic() + 2 * BATCH_SECONDS

    def pause() -> None:
        if monotonic() > deadline:
            raise CancelledError

    with suppress(CancelledError):
        return run_batch(batch, Workers(1, pause))
    return []
