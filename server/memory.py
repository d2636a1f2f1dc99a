"""Estimates a search's memory, and reserves that much from the scheduler."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from ..optimizers.loop import Loop
from ..searches.spec import SearchSpec
from .scheduler import Slot

# An optimizer holds parents, children and temporaries. Recording its population takes as many copies again.
_COPIES_OF_POPULATION = 4


@contextmanager
def started(spec: SearchSpec, slot: Slot) -> Iterator[Loop]:
    """Build the loop of a seeded spec, and reserve the memory that its population will need."""
    with slot.working():
        loop = spec.start(slot.workers)
    with closing(loop.problem):
        slot.reserve(search_bytes(spec, loop.problem.genes))
        yield loop


def search_bytes(spec: SearchSpec, genes: int) -> int:
    """Return roughly the most memory that a search's population and its task take."""
    copies = _COPIES_OF_POPULATION * (2 if spec.record_population else 1)
    population = 8 * copies * spec.algorithm.largest_population * genes
    return population + sum(task.needs.bytes for task in spec.tasks())


def largest_bytes(searches: list[SearchSpec], slot: Slot) -> int:
    """Return the most memory that one of the searches takes."""
    size, task, genes = 0, None, 0
    with slot.working():
        for search in (each.loaded() for each in searches):
            if search.task != task:
                task = search.task
                with closing(task.problem(slot.workers)) as problem:
                    genes = problem.genes
            size = max(size, search_bytes(search, genes))
    return size
