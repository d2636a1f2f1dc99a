"""`search(checkpoint=FOLDER)`: a stored search that runs in this process, and can be resumed."""

import json
import logging
from contextlib import ExitStack, closing
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any

from ...core.errors import InputError
from ...core.execution.workers import Workers
from ...core.generation import Summary
from ...optimizers.loop import Loop
from ..migrations.specs import former_defaults, is_current
from ..recheck import without_stamps
from ..spec import SearchSpec
from ..stream import Source, Stream
from .codec import decode
from .entries import Part
from .higher_limits import LIMITS, extended
from .history import in_order
from .recheck import recheck_search
from .record import SearchRecord
from .restore import restore
from .retry import wait_a_while
from .runner import advance, this_platform
from .spec_comparison import first_difference
from .store import FILE_NAME, Store

# A folder holds one checkpointed search, under this request id.
_REQUEST_ID = "checkpoint"

_log = logging.getLogger("evowalk")


def checkpointed(
    spec: SearchSpec | None, folder: Path, workers: Workers, *, runs_ahead: bool = True
) -> Stream:
    """Start or resume the search in a folder. The stream gives its stored history, then new generations.

    However the stream ends, by an interrupt, an error or a full disk, the search can be resumed. With
    higher limits it goes on, even if it had finished.

    Args:
        spec: `None` stands for the search that the folder holds, and an omitted seed for its seed.
        runs_ahead: Whether quick generations may be made before the last has been read, to commit less often.

    Raises:
        InputError: The folder holds another search, or none to resume.
        StoreError: The folder is in use, or cannot be used.
    """
    nothing_to_resume = InputError(str(folder), "holds no search to resume; describe one to start it")
    if spec is None and not (folder / FILE_NAME).exists():
        raise nothing_to_resume
    with ExitStack() as held:
        store = held.enter_context(Store(folder))
        if search := store.find(SearchRecord, _REQUEST_ID):
            spec = _resumable(store, search, spec)
        elif spec is None:
            raise nothing_to_resume
        spec = spec.seeded()
        # Started first, so that a spec which cannot run does not take the folder.
        loop = spec.start(workers)
        held.enter_context(closing(loop.problem))
        if search:
            recheck_search(
                store, search, spec, loop.problem, f"the search in {folder}", "name another folder"
            )
            search = extended(store, search, spec, loop)
            _announce(search)
        else:
            search = store.create(SearchRecord(request_id=_REQUEST_ID), spec)
        generations = _generations(store, search, loop, held.pop_all(), runs_ahead)
    next(generations)  # Once it has begun, closing it lets go of what it holds.
    return Stream(spec, generations, lambda: _furthest(store.get(search.id, SearchRecord), loop))


def _furthest(search: SearchRecord, loop: Loop) -> Summary | None:
    """Sum up a search. If storing has failed, its loop has more than its record."""
    is_ahead = loop.evaluations > (search.summary.evaluations if search.summary else 0)
    return loop.summary(measured=False) if is_ahead else search.summary


def _resumable(store: Store, search: SearchRecord, asked: SearchSpec | None) -> SearchSpec:
    stored = store.spec(search, SearchSpec)
    if asked is None:
        return stored.loaded()
    if (unset := former_defaults(asked.algorithm)) and not is_current(_stored_fields(store, search)):
        asked = asked.replace(algorithm=asked.algorithm.replace(**unset))
    # The limits and the user's code have checks of their own.
    limits = {name: getattr(asked, name) for name in LIMITS}
    if field := first_difference(stored.model_copy(update=limits), asked, without_stamps):
        reason = f"differs from the search in {store.database.path.parent}"
        value: Any = without_stamps(stored)
        for name in field.split("."):
            value = value.get(name)
        had = "leaves it unset" if value is None else f"has {short_repr(value)}"
        raise InputError(field, f"{reason}, which {had}; resume with the same, or name another folder")
    return asked.model_copy(update={"seed": stored.seed}).accepted()


def _stored_fields(store: Store, search: SearchRecord) -> Any:
    entry = store.database.last(Part.SPEC, search.number)
    return json.loads(decode(entry.data)["spec"]) if entry else {}


def _announce(search: SearchRecord) -> None:
    if search.ended:
        return
    _log.info("Resuming from generation %d.", search.done)
    if search.platform not in (None, this_platform()):
        _log.warning("The checkpoint was made with %s; a rerun may give another history.", search.platform)


def _generations(store: Store, search: SearchRecord, loop: Loop, held: ExitStack, runs_ahead: bool) -> Source:
    with held:
        yield None  # type: ignore[misc]
        if not (search := store.resume(search)).ended:
            search = restore(store, search, loop, wait_a_while)
        yield from in_order(store, search)
        for committed in advance(store, search, loop, wait_a_while, runs_ahead=runs_ahead, extendable=True):
            yield from committed
        summary = store.get(search.id, SearchRecord).summary
        assert summary is not None
        return summary
