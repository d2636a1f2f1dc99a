"""The client's methods for ask and tell: by whole batches, or by leases that many workers share."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sized
from contextlib import contextmanager
from typing import Any

import numpy as np
from grpc import StatusCode

from ..core.arrays import as_scores
from ..core.errors import EvowalkError
from ..searches.store import Batch, Lease, SearchRecord
from ..v1 import optimizer_service_pb2 as pb
from .errors import ServiceError, failure_error
from .job_messages import search_from
from .jobs import JobClient
from .messages import genomes_from, message_of, scores_message

# Each renewal extends a lease by a fraction of its age, within these limits. So a dead worker's rows are soon
# free again, while a worker that has been busy for long survives a break in the network.
_SHORTEST_SECONDS, _FRACTION_OF_AGE, _LONGEST_SECONDS = 0.6, 0.25, 120.0
_RENEWALS_A_LEASE, _DELAYS_KEPT = 4, 16
_WAIT_SECONDS = 60.0


class AskTellClient(JobClient):
    """Drives searches whose task is an objective without a function."""

    def ask(self, search_id: str) -> Batch:
        """Return the `number` and `genomes` of the whole batch that waits for its fitness."""
        whole = self._asked(message_of(pb.AskRequest, search_id=search_id))
        return Batch(whole.number, whole.genomes, whole.seeds)

    def tell(self, search_id: str, batch: int | Batch | Lease, fitness: Any) -> SearchRecord:
        """Give the `(n,)` fitness of a lease or of a whole batch, or a dict of that and measures.

        Args:
            batch: The batch, its number, or a lease, which is always answered to the search that gave it.
        """
        first = fitness.get("fitness", ()) if isinstance(fitness, Mapping) else fitness
        scores = as_scores(fitness, len(first) if isinstance(first, Sized) else 1)
        if isinstance(batch, Lease):
            which = _named(batch)
        else:
            which = {"search_id": search_id, "batch": batch.number if isinstance(batch, Batch) else batch}
        request = scores_message(pb.TellRequest, scores, **which)
        return search_from(self._call(self._stub.Tell, request).search)

    def leases(
        self, search_id: str, max_genomes: int = 1, *, unwanted: Callable[[], object] = lambda: None
    ) -> Generator[Lease, None, None]:
        """Yield leases until the search ends. Evaluate and `tell` each before you take the next.

        A thread renews the lease meanwhile, however long that takes. It is given back if you leave the loop.

        Args:
            unwanted: Called from that thread if the lease's answer is no longer of use.
        """
        # How late the latest renewals were. Compiled code may keep other threads waiting for a whole call.
        delays = deque([0.0], maxlen=_DELAYS_KEPT)
        search_id = self.get_job(search_id, full=False).id
        while True:
            try:
                lease = self.lease(
                    search_id, max_genomes, _lease_seconds(0, delays), wait_seconds=_WAIT_SECONDS
                )
            except ServiceError as error:
                if error.code != StatusCode.RESOURCE_EXHAUSTED:
                    raise
                time.sleep(1)  # The server has no stream to spare.
                continue
            if lease:
                with self._renewing(lease, delays, unwanted):
                    yield lease
            elif (search := self.get_job(search_id, full=False)).failure:
                raise failure_error(search.failure)
            elif search.ended:
                return

    def lease(
        self, search_id: str, max_genomes: int = 1, lease_seconds: float = 60.0, *, wait_seconds: float = 0.0
    ) -> Lease | None:
        """Take some genomes for a fixed time, after which other workers may have them.

        Returns:
            `None` if the search has ended, or if no genome came free within `wait_seconds`.
        """
        terms = {"max_genomes": max_genomes, "lease_seconds": lease_seconds, "wait_seconds": wait_seconds}
        try:
            lease = self._asked(message_of(pb.AskRequest, search_id=search_id, **terms))
        except ServiceError as error:
            has_ended = error.code == StatusCode.FAILED_PRECONDITION
            if has_ended and (search := self.get_job(search_id, full=False)).external and search.ended:
                return None
            raise
        return lease if len(lease.rows) else None

    def renew(self, lease: Lease, lease_seconds: float = 60.0) -> bool:
        """Let a lease last this long from now; 0 gives it back. Return whether its answer is still of use."""
        return self._call(self._stub.RenewLease, _renewal(lease, lease_seconds)).wanted

    def _asked(self, request: pb.AskRequest) -> Lease:
        parts = self._collect(self._stub.Ask, request, request.wait_seconds)
        rows, genomes, seeds = (
            [each for part in parts for each in getattr(part, name)] for name in ("rows", "genomes", "seeds")
        )
        matrix = genomes_from(genomes, len(genomes[0].genes) if genomes else 0)
        first = parts[0]
        return Lease(
            first.search_id, first.batch, np.array(rows, np.int64), matrix, np.array(seeds) if seeds else None
        )

    @contextmanager
    def _renewing(self, lease: Lease, delays: deque[float], unwanted: Callable[[], object]) -> Iterator[None]:
        over, began = threading.Event(), time.monotonic()

        def keep() -> None:
            seconds = _SHORTEST_SECONDS
            while True:
                due = time.monotonic() + seconds / _RENEWALS_A_LEASE
                over.wait(due - time.monotonic())
                delays.append(max(0.0, (now := time.monotonic()) - due))
                if over.is_set():
                    return
                seconds = _lease_seconds(now - began, delays)
                try:
                    is_wanted = self.renew(lease, seconds)
                except EvowalkError as error:  # The worker's own next call reports it.
                    is_wanted = getattr(error, "code", None) != StatusCode.NOT_FOUND
                if not (is_wanted or over.is_set()):
                    unwanted()
                    return

        threading.Thread(target=keep, name="evowalk-lease", daemon=True).start()
        try:
            yield
        except BaseException:
            over.set()
            self._try_once(self._stub.RenewLease, _renewal(lease, 0))
            raise
        over.set()


def _lease_seconds(age: float, delays: deque[float]) -> float:
    return min(_SHORTEST_SECONDS + _FRACTION_OF_AGE * age, _LONGEST_SECONDS) + 2 * max(delays.copy())


def _named(lease: Lease) -> dict[str, Any]:
    return {"search_id": lease.search_id, "batch": lease.number, "rows": lease.rows}


def _renewal(lease: Lease, seconds: float) -> pb.RenewLeaseRequest:
    return message_of(pb.RenewLeaseRequest, **_named(lease), lease_seconds=seconds)
