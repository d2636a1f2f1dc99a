"""Runs stored studies, on the cores that searches use too or on a Dask cluster."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace

from ..client.errors import BusyError
from ..core.errors import CancelledError
from ..searches.store import Failure, NotFoundError
from ..searches.studies.backlog import Backlog
from ..searches.studies.batch import Job as SearchJob
from ..searches.studies.batch import run_batch
from ..searches.studies.cluster import run_on_cluster
from ..searches.studies.local import run_on
from ..searches.studies.results import Pace
from ..searches.studies.spec import StudySpec
from ..searches.studies.stored import RESUMABLE, StudyRecord, StudyStore
from .admission import Admission, refuse_external
from .live import population_bytes
from .logs import log
from .scheduler import Job, Scheduler

# What a search takes while it waits for its turn.
_WAITING_BYTES = 200


@dataclass
class _Run:
    """A study at work, with a job for each core that it may use."""

    jobs: list[Job]
    seconds_left: float | None = None


class _Share:
    """A `Runner` that takes turns on the server's cores."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def prepare(self) -> None:
        pass

    def run(self, batch: list[SearchJob]) -> list[SearchJob]:
        with self._job.working():
            return run_batch(batch, self._job.workers)

    def cancel(self) -> None:
        self._job.cancel()


class DurableStudies:
    """Starts, resumes and stops the studies in a store.

    Args:
        cluster: The address of the Dask scheduler that runs them, if any.
    """

    def __init__(
        self, store: StudyStore, scheduler: Scheduler, admission: Admission, cluster: str | None
    ) -> None:
        self._store = store
        self._scheduler = scheduler
        self._admission = admission
        self._cluster = cluster
        self._runs: dict[str, _Run] = {}
        # Held while a study starts or stops, so that it never runs twice.
        self._lock = threading.Lock()

    def create(self, spec: StudySpec, request_id: str) -> StudyRecord:
        """Store and start a study, or return the one that `request_id` made earlier."""
        if record := self._store.find(spec, request_id):
            return self.timed(record)
        with ExitStack() as unless_launched:
            jobs = self._admit(spec, unless_launched)
            with self._lock:
                if record := self._store.find(spec, request_id):
                    return record
                record = self._store.create(spec, request_id)
                self._launch(record.id, spec.seeded(record.seed), jobs, unless_launched)
        log("study created", study=record.id, searches=record.total)
        return record

    def resume(self, study_id: str) -> StudyRecord:
        """Go on with a study, if it was cancelled or has failed."""
        if self._store.get(study_id).state in RESUMABLE:
            spec = self._store.spec(study_id)
            with ExitStack() as unless_launched:
                jobs = self._admit(spec, unless_launched)
                with self._lock:
                    if self._store.set_running(study_id):
                        self._launch(study_id, spec, jobs, unless_launched)
            log("study resumed", study=study_id)
        return self.timed(self._store.get(study_id))

    def resume_all(self) -> None:
        """Go on with each study that a stop or a crash interrupted."""
        for record in self._store.unfinished():
            with self._failing(record.id), ExitStack() as unless_launched:
                spec = self._store.spec(record.id)
                self._launch(
                    record.id, spec, self._admit(spec, unless_launched, promised=True), unless_launched
                )
                log("study resumed", study=record.id, done=record.done)

    def cancel(self, study_id: str) -> StudyRecord:
        """End a study, and keep its rows."""
        with self._lock:
            self._store.cancel(study_id)
            self._stop(study_id)
        return self._store.get(study_id)

    def delete(self, study_id: str) -> None:
        """End a study, and remove it."""
        self.cancel(study_id)
        self._store.delete(study_id)
        log("study deleted", study=study_id)

    def suspend_all(self) -> None:
        """Stop every study, to be resumed at the next start."""
        with self._lock:
            for study_id in list(self._runs):
                self._stop(study_id)

    def timed(self, record: StudyRecord) -> StudyRecord:
        """Return a record with the time that its study has left."""
        run = self._runs.get(record.id)
        return replace(record, seconds_left=run.seconds_left) if run and not record.ended else record

    def _admit(self, spec: StudySpec, held: ExitStack, *, promised: bool = False) -> list[Job]:
        """Refuse a study that may not or cannot run. Otherwise return a job for each core that it may use."""
        for cell in spec.cells:
            self._admission.check(cell.search.task)
            refuse_external(cell.search.task)
        first = held.enter_context(self._scheduler.admit(promised=promised))
        size = 0
        # What was accepted earlier is not checked again, so that a restart need not wait for compiling.
        if not promised:
            with first.working():
                spec.check_runnable(first.workers)
                size = max(population_bytes(cell.search, cell.search.task.genes) for cell in spec.cells)
            first.reserve(_WAITING_BYTES * spec.size + (0 if self._cluster else size))
        jobs = [first]
        # The more cores the better, but one is enough.
        with suppress(BusyError):
            while not self._cluster and len(jobs) < min(self._scheduler.cores, spec.size):
                job = held.enter_context(self._scheduler.admit())
                job.reserve(size)
                jobs.append(job)
        return jobs

    def _launch(self, study_id: str, spec: StudySpec, jobs: list[Job], held: ExitStack) -> None:
        self._runs[study_id] = run = _Run(jobs)
        arguments = (study_id, spec, run, held.pop_all())
        threading.Thread(target=self._work, args=arguments, name=study_id, daemon=True).start()

    def _stop(self, study_id: str) -> None:
        if run := self._runs.pop(study_id, None):
            for job in run.jobs:
                job.cancel()

    def _work(self, study_id: str, spec: StudySpec, run: _Run, held: ExitStack) -> None:
        with held, self._failing(study_id):
            backlog = Backlog(spec, self._store.missing(study_id))
            pace = Pace(spec.size - backlog.unfinished, spec.size)
            if self._cluster:
                batches = run_on_cluster(self._cluster, backlog)
            else:
                batches = run_on([_Share(job) for job in run.jobs], backlog)
            with closing(batches):
                for rows in batches:
                    with self._lock:
                        # Once it is cancelled, a resumed run may be making these rows again.
                        run.jobs[0].pause()
                        if rows:
                            record = self._store.add(study_id, rows)
                            run.seconds_left = pace.progress(record.done).seconds_left
                            if record.ended:
                                del self._runs[study_id]
                                log("study finished", study=study_id)
                                return

    @contextmanager
    def _failing(self, study_id: str) -> Iterator[None]:
        """Let an error fail this study alone."""
        try:
            yield
        except (CancelledError, NotFoundError):
            pass
        except Exception as error:
            log("study failed", logging.WARNING, error=error, study=study_id)
            with self._lock:
                self._store.fail(study_id, Failure.of(error))
                self._stop(study_id)
