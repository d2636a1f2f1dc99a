"""Reads a stored search's generations: in order, a sample of them, or one with its best so far."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from ...core.errors import InputError
from ...core.generation import Generation
from . import blocks
from .entries import Part
from .errors import NotFoundError
from .record import SearchRecord
from .store import Store


def read(store: Store, search: SearchRecord, start: int) -> list[Generation]:
    """Return the generations from index `start` to the end of its block; none if it is not there."""
    entry = store.database.last(Part.ITEMS, search.number, start)
    return blocks.unpack(entry.data)[start - entry.position :] if entry else []


def in_order(store: Store, search: SearchRecord) -> Iterator[Generation]:
    """Yield every generation."""
    index = 0
    while index < search.done and (block := read(store, search, index)):
        index += len(block)
        yield from block


def read_existing(store: Store, search: SearchRecord, start: int) -> list[Generation]:
    """Do as `read`, for a generation that was there: raise `NotFoundError` if it has since gone."""
    if block := read(store, search, start):
        return block
    store.get(search.id, SearchRecord)  # It may just have been deleted.
    raise NotFoundError(f"search {search.id} no longer has generation {start}; ask again")


def with_best_so_far(store: Store, search: SearchRecord, index: int) -> Generation:
    """Return a generation with the best genome up to it. Index -1 is the last."""
    if not -1 <= index < search.done or not search.done:
        stored = f"give -1 to {search.done - 1}" if search.done else "none is stored yet, so wait"
        raise InputError("index", f"there is no generation {index}; {stored}")
    generation = read_existing(store, search, index % search.done)[0]
    before = generation.index
    while before >= 0 and (mark := store.database.last(Part.NEW_BEST, search.number, before)):
        for earlier in reversed(read_existing(store, search, mark.position)):
            if earlier.best_genome is not None and earlier.index <= generation.index:
                return replace(generation, best_genome=earlier.best_genome)
        before = mark.position - 1
    return generation


def sample(search: SearchRecord, most: int, first: int, last: int) -> list[int]:
    """Return at most `most` indexes in a range: its ends, the breakthrough, and even steps between.

    The step is a power of two, so that a growing search keeps the points that were read before.
    """
    last = min(last, search.done - 1)
    if last - first < most:
        return list(range(first, last + 1))
    kept = {first, last}
    if search.summary and (breakthrough := search.summary.breakthrough_generation) is not None:
        kept |= {index for index in (breakthrough - 1, breakthrough) if first <= index <= last}
    grids = (range(first + -first % 2**power, last, 2**power) for power in count())
    return sorted(kept.union(next(grid for grid in grids if len(grid) + len(kept) <= most)))


def read_indexes(store: Store, search: SearchRecord, indexes: set[int]) -> Iterator[Generation]:
    """Yield the generations with these indexes, in order."""
    reached = -1
    for index in sorted(indexes):
        if index > reached and (entry := store.database.last(Part.ITEMS, search.number, index)):
            for generation in blocks.unpack(entry.data, indexes):
                if generation.index > reached:
                    reached = generation.index
                    yield generation
