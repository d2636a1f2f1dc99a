"""Advances a stored search from its checkpoint, in group commits."""

import logging
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from itertools import islice
from typing import Any, TypeAlias

from ...core.errors import EvowalkError, InputError
from ...core.generation import Generation
from ...core.lazy import deferred
from ...optimizers.loop import Loop
from ..share_done import share_done
from . import blocks
from .codec import decode, encode
from .entries import Entry, Part
from .errors import DamagedError, JobStateError, StoreFullError
from .history import read
from .record import SearchRecord, SearchState
from .store import Store
from .waiting import Wait, never_wait, patiently

Packer: TypeAlias = Callable[[list[Generation]], Any]
# May advance a loop that has made so many generations. It then returns the new ones, packed, and the last.
Elsewhere: TypeAlias = Callable[[Loop, int, Packer], tuple[Any, Generation] | None]

COMMIT_SECONDS = 0.05
# Commits of a large state are spaced further apart, so that they take about this share of the time.
COMMIT_SHARE = 0.1
MAX_COMMIT_SECONDS = 2.0
MAX_PENDING_BYTES = 8 * 2**20
# A commit takes no more than this share of a quota, so that the quota can be filled.
_QUOTA_SHARE = 1 / 32
# In the first format, a bad sector could change this many blocks unseen.
_BLOCKS_IN_DOUBT = 2

_log = logging.getLogger("evowalk")
_processor_name = deferred("llvmlite.binding:get_host_cpu_name")


def restore(store: Store, search: SearchRecord, loop: Loop, wait: Wait = never_wait) -> SearchRecord:
    """Bring a new loop to where a search stands, and return the search. What it lost is made again first.

    Raises:
        DamagedError: It has no checkpoint, and its seed does not lead to its stored history.
    """
    entry = store.database.last(Part.CHECKPOINT, search.number)
    if store.get(search.id, SearchRecord).steps != search.steps:
        raise JobStateError(f"search {search.id} was advanced by another caller")
    state = decode(entry.data)["state"] if entry and entry.position == search.steps else None
    if search.in_doubt or (search.steps and not state):
        finished = search.reached_its_end
        changes: dict[str, Any] = {"state": SearchState.FINISHED} if finished else {}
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
            changes |= {"summary": loop.summary()} if not finished or loop.stop_reason else {}
            changes |= {"state": SearchState.FINISHED} if loop.stop_reason else {}
            remade += [] if "state" in changes else [_checkpoint(search, loop.state(), search.steps, done)]
        drop = [] if state else [Part.CHECKPOINT]
        write = partial(store.commit, search, remade, drop=drop, flush=True, in_doubt=False, **changes)
        search = patiently(write, wait)
    if search.external and loop.settings.max_seconds:  # As in `AskTell`, the caller's time counts.
        state = state or loop.state()
        state["seconds"] += max(0.0, time.time() - max(search.updated_at, store.opened_at))
    if state:
        loop.restore(state)
    return search


def advance(
    store: Store,
    search: SearchRecord,
    loop: Loop,
    wait: Wait,
    *,
    runs_ahead: bool = True,
    extendable: bool = False,
    elsewhere: Elsewhere | None = None,
) -> Iterator[list[Generation]]:
    """Run a restored loop to its end, and yield each group of generations once it is committed.

    What is pending at a crash was never shown, and is made again from the checkpoint. It also commits when
    an evaluation raises, and within a batch that is evaluated in pieces.

    Args:
        runs_ahead: Whether a group may have several generations.
        extendable: Whether the last checkpoint stays when the search finishes. See `extension`.
        elsewhere: Is offered each group. Of one that it makes, only the last generation is yielded.
    """
    due, most = 0.0, min(MAX_PENDING_BYTES, _QUOTA_SHARE * (store.quota_bytes or 2**62))
    pending: list[Generation] = []

    def save() -> None:
        nonlocal search, due
        before, unsaved = time.thread_time(), [each for each in pending if each.index >= search.done]
        search = commit(store, search, loop, unsaved, wait, extendable=extendable)
        spacing = (time.thread_time() - before) / COMMIT_SHARE
        due = time.monotonic() + min(max(spacing, COMMIT_SECONDS), MAX_COMMIT_SECONDS)

    def keep(is_last: bool) -> None:
        if is_last:
            with suppress(EvowalkError):  # The error under way is the one to report.
                save()
        elif time.monotonic() >= due and loop.evaluations > getattr(search.summary, "evaluations", 0):
            save()

    while not search.ended:
        if elsewhere and (made := elsewhere(loop, search.done, partial(blocks.entries, search.number))):
            packed, last = made
            search = commit(store, search, loop, [last], wait, packed=packed)
            yield [last]
            due = time.monotonic() + COMMIT_SECONDS
            continue
        pending, done, size = [], search.done, 0
        try:
            while not pending or (
                runs_ahead
                and loop.stop_reason is None
                and size < most
                and time.monotonic() < due
                and search.done == done
            ):
                pending.append(loop.step(keep))
                size += blocks.array_bytes(pending[-1])
        except BaseException:
            if search.done > done:
                yield pending[: search.done - done]
            raise
        save()
        yield pending


