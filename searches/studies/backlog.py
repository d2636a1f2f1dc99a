"""The searches of a study that are still to run, handed out in batches."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from .batch import RowSearch
from .spec import StudySpec
from .table import Row

MAX_BATCH_SEARCHES = 256
MAX_CRASHES = 3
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
        self._waiting = deque(map(self._job, sorted(rows, key=self._turn)))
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
        unfinished = [job for job in batch if job.outcome is None]
        with self._lock:
            # To the front, so that few searches are ever under way.
            self._waiting.extendleft(reversed(unfinished))
            self.unfinished -= len(batch) - len(unfinished)
        return [self.spec.heading(job.row) | job.outcome for job in batch if job.outcome is not None]

    def _turn(self, row: int) -> tuple[int, int]:
        return row % self.spec.replicates // TURN_REPLICATES, row

    def _job(self, row: int) -> RowSearch:
        search = self.spec.cell_of(row).search
        # In company, a search would get only a share of its seconds.
        return RowSearch(row, search, self.spec.seed_of(row), alone=search.max_seconds is not None)


def after_crash(batch: list[RowSearch]) -> list[RowSearch]:
    """Return the searches of a batch whose worker died: to be tried again, in the end alone, and then failed."""
    return [
        job.failed(f"its worker process died {MAX_CRASHES} times; it may need more memory")
        if job.crashes + 1 == MAX_CRASHES
        else replace(job, crashes=job.crashes + 1, alone=job.alone or job.crashes > 0)
        for job in batch
    ]


def _go_together(first: RowSearch, second: RowSearch) -> bool:
    same_task = first.search is second.search or first.search.task == second.search.task
    return same_task and not first.alone and not second.alone
