"""Checks a stored study, and runs its missing rows on the server's cores or on a Dask cluster."""

import json
from collections.abc import Generator
from contextlib import closing, suppress
from functools import partial
from typing import Any

from ..client.errors import BusyError
from ..core.errors import CancelledError
from ..core.execution.cluster import ClusterExecutor
from ..core.execution.executor import Executor
from ..core.execution.threads import Worker
from ..searches.recheck import runs_outside_code, stamps_by_field
from ..searches.store import StudyRecord
from ..searches.studies.backlog import Backlog
from ..searches.studies.batch import BatchRunner
from ..searches.studies.columns import Row
from ..searches.studies.journal import JobJournal
from ..searches.studies.recheck import recheck_rows
from ..searches.studies.results import run_missing
from ..searches.studies.spec import StudySpec
from .admission import refuse_external
from .memory import largest_bytes
from .resources import Resources
from .scheduler import Slot
from .supervisor import JobRun
from .worker_processes import WorkerProcesses

# What a study's search takes while it waits for its turn.
_WAITING_BYTES = 200


class StudyRunner:
    """The `JobRunner` for studies."""

    record = StudyRecord
    spec = StudySpec

    def __init__(self, resources: Resources) -> None:
        self._resources, self._store = resources, resources.store

    def allow(self, spec: StudySpec, *, is_stored: bool) -> None:
        for cell in spec.cells:
            self._resources.admission.check(cell.search, is_stored=is_stored)
            refuse_external(cell.search.loaded().task)

    def recheck(self, job: StudyRecord, slot: Slot) -> None:
        spec = self._store.spec(job, StudySpec)
        if not any(runs_outside_code(cell.search) for cell in spec.cells):
            return
        rows = (row | spec.heading(int(row["row"] or 0)) for row in JobJournal(self._store, job).rows())
        with slot.working():
            finished = (row for row in rows if not row.get("error"))
            recheck_rows(spec, finished, slot.workers, f"study {job.id}", "create another")
        # Its further rows are made by today's code, and say so.
        text = stored = spec.to_json()
        for cell in spec.cells:
            today = stamps_by_field(cell.search.loaded())
            for field, stamp in stamps_by_field(cell.search).items():
                text = text.replace(json.dumps(stamp)[1:], json.dumps(today[field])[1:])
        if text != stored:
            self._store.replace_spec(job, StudySpec.from_stored(json.loads(text)))

    def accept(self, spec: StudySpec, slot: Slot) -> StudyRecord:
        with slot.working():
            spec.check_runnable(slot.workers)
        slot.reserve(_WAITING_BYTES * spec.size + self._search_bytes(spec, slot))
        return StudyRecord(seed=spec.seed or 0, total=spec.size)

    def run(self, spec: StudySpec, run: JobRun) -> None:
        journal = JobJournal(self._store, study := self._store.running(run.job))
        done = (row["row"] for row in journal.rows())
        with closing(run_missing(spec, done, partial(self._run_rows, run))) as batches:
            for rows, progress in batches:
                if run.stopped.is_set():
                    raise CancelledError
                if rows:
                    self._store.note(study, seconds_left=progress.seconds_left)
                    # A cell's spec may be long, and the study has it.
                    journal.add([row | {"spec": None} for row in rows], run.wait)
                    self._resources.metrics.evaluations.inc(
                        sum(int(row.get("evaluations") or 0) for row in rows)
                    )
                    self._resources.metrics.failures.labels("row").inc(
                        sum(bool(row.get("error")) for row in rows)
                    )

    def _run_rows(self, run: JobRun, spec: StudySpec, rows: list[int]) -> Generator[list[Row], None, None]:
        first, waiting = run.slots[0], _WAITING_BYTES * spec.size
        if not first.reserved:
            run.reserve(waiting + self._search_bytes(spec, first))
        backlog = Backlog(spec, rows)
        if cluster := self._resources.settings.cluster_now():
            return backlog.run(
                ClusterExecutor(cluster, lambda cause: self._store.note(run.job, waiting_for=cause))
            )
        with suppress(BusyError):  # The more cores the better, but one is enough.
            while len(run.slots) < min(self._resources.scheduler.cores, len(rows)):
                run.slots.append(
                    run.held.enter_context(self._resources.scheduler.admit(size=first.reserved - waiting))
                )

        def new_worker(number: int) -> Worker:
            return _ScheduledWorker(run.slots[number], backlog.runner, self._resources.processes)

        return backlog.run(Executor(new_worker, len(run.slots)))

    def _search_bytes(self, spec: StudySpec, slot: Slot) -> int:
        return (
            0
            if self._resources.settings.cluster_now()
            else largest_bytes([cell.search for cell in spec.cells], slot)
        )


class _ScheduledWorker(Worker):
    """Runs a study's batches in a slot's turns on the server's cores."""

    def __init__(self, slot: Slot, runner: BatchRunner, processes: WorkerProcesses) -> None:
        self._slot, self._runner, self._processes = slot, runner, processes
        super().__init__()

    def stop(self, error: BaseException | None = None) -> None:
        super().stop(error)
        self._slot.cancel()

    def _run(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        (batch,), slot = arguments, self._slot
        with slot.working():
            return self._processes.run_batch(self._runner, batch) or self._runner.run(batch, slot.workers)
