"""How a stored study runs. See `supervisor.Work`."""

import json
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..client.errors import BusyError
from ..core.errors import CancelledError
from ..core.execution.cluster import ClusterExecutor
from ..core.execution.executor import Executor
from ..core.execution.threads import Worker
from ..searches.recheck import runs_outside_code, stamps_by_field
from ..searches.store import Store, StudyRecord
from ..searches.store.waiting import patiently
from ..searches.studies.backlog import Backlog
from ..searches.studies.batch import BatchRunner
from ..searches.studies.recheck import recheck_rows
from ..searches.studies.results import Pace
from ..searches.studies.spec import StudySpec
from ..searches.studies.stored import add_rows, stored_rows
from .admission import Admission, refuse_external
from .helpers import Helpers
from .memory import largest_bytes
from .metrics import Metrics
from .scheduler import Share
from .settings import ServerSettings
from .supervisor import Attempt

# What a study's search takes while it waits for its turn.
_WAITING_BYTES = 200


@dataclass
class StudyWork:
    """Runs a study's missing rows, on the cores that searches use too or on a Dask cluster."""

    record = StudyRecord
    spec = StudySpec

    store: Store
    admission: Admission
    metrics: Metrics
    helpers: Helpers
    settings: ServerSettings

    def allow(self, spec: StudySpec, *, is_stored: bool) -> None:
        for cell in spec.cells:
            self.admission.check(cell.search, is_stored=is_stored)
            refuse_external(cell.search.loaded().task)

    def recheck(self, job: StudyRecord, share: Share) -> None:
        spec = self.store.spec(job, StudySpec)
        if not any(runs_outside_code(cell.search) for cell in spec.cells):
            return
        rows = (row | spec.heading(int(row["row"] or 0)) for row, _ in stored_rows(self.store, job))
        with share.working():
            finished = (row for row in rows if not row.get("error"))
            recheck_rows(spec, finished, share.workers, f"study {job.id}", "create another")
        # Its further rows are made by today's code, and say so.
        text = stored = spec.to_json()
        for cell in spec.cells:
            today = stamps_by_field(cell.search.loaded())
            for field, stamp in stamps_by_field(cell.search).items():
                text = text.replace(json.dumps(stamp)[1:], json.dumps(today[field])[1:])
        if text != stored:
            self.store.replace_spec(job, StudySpec.from_stored(json.loads(text)))

    def accept(self, spec: StudySpec, share: Share) -> StudyRecord:
        with share.working():
            spec.check_runnable(share.workers)
        share.reserve(_WAITING_BYTES * spec.size + self._search_bytes(spec, share))
        return StudyRecord(seed=spec.seed or 0, total=spec.size)

    def run(self, spec: StudySpec, attempt: Attempt) -> None:
        cluster, study = self.settings.cluster_now(), self.store.running(attempt.job)
        first, waiting = attempt.shares[0], _WAITING_BYTES * spec.size
        if not first.reserved:
            attempt.reserve(waiting + self._search_bytes(spec, first))
        missing = set(range(spec.size)) - {row["row"] for row, _ in stored_rows(self.store, study)}
        # The more cores the better, but one is enough.
        with suppress(BusyError):
            while not cluster and len(attempt.shares) < min(attempt.scheduler.cores, len(missing)):
                share = attempt.scheduler.admit(size=first.reserved - waiting)
                attempt.shares.append(attempt.held.enter_context(share))
        backlog, pace = Backlog(spec, missing), Pace(study.done, spec.size)

        def note(cause: str) -> None:
            self.store.note(study, waiting_for=cause)

        def new_worker(slot: int) -> Worker:
            return _ScheduledWorker(attempt.shares[slot], backlog.runner, self.helpers)

        executor = ClusterExecutor(cluster, note) if cluster else Executor(new_worker, len(attempt.shares))
        with closing(backlog.run(executor)) as batches:
            for rows in batches:
                if attempt.stopped.is_set():
                    raise CancelledError
                if rows:
                    left = pace.progress(study.done + len(rows)).seconds_left
                    study = patiently(partial(add_rows, self.store, study, rows, left), attempt.wait)
                    self.metrics.evaluations.inc(sum(int(row.get("evaluations") or 0) for row in rows))
                    self.metrics.failures.labels("row").inc(sum(bool(row.get("error")) for row in rows))

    def _search_bytes(self, spec: StudySpec, share: Share) -> int:
        return (
            0 if self.settings.cluster_now() else largest_bytes([cell.search for cell in spec.cells], share)
        )


class _ScheduledWorker(Worker):
    """Runs a study's batches in a share's turns on the server's cores."""

    def __init__(self, share: Share, runner: BatchRunner, helpers: Helpers) -> None:
        self._share, self._runner, self._helpers = share, runner, helpers
        super().__init__()

    def stop(self, error: BaseException | None = None) -> None:
        super().stop(error)
        self._share.cancel()

    def _run(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        (batch,), share = arguments, self._share
        with share.working():
            return self._helpers.run_batch(self._runner, batch) or self._runner.run(batch, share.workers)
