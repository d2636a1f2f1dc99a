"""Runs a stored search again from its seed, to make a checkpoint that damage has taken."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ...core.generation import Generation
from ...optimizers.loop import Loop
from . import blocks
from .codec import decode
from .entries import Entry, Part
from .errors import DamagedError
from .history import read
from .record import SearchRecord, SearchState
from .retry import Wait, retry_while_full
from .runner import as_latest, checkpoint_entry
from .store import Store


class Rerun(NamedTuple):
    """How many generations a rerun made, its last, and the entries of those that are not as stored."""

    done: int
    latest: Generation | None
    changed: list[Entry]


def replayed(store: Store, search: SearchRecord, loop: Loop) -> Iterator[Generation]:
    """Yield the generations of a new loop. That of an external search is told again what is stored."""
    if not search.external:
        yield from iter(lambda: None if loop.stop_reason else loop.step(), None)
        return
    for entry in islice(store.database.entries(Part.TOLD, search.number), _batches_told(store, search)):
        if not (scores := decode(entry.data).get("scores")):
            raise unrepeatable(search, f"what batch {entry.position} was told is not stored")
        if len(loop.ask()) != len(scores["fitness"]):
            raise unrepeatable(search)
        yield from filter(None, [loop.tell(scores)])


def _batches_told(store: Store, search: SearchRecord) -> int:
    """Return how many of the first batches still have their answers."""
    positions = (entry.position for entry in store.database.entries(Part.TOLD, search.number))
    return sum(1 for batch, position in enumerate(positions) if batch == position)


def rerun(store: Store, search: SearchRecord, loop: Loop, *, must_match: bool = True) -> Rerun:
    """Run a new loop to the end of a search's stored history, which it `must_match` or else may replace."""
    generations, changed = replayed(store, search, loop), list[Entry]()
    done, latest = 0, None
    while done < search.done and (stored := read(store, search, done)):
        made = list(islice(generations, len(stored)))
        # The last generation may have been cut short by a limit that has since been raised.
        compared = min(len(made), search.done - done - 1)
        if must_match and made[:compared] != stored[:compared]:
            raise unrepeatable(search)
        changed += blocks.entries(search.number, made) if made != stored else []
        done, latest = done + len(made), as_latest(loop, made[-1]) if made else latest
        if len(made) < len(stored):
            break
    if search.external and (more := list(generations)):
        changed += blocks.entries(search.number, more)
        done, latest = done + len(more), as_latest(loop, more[-1])
    return Rerun(done, latest, changed)


def commit_rerun(store: Store, search: SearchRecord, loop: Loop, made: Rerun, wait: Wait) -> SearchRecord:
    """Store what a rerun has made, with the checkpoint at its end."""
    done, latest, entries = made
    steps = _batches_told(store, search) if search.external else search.steps
    changes: dict[str, Any] = {"done": done, "steps": steps, "latest": latest, "in_doubt": False}
    if loop.stop_reason or not search.reached_its_end:
        changes["summary"] = loop.summary()
    if loop.stop_reason or search.reached_its_end:
        changes["state"] = SearchState.FINISHED
    else:
        entries.append(checkpoint_entry(search, loop.state(), steps, done))
    drop = [Part.CHECKPOINT, *([Part.ANSWERS] if steps != search.steps else [])]
    return retry_while_full(partial(store.commit, search, entries, drop=drop, flush=True, **changes), wait)


def unrepeatable(search: SearchRecord, cause: str = "that gives another history here") -> DamagedError:
    """Return the error for a search that a rerun does not give."""
    remedy = "start it anew from its best genome"
    return DamagedError(f"search {search.id} cannot be made again from its seed, as {cause}; {remedy}")
