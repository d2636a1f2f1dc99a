"""How a stored search runs. See `supervisor.Work`."""

from contextlib import closing
from dataclasses import dataclass

from ..searches.recheck import runs_outside_code
from ..searches.spec import SearchSpec
from ..searches.store import SearchRecord, Store
from ..searches.store.recheck import recheck_search
from ..searches.store.restoring import restore
from ..searches.store.runner import advance
from .admission import Admission
from .helpers import Help, Helpers
from .memory import largest_bytes, started
from .metrics import Metrics
from .scheduler import Share
from .supervisor import Attempt


@dataclass
class SearchWork:
    """Advances a search from its checkpoint."""

    record = SearchRecord
    spec = SearchSpec

    store: Store
    admission: Admission
    metrics: Metrics
    helpers: Helpers

    def allow(self, spec: SearchSpec, *, is_stored: bool) -> None:
        self.admission.check(spec, is_stored=is_stored)

    def recheck(self, job: SearchRecord, share: Share) -> None:
        if runs_outside_code(stored := self.store.spec(job, SearchSpec)):
            today = stored.loaded()
            with share.working(), closing(today.start(share.workers).problem) as problem:
                recheck_search(self.store, job, today, problem, f"search {job.id}", "create another")
            if today != stored:
                self.store.replace_spec(job, today)

    def accept(self, spec: SearchSpec, share: Share) -> SearchRecord:
        with started(spec, share):
            return SearchRecord(external=spec.task.needs.caller)

    def run(self, spec: SearchSpec, attempt: Attempt) -> None:
        spec, (share,) = spec.loaded(), attempt.shares
        if not (share.reserved or attempt.job.external):
            attempt.reserve(largest_bytes([spec], share))

        def wait(cause: Exception, waits: int) -> None:
            with share.resting():
                attempt.wait(cause, waits)

        with share.working(), closing((loop := spec.start(share.workers)).problem):
            search = restore(self.store, self.store.get(attempt.job.id, SearchRecord), loop, wait)
            if search.external:
                return
            counted = search.latest.evaluations if search.latest else 0
            elsewhere = Help(self.helpers, spec, share)
            for generations in advance(self.store, search, loop, wait, elsewhere=elsewhere):
                self.metrics.evaluations.inc(generations[-1].evaluations - counted)
                counted = generations[-1].evaluations
                share.pause()
