"""Runs the rows that a study still lacks, reports the progress, and gathers the table."""

import logging
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any, TypeAlias

from ..progress import Show, reporting
from .columns import sealed
from .output import Output
from .spec import StudySpec
from .table import Row, StudyTable

# Runs at least the given rows of a seeded study, and yields them as they finish.
RowSource: TypeAlias = Callable[[StudySpec, list[int]], Generator[list[Row], None, None]]

_logger = logging.getLogger("evowalk")


@dataclass(frozen=True)
class Progress:
    """How far a study has come.

    Attributes:
        done: Finished searches, those of earlier runs included.
        total: The searches of the study.
        seconds_left: At this run's pace so far; `None` until it has finished a search.
    """

    done: int
    total: int
    seconds_left: float | None


class Pace:
    """Judges the time left from the searches finished since it was made."""

    def __init__(self, done: int, total: int) -> None:
        self._done_before, self._total, self._started = done, total, monotonic()

    def progress(self, done: int) -> Progress:
        """Return the progress now that `done` searches have finished."""
        recent, left = done - self._done_before, self._total - done
        seconds = (monotonic() - self._started) * left / recent if recent else None
        return Progress(done, self._total, seconds if left else 0.0)


def run_missing(
    spec: StudySpec, done: Iterable[Any], source: RowSource
) -> Generator[tuple[list[Row], Progress], None, None]:
    """Run the rows whose numbers are not in `done`. Yield each batch of new ones, with the progress."""
    missing = set(range(spec.size)).difference(done)
    with ExitStack() as held:
        batches = held.enter_context(closing(source(spec, sorted(missing)))) if missing else ()
        pace = Pace(spec.size - len(missing), spec.size)
        for batch in chain([[]], batches):
            new = {row["row"]: row for row in batch if row["row"] in missing}
            missing.difference_update(new)
            yield list(new.values()), pace.progress(spec.size - len(missing))


def gather(
    spec: StudySpec,
    source: RowSource,
    output: str | PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool | Show | None = None,
    inputs: Iterable[Path] = (),
) -> StudyTable:
    """Return a study's table, asking `source` for the rows that `output` and its journal lack.

    Whatever stops it carries the rows so far, as its `result`. No file among the `inputs` is replaced.
    """
    with ExitStack() as held:
        report = held.enter_context(reporting(progress)) or (lambda progress: None)
        kept = (
            None if output is None else held.enter_context(closing(Output(Path(output), overwrite, inputs)))
        )
        spec, rows = kept.resume(spec) if kept else (spec.seeded(), {})
        table = None
        try:
            for batch, now in held.enter_context(closing(run_missing(spec, rows, source))):
                new = {int(row["row"] or 0): sealed(row) for row in batch}
                rows.update(new)
                if kept:
                    kept.add(new.values())
                report(now)
            whole = (rows.pop(row) for row in range(spec.size))
            table = StudyTable(map(kept.with_added, whole) if kept else whole, spec.grid_columns, spec)
            if kept:
                kept.finish(table)
        except BaseException as error:
            table = table or StudyTable(map(rows.pop, sorted(rows)), spec.grid_columns, spec)
            if table:
                vars(error)["result"] = table
                error.add_note("The study's finished rows are this error's `result`: sys.last_value.result")
            raise
    if failed := table.failed:
        first = failed[0]
        _logger.warning(
            "%d of %d searches failed. Row %s: %s", len(failed), len(table), first["row"], first["error"]
        )
    return table
