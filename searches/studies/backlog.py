"""The searches of a study that are still to run, handed out in batches."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from ...core.process import MAX_CRASHES
from .batch import RowSearch
from .spec import StudySpec
from .table import Row

MAX_BATCH_SEARCHES = 256
# Cells take turns of this many replicates, so that the time left is judged from all of them.
TURN_REPLICATES = 100


class Backlog:
    """Any thread may use it.

    Attributes:
        unfinished: The searches that wait or run.
    """

    def __init__(self, spec: StudySpec, rows: Iterable[int]) -> None:
        self.spec = spec
        self._lock = threading.Lock()
        self._waiting = deque(map(self._row_search, sorted(rows, key=self._turn)))
        self.unfinished = len(self._waiting)

    def take(self, workers: int) -> list[RowSearch]:
        """Return one worker's share of the next searches, all of one task; none if all are taken."""
        with self._lock:
            waiting = self._waiting
            batch = [waiting.popleft()] if waiting else []
            size = min(MAX_BATCH_SEARCHES, self.unfinished / workers)
            while waiting and len(batch) < size and _go_together(batch[-1], waiting[0]):
                batch.append(waiting.popleft())
            return batch

    def settle(self, batch: list[RowSearch]) -> list[Row]:
        """Take back a batch that has run, and return the rows of its finished searches."""
        unfinished = [each for each in batch if each.outcome is None]
        with self._lock:
            # To the front, so that few searches are ever under way.
            self._waiting.extendleft(reversed(unfinished))
            self.unfinished -= len(batch) - len(unfinished)
        return [self.spec.heading(each.row) | each.outcome for each in batch if each.outcome is not None]

    def _turn(self, row: int) -> tuple[int, int]:
        return row % self.spec.replicates // TURN_REPLICATES, row

    def _row_search(self, row: int) -> RowSearch:
        search = self.spec.cell_of(row).search
        # In company, a search would get only a share of its seconds.
        alone = search.max_seconds is not None
        return RowSearch(row, row // self.spec.replicates, search, self.spec.seed_of(row), alone)


def after_crash(batch: list[RowSearch]) -> list[RowSearch]:
    """Return a batch whose worker died: to be tried again, in the end alone, and then failed."""
    return [
        each.failed(f"its worker process died {MAX_CRASHES} times; it may need more memory")
        if each.crashes + 1 == MAX_CRASHES
        else replace(each, crashes=each.crashes + 1, alone=each.alone or each.crashes > 0)
        for each in batch
    ]


def _go_together(first: RowSearch, second: RowSearch) -> bool:
    same_task = first.search is second.search or first.search.task == second.search.task
    return same_task and not first.alone and not second.alone
