"""A study's page and its parts."""

import base64
import io
import threading
from functools import lru_cache
from operator import itemgetter
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, url_for

from ..core.errors import InputError
from ..core.lazy import deferred
from ..core.registry import ROLES
from ..searches.given import only
from ..searches.spec import SearchSpec
from ..searches.studies.columns import SAMPLES, figures_of
from ..searches.studies.table import Row, StudyTable
from .formatting import number, sentence, spaced
from .jobs import PAGE_SIZE, client, download, page_number
from .worker_pool import in_worker

_figures = deferred("evowalk.analysis.figures.studies")
_compare = deferred("evowalk.analysis.compare:compare")
_statistics = deferred("evowalk.analysis.statistics")

_COLUMNS = ("best_fitness", "generations", "evaluations", "breakthrough_generation", "stop_reason", "seed")
_MAX_CELLS_SHOWN, _MAX_CELLS_TESTED = 200, 12
# Sorting needs every row, so a larger study first shows its rows as they finished.
_MAX_ROWS_SORTED = 2000

views = Blueprint("studies", __name__)
_fetching = threading.Lock()


@views.get("/studies/<job_id>")
def study(job_id: str) -> str:
    """Show a study's progress at once. What needs all its rows follows."""
    return render_template("study.html", job=client.get_study(job_id))


@views.get("/studies/<job_id>/parts/rows")
def rows(job_id: str) -> str:
    """Show a page of rows, in the order of a column."""
    order, skip = request.args.get("sort", ""), (page_number() - 1) * PAGE_SIZE
    job, spec, shown = client.study_so_far(job_id, skip, PAGE_SIZE)
    columns = ["row", *spec.grid_columns, *_COLUMNS]
    order = order or ("row" if job.done <= _MAX_ROWS_SORTED else "")
    if (column := order.removeprefix("-")) in columns:
        every = _table(job.id).rows
        known = sorted(
            (row for row in every if row[column] is not None),
            key=lambda row: (isinstance(row[column], str), row[column]),
            reverse=order.startswith("-"),
        )
        shown = [*known, *(row for row in every if row[column] is None)][skip : skip + PAGE_SIZE]
    pages = page_number(), PAGE_SIZE, job.done
    return render_template("parts/rows.html", job=job, rows=shown, columns=columns, order=order, pages=pages)


@views.get("/studies/<job_id>/parts/statistics")
def statistics(job_id: str) -> str:
    """Show each cell's medians, the tests between cells, and the figures that suit the chosen measure."""
    table = _table(job_id)
    if len(table) == len(table.failed):
        raise InputError("", "no search of this study has run to its end, so there are no statistics")
    return render_template(
        "parts/statistics.html", **in_worker(_statistics_of, table, request.args.get("measure"))
    )


def _statistics_of(table: StudyTable, measure: str | None) -> dict[str, Any]:
    choices = {str(each): each.label for each in _statistics.measures(table)}
    choices |= {name: sentence(spaced(name)) for name in _measured(table)}
    measure = measure or next(iter(choices))
    cells = _statistics.summary_rows(table)
    figures, tests = {}, None
    for name in ("groups", "survival", "sweep"):
        try:
            figures[name] = _data_address(getattr(_figures, f"{name}_figure")(table, measure))
        except InputError:
            continue  # Not every figure suits every study.
    if figures and 1 < len(cells) <= _MAX_CELLS_TESTED:
        tests = _compare(table, measure).report()
    return {
        "cells": cells[:_MAX_CELLS_SHOWN],
        "more": len(cells) - _MAX_CELLS_SHOWN,
        "choices": choices,
        "measure": measure,
        "figures": figures,
        "tests": tests,
    }


@views.post("/studies/<job_id>/rows/<int:row>")
def open_row(job_id: str, row: int) -> Any:
    """Run a row's search again as a stored one, once, and go to its page."""
    job = client.get_study(job_id)
    table = _table(job.id)
    if not (places := [place for place, each in enumerate(table.rows) if each["row"] == row]):
        raise InputError("row", f"row {row} has not ended; choose one from the study's page")
    spec, fitness = table.search_spec(places[0]), number(table.rows[places[0]]["best_fitness"])
    labels = {"study": job.id, "row": str(row), "row_best": fitness}
    earlier = client.page_of_jobs(size=1, kind="search", labels=labels).jobs
    while True:
        try:
            search_id = earlier[0].id if earlier else client.submit(spec, labels=labels)
            return redirect(url_for("searches.search", job_id=search_id), 303)
        except InputError as error:
            # A study may have a setting that only its other cells use. A single search may not.
            if "has no effect" not in error.reason or spec == (spec := _without(spec, error.field)):
                raise


def _without(spec: SearchSpec, path: str) -> SearchSpec:
    role, _, name = path.partition(".")
    kept = only(spec.model_dump(), spec.given())
    (kept[role] if role in ROLES else kept).pop(name or role, None)
    return SearchSpec.parse(kept, folder=None)


@views.get("/studies/<job_id>/download.csv")
def study_file(job_id: str) -> Response:
    """Send the table of the rows so far."""
    job = client.get_study(job_id)
    return download(job, "csv", _table(job.id).to_csv)


@lru_cache(maxsize=2)
def _rows_fetched(job_id: str) -> list[Row]:
    return []


def _table(job_id: str) -> StudyTable:
    """Return the rows so far. Only the new ones are fetched."""
    with _fetching:
        known = _rows_fetched(job_id)
        news = client.study_so_far(job_id, len(known))
        known += news.rows
        return StudyTable(sorted(known, key=itemgetter("row")), news.spec.grid_columns)


def _measured(table: StudyTable) -> list[str]:
    return sorted({name for row in table.rows[:100] for name in figures_of(row)} - {SAMPLES})


def _data_address(figure: Any) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=160)
    return "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()
