"""`evowalk.with_dynamics`: adds columns on each winner's dynamics to a study's table."""

import json
import logging
import os
from functools import cache
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...searches.progress import Show, reporting
from ...searches.spec import SearchSpec
from ...searches.studies.results import Pace
from ...searches.studies.table import Row, StudyTable
from ...searches.studies.table_file import source_of, with_source
from .analysis import embodied
from .attractors import kind_of
from .cycles import Cycle
from .findings import Findings
from .summary import counted, equilibrium_counts

PREFIX = "dynamics_"
COLUMNS = (
    "kind",
    "portrait",
    "equilibria",
    "stable_equilibria",
    "complete",
    "cycles",
    "period",
    "switching",
    "lyapunov",
)
_EFFORT = 0.2


def with_dynamics(
    table: StudyTable | str | os.PathLike[str], *, progress: bool | Show | None = True
) -> StudyTable:
    """Return a study's table with columns `dynamics_kind` and so on for each winner.

    They are of the continuous equations, in the first trial, with sensors at 0. A row whose search has no
    circuit gets empty cells.

    Args:
        table: A table, or its path.
        progress: As for `evowalk.study`.

    Raises:
        InputError: No row has a circuit.
    """
    table = table if isinstance(table, StudyTable) else StudyTable.from_csv(table)
    rows, faults, pace = [], [], Pace(0, len(table))

    @cache
    def task_in(spec: str) -> Any:
        return SearchSpec.from_stored(json.loads(spec)).task.loaded().variants()[0]

    with reporting(progress) as show:
        for position, row in enumerate(table.rows):
            cells: Row = dict.fromkeys(COLUMNS)
            try:
                genome = np.array(table.genome(position))
                cells = _cells(Findings(embodied(task_in(row["spec"]), genome, 0), effort=_EFFORT))
            except InputError as error:
                faults.append((row["row"], error))
            rows.append(
                with_source(row | {PREFIX + name: cell for name, cell in cells.items()}, source_of(row))
            )
            if show:
                show(pace.progress(position + 1))
    if faults and len(faults) == len(table):
        raise faults[0][1]
    if faults:
        notice = "The dynamics of %s stay empty. The first is row %s: %s"
        logging.getLogger("evowalk").warning(notice, counted(len(faults), "row"), *faults[0])
    return StudyTable(rows, table.grid_columns)


def _cells(found: Findings) -> Row:
    points, end = found.equilibria, found.attractor
    cycles = sum(isinstance(each, Cycle) for each in found.attractors)
    cycle = end if isinstance(end, Cycle) else None
    values = (
        kind_of(end),
        equilibrium_counts(points) + f"; {counted(cycles, 'cycle')}" * bool(cycles),
        len(points),
        sum(each.stable for each in points),
        points.is_complete,
        cycles,
        cycle.period if cycle else None,
        ", ".join(map(str, cycle.switches if cycle else ())) or None,
        found.lyapunov,
    )
    return dict(zip(COLUMNS, values, strict=True))
