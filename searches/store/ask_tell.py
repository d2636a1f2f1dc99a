"""Stored searches whose fitness a client computes.

Each call starts from the checkpoint, so a search takes no memory while it waits, and a call that fails
leaves no trace. What it was told is stored too, so that a lost checkpoint can be made again.
"""

import hashlib
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple

from ...core.arrays import FloatArray, IntArray, as_floats, as_scores
from ...core.errors import InputError
from ...core.execution.workers import Workers
from ...optimizers.loop import Loop
from ..spec import SearchSpec
from .codec import decode, encode
from .entries import Part
from .errors import ConflictError, JobStateError
from .record import SearchRecord
from .restore import restore
from .retry import never_wait
from .runner import commit
from .store import Store


class Batch(NamedTuple):
    """Genomes that wait for their fitness.

    Attributes:
        number: Counts from 0. A generation may take several batches.
        genomes: `(n, genes)`.
        seeds: On a noisy task, the seed to evaluate each genome with.
    """

    number: int
    genomes: FloatArray
    seeds: IntArray | None


def ask(store: Store, search: SearchRecord, workers: Workers) -> Batch:
    """Return the batch to evaluate next: the same one until it is told, also after a restart."""
    search, loop = _resumed(store, search, workers)
    return Batch(search.steps, loop.ask(), loop.seeds)


def tell(store: Store, search: SearchRecord, number: int, answer: Any, workers: Workers) -> SearchRecord:
    """Store the fitness of a batch, or a dict of it and measures. Telling the same again changes nothing.

    Raises:
        InputError: That batch was not asked for, or has another length.
        ConflictError: It was already told something else.
        StoreFullError: There is no room. The batch still waits, and may be told again.
    """
    named = dict(answer) if isinstance(answer, Mapping) else {"fitness": answer}
    hashed = hashlib.sha256(as_floats(named.pop("fitness", ()), "fitness").tobytes())
    for name, values in sorted(named.items()):
        hashed.update(name.encode() + as_floats(values, name).tobytes())
    digest = hashed.hexdigest()
    try:
        search, loop = _resumed(store, search, workers)
        check_asked(search, number)
        if number == search.steps:
            scores = as_scores(answer, len(loop.ask()))
            told = encode({"digest": digest, "scores": scores})
            generation = loop.tell(scores)
            return commit(store, search, loop, [generation] if generation else [], never_wait, told=told)
    except JobStateError:
        # The first telling may have ended the search, or overtaken this one.
        if not (search.external and 0 <= number < store.get(search.id, SearchRecord).steps):
            raise
    earlier = store.database.last(Part.TOLD, search.number, number)
    if not earlier or decode(earlier.data)["digest"] != digest:
        raise ConflictError(f"batch {number} was already told other values; ask for the next batch")
    return store.get(search.id, SearchRecord)


def check_asked(search: SearchRecord, number: int = 0) -> None:
    """Refuse a batch that nobody can have been asked to evaluate."""
    if not search.external:
        raise JobStateError(f"the server evaluates search {search.id} itself; create an external search")
    if not 0 <= number <= search.steps:
        raise InputError("batch", f"batch {search.steps} is waiting, not {number}; ask for it first")


def _resumed(store: Store, search: SearchRecord, workers: Workers) -> tuple[SearchRecord, Loop]:
    while True:
        check_asked(search := store.running(search))
        loop = store.spec(search, SearchSpec).start(workers)
        # Another call may tell a batch meanwhile.
        with closing(loop.problem), suppress(JobStateError):
            if not (search := restore(store, search, loop)).ended:
                return search, loop
