"""Checks a search that 0.1.0 stored without checksums, by running it again from its seed."""

import logging
from functools import partial
from typing import Any

from ...optimizers.loop import Loop
from ..store.codec import encode
from ..store.errors import DamagedError
from ..store.record import SearchRecord, SearchState
from ..store.rerun import commit_rerun, rerun, unrepeatable
from ..store.retry import Wait, retry_while_full
from ..store.store import Store

_log = logging.getLogger("evowalk")


def is_unchecked(search: SearchRecord, state: Any) -> bool:
    """Return whether a search is in doubt although it has its checkpoint `state`, or its end."""
    return search.in_doubt and bool(state or search.reached_its_end)


def checked(
    store: Store, search: SearchRecord, loop: Loop, state: Any, wait: Wait
) -> tuple[SearchRecord, Any]:
    """Run a new loop to where the search stood. Return the search, and its `state` if still needed."""
    try:
        if (made := rerun(store, search, loop, must_match=False)).latest != search.latest:
            raise unrepeatable(search)
    except DamagedError as error:
        return _trusted(store, search, error, wait), state
    if made.changed or (state and encode(state["optimizer"]) != encode(loop.state()["optimizer"])):
        _log.warning("What was damaged in search %s has been made again from its seed.", search.id)
    return commit_rerun(store, search, loop, made, wait), None


def _trusted(store: Store, search: SearchRecord, cause: DamagedError, wait: Wait) -> SearchRecord:
    """Go on from what has no checksum, and cannot be checked."""
    _log.warning("Note that %s. What is stored is used unchecked.", str(cause).partition(";")[0])
    changes: dict[str, Any] = {"resumed_elsewhere": search.resumed_elsewhere or not search.external}
    if search.reached_its_end:
        changes["state"] = SearchState.FINISHED
    return retry_while_full(partial(store.commit, search, [], flush=True, in_doubt=False, **changes), wait)