def commit(
    store: Store,
    search: SearchRecord,
    loop: Loop,
    made: list[Generation],
    wait: Wait,
    *,
    told: bytes = b"",
    packed: list[Entry] | None = None,
    extendable: bool = False,
) -> SearchRecord:
    """Store the generations that a loop has made since its last commit, together with its state.

    If they come `packed` as entries, only the last need be among those `made`.
    """
    done = made[-1].index + 1 if made else search.done
    summary, finished = loop.summary(), loop.stop_reason is not None
    entries = packed or blocks.entries(search.number, made)
    entries += [Entry(Part.TOLD, search.number, search.steps, told)] if told else []
    progress = 1.0
    if not finished:
        entries.append(_checkpoint(search, state := loop.state(), search.steps + 1, done))
        progress = share_done(loop.settings, summary, state["seconds"]) or 0.0
    write = partial(
        store.commit,
        search,
        entries,
        drop=[] if finished and extendable else [Part.CHECKPOINT, Part.ANSWERS],
        # What a power cut takes from a search that the server runs is simply made again.
        flush=search.external or finished,
        state=SearchState.FINISHED if finished else SearchState.RUNNING,
        steps=search.steps + 1,
        done=done,
        progress=progress,
        summary=summary,
        latest=_headline(loop, made[-1]) if made else search.latest,
        platform=this_platform(),
        resumed_elsewhere=search.resumed_elsewhere or search.platform not in (None, this_platform()),
    )
    try:
        return write()
    except StoreFullError:
        search = patiently(write, wait)
    if not finished:  # Sets its clock back, so that the wait is not taken from its `max_seconds`.
        loop.restore(decode(entries[-1].data)["state"])
    return search


@cache
def this_platform() -> str:
    """Name everything outside a spec that can change the bits of a result."""
    versions = (f"{package} {version(package)}" for package in ("evowalk", "numpy", "numba"))
    return ", ".join([*versions, f"{platform.machine()} {_processor_name()}"])


def _checkpoint(search: SearchRecord, state: dict[str, Any], steps: int, done: int) -> Entry:
    try:
        return Entry(Part.CHECKPOINT, search.number, steps, encode({"done": done, "state": state}))
    except TypeError as error:
        remedy = "list only numbers, text and arrays in `saved`, or override `state` and `restore`"
        raise InputError("algorithm", f"its state cannot be stored ({error}); {remedy}") from None


def _headline(loop: Loop, generation: Generation) -> Generation:
    best = loop.progress.best_genome
    return replace(generation, best_genome=best, population=None, fitness=None, parents=None)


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
    made, changed, index = stored, 0, 0
    while index < search.done:
        stored = read(store, search, index)
        following = None if stored else next(store.database.entries(Part.ITEMS, search.number, index), None)
        count = len(stored) or (following.position if following else search.done) - index
        made, index = list(islice(generations, count)), index + count
        changed += bool(stored) and made != stored
        if len(made) < count or changed > _BLOCKS_IN_DOUBT * search.in_doubt:
            raise differs
        remade += blocks.entries(search.number, made) if made != stored else []
    latest = _headline(loop, made[-1]) if made else None
    # This also tells the batches of a generation under way. More generations come if the record was lost.
    more = list(generations) if search.external else []
    latest = _headline(loop, more[-1]) if more else latest
    # It must arrive at one of the two copies of the last generation, if either is left.
    if (more or made != stored) and latest != search.latest and (search.latest or (stored and not more)):
        raise differs
    return remade + blocks.entries(search.number, more), latest
