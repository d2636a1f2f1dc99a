"""Starts, resumes and stops stored jobs. Each has a thread of its own, which takes turns on the cores."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any, Protocol

from grpc import ServicerContext as Context

from ..client.errors import BusyError
from ..core.errors import CancelledError, EvowalkError
from ..core.notices import copied_notices
from ..core.registry import as_task_error
from ..searches.job_description import described
from ..searches.recheck import CodeChangedError
from ..searches.store import DamagedError, Failure, Job, JobStateError, NotFoundError, Store
from ..searches.store.names import checked_labels, checked_name
from ..searches.store.retry import retry_while_full
from ..searches.store.store import JobT
from .logs import log
from .resources import Resources
from .scheduler import Slot

# A job stops at its next pause, unless it is compiling.
_RELEASE_SECONDS = 0.5
_RETRY_SECONDS = 0.5


class JobRun:
    """One run of a job in this process, from its start or resumption until it stops.

    Attributes:
        slots: Its places in the scheduler; at least one.
        held: Releases them.
    """

    job: Any
    thread: threading.Thread

    def __init__(self, resources: Resources, *, already_accepted: bool = False) -> None:
        self.held = ExitStack()
        self.stopped = threading.Event()
        slot = resources.scheduler.admit(already_accepted=already_accepted)
        self.slots = [self.held.enter_context(slot)]
        self._store = resources.store

    def stop(self) -> None:
        """From another thread, make the work raise `CancelledError`."""
        self.stopped.set()
        for slot in self.slots:
            slot.cancel()

    @contextmanager
    def tied_to(self, context: Context) -> Iterator[None]:
        """Stop the run if a caller leaves during the block. The block then raises `CancelledError`."""
        lock, is_tied = threading.Lock(), True

        def on_call_end() -> None:
            with lock:
                if is_tied:
                    self.stop()

        context.add_callback(on_call_end)
        if not context.is_active():
            self.stop()
        yield
        with lock:
            is_tied = False
        if self.stopped.is_set():
            raise CancelledError("the caller has left")

    def wait(self, cause: Exception, waits: int) -> None:
        """Show why the job cannot go on, and return when it is time to try again."""
        if self._store.running(self.job).waiting_for != str(cause):
            _note_waiting(self._store, self.job, cause, logging.DEBUG if waits else logging.WARNING)
        if self.stopped.wait(_RETRY_SECONDS):
            raise CancelledError

    def reserve(self, size: int) -> None:
        """Wait until the first slot has this much memory set aside."""
        retry_while_full(partial(self.slots[0].reserve, size), self.wait, BusyError)
        self._store.note(self.job, waiting_for="")


class JobRunner(Protocol):
    """How one kind of job is checked and run. `record` and `spec` are the classes that it is stored as."""

    record: Any
    spec: Any

    def allow(self, spec: Any, *, is_stored: bool) -> None:
        """Raise unless the operator allows all that a spec runs."""

    def recheck(self, job: Any, slot: Slot) -> None:
        """Raise `CodeChangedError` unless today's code gives what a job has stored."""

    def accept(self, spec: Any, slot: Slot) -> Any:
        """Return the record of a new job, with memory reserved. Refuse one that could only fail."""

    def run(self, spec: Any, run: JobRun) -> None:
        """Go on with a job, until it ends or needs a client."""


