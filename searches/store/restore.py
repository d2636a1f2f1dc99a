"""Restores a stored search's loop: from its checkpoint or, after damage, by running it again."""

import time

from ...optimizers.loop import Loop
from ...optimizers.samples import Samples
from ..migrations import unchecked_search
from ..migrations.search_state import upgraded_state
from ..recheck import runs_outside_code
from ..spec import SearchSpec
from .codec import decode
from .entries import Part
from .errors import JobStateError
from .record import SearchRecord
from .rerun import commit_rerun, rerun
from .retry import Wait, never_wait
from .store import Store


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
    if unchecked_search.is_unchecked(search, state):
        search, state = unchecked_search.checked(store, search, loop, state, wait)
    elif search.in_doubt or (search.steps and not state):
        search = commit_rerun(store, search, loop, rerun(store, search, loop), wait)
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
