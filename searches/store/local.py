"""A search in this process that can be interrupted and resumed."""

import logging
import math
from contextlib import ExitStack, closing
from pathlib import Path

from ...core.arrays import as_scores
from ...core.errors import InputError
from ...core.functions import stamps_of
from ...core.workers import Workers
from ...optimizers.loop import Loop
from ..spec import SearchSpec
from ..stream import Source, Stream
from .errors import DamagedError
from .extension import LIMITS, extended
from .history import read
from .record import SearchRecord
from .restoring import restore
from .runner import advance, this_platform
from .specs import first_difference
from .store import FILE_NAME, Store
from .waiting import wait_a_while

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
            _check_function(store, search, spec, loop)
            search = extended(store, search, spec, loop)
            _announce(search)
        else:
            search = store.create(SearchRecord(request_id=_REQUEST_ID), spec)
        generations = _generations(store, search, loop, held.pop_all(), runs_ahead)
    next(generations)  # Once it has begun, closing it lets go of what it holds.
    return Stream(spec, generations, lambda: store.get(search.id, SearchRecord).summary)


def _resumable(store: Store, search: SearchRecord, asked: SearchSpec | None) -> SearchSpec:
    stored = store.spec(search, SearchSpec).loaded(same_code=True)
    if asked is None:
        return stored
    # Limits and functions have checks of their own. A function may have been mended.
    task = stored.task
    if task.named_functions():
        task = task.model_copy(update=asked.task.named_functions())
    limits = {name: getattr(asked, name) for name in LIMITS}
    if field := first_difference(stored.model_copy(update={"task": task, **limits}), asked):
        raise _differs(store, field)
    return asked.model_copy(update={"seed": stored.seed}).accepted()


def _announce(search: SearchRecord) -> None:
    if search.ended:
        return
    _log.info("Resuming from generation %d.", search.done)
    if search.platform not in (None, this_platform()):
        _log.warning("The checkpoint was made with %s; a rerun may give another history.", search.platform)


def _check_function(store: Store, search: SearchRecord, spec: SearchSpec, loop: Loop) -> None:
    """Refuse a function whose code or data have changed, unless it gives the best genome its fitness."""
    if stamps_of(store.spec(search, SearchSpec).task) == stamps_of(spec.task):
        return
    found = search.summary
    if found and found.best_genome is not None and search.best_fitness is not None and not loop.problem.noisy:
        [fitness] = as_scores(loop.problem.evaluate(found.best_genome[None].copy()), 1)["fitness"]
        if not math.isclose(fitness, found.best_fitness):
            raise _differs(store, "task.function")
    elif search.reached_its_end:
        raise _differs(store, "task.function")
    elif found:
        _log.warning("The function has changed since the checkpoint, whose evaluations are used unchecked.")


def _differs(store: Store, field: str) -> InputError:
    reason = f"differs from the search in {store.database.path.parent}"
    return InputError(field, f"{reason}; resume with the same settings, or name another folder")


def _generations(store: Store, search: SearchRecord, loop: Loop, held: ExitStack, runs_ahead: bool) -> Source:
    with held:
        yield None  # type: ignore[misc]
        if not (search := store.resume(search)).ended:
            search = restore(store, search, loop, wait_a_while)
        index = 0
        while index < search.done:
            if not (stored := read(store, search, index)):
                raise DamagedError(f"generation {index} was lost to damage; start anew in another folder")
            index += len(stored)
            yield from stored
        for committed in advance(store, search, loop, wait_a_while, runs_ahead=runs_ahead, extendable=True):
            yield from committed
        summary = store.get(search.id, SearchRecord).summary
        assert summary is not None
        return summary