class Supervisor:
    """Runs every unfinished job of the store. An error in one job fails only that job."""

    def __init__(self, resources: Resources, runners: Iterable[JobRunner]) -> None:
        self._resources, self._store = resources, resources.store
        self._runners = {runner.record: runner for runner in runners}
        self._runs: dict[str, JobRun] = {}
        # Held while a job starts or stops, so that it never runs twice.
        self._lock = threading.Lock()

    def create(self, kind: type[JobT], spec: Any, request: Any, context: Context) -> JobT:
        """Store and start the job of a request, or return the one that its `request_id` made earlier."""
        runner, seeded, request_id = self._runners[kind], spec.seeded(), request.request_id
        name, labels = checked_name(request.name), checked_labels(request.labels)
        find = partial(self._store.find, kind, request_id, spec, name=name, labels=labels)
        with self._lock:
            if job := find():
                return job
            self._store.check_name_is_free(name)  # Now, since accepting a job may mean compiling it.
        runner.allow(spec, is_stored=False)
        with (run := JobRun(self._resources)).held:
            notices: list[str] = []
            with run.tied_to(context), copied_notices(notices.append):
                draft = runner.accept(seeded, run.slots[0])
            draft = replace(draft, notices=draft.notices_with(*notices))
            draft = replace(draft, request_id=request_id, name=name, labels=labels, **described(spec))
            with self._lock:
                if not (job := find()):
                    job = self._store.create(draft, seeded)
                    _log_job(job, "created")
                    if not job.external:
                        self._launch(job, run)
        return job

    def resume(self, job: JobT, context: Context) -> JobT:
        """Go on with a job, if it was cancelled or has failed."""
        if not job.resumable:
            return job
        runner = self._runners[type(job)]
        runner.allow(self._store.spec(job, runner.spec), is_stored=True)
        with (run := JobRun(self._resources)).held:
            with run.tied_to(context), self._keeping_notices(job):
                runner.recheck(job, run.slots[0])
                if job.external:  # This only restores it, so the caller learns at once if that fails.
                    run.job = job
                    runner.run(self._store.spec(job, runner.spec), run)
            with self._lock:
                if self._store.get(job.id, Job).resumable:
                    _log_job(job := self._store.resume(job), "resumed", done=job.done)
                    if not job.external:
                        self._launch(job, run)
        return self._store.get(job.id, type(job))

    def resume_all(self) -> None:
        """Go on with each job that a stop or a crash interrupted, oldest first."""
        for job in reversed([job for job in self._store.jobs(Job) if not job.ended]):
            runner = self._runners[type(job)]
            try:
                runner.allow(self._store.spec(job, runner.spec), is_stored=True)
                if job.external:  # Now, before its client can ask. This evaluates nothing.
                    admitted = self._resources.scheduler.admit(already_accepted=True)
                    with admitted as slot, self._keeping_notices(job):
                        runner.recheck(job, slot)
            except (DamagedError, CodeChangedError) as error:
                self._fail(job, error)
            except EvowalkError as error:  # It waits for a start with other settings.
                _note_waiting(self._store, job, error, logging.WARNING)
            else:
                if job.in_doubt or not job.external:
                    _log_job(job, "resumed", done=job.done)
                    with self._lock:
                        self._launch(job, JobRun(self._resources, already_accepted=True), not job.external)

    def cancel(self, job: JobT) -> JobT:
        """End a job, and keep what it has stored."""
        with self._lock:
            job, run = self._store.cancel(job), self._runs.get(job.id)
        _release(run)
        return job

    def delete(self, job: Job) -> None:
        """End a job, and remove it."""
        self._store.delete(job)
        _release(self._runs.get(job.id))
        _log_job(job, "deleted")

    def suspend_all(self) -> None:
        """Stop every job, to be resumed at the next start."""
        for run in list(self._runs.values()):
            run.stop()

    def join(self, seconds: float) -> None:
        """Give the jobs this long to stop."""
        self.suspend_all()
        deadline = monotonic() + seconds
        for run in list(self._runs.values()):
            run.thread.join(max(0, deadline - monotonic()))

    def _launch(self, job: Job, run: JobRun, recheck: bool = False) -> None:
        run.job, earlier = job, self._runs.get(job.id)
        run.held = run.held.pop_all()  # From here on its thread holds them.
        # A daemon, so that a job that is compiling cannot delay the exit.
        run.thread = threading.Thread(
            target=self._run, args=(run, earlier, recheck), name=job.id, daemon=True
        )
        run.thread.start()
        self._runs[job.id] = run

    def _run(self, run: JobRun, earlier: JobRun | None, recheck: bool) -> None:
        job, runner = run.job, self._runners[type(run.job)]
        with suppress(NotFoundError), run.held, self._keeping_notices(job):
            if earlier:
                earlier.thread.join()
            try:
                with suppress(CancelledError, NotFoundError, JobStateError):
                    if recheck:
                        runner.recheck(job, run.slots[0])
                    runner.run(self._store.spec(job, runner.spec), run)
                job = self._store.get(job.id, Job)
                _log_job(job, job.state if job.ended else "suspended")
            except CodeChangedError as error:  # It waits for a start with the earlier code.
                _note_waiting(self._store, job, error, logging.WARNING)
            except (Exception, SystemExit) as error:
                # Whatever breaks while it is being stopped is no fault of the job.
                if not (run.stopped.is_set() or isinstance(error, NotFoundError)):
                    self._fail(job, error)
        with self._lock:
            if self._runs.get(job.id) is run:
                del self._runs[job.id]

    def _keeping_notices(self, job: Job) -> AbstractContextManager[None]:
        return copied_notices(partial(self._store.add_notice, job))

    def _fail(self, job: Job, error: Any) -> None:
        error = as_task_error(error)
        bug = None if isinstance(error, EvowalkError) else error
        _log_job(job, "failed", logging.ERROR if bug else logging.WARNING, error=bug, reason=str(error))
        self._resources.metrics.failures.labels(job.kind).inc()
        self._store.fail(job, Failure.of(error))


def _release(run: JobRun | None) -> None:
    """Free a job's place in the queue, so that the caller's next job can take it."""
    if run:
        run.stop()
        run.thread.join(_RELEASE_SECONDS)


def _note_waiting(store: Store, job: Job, cause: Exception, level: int) -> None:
    _log_job(job, "waiting", level, reason=str(cause))
    store.note(job, waiting_for=str(cause))


def _log_job(job: Job, event: str, level: int = logging.INFO, **fields: Any) -> None:
    named: dict[str, Any] = {job.kind: job.id}
    log(f"{job.kind} {event}", level, **named, **fields)
