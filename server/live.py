"""Work that is done while its caller listens, and stops when the caller leaves."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from time import monotonic
from typing import TYPE_CHECKING

import grpc

from ..client.messages import generation_events, spec_message, summary_message
from ..core.errors import EvowalkError
from ..core.generation import Generation
from ..searches.spec import SearchSpec
from ..v1.search_pb2 import SearchEvent
from .scheduler import Job, Scheduler

if TYPE_CHECKING:
    from ..optimizers.loop import Loop

# Generations are made for this long and then sent, so that no core is held while a caller is slow to read.
_BURST_SECONDS = 0.02
# An optimizer holds parents, children and temporaries. Recording its population takes as many copies again.
_COPIES_OF_POPULATION = 4
_GYM_WORKER_BYTES = 64 * 2**20


@contextmanager
def callers_job(
    scheduler: Scheduler, context: grpc.ServicerContext, *, promised: bool = False
) -> Iterator[Job]:
    """Admit a job that is cancelled when its caller leaves."""
    with scheduler.admit(promised=promised) as job:
        context.add_callback(job.cancel)
        if not context.is_active():
            job.cancel()
        yield job


@contextmanager
def started(spec: SearchSpec, job: Job) -> Iterator["Loop"]:
    """Build the loop of a seeded spec, and reserve the memory that its population will need."""
    with job.working():
        loop = spec.start(job.workers)
    with closing(loop.problem):
        job.reserve(population_bytes(spec, loop.problem.genes))
        yield loop


def population_bytes(spec: SearchSpec, genes: int) -> int:
    """Return roughly the most memory that a search's population, and its worker process, take."""
    copies = _COPIES_OF_POPULATION * (2 if spec.record_population else 1)
    worker = _GYM_WORKER_BYTES if spec.task.kind == "gym" else 0
    return 8 * copies * spec.algorithm.largest_population * genes + worker


def search_events(spec: SearchSpec, job: Job) -> Generator[SearchEvent, None, None]:
    """Run a search no faster than its events are taken."""
    spec = spec.seeded()
    with started(spec, job) as loop:
        yield SearchEvent(started=spec_message(spec))
        while loop.stop_reason is None:
            burst: list[Generation] = []
            try:
                with job.working():
                    deadline = monotonic() + _BURST_SECONDS
                    while loop.stop_reason is None and not (burst and monotonic() > deadline):
                        burst.append(loop.step())
            except EvowalkError:
                yield from _events(burst)
                raise
            yield from _events(burst)
        with job.working():
            summary = loop.summary()
        yield SearchEvent(summary=summary_message(summary))


def _events(burst: list[Generation]) -> Iterator[SearchEvent]:
    return (event for generation in burst for event in generation_events(generation))
