"""Packs many generations into one message, since a message for each can cost more than making them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, repeat
from operator import attrgetter

import numpy as np

from ..core.generation import Generation
from ..v1.search_pb2 import GenerationRun, SearchEvent
from .limits import CHUNK_BYTES
from .messages import NUMBER_FIELDS, chunks, generation_events, numbers_of

_details = attrgetter("details")


def events_of(generations: Sequence[Generation], *, packed: bool) -> Iterator[SearchEvent]:
    """Yield the events of consecutive generations: as runs, if `packed` and without individuals."""
    if not (packed and generations and generations[0].fitness is None):
        yield from chain.from_iterable(map(generation_events, generations))
        return
    genes = next((len(each.best_genome) for each in generations if each.best_genome is not None), 0)
    for names, alike in groupby(generations, lambda generation: tuple(generation.details)):
        run = list(alike)
        for rows in chunks(len(run), 2 * len(NUMBER_FIELDS) + len(names) + genes):
            yield SearchEvent(generations=_run_message(run[rows], names))


def generations_from(run: GenerationRun) -> Iterator[Generation]:
    """Return the generations of a run."""
    names, genomes = run.detail_names[:], {}
    if run.improved:
        rows = np.frombuffer(run.best_genomes, "<f8").reshape(len(run.improved), -1)
        genomes = dict(zip(run.improved, map(np.array, rows), strict=True))
    values = iter(run.details[:])
    # Each `zip` takes as many values as there are names.
    details = (dict(zip(names, values, strict=False)) for _ in repeat(None))
    columns = (getattr(run, name)[:] for name in NUMBER_FIELDS)
    return map(Generation, *columns, map(genomes.get, range(len(run.index))), details)


def join_messages(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Join serialised messages, up to a chunk's size. End to end, they read as one with all their items."""
    message = bytearray()
    for piece in pieces:
        if message and len(message) + len(piece) > CHUNK_BYTES:
            yield bytes(message)
            message.clear()
        message += piece
    if message:
        yield bytes(message)


def _run_message(run: Sequence[Generation], names: Sequence[str]) -> GenerationRun:
    genomes = {place: each.best_genome for place, each in enumerate(run) if each.best_genome is not None}
    return GenerationRun(
        **dict(zip(NUMBER_FIELDS, zip(*map(numbers_of, run), strict=True), strict=True)),
        improved=list(genomes),
        best_genomes=np.array(list(genomes.values()), "<f8").tobytes(),
        detail_names=names,
        details=list(chain.from_iterable(map(dict.values, map(_details, run)))) if names else None,
    )
