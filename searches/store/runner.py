"""Runs a stored search, and commits its generations and its checkpoint in groups."""

import platform
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from typing import Any, TypeAlias

from ...core.errors import EvowalkError, InputError
from ...core.generation import Generation
from ...core.lazy import deferred
from ...optimizers.loop import Loop
from ..share_done import share_done
from . import blocks
from .codec import decode, encode
from .entries import Entry, Part
from .errors import StoreFullError
from .record import SearchRecord, SearchState
from .retry import Wait, retry_while_full
from .store import Store

Packer: TypeAlias = Callable[[list[Generation]], Any]
# May advance a loop that has made so many generations. It then returns the new ones, packed, and the last.
Offload: TypeAlias = Callable[[Loop, int, Packer], tuple[Any, Generation] | None]

COMMIT_SECONDS = 0.05
# Commits of a large state are spaced further apart, so that they take about this share of the time.
COMMIT_SHARE = 0.1
MAX_COMMIT_SECONDS = 2.0
MAX_PENDING_BYTES = 8 * 2**20
# A commit takes no more than this share of a quota, so that the quota can be filled.
_QUOTA_SHARE = 1 / 32

_processor_name = deferred("llvmlite.binding:get_host_cpu_name")


def advance(
    store: Store,
    search: SearchRecord,
    loop: Loop,
    wait: Wait,
    *,
    runs_ahead: bool = True,
    extendable: bool = False,
    offload: Offload | None = None,
) -> Iterator[list[Generation]]:
    """Run a restored loop to its end, and yield each group of generations once it is committed.

    What is pending at a crash was never shown, and is made again from the checkpoint. It also commits when
    an evaluation raises, and within a batch that is evaluated in pieces.

    Args:
        runs_ahead: Whether a group may have several generations.
        extendable: Whether the last checkpoint stays when the search finishes. See `extension`.
        offload: Is offered each group. Of one that it makes, only the last generation is yielded.
    """
    due, most = 0.0, min(MAX_PENDING_BYTES, _QUOTA_SHARE * (store.quota.quota_bytes or 2**62))
    pending: list[Generation] = []
    cost = 0.0

    def save() -> None:
        nonlocal search, due, cost
        before, unsaved = time.thread_time(), [each for each in pending if each.index >= search.done]
        search = commit(store, search, loop, unsaved, wait, extendable=extendable)
        # The lesser of two, since a first commit also loads libraries.
        earlier, cost = cost, time.thread_time() - before
        spacing = min(earlier, cost) / COMMIT_SHARE
        due = time.monotonic() + min(max(spacing, COMMIT_SECONDS), MAX_COMMIT_SECONDS)

    def keep(is_last: bool) -> None:
        if is_last:
            with suppress(EvowalkError):  # The error under way is the one to report.
                save()
        elif time.monotonic() >= due and loop.evaluations > getattr(search.summary, "evaluations", 0):
            save()

    while not search.ended:
        if offload and (made := offload(loop, search.done, partial(blocks.entries, search.number))):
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
    if told:
        entries.append(Entry(Part.TOLD, search.number, search.steps, told))
    drop = [] if finished and extendable else [Part.CHECKPOINT, Part.ANSWERS]
    if loop.samples:
        entries.append(Entry(Part.SAMPLES, search.number, 0, encode(loop.samples.state())))
        drop.append(Part.SAMPLES)
    progress = 1.0
    if not finished:
        state = loop.state()
        entries.append(checkpoint_entry(search, state, search.steps + 1, done))
        progress = share_done(loop.settings, summary, state["seconds"]) or 0.0
    write = partial(
        store.commit,
        search,
        entries,
        drop=drop,
        # What a power cut takes from a search that the server runs is simply made again.
        flush=search.external or finished,
        state=SearchState.FINISHED if finished else SearchState.RUNNING,
        steps=search.steps + 1,
        done=done,
        progress=progress,
        summary=summary,
        latest=as_latest(loop, made[-1]) if made else search.latest,
        platform=this_platform(),
        resumed_elsewhere=search.resumed_elsewhere or search.platform not in (None, this_platform()),
    )
    try:
        return write()
    except StoreFullError:
        search = retry_while_full(write, wait)
    if not finished:  # Sets its clock back, so that the wait is not taken from its `max_seconds`.
        loop.restore(decode(entries[-1].data)["state"])
    return search


@cache
def this_platform() -> str:
    """Name everything outside a spec that can change the bits of a result."""
    versions = (f"{package} {version(package)}" for package in ("evowalk", "numpy", "numba"))
    return ", ".join([*versions, f"{platform.machine()} {_processor_name()}"])


def checkpoint_entry(search: SearchRecord, state: dict[str, Any], steps: int, done: int) -> Entry:
    """Return a loop's state as the checkpoint of a search with so many commits and generations."""
    try:
        return Entry(Part.CHECKPOINT, search.number, steps, encode({"done": done, "state": state}))
    except TypeError as error:
        remedy = "list only numbers, text and arrays in `saved`, or override `state` and `restore`"
        raise InputError("algorithm", f"its state cannot be stored ({error}); {remedy}") from None


def as_latest(loop: Loop, generation: Generation) -> Generation:
    """Return a generation as a record's `latest`."""
    best = loop.progress.best_genome
    return replace(generation, best_genome=best, population=None, fitness=None, parents=None)
