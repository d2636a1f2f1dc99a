"""Runs a search that is not stored, while its caller listens. It stops when the caller leaves."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

import grpc

from ..client.messages import spec_message, summary_message
from ..client.packed import events_of
from ..core.generation import Generation
from ..searches.spec import SearchSpec
from ..v1.search_pb2 import SearchEvent
from .memory import started
from .resources import Resources
from .scheduler import Scheduler, Slot
from .worker_processes import SearchOffloader

# Generations are made for this long and then sent, so that no core is held while a caller is slow to read.
_BURST_SECONDS = 0.02


@contextmanager
def callers_slot(
    scheduler: Scheduler, context: grpc.ServicerContext, *, already_accepted: bool = False
) -> Iterator[Slot]:
    """Admit a slot that is cancelled when its caller leaves."""
    with scheduler.admit(already_accepted=already_accepted) as slot:
        context.add_callback(slot.cancel)
        if not context.is_active():
            slot.cancel()
        yield slot


def search_events(
    spec: SearchSpec, slot: Slot, resources: Resources, *, packed: bool
) -> Generator[Iterable[SearchEvent], None, None]:
    """Run a search no faster than its events are taken. They come in bursts."""
    spec = spec.seeded()
    with started(spec, slot) as loop:
        yield [SearchEvent(started=spec_message(spec))]
        counted = done = 0
        offload = SearchOffloader(resources.processes, spec, slot)
        while loop.stop_reason is None:
            burst: list[Generation] = []
            try:
                with slot.working():
                    # Events that go one by one cost more to send than to make.
                    made = offload(loop, done, _packed_events) if packed else None
                    deadline = monotonic() + _BURST_SECONDS
                    while not made and loop.stop_reason is None and not (burst and monotonic() > deadline):
                        burst.append(loop.step())
            except (Exception, SystemExit):  # The caller keeps the best so far.
                yield events_of(burst, packed=packed)
                raise
            events, last = made or (events_of(burst, packed=packed), burst[-1])
            resources.metrics.evaluations.inc(last.evaluations - counted)
            counted, done = last.evaluations, last.index + 1
            yield events
        with slot.working():
            summary = loop.summary()
        yield [SearchEvent(summary=summary_message(summary))]


def _packed_events(generations: list[Generation]) -> list[SearchEvent]:
    return list(events_of(generations, packed=True))
