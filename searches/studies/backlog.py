"""The searches of a study that are still to run, handed to an executor in batches."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from typing import Any

from ...core.errors import TaskError
from ...core.execution.executor import MAX_CRASHES, Executor
from ...core.execution.payload import Payload
from ...core.execution.processes import CrashError
from ...core.execution.threads import Pause
from .batch import BatchRunner, RowSearch
from .spec import StudySpec
from .table import Row

MAX_BATCH_SEARCHES = 256
# Cells take turns of this many replicates, so that the time left is judged from all of them.
TURN_REPLICATES = 100


class Backlog:
    """Some rows of a study, as a `WorkQueue`.

    Args:
        threads: How many each batch may use.
    """

    def __init__(self, spec: StudySpec, rows: Iterable[int], threads: int = 1) -> None:
        self._spec = spec
        self._searches = {number: cell.search.loaded() for number, cell in enumerate(spec.cells)}
        self.runner = BatchRunner(self._searches, threads)
        self.waiting = deque(map(self._row_search, sorted(rows, key=self._turn)))
        self._unfinished = len(self.waiting)

    def run(self, executor: Executor, pause: Pause = lambda: None) -> Generator[list[Row], None, None]:
        """Yield the rows of each batch as it ends, and none now and then. In the end, close the executor."""
        is_noisy = any(getattr(search.task, "noisy", True) for search in self._searches.values())
        batches = executor.run(Payload(self.runner, is_noisy=is_noisy), self, pause, warm_up=True)
        with closing(executor), closing(batches):
            for rows in batches:
                yield rows or []

    def take(self, workers: int) -> list[RowSearch]:
        """Return one worker's share of the next searches, all of one task."""
        waiting, size = self.waiting, min(MAX_BATCH_SEARCHES, self._unfinished / workers)
        batch = [waiting.popleft()]
        while waiting and len(batch) < size and self._go_together(batch[-1], waiting[0]):
            batch.append(waiting.popleft())
        return batch

    def arguments(self, batch: list[RowSearch]) -> tuple[Any, ...]:
        """Return what the `BatchRunner` takes."""
        return (batch,)

    def settle(self, batch: list[RowSearch], call: Future[Any]) -> list[Row]:
        """Take back a batch that has run, and return the rows of its finished searches."""
        try:
            batch = call.result()
        except CrashError as error:
            if not batch:
                raise TaskError(f"a worker {error}, as it started; try it with one worker") from None
            reason = f"its worker process died {MAX_CRASHES} times; it may need more memory"
            batch = [each.failed(reason) for each in batch]
        unfinished = [each for each in batch if each.outcome is None]
        # To the front, so that few searches are ever under way.
        self.waiting.extendleft(reversed(unfinished))
        self._unfinished -= len(batch) - len(unfinished)
        return [self._spec.heading(each.row) | each.outcome for each in batch if each.outcome is not None]

    def _turn(self, row: int) -> tuple[int, int]:
        return row % self._spec.replicates // TURN_REPLICATES, row

    def _row_search(self, row: int) -> RowSearch:
        cell = row // self._spec.replicates
        # In company, a search would get only a share of its seconds.
        return RowSearch(row, cell, self._spec.seed_of(row), self._searches[cell].max_seconds is not None)

    def _go_together(self, first: RowSearch, second: RowSearch) -> bool:
        searches = self._searches
        same_task = first.cell == second.cell or searches[first.cell].task == searches[second.cell].task
        return same_task and not first.alone and not second.alone
