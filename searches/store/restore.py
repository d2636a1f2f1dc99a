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
from .runner import as_latest, checkpoint_entry
from .store import Store
from .waiting import Wait, never_wait, patiently

_log = logging.getLogger("evowalk")


def restore(store: Store, search: SearchRecord, loop: Loop, wait: Wait = never_wait) -> SearchRecord:
    """Bring a new loop to where a search stands, and return the search.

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
        try:
            search, state = _caught_up(store, search, loop, state, wait), None
        except DamagedError as error:
            if not (state or search.reached_its_end):
                raise
            search = _trusted(store, search, error, wait)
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
    for entry in islice(store.database.entries(Part.TOLD, search.number), _batches_told(store, search)):
        if not (scores := decode(entry.data).get("scores")):
            raise _unrepeatable(search, f"what batch {entry.position} was told is not stored")
        if len(loop.ask()) != len(scores["fitness"]):
            raise _unrepeatable(search)
        yield from filter(None, [loop.tell(scores)])


def _batches_told(store: Store, search: SearchRecord) -> int:
    """Return how many of the first batches still have their answers."""
    positions = (entry.position for entry in store.database.entries(Part.TOLD, search.number))
    return sum(1 for batch, position in enumerate(positions) if batch == position)


def _caught_up(store: Store, search: SearchRecord, loop: Loop, state: Any, wait: Wait) -> SearchRecord:
    """Run a search from its seed to the end of its stored history, and store the checkpoint there.

    Args:
        state: Its checkpoint, if it has one from a file without checksums.
    """
    # One that has lost nothing must arrive where it stood.
    is_whole = state or search.reached_its_end
    generations, remade = replayed(store, search, loop), list[Entry]()
    done, latest = 0, None
    while done < search.done and (stored := read(store, search, done)):
        made = list(islice(generations, len(stored)))
        # The last generation may have been cut short by a limit that has since been raised.
        compared = min(len(made), search.done - done - 1)
        if not is_whole and made[:compared] != stored[:compared]:
            raise _unrepeatable(search)
        remade += blocks.entries(search.number, made) if made != stored else []
        done, latest = done + len(made), as_latest(loop, made[-1]) if made else latest
        if len(made) < len(stored):
            break
    if search.external and (more := list(generations)):
        remade += blocks.entries(search.number, more)
        done, latest = done + len(more), as_latest(loop, more[-1])
    if is_whole and latest != search.latest:
        raise _unrepeatable(search)
    if is_whole and (remade or (state and encode(state["optimizer"]) != encode(loop.state()["optimizer"]))):
        _log.warning("What was damaged in search %s has been made again from its seed.", search.id)

    steps = _batches_told(store, search) if search.external else search.steps
    changes: dict[str, Any] = {"done": done, "steps": steps, "latest": latest, "in_doubt": False}
    if loop.stop_reason or not search.reached_its_end:
        changes["summary"] = loop.summary()
    if loop.stop_reason or search.reached_its_end:
        changes["state"] = SearchState.FINISHED
    else:
        remade.append(checkpoint_entry(search, loop.state(), steps, done))
    drop = [Part.CHECKPOINT, *([Part.ANSWERS] if steps != search.steps else [])]
    return patiently(partial(store.commit, search, remade, drop=drop, flush=True, **changes), wait)


def _trusted(store: Store, search: SearchRecord, cause: DamagedError, wait: Wait) -> SearchRecord:
    """Go on from what has no checksum, and cannot be checked."""
    _log.warning("Note that %s. What is stored is used unchecked.", str(cause).partition(";")[0])
    changes: dict[str, Any] = {"resumed_elsewhere": search.resumed_elsewhere or not search.external}
    if search.reached_its_end:
        changes["state"] = SearchState.FINISHED
    return patiently(partial(store.commit, search, [], flush=True, in_doubt=False, **changes), wait)


def _unrepeatable(search: SearchRecord, cause: str = "that gives another history here") -> DamagedError:
    remedy = "start it anew from its best genome"
    return DamagedError(f"search {search.id} cannot be made again from its seed, as {cause}; {remedy}")
