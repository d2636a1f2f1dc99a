"""Runs a study's batches on a Dask cluster."""

import asyncio
import logging
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Any

from ...core.errors import CancelledError, EvowalkError, InputError
from ...core.workers import Workers
from .backlog import Backlog, after_crash
from .batch import VERSION, RowSearch, run_batch
from .local import POLL_SECONDS
from .table import Row

CONNECT_SECONDS = 10
# How often to count the workers, which may come and go.
CENSUS_SECONDS = 1.0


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


def run_on_cluster(address: str, backlog: Backlog) -> Generator[list[Row], None, None]:
    """Yield the rows of each batch as it ends, and none now and then. Closing cancels the rest."""
    ended: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, list[RowSearch]] = {}
    slots, counted_at = None, 0.0
    with closing(_connect(address)) as client, _explaining(address):
        while backlog.unfinished:
            if slots is None or monotonic() - counted_at > CENSUS_SECONDS:
                before, slots, counted_at = slots, sum(client.nthreads().values()), monotonic()
                if not slots and before != 0:
                    logging.getLogger("evowalk").warning("Waiting for a worker to join %s.", address)
            while len(running) < slots and (batch := backlog.take(slots)):
                future = client.submit(_run_on_worker, _Parcel(batch), VERSION, pure=False)
                running[future] = batch
                future.add_done_callback(ended.put)
            rows: list[Row] = []
            with suppress(Empty):
                future = ended.get(timeout=POLL_SECONDS)
                rows = backlog.settle(_returned(future, running.pop(future)))
            yield rows


class _Parcel:
    """Keeps Dask from walking through a batch in search of its own collections."""

    def __init__(self, searches: list[RowSearch]) -> None:
        self.searches = searches


def _returned(future: Any, batch: list[RowSearch]) -> list[RowSearch]:
    from distributed import KilledWorker

    try:
        return future.result().searches
    except KilledWorker:
        return after_crash(batch)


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


def _run_on_worker(parcel: _Parcel, version: str) -> _Parcel:
    from distributed import get_worker

    if version != VERSION:
        raise ClusterError(f"a worker has evowalk {VERSION}; install {version} on every one")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def pause() -> None:
        # Dask only marks a running task when its client cancels it or goes away.
        if task.state == "cancelled":
            raise CancelledError("the study was stopped")

    return _Parcel(run_batch(parcel.searches, Workers(1, pause)))
