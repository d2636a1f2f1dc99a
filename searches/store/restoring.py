"""Brings a loop to where a stored search stands: from its checkpoint or, after damage, from its seed."""

import logging
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from ...core.generation import Generation
from ...optimizers.loop import Loop
from ...optimizers.samples import Samples
from ..migrations.search_state import upgraded_state
from ..recheck import runs_outside_code
from ..spec import SearchSpec
from . import blocks
from .codec import decode, encode
from .entries import Entry, Part
from .errors import DamagedError, JobStateError
from .history import read
from .record import SearchRecord, SearchState
from .runner import checkpoint_entry, headline
from .store import Store
from .waiting import Wait, never_wait, patiently

# In the first format, a bad sector could change this many blocks unseen.
_BLOCKS_IN_DOUBT = 2

_log = logging.getLogger("evowalk")


def restore(store: Store, search: SearchRecord, loop: Loop, wait: Wait = never_wait) -> SearchRecord:
    """Bring a new loop to where a search stands, and return the search. What it lost is made again first.

    Raises:
        DamagedError: It has no checkpoint, and its seed does not lead to its stored history.
    """
    entry = store.database.last(Part.CHECKPOINT, search.number)
    if store.get(search.id, SearchRecord).steps != search.steps:
        raise JobStateError(f"search {search.id} was advanced by another caller")
    state = upgraded_state(decode(entry.data)["state"]) if entry and entry.position == search.steps else None
    if runs_outside_code(store.spec(search, SearchSpec)) and not search.external:
        loop.samples = stored_samples(store, search)
    if search.in_doubt or (search.steps and not state):
        search, state = _remade(store, search, loop, state, wait)
    if search.external and loop.settings.max_seconds:  # As in `AskTell`, the caller's time counts.
        state = state or loop.state()
        state["seconds"] += max(0.0, time.time() - max(search.updated_at, store.opened_at))
    if state:
        loop.restore(state)
    return search


def stored_samples(store: Store, search: SearchRecord) -> Samples:
    """Return the samples that a search has kept of its own evaluations."""
    entry = store.database.last(Part.SAMPLES, search.number)
    return Samples(decode(entry.data) if entry else ())


def replayed(store: Store, search: SearchRecord, loop: Loop) -> Iterator[Generation]:
    """Yield the generations of a new loop. That of an external search is told again what is stored."""
    if not search.external:
        yield from iter(lambda: None if loop.stop_reason else loop.step(), None)
        return
    for batch, entry in enumerate(store.database.entries(Part.TOLD, search.number)):
        scores = decode(entry.data).get("scores")
        if entry.position != batch or not scores or len(loop.ask()) != len(scores["fitness"]):
            return
        yield from filter(None, [loop.tell(scores)])


def _remade(
    store: Store, search: SearchRecord, loop: Loop, state: Any, wait: Wait
) -> tuple[SearchRecord, Any]:
    """Store what a rerun gives. Return the search, and the stored `state` if the loop still needs that."""
    finished = search.reached_its_end
    changes: dict[str, Any] = {"in_doubt": False}
    remade: list[Entry] = []
    try:
        remade, latest = _rerun(store, search, loop)
    except DamagedError as error:
        if not (state or finished):
            raise
        _log.warning("Note that %s. What is stored is used unchecked.", str(error).partition(";")[0])
        changes["resumed_elsewhere"] = search.resumed_elsewhere or not search.external
    else:
        if remade or (state and encode(state["optimizer"]) != encode(loop.state()["optimizer"])):
            _log.warning("What was damaged in search %s has been made again from its seed.", search.id)
        state, done = None, latest.index + 1 if latest else 0
        changes |= {"latest": latest, "done": done}
        if loop.stop_reason or not finished:
            changes["summary"] = loop.summary()
        finished = finished or loop.stop_reason is not None
        if not finished:
            remade.append(checkpoint_entry(search, loop.state(), search.steps, done))
    if finished:
        changes["state"] = SearchState.FINISHED
    drop = [] if state else [Part.CHECKPOINT]
    return patiently(partial(store.commit, search, remade, drop=drop, flush=True, **changes), wait), state


def _rerun(store: Store, search: SearchRecord, loop: Loop) -> tuple[list[Entry], Generation | None]:
    """Run a search from its seed to where it stands. Return the blocks that it lacks, and its `latest`."""
    fault = f"search {search.id} cannot be made again from its seed, as"
    differs = DamagedError(f"{fault} that gives another history here; start it anew from its best genome")

    def told() -> Iterator[Generation]:
        for batch in range(search.steps):
            entry = store.database.last(Part.TOLD, search.number, batch)
            if not (entry and entry.position == batch and (scores := decode(entry.data).get("scores"))):
                raise DamagedError(f"{fault} what batch {batch} was told is not stored; start it anew")
            if len(loop.ask()) != len(scores["fitness"]):
                raise differs
            yield from filter(None, [loop.tell(scores)])

    generations = told() if search.external else iter(lambda: None if loop.stop_reason else loop.step(), None)
    remade: list[Entry] = []
    stored: list[Generation] = []
    made: list[Generation] = []
    changed = index = 0
    while index < search.done:
        stored = read(store, search, index)
        following = None if stored else next(store.database.entries(Part.ITEMS, search.number, index), None)
        count = len(stored) or (following.position if following else search.done) - index
        made, index = list(islice(generations, count)), index + count
        if made != stored:
            changed += bool(stored)
            remade += blocks.entries(search.number, made)
        if len(made) < count or changed > (_BLOCKS_IN_DOUBT if search.in_doubt else 0):
            raise differs
    latest = headline(loop, made[-1]) if made else None
    # This also tells the batches of a generation under way. More generations come if the record was lost.
    more = list(generations) if search.external else []
    latest = headline(loop, more[-1]) if more else latest
    # It must arrive at one of the two copies of the last generation, if either is left.
    if (more or made != stored) and latest != search.latest and (search.latest or (stored and not more)):
        raise differs
    return remade + blocks.entries(search.number, more), latest
