"""Runs stored searches, each on a thread of its own that takes turns on the cores."""

import logging
import threading
from contextlib import ExitStack, suppress
from time import monotonic

from ..client.errors import ForbiddenError
from ..core.errors import CancelledError
from ..searches.spec import SearchSpec
from ..searches.store import NotFoundError, SearchRecord, Store, run_stored
from .admission import Admission, is_external
from .live import started
from .logs import log
from .scheduler import Job, Scheduler

# A search stops at its next pause, unless it is compiling.
_RELEASE_SECONDS = 0.5


class DurableSearches:
    """Starts, resumes and stops the searches in a store."""

    def __init__(self, store: Store, scheduler: Scheduler) -> None:
        self._store = store
        self._scheduler = scheduler
        self._running: dict[str, tuple[Job, threading.Thread]] = {}

    def create(self, spec: SearchSpec, request_id: str) -> SearchRecord:
        """Store and start a search, or return the one that `request_id` made earlier."""
        external = is_external(spec.task)
        if request_id and self._store.find(request_id):
            return self._store.create(spec, request_id, external=external)[0]
        with ExitStack() as unless_launched:
            job = unless_launched.enter_context(self._scheduler.admit())
            # A spec that cannot run is refused now, and not stored to fail later.
            with started(spec.seeded(), job):
                pass
            record, created = self._store.create(spec, request_id, external=external)
            if created:
                log("search created", search=record.id, task=spec.task.kind, algorithm=spec.algorithm.kind)
            if created and not external:
                self._launch(record.id, job)
                unless_launched.pop_all()
        return record

    def resume(self, admission: Admission) -> None:
        """Go on with each unfinished search. One that the operator no longer allows stays as it is."""
        for record in self._store.unfinished():
            if record.external:
                continue
            try:
                admission.check(record.spec.task)
            except ForbiddenError as error:
                log("search not resumed", logging.WARNING, search=record.id, reason=str(error))
            else:
                log("search resumed", search=record.id, generations=record.generations)
                self._launch(record.id, self._scheduler.admit(promised=True))

    def cancel(self, search_id: str) -> SearchRecord:
        """End a search, and keep its generations."""
        record = self._store.cancel(search_id)
        self._release(search_id)
        return record

    def delete(self, search_id: str) -> None:
        """End a search, and remove it."""
        self._store.delete(search_id)
        self._release(search_id)
        log("search deleted", search=search_id)

    def join(self, seconds: float) -> None:
        """Give the searches of a closed scheduler this long to store their progress."""
        deadline = monotonic() + seconds
        for _, thread in list(self._running.values()):
            thread.join(max(0, deadline - monotonic()))

    def _release(self, search_id: str) -> None:
        """Free the search's place in the queue, so that the caller's next search can take it."""
        if running := self._running.get(search_id):
            job, thread = running
            job.cancel()
            thread.join(_RELEASE_SECONDS)

    def _launch(self, search_id: str, job: Job) -> None:
        # A daemon, so that a search that is compiling cannot delay the exit: it resumes from its checkpoint.
        thread = threading.Thread(target=self._run, args=(search_id, job), name=search_id, daemon=True)
        self._running[search_id] = job, thread
        thread.start()

    def _run(self, search_id: str, job: Job) -> None:
        try:
            with suppress(CancelledError, NotFoundError), job, job.working():
                run_stored(self._store, search_id, job.workers)
                record = self._store.get(search_id)
                failure = record.failure and record.failure.message
                event = "search ended" if record.ended else "search suspended"
                log(event, search=search_id, state=record.state.name, failure=failure)
        finally:
            del self._running[search_id]
