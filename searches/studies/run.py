"""Runs a study on this machine or on a Dask cluster."""

import logging
from collections.abc import Callable, Generator
from os import PathLike
from typing import Any

from ...core.errors import InputError
from ...core.execution.cluster import ClusterExecutor
from ...core.execution.executor import Executor, on_threads
from ...core.execution.payload import CodeError
from ...core.execution.processes import ProcessWorker
from ...core.execution.threads import Worker
from ...core.execution.workers import Workers
from ..progress import Show
from ..recheck import runs_outside_code
from .backlog import Backlog
from .results import gather
from .spec import StudyLike, StudySpec, files_named, study_from_arguments
from .table import Row, StudyTable


def study(
    spec: StudyLike = None,
    *,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: Any = None,
    progress: bool | Show | None = True,
    **fields: Any,
) -> StudyTable:
    """Run every search of a study, and return a row for each. Where they run never changes the table.

    A search that raises an error gives a row that says so, and the others go on.

    Args:
        spec: A `StudySpec`, a dict of its fields, or the path of a TOML file.
        output: The CSV file to write. Rows are kept beside it as they finish, and the same call resumes.
        overwrite: Start again, and in the end replace `output`. Otherwise another study's is refused.
        workers: How many cores to use; by default, all.
        cluster: The address of a Dask scheduler, or a client of it, whose workers then do the work.
        progress: Whether to show a bar in a terminal or a notebook. Or a function, which gets a `Progress` at
            least once a second, on the caller's thread. An exception from it stops the study.
        fields: `search`, `grid`, `replicates` or `seed`, in place of those in `spec`.

    Raises:
        InputError: Names the field at fault, before any search has run.
        BaseException: Whatever stops a study, Ctrl-C included, has the finished rows as its `result`.
    """
    if workers is not None and cluster is not None:
        raise InputError("workers", "a cluster brings its own; give workers or cluster, not both")
    try:
        cores = Workers(workers).threads
    except InputError as error:
        raise InputError("workers", error.reason) from None
    inputs = files_named(spec, fields)
    spec = study_from_arguments(spec, fields)

    def run_rows(seeded: StudySpec, rows: list[int]) -> Generator[list[Row], None, None]:
        seeded.check_runnable(Workers(1), new=len(rows) == seeded.size)
        if cluster is not None:
            return Backlog(seeded, rows).run(ClusterExecutor(cluster))
        count = max(1, min(cores, len(rows)))
        backlog = Backlog(seeded, rows, cores // count)
        # A task with processes of its own spreads over the cores by itself.
        if any(cell.search.task.needs.processes for cell in seeded.cells):
            return backlog.run(on_threads(count))
        # With a thread, a small study waits for no process. But users' code may crash, or never return.
        has_thread = cores == 1 or not any(runs_outside_code(cell.search) for cell in seeded.cells)
        return backlog.run(
            Executor(lambda slot: Worker() if has_thread and not slot else _ProcessOrThread(), count)
        )

    return gather(spec, run_rows, output, overwrite, progress, inputs)


class _ProcessOrThread(ProcessWorker):
    """Makes its calls on its thread if its process cannot run the user's code."""

    _has_failed = False

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if not self._has_failed:
            try:
                return super()._run(function, arguments)
            except CodeError as error:
                logging.getLogger("evowalk").warning("Your code runs in this process instead: %s.", error)
                self._has_failed = True
        return Worker._run(self, function, arguments)
