"""Turns the sources and options of `evowalk plot` into a call of one of the library's figures."""

import logging
from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any, TypeAlias

from matplotlib.figure import Figure

from ..analysis.figures import cea, landscape, searches, studies
from ..analysis.landscape import DEFAULT_RESOLUTION, landscape_slice
from ..analysis.lineage import succession
from ..analysis.rerun import Finished
from ..analysis.sources import read_source
from ..core.errors import InputError
from ..core.lazy import deferred
from ..envs.walker.circuit import Circuit
from ..searches.result import Result
from ..searches.studies.table import StudyTable
from .plot_records import OF_RECORDS, draw_record
from .sources import read_tables

_analyze = deferred("evowalk.analysis.dynamics.analysis:analyze")

Sources: TypeAlias = dict[str, StudyTable | Result | Circuit]
Rows: TypeAlias = list[int] | None

# Without --row, a table gives this many of its first searches.
HISTORY_ROWS = 3
POOLED_ROWS = 20


def draw(kind: str, sources: dict[str, Any], options: dict[str, Any]) -> Figure:
    """Return the figure of that kind. An option that would have no effect on it is refused."""
    figures = _OF_STUDIES | _OF_SEARCHES | OF_RECORDS
    for name in options.keys() - signature(figures[kind]).parameters.keys():
        users = [other for other, each in figures.items() if name in signature(each).parameters]
        raise InputError(f"--{name.replace('_', '-')}", f"leave it out; it goes with {', '.join(users)}")
    if kind in OF_RECORDS:
        return draw_record(kind, sources, options)
    if kind in _OF_STUDIES:
        return figures[kind](read_tables(sources), **options)
    return figures[kind]({name: read_source(each) for name, each in sources.items()}, **options)


def _history(sources: Sources, row: Rows = None) -> Figure:
    return searches.history_figure(
        {name: each.result() for name, each in _searches(sources, row, HISTORY_ROWS)}
    )


def _lineage(sources: Sources, row: Rows = None, generations: tuple[int, int] | None = None) -> Figure:
    return searches.lineage_figure(_one_search(sources, row).result(lineage=True), generations)


def _relatives(sources: Sources, row: Rows = None) -> Figure:
    groups = {name: succession(_lineages({name: each}, row)) for name, each in sources.items()}
    return searches.relatives_figure(groups)


def _histogram(sources: Sources, row: Rows = None) -> Figure:
    return searches.histogram_figure(_lineages(sources, row))


def _slice(
    sources: Sources,
    row: Rows = None,
    genes: tuple[int, int] | None = None,
    resolution: int = DEFAULT_RESOLUTION,
) -> Figure:
    found = _one_search(sources, row)
    plane = landscape_slice(found.best_genome, found.spec.task, genes=genes, resolution=resolution)
    return landscape.slice_figure(plane)


def _population(sources: Sources, row: Rows = None) -> Figure:
    return cea.population_figure(_one_search(sources, row).result())


def _network(sources: Sources, row: Rows = None) -> Figure:
    first, *others = sources.values()
    if isinstance(first, Circuit) and not (others or row):
        return _analyze(first).figure("circuit")
    found = _one_search(sources, row)
    return cea.network_figure(found.best_genome, found.spec.task)


def _surfaces(sources: Sources, row: Rows = None, function_set: int | None = None) -> Figure:
    if bool(sources) == (function_set is not None):
        raise InputError("--function-set", "give either this or the file of a CEA search")
    if sources:
        return cea.surfaces_figure(_one_search(sources, row).spec.algorithm)
    return cea.surfaces_figure({"kind": "cea", "function_set": function_set})


_OF_STUDIES: dict[str, Callable[..., Figure]] = {
    "survival": studies.survival_figure,
    "distribution": studies.distribution_figure,
    "sweep": studies.sweep_figure,
    "groups": studies.groups_figure,
}
_OF_SEARCHES: dict[str, Callable[..., Figure]] = {
    "history": _history,
    "lineage": _lineage,
    "relatives": _relatives,
    "histogram": _histogram,
    "slice": _slice,
    "population": _population,
    "network": _network,
    "surfaces": _surfaces,
}


def _searches(sources: Sources, rows: Rows, default_rows: int) -> Iterator[tuple[str, Finished]]:
    for name, source in sources.items():
        if isinstance(source, StudyTable):
            if not rows and len(source) > default_rows:
                notice = "This shows the first %d of the %d searches in %s. Choose others with --row."
                logging.getLogger("evowalk").warning(notice, default_rows, len(source), name)
            for number in rows or source["row"].tolist()[:default_rows] or [0]:
                yield f"{name}, row {number}", Finished.of_row(source, source.position_of(number))
        elif rows:
            raise InputError("--row", f"{name} is not a study's table; leave this out")
        elif isinstance(source, Circuit):
            raise InputError(name, "a circuit has only the figure 'network'; give a result or a table")
        else:
            yield name, Finished.of_result(source)


def _lineages(sources: Sources, rows: Rows) -> Iterator[Result]:
    return (each.result(lineage=True) for _, each in _searches(sources, rows, POOLED_ROWS))


def _one_search(sources: Sources, rows: Rows) -> Finished:
    if len(sources) > 1 or len(rows or ()) > 1:
        raise InputError("files", "this figure shows one search; give one file, and one --row at most")
    return next(_searches(sources, rows, 1))[1]
