"""Drives a store's searches as a server would, without one."""

from contextlib import closing, suppress

from evowalk.core.errors import CancelledError
from evowalk.core.execution.workers import Workers
from evowalk.searches.result import Result
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import SearchRecord, runner
from evowalk.searches.store.history import read
from evowalk.searches.store.restore import restore
from evowalk.searches.store.retry import never_wait


def create(store, spec):
    return store.create(SearchRecord(external=spec.task.needs.caller), spec)


def run_stored(store, search, workers=None):
    """Run a search until it ends, needs a client, or its workers ask for a shutdown."""
    loop = store.spec(search, SearchSpec).start(workers or Workers(1))
    with closing(loop.problem), suppress(CancelledError):
        search = restore(store, store.get(search.id, SearchRecord), loop)
        if not search.external:
            list(runner.advance(store, search, loop, never_wait))
    return store.get(search.id, SearchRecord)


def history(store, search, start=0):
    generations = []
    while block := read(store, search, start + len(generations)):
        generations += block
    return generations


def stored(store, search):
    return Result.of(
        store.spec(search, SearchSpec), store.get(search.id, SearchRecord).summary, history(store, search)
    )
