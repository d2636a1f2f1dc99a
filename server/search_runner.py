"""Checks a stored search, and runs it from its checkpoint."""

from contextlib import closing

from ..searches.recheck import runs_outside_code
from ..searches.spec import SearchSpec
from ..searches.store import SearchRecord
from ..searches.store.recheck import recheck_search
from ..searches.store.restore import restore
from ..searches.store.runner import advance
from .memory import largest_bytes, started
from .resources import Resources
from .scheduler import Slot
from .supervisor import JobRun
from .worker_processes import SearchOffloader


class SearchRunner:
    """The `JobRunner` for searches."""

    record = SearchRecord
    spec = SearchSpec

    def __init__(self, resources: Resources) -> None:
        self._resources, self._store = resources, resources.store

    def allow(self, spec: SearchSpec, *, is_stored: bool) -> None:
        self._resources.admission.check(spec, is_stored=is_stored)

    def recheck(self, job: SearchRecord, slot: Slot) -> None:
        if runs_outside_code(stored := self._store.spec(job, SearchSpec)):
            today = stored.loaded()
            with slot.working(), closing(today.start(slot.workers).problem) as problem:
                recheck_search(self._store, job, today, problem, f"search {job.id}", "create another")
            if today != stored:
                self._store.replace_spec(job, today)

    def accept(self, spec: SearchSpec, slot: Slot) -> SearchRecord:
        with started(spec, slot):
            return SearchRecord(external=spec.task.needs.caller)

    def run(self, spec: SearchSpec, run: JobRun) -> None:
        spec, (slot,) = spec.loaded(), run.slots
        if not (slot.reserved or run.job.external):
            run.reserve(largest_bytes([spec], slot))

        def wait(cause: Exception, waits: int) -> None:
            with slot.resting():
                run.wait(cause, waits)

        with slot.working(), closing((loop := spec.start(slot.workers)).problem):
            search = restore(self._store, self._store.get(run.job.id, SearchRecord), loop, wait)
            if search.external:
                return
            counted = search.latest.evaluations if search.latest else 0
            offload = SearchOffloader(self._resources.processes, spec, slot)
            for generations in advance(self._store, search, loop, wait, offload=offload):
                self._resources.metrics.evaluations.inc(generations[-1].evaluations - counted)
                counted = generations[-1].evaluations
                slot.pause()
