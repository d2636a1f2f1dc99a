"""Runs a study's batches on a Dask cluster."""

import asyncio
import logging
import math
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from secrets import token_hex
from time import monotonic
from typing import Any

from ...core.errors import CancelledError, EvowalkError, InputError
from ...core.workers import Workers
from .backlog import MAX_CRASHES, Backlog, after_crash
from .batch import VERSION, RowSearch
from .local import POLL_SECONDS
from .parcel import Code, CodeError, Parcel, returned
from .table import Row

CONNECT_SECONDS = 10
# How often to count the workers, which may come and go.
CENSUS_SECONDS = 1.0
_KEY = "evowalk_batch"


class ClusterError(EvowalkError):
    """The cluster cannot be reached, or cannot run this evowalk."""


def _connect(address: str) -> Any:
    """Return a `distributed.Client` of the scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("cluster", "Dask is missing; pip install 'evowalk[cluster]'") from None
    # Given no address, Dask would start a cluster of its own.
    if not isinstance(address, str) or not address.strip():
        raise InputError("cluster", "give a Dask scheduler's address, such as tcp://127.0.0.1:8786")
    try:
        # On a thread, because a notebook's own has an event loop running.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, asyncio.wait_for(_knock(address), CONNECT_SECONDS)).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        reason = str(error) or "timed out"
        raise ClusterError(f"no Dask scheduler answers at {address} ({reason}); check the address") from None


async def _knock(address: str) -> None:
    """A `Client` waits for ever at another program's port, and is slow to go after any failure."""
    from distributed import Security, comm

    connection = await comm.connect(address, **Security().get_connection_args("client"))
    await connection.close()


def run_on_cluster(
    address: str, backlog: Backlog, waiting_for: Callable[[str], None] = lambda cause: None
) -> Generator[list[Row], None, None]:
    """Yield the rows of each batch as it ends, and none now and then. Closing cancels the rest.

    Args:
        waiting_for: Is given the cause when the cluster has no worker, and "" when one has joined.
    """
    ended: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, list[RowSearch]] = {}
    batch: list[RowSearch] = []
    code, threads, counted_at = Code(backlog.spec), None, -math.inf
    with closing(_connect(address)) as client, _explaining(address):
        _forbid_retries(client)
        while backlog.unfinished:
            if threads is None or monotonic() - counted_at > CENSUS_SECONDS:
                before, threads, counted_at = threads, list(client.nthreads().values()), monotonic()
                if not threads and before != []:
                    logging.getLogger("evowalk").warning("Waiting for a worker to join %s.", address)
                    waiting_for(f"the cluster at {address} has no worker; start one")
                elif threads and before == []:
                    waiting_for("")
            while len(running) < sum(threads) and (batch := batch or backlog.take(sum(threads))):
                # A worker's threads die together, so there a last try has no company to be blamed for.
                crashes = max(each[0].crashes for each in (batch, *running.values()))
                if running and max(threads) > 1 and crashes == MAX_CRASHES - 1:
                    break
                key = f"{_KEY}-{token_hex(16)}"
                future = client.submit(_run_on_worker, Parcel(batch, code), VERSION, key=key)
                running[future], batch = batch, []
                future.add_done_callback(ended.put)
            rows: list[Row] = []
            with suppress(Empty):
                future = ended.get(timeout=POLL_SECONDS)
                rows = backlog.settle(_returned(future, running.pop(future)))
                if future.status == "error":
                    counted_at = -math.inf
            yield rows


def _forbid_retries(client: Any) -> None:
    """Have a batch come back when its worker dies. Dask would first try it on three more."""
    from distributed import SchedulerPlugin

    class NoRetries(SchedulerPlugin):
        name, idempotent = _KEY, True

        def update_graph(self, scheduler: Any, *, keys: Any, **others: Any) -> None:
            for key in keys:
                if str(key).startswith(_KEY):
                    scheduler.tasks[key].suspicious = scheduler.allowed_failures

    client.register_plugin(NoRetries())


def _returned(future: Any, batch: list[RowSearch]) -> list[RowSearch]:
    from distributed import KilledWorker

    try:
        return returned(future.result(), batch)
    except KilledWorker:
        return after_crash(batch)
    except CodeError as error:
        remedy = "install the same Python and packages on every worker, then resume the study"
        raise ClusterError(f"your code cannot run on the cluster: {error}; {remedy}") from None


@contextmanager
def _explaining(address: str) -> Iterator[None]:
    try:
        yield
    except EvowalkError:
        raise
    except Exception as error:
        raise ClusterError(
            f"the cluster at {address} failed ({error!r}); check that its scheduler runs "
            f"and that every worker has evowalk {VERSION}, then resume the study"
        ) from None


def _run_on_worker(parcel: Parcel, version: str) -> bytes:
    from distributed import get_worker

    if version != VERSION:
        raise ClusterError(f"a worker has evowalk {VERSION}; install {version} on every one")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def pause() -> None:
        # Dask only marks a running task when its client cancels it or goes away.
        if task.state == "cancelled":
            raise CancelledError("the study was stopped")

    return parcel.run(Workers(1, pause))
