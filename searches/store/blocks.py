"""Encodes consecutive generations as blocks, each small enough to be read in one go."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import fields
from operator import attrgetter

from ...core.generation import Generation
from .codec import decode, encode
from .entries import Entry, Part

BLOCK_GENERATIONS = 256
BLOCK_BYTES = 2**20

_COLUMNS = [field.name for field in fields(Generation)]
_row = attrgetter(*_COLUMNS)


def array_bytes(generation: Generation) -> int:
    """Return the bytes that a generation's arrays take."""
    arrays = (generation.best_genome, generation.population, generation.fitness, generation.parents)
    return sum([array.nbytes for array in arrays if array is not None])


def split(generations: Sequence[Generation]) -> Iterator[Sequence[Generation]]:
    """Cut generations into runs, each of which ends once it reaches either limit on a block."""
    start = size = 0
    for stop, generation in enumerate(generations, 1):
        size += array_bytes(generation)
        if stop == len(generations) or stop - start == BLOCK_GENERATIONS or size >= BLOCK_BYTES:
            yield generations[start:stop]
            start, size = stop, 0


def entries(job: int, generations: Sequence[Generation]) -> list[Entry]:
    """Return all that is stored of consecutive generations."""
    runs = list(split(generations))
    packed = [Entry(Part.ITEMS, job, run[0].index, pack(run)) for run in runs]
    return packed + [mark for run in runs for mark in marks(job, run)]


def marks(job: int, run: Sequence[Generation]) -> list[Entry]:
    """Return an index entry for a block that has a new best genome, so that it is found without a scan."""
    has_best = any(generation.best_genome is not None for generation in run)
    return [Entry(Part.NEW_BEST, job, run[0].index, b"")] if has_best else []


def pack(generations: Sequence[Generation]) -> bytes:
    """Encode one block."""
    return encode([_COLUMNS, *map(_row, generations)])


def unpack(block: bytes, indexes: Container[int] | None = None) -> list[Generation]:
    """Decode one block, or only its generations that have these `indexes`."""
    columns, *rows = decode(block)
    rows = rows if indexes is None else [row for row in rows if row[0] in indexes]
    return [Generation(**dict(zip(columns, row, strict=True))) for row in rows]
