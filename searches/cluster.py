"""A Dask cluster, for the batches of a study and the calls of an objective."""

import asyncio
import logging
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from secrets import token_hex
from time import monotonic
from typing import Any

from ..core.calls import CrashError, Reply, call_shipped, received, shipped
from ..core.errors import EvowalkError, InputError
from ..core.shipping import CodeError

VERSION = version("evowalk")
CONNECT_SECONDS = 10
# How often to count the workers, which may come and go.
CENSUS_SECONDS = 1.0
_KEY = "evowalk_batch"


class ClusterError(EvowalkError):
    """The cluster cannot be reached, or cannot run this evowalk."""


class Cluster:
    """A connection to a scheduler. Closing it cancels what still runs.

    Args:
        place: The scheduler's address, or a `distributed.Client` or cluster that knows it.
        waiting_for: Is given the cause when the cluster has no worker, and "" when one has joined.
    """

    def __init__(self, place: Any, waiting_for: Callable[[str], None] = lambda cause: None) -> None:
        address = getattr(place, "scheduler_address", None)
        self._address = address or getattr(getattr(place, "scheduler", None), "address", place)
        self._waiting_for, self._counted_at = waiting_for, -math.inf
        self._threads: list[int] | None = None
        self._client = _connect(self._address, getattr(place, "security", None))
        with ExitStack() as opened, self._explaining():
            opened.callback(self._client.close)
            _forbid_retries(self._client)
            self.close = opened.pop_all().close

    def threads(self) -> list[int]:
        """Return each worker's number of threads."""
        if self._threads is None or monotonic() - self._counted_at > CENSUS_SECONDS:
            with self._explaining():
                before, self._threads = self._threads, list(self._client.nthreads().values())
            self._counted_at = monotonic()
            if not self._threads and before != []:
                logging.getLogger("evowalk").warning("Waiting for a worker to join %s.", self._address)
                self._waiting_for(f"the cluster at {self._address} has no worker; start one")
            elif self._threads and before == []:
                self._waiting_for("")
        return self._threads

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Start a call on a worker, and return its future."""
        with self._explaining():
            return self._client.submit(_call, VERSION, function, *arguments, key=f"{_KEY}-{token_hex(16)}")

    def share(self, value: Any) -> Any:
        """Return what stands for a value among the arguments of many calls. It is sent once."""
        with self._explaining():
            return self._client.submit(_same, value, pure=False)

    def result(self, future: Any) -> Any:
        """Return what a call that has ended returned, or raise a `CrashError` if its worker died."""
        from distributed import KilledWorker

        with self._explaining():
            try:
                return future.result()
            except KilledWorker:
                self._counted_at = -math.inf
                raise CrashError("ended its worker's process") from None
            except CodeError as error:
                remedy = "install the same Python and packages on every worker, then resume"
                raise ClusterError(f"your code cannot run on the cluster: {error}; {remedy}") from None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except EvowalkError:
            raise
        except Exception as error:
            raise ClusterError(
                f"the cluster at {self._address} failed ({error!r}); check that its scheduler runs "
                f"and that every worker has evowalk {VERSION}, then resume"
            ) from None


class ClusterCalls:
    """Calls one function on a cluster. See `Calls`."""

    is_here = False

    def __init__(self, place: Any, function: Any) -> None:
        shipment = shipped(function, "cluster")
        self._cluster = Cluster(place)
        self._shipment, self.close = self._cluster.share(shipment), self._cluster.close

    def width(self) -> int:
        return sum(self._cluster.threads())

    def submit(self, *arguments: Any) -> Any:
        return self._cluster.submit(call_shipped, self._shipment, arguments)

    def reply(self, future: Any) -> Reply:
        return received(self._cluster.result(future))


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


def _forbid_retries(client: Any) -> None:
    """Have a call come back when its worker dies. Dask would first try it on three more."""
    from distributed import SchedulerPlugin

    class NoRetries(SchedulerPlugin):
        name, idempotent = _KEY, True

        def update_graph(self, scheduler: Any, *, keys: Any, **others: Any) -> None:
            for key in keys:
                if str(key).startswith(_KEY):
                    scheduler.tasks[key].suspicious = scheduler.allowed_failures

    client.register_plugin(NoRetries())


def _call(version: str, function: Callable[..., Any], *arguments: Any) -> Any:
    if version != VERSION:
        raise ClusterError(f"a worker has evowalk {VERSION}; install {version} on every one")
    return function(*arguments)


def _same(value: Any) -> Any:
    return value
