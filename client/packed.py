"""Many generations in few messages. A cheap search makes one in less time than a message takes to build."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from itertools import chain, groupby, repeat
from operator import attrgetter

import numpy as np

from ..core.generation import Generation
from ..v1.search_pb2 import GenerationRun, SearchEvent
from .limits import CHUNK_BYTES
from .messages import chunks, generation_events

# The fields of a generation that hold one number each. They come first.
_COLUMNS = [field.name for field in fields(Generation) if field.type in (int, float)]
_numbers, _details = attrgetter(*_COLUMNS), attrgetter("details")


def events_of(generations: Sequence[Generation], *, packed: bool) -> Iterator[SearchEvent]:
    """Yield the events of consecutive generations: as runs, if `packed` and without individuals."""
    if not (packed and generations and generations[0].fitness is None):
        yield from chain.from_iterable(map(generation_events, generations))
        return
    genes = next((len(each.best_genome) for each in generations if each.best_genome is not None), 0)
    for names, alike in groupby(generations, lambda generation: tuple(generation.details)):
        run = list(alike)
        for rows in chunks(len(run), 2 * len(_COLUMNS) + len(names) + genes):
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
    columns = (getattr(run, name)[:] for name in _COLUMNS)
    return map(Generation, *columns, map(genomes.get, range(len(run.index))), details)


def joined(pieces: Iterable[bytes]) -> Iterator[bytes]:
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
        **dict(zip(_COLUMNS, zip(*map(_numbers, run), strict=True), strict=True)),
        improved=list(genomes),
        best_genomes=np.array(list(genomes.values()), "<f8").tobytes(),
        detail_names=names,
        details=list(chain.from_iterable(map(dict.values, map(_details, run)))) if names else None,
    )
