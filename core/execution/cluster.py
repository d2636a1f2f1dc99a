"""An executor on a Dask cluster.

Each of the cluster's threads passes its calls on to a worker process of our own. So a call there is stopped,
crashes and opens pools as it does here, and takes no other call with it.
"""

import asyncio
import logging
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from time import monotonic
from typing import Any

from ..errors import CancelledError, EvowalkError, InputError
from .executor import Executor
from .payload import CodeError, Payload, Request, dumps, result_of
from .processes import CrashError, ProcessWorker
from .threads import Worker

VERSION = version("evowalk")
CONNECT_SECONDS = 10
# How often to count the cluster's threads, which may come and go.
COUNT_SECONDS = 1.0
# How long a process on the cluster waits for the next call, which may be another search's.
IDLE_SECONDS = 60.0

# On the cluster: each thread's process.
_local = threading.local()


class ClusterError(EvowalkError):
    """The cluster cannot be reached, or cannot run this evowalk."""


class ClusterExecutor(Executor):
    """Has a slot for each of a cluster's threads.

    Args:
        cluster: The scheduler's address, or a `distributed.Client` or cluster that knows it.
        waiting_for: Is given the cause when the cluster has no worker, and "" when one has joined.
    """

    def __init__(self, cluster: Any, waiting_for: Callable[[str], None] = lambda cause: None) -> None:
        address = getattr(cluster, "scheduler_address", None)
        address = address or getattr(getattr(cluster, "scheduler", None), "address", cluster)
        self._client = client = _connect(address, getattr(cluster, "security", None))
        self._address, self._waiting_for, self._counted_at = address, waiting_for, -math.inf
        super().__init__(lambda slot: _DaskWorker(client, address), -1)

    def width(self) -> int:
        if monotonic() - self._counted_at > COUNT_SECONDS:
            with _explaining(self._address):
                before, self._width = self._width, sum(self._client.nthreads().values())
            self._counted_at = monotonic()
            if before and not self._width:
                logging.getLogger("evowalk").warning("Waiting for a worker to join %s.", self._address)
                self._waiting_for(f"the cluster at {self._address} has no worker; start one")
            elif self._width and not before:
                self._waiting_for("")
        return self._width

    def close(self) -> None:
        super().close()
        self._client.close()  # This cancels its calls.


class _DaskWorker(Worker):
    """Submits calls that depend on nothing, so that Dask gives each to any idle thread."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._task: Any = None
        super().__init__()

    def stop(self, error: BaseException | None = None) -> None:
        super().stop(error)
        if task := self._task:
            task.release()

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        assert isinstance(function, Payload)
        request = Request(function.key, None, dumps(arguments))
        # The function follows only if the thread that got the call turns out to lack it.
        outcome = self._send(request) or self._send(request._replace(function=function.pickled))
        try:
            return result_of(outcome)
        except CodeError as error:
            remedy = "install the same Python and packages on every worker, then resume"
            raise ClusterError(f"your code cannot run on the cluster: {error}; {remedy}") from None

    def _send(self, request: Request) -> bytes:
        from distributed import KilledWorker

        with _explaining(self._address):
            self._pause()
            self._task = self._client.submit(_relay, VERSION, _Opaque(request), pure=False)
            try:
                return self._task.result()
            except KilledWorker:
                raise CrashError("ended its worker's process") from None
            finally:
                self._task = None


class _Opaque:
    """Keeps Dask from searching a request's tuples for tasks."""

    def __init__(self, request: Request) -> None:
        self.request = request


class _Relay(ProcessWorker):
    """Takes a request and gives an outcome, and unpickles neither."""

    def _run(self, function: Any, arguments: tuple[Any, ...]) -> bytes:
        return self.exchange(function) if function.function or function.key == self._loaded_key else b""


def _relay(client_version: str, sent: Any) -> bytes:
    """On the cluster, have this thread's process answer a request. Without the function, return nothing."""
    from distributed import get_worker

    if client_version != VERSION:
        raise ClusterError(f"a worker has evowalk {VERSION}; install {client_version} on every one")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def pause() -> None:
        # Dask only marks a running task when its client cancels it or goes away.
        if task.state == "cancelled":
            raise CancelledError("the work was stopped")

    if not hasattr(_local, "relay") or _local.relay.stopped_by:
        _local.relay = _Relay(idle_seconds=IDLE_SECONDS)
    return _local.relay.call(sent.request, pause=pause)


@contextmanager
def _explaining(address: str) -> Iterator[None]:
    try:
        yield
    except EvowalkError:
        raise
    except Exception as error:
        raise ClusterError(
            f"the cluster at {address} failed ({error!r}); check that its scheduler runs "
            f"and that every worker has evowalk {VERSION}, then resume"
        ) from None


def _connect(address: Any, security: Any) -> Any:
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
            thread.submit(asyncio.run, asyncio.wait_for(_knock(address, security), CONNECT_SECONDS)).result()
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, security=security)
    except Exception as error:
        reason = str(error) or "timed out"
        raise ClusterError(f"no Dask scheduler answers at {address} ({reason}); check the address") from None


async def _knock(address: str, security: Any) -> None:
    """A `Client` waits for ever at another program's port, and is slow to go after any failure."""
    from distributed import Security, comm

    connection = await comm.connect(address, **(security or Security()).get_connection_args("client"))
    await connection.close()
