"""Runs a study's batches on a Dask cluster."""

from collections.abc import Callable, Generator
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

from ...core.calls import CrashError
from ...core.errors import CancelledError
from ...core.process import MAX_CRASHES
from ...core.workers import Workers
from ..cluster import Cluster
from .backlog import Backlog, after_crash
from .batch import RowSearch
from .local import POLL_SECONDS
from .parcel import Code, Parcel, returned
from .table import Row


def run_on_cluster(
    address: Any, backlog: Backlog, waiting_for: Callable[[str], None] = lambda cause: None
) -> Generator[list[Row], None, None]:
    """Yield the rows of each batch as it ends, and none now and then. Closing cancels the rest.

    `address` and `waiting_for` are those of `Cluster`.
    """
    ended: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, list[RowSearch]] = {}
    batch: list[RowSearch] = []
    code = Code(backlog.spec)
    with closing(Cluster(address, waiting_for)) as cluster:
        while backlog.unfinished:
            threads = cluster.threads()
            while len(running) < sum(threads) and (batch := batch or backlog.take(sum(threads))):
                # A worker's threads die together, so there a last try has no company to be blamed for.
                crashes = max(each[0].crashes for each in (batch, *running.values()))
                if running and max(threads) > 1 and crashes == MAX_CRASHES - 1:
                    break
                future = cluster.submit(_run_on_worker, Parcel(batch, code))
                running[future], batch = batch, []
                future.add_done_callback(ended.put)
            rows: list[Row] = []
            with suppress(Empty):
                future = ended.get(timeout=POLL_SECONDS)
                rows = backlog.settle(_returned(cluster, future, running.pop(future)))
            yield rows


def _returned(cluster: Cluster, future: Any, batch: list[RowSearch]) -> list[RowSearch]:
    try:
        return returned(cluster.result(future), batch)
    except CrashError:
        return after_crash(batch)


def _run_on_worker(parcel: Parcel) -> bytes:
    from distributed import get_worker

    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def pause() -> None:
        # Dask only marks a running task when its client cancels it or goes away.
        if task.state == "cancelled":
            raise CancelledError("the study was stopped")

    return parcel.run(Workers(1, pause))
