"""Moves cheap searches and studies to worker processes, since as threads they would queue for the GIL.

A process gets a loop's state, runs it for one turn, and sends the new state back. So the history is the same,
and a turn that fails is simply run again in the server's own process.
"""

import logging
import pickle
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from time import monotonic
from typing import Any

from ..core.errors import CancelledError
from ..core.execution.payload import Payload
from ..core.execution.processes import ProcessWorker
from ..core.execution.threads import Pause
from ..core.execution.workers import Workers, available_memory
from ..core.generation import Generation
from ..optimizers.loop import Loop
from ..searches.recheck import runs_outside_code
from ..searches.spec import SearchSpec
from ..searches.store.runner import Packer
from ..searches.studies.batch import BATCH_SECONDS, BatchRunner, RowSearch
from .logs import log
from .scheduler import TURN_SECONDS, Scheduler, Slot

# A process is started only after searches have competed for this long, and ends when it has long been idle.
CONTENTION_SECONDS, IDLE_SECONDS = 1.0, 60.0
# A longer gap between requests for a process means that the competition has ended.
_MAX_GAP_SECONDS = 2 * BATCH_SECONDS
# Slower generations spend their time in kernels, which let go of the lock. A larger state is slow to send.
_CHEAP_SECONDS, _MAX_STATE_BYTES = 0.002, 2**18
# The processes take an eighth of the memory at most.
_MEMORY_A_PROCESS = 8 * 200 * 2**20


class WorkerProcesses:
    """Up to one process for each core but the one that the server's own threads can fill."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._most = min(scheduler.cores - 1, available_memory() // _MEMORY_A_PROCESS)
        self._lock = threading.Lock()
        self._workers: list[ProcessWorker] = []
        self._taken: set[ProcessWorker] = set()
        self._payload = Payload(_call)
        self._wanted_since = self._last_wanted = 0.0
        self.turns = 0

    def close(self) -> None:
        """End the processes."""
        with self._lock:
            self._most = 0
            for worker in self._workers:
                worker.stop()

    def call(self, spec: SearchSpec, function: Callable[..., Any], arguments: Callable[[], Any]) -> Any:
        """Call a function in a free process. `None` means that the caller must do the work itself.

        Args:
            spec: The search, or one like it, whose kernels a new process loads.
            arguments: Returns the function's arguments, or `None` to decline. Called only if one is free.
        """
        if self._scheduler.working < 2 or not (worker := self._take(spec)):
            return None
        try:
            if given := arguments():
                self.turns += 1
                return worker.call(self._payload, function, *given)
        except Exception as error:
            worker.stop()
            self._wanted_since = monotonic() + IDLE_SECONDS  # What ended this one may end the next.
            if self._most:
                log("helper lost", logging.WARNING, reason=str(error))
        finally:
            self._taken.remove(worker)
        return None

    def run_batch(self, runner: BatchRunner, batch: list[RowSearch]) -> list[RowSearch] | None:
        """Advance a study's batch in a free process, unless it has only one search or runs outside code."""
        searches = {each.cell: runner.searches[each.cell] for each in batch}
        if len(batch) > 1 and not any(map(runs_outside_code, searches.values())):
            return self.call(searches[batch[0].cell], _run_batch, lambda: (BatchRunner(searches), batch))
        return None

    def _take(self, spec: SearchSpec) -> ProcessWorker | None:
        with self._lock:
            self._workers = [worker for worker in self._workers if not worker.stopped_by]
            for worker in self._workers:
                if worker.is_ready and worker not in self._taken:
                    self._taken.add(worker)
                    return worker
            if (now := monotonic()) - self._last_wanted > _MAX_GAP_SECONDS:
                self._wanted_since = max(now, self._wanted_since)
            self._last_wanted = now
            may_start = len(self._workers) < min(self._most, self._scheduler.working - 1)
            if may_start and now - self._wanted_since >= CONTENTION_SECONDS:
                try:
                    self._workers.append(worker := ProcessWorker(idle_seconds=IDLE_SECONDS))
                except OSError:  # The system allows no more processes.
                    self._most = len(self._workers)
                else:  # It loads the kernels first, so that no search waits for that.
                    worker.submit(self._payload, _take_turn, spec, None, len)
        return None


class SearchOffloader:
    """Runs one search's turns in a worker process, while its generations are cheap and one is free."""

    def __init__(self, processes: WorkerProcesses, spec: SearchSpec, slot: Slot) -> None:
        self._processes, self._spec, self._slot = processes, spec, slot
        self._may_move = not (runs_outside_code(spec) or spec.record_population or spec.record_lineage)
        self._is_cheap = False
        self._timed: tuple[float, int] | None = None

    def __call__(self, loop: Loop, done: int, pack: Packer) -> tuple[Any, Generation] | None:
        """Advance a loop that has made `done` generations. Return its new ones, packed, and the last."""
        seconds, generations = self._timed or (self._slot.seconds, done)
        if not self._timed or self._slot.seconds > seconds:
            self._is_cheap = self._slot.seconds - seconds < _CHEAP_SECONDS * (done - generations)
            self._timed = self._slot.seconds, done

        def arguments() -> tuple[SearchSpec, bytes, Packer] | None:
            self._may_move = len(state := pickle.dumps(loop.state())) < _MAX_STATE_BYTES
            return (self._spec, state, pack) if self._may_move else None

        if (
            self._may_move
            and self._is_cheap
            and (made := self._processes.call(self._spec, _take_turn, arguments))
        ):
            later_state, packed, last = made
            loop.restore(later_state)
            return packed, last
        return None


def _call(pause: Pause, function: Callable[..., Any], *arguments: Any) -> Any:
    return function(*arguments)


def _take_turn(spec: SearchSpec, state: bytes | None, pack: Packer) -> Any:
    with closing((loop := spec.accepted().start(Workers(1))).problem):
        if state:
            loop.restore(pickle.loads(state))
        deadline, made = monotonic() + TURN_SECONDS, [loop.step()]
        while loop.stop_reason is None and monotonic() < deadline:
            made.append(loop.step())
        return loop.state(), pack(made), made[-1]


def _run_batch(runner: BatchRunner, batch: list[RowSearch]) -> list[RowSearch]:
    """Return nothing of a batch that overruns, since here it can neither give way nor be cancelled."""
    deadline = monotonic() + 2 * BATCH_SECONDS

    def pause() -> None:
        if monotonic() > deadline:
            raise CancelledError

    with suppress(CancelledError):
        return runner.run(batch, Workers(1, pause))
    return []
