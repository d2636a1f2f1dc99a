"""Turns the files and options of `evowalk plot` into calls of the library's figures."""

from collections.abc import Callable, Iterator
from inspect import signature
from pathlib import Path
from typing import Any, TypeAlias

from matplotlib.figure import Figure

from ..analysis.figures import cea, landscape, searches, studies
from ..analysis.landscape import DEFAULT_RESOLUTION, landscape_slice
from ..analysis.lineage import fitness_by_phase, succession
from ..analysis.rerun import Finished
from ..analysis.sources import controller_in
from ..core.errors import InputError
from ..core.lazy import deferred
from ..envs.walker.circuit import Circuit
from ..searches.result import Result
from ..searches.studies.table import StudyTable
from .tables import is_table, named_files, read_tables

_analyze = deferred("evowalk.analysis.dynamics.analysis:analyze")

Rows: TypeAlias = list[int] | None

# Without --row, a table gives this many of its first searches.
HISTORY_ROWS = 3
POOLED_ROWS = 20


def draw(kind: str, files: list[Path], options: dict[str, Any]) -> Figure:
    """Return the figure of that kind. An option that would have no effect on it is refused."""
    drawer = _DRAWERS[kind]
    for name in options.keys() - signature(drawer).parameters.keys():
        users = [other for other, each in _DRAWERS.items() if name in signature(each).parameters]
        raise InputError(f"--{name.replace('_', '-')}", f"leave it out; it goes with {', '.join(users)}")
    return drawer(files, **options)


def _survival(files: list[Path], measure: str | None = None, fit: bool = False) -> Figure:
    return studies.survival_figure(read_tables(files), measure, fit=fit)


def _distribution(files: list[Path], measure: str | None = None, fit: bool = False) -> Figure:
    return studies.distribution_figure(read_tables(files), measure, fit=fit)


def _sweep(
    files: list[Path],
    measure: str | None = None,
    over: str | None = None,
    means: bool = False,
    by: list[str] | None = None,
) -> Figure:
    return studies.sweep_figure(read_tables(files), measure, over=over, means=means, by=by)


def _groups(files: list[Path], measure: str | None = None, by: list[str] | None = None) -> Figure:
    return studies.groups_figure(read_tables(files), measure, by=by)


def _history(files: list[Path], row: Rows = None) -> Figure:
    return searches.history_figure(
        {name: each.result() for name, each in _searches(files, row, HISTORY_ROWS)}
    )


def _lineage(files: list[Path], row: Rows = None, generations: tuple[int, int] | None = None) -> Figure:
    return searches.lineage_figure(_one_search(files, row).result(lineage=True), generations)


def _relatives(files: list[Path], row: Rows = None) -> Figure:
    groups = {name: succession(_lineages([file], row)) for name, file in named_files(files).items()}
    return searches.relatives_figure(groups)


def _histogram(files: list[Path], row: Rows = None) -> Figure:
    phases = fitness_by_phase(_lineages(files, row))
    names = {1: "Phase I" if 2 in phases else "All generations", 2: "Phase II"}
    return searches.histogram_figure({names[phase]: fitness for phase, fitness in phases.items()})


def _slice(
    files: list[Path],
    row: Rows = None,
    genes: tuple[int, int] | None = None,
    resolution: int = DEFAULT_RESOLUTION,
) -> Figure:
    found = _one_search(files, row)
    plane = landscape_slice(found.best_genome, found.spec.task, genes=genes, resolution=resolution)
    return landscape.slice_figure(plane)


def _population(files: list[Path], row: Rows = None) -> Figure:
    return cea.population_figure(_one_search(files, row).result())


def _network(files: list[Path], row: Rows = None) -> Figure:
    if (
        len(files) == 1
        and not (row or is_table(files[0]))
        and isinstance(read := controller_in(files[0], None), Circuit)
    ):
        return _analyze(read).figure("circuit")
    found = _one_search(files, row)
    return cea.network_figure(found.best_genome, found.spec.task)


def _surfaces(files: list[Path], row: Rows = None, function_set: int | None = None) -> Figure:
    if bool(files) == (function_set is not None):
        raise InputError("--function-set", "give either this or the file of a CEA search")
    if files:
        return cea.surfaces_figure(_one_search(files, row).spec.algorithm)
    return cea.surfaces_figure({"kind": "cea", "function_set": function_set})


_DRAWERS: dict[str, Callable[..., Figure]] = {
    "survival": _survival,
    "distribution": _distribution,
    "sweep": _sweep,
    "groups": _groups,
    "history": _history,
    "lineage": _lineage,
    "relatives": _relatives,
    "histogram": _histogram,
    "slice": _slice,
    "population": _population,
    "network": _network,
    "surfaces": _surfaces,
}


def _searches(files: list[Path], rows: Rows, default_rows: int) -> Iterator[tuple[str, Finished]]:
    for name, file in named_files(files).items():
        if not is_table(file):
            if rows:
                raise InputError("--row", f"{file} is one search, not a table; leave this out")
            yield name, Finished.of_result(Result.load(file))
            continue
        table = StudyTable.from_csv(file)
        for number in rows or table["row"].tolist()[:default_rows] or [0]:
            yield f"{name}, row {number}", Finished.of_row(table, table.position_of(number))


def _lineages(files: list[Path], rows: Rows) -> Iterator[Result]:
    return (each.result(lineage=True) for _, each in _searches(files, rows, POOLED_ROWS))


def _one_search(files: list[Path], rows: Rows) -> Finished:
    if len(files) > 1 or len(rows or ()) > 1:
        raise InputError("files", "this figure shows one search; give one file, and one --row at most")
    return next(_searches(files, rows, 1))[1]
