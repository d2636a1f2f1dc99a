"""A study's page and its parts."""

import threading
from functools import lru_cache
from operator import itemgetter
from typing import Any

from flask import Blueprint, Response, redirect, render_template, request, url_for

from ..core.errors import InputError
from ..core.lazy import deferred
from ..searches.given import only
from ..searches.spec import SearchSpec
from ..searches.studies.columns import SAMPLES, figures_of
from ..searches.studies.table import Row, StudyTable
from .formatting import data_address, number, sentence, spaced
from .jobs import PAGE_SIZE, address_of, client, download, page_number
from .worker_pool import view_in_worker

_figures = deferred("evowalk.analysis.figures.studies")
_compare = deferred("evowalk.analysis.compare:compare")
_statistics = deferred("evowalk.analysis.statistics")

_COLUMNS = ("best_fitness", "generations", "evaluations", "breakthrough_generation", "stop_reason", "seed")
_MAX_CELLS_SHOWN, _MAX_CELLS_IN_PAIRS = 200, 12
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
        raise InputError("", "every search so far has failed, so there are no statistics. The rows say why.")
    return render_template(
        "parts/statistics.html", **view_in_worker(_statistics_of, table, request.args.get("measure"))
    )


def _statistics_of(table: StudyTable, measure: str | None) -> dict[str, Any]:
    choices = {str(each): each.label for each in _statistics.measures(table)}
    choices |= {name: sentence(spaced(name)) for name in _measured(table)}
    measure = measure or next(iter(choices))
    cells, figures = _medians(table), {}
    for name in ("groups", "survival", "sweep"):
        try:
            figures[name] = data_address(getattr(_figures, f"{name}_figure")(table, measure))
        except InputError:
            continue  # Not every figure suits every study.
    return {
        "cells": cells[:_MAX_CELLS_SHOWN],
        "more": len(cells) - _MAX_CELLS_SHOWN,
        "choices": choices,
        "measure": measure,
        "figures": figures,
    } | _tests(table, measure, len(cells))


def _medians(table: StudyTable) -> list[dict[str, str]]:
    """Return the summary's rows, with the digits in which good walkers differ."""
    rows = _statistics.summary_rows(table)
    for row, cell in zip(rows, _statistics.summarize(table), strict=True):
        for heading, median in {
            "Best fitness": cell.best_fitness,
            "Steady velocity": cell.steady_velocity,
        }.items():
            if median and heading in row:
                row[heading] = row[heading].replace(str(median), f"{median:.5g}")
    return rows


def _tests(table: StudyTable, measure: str, cells: int) -> dict[str, Any]:
    """Return the tests between cells, by their names, and what to say of any that are left out."""
    if cells == 1:
        return {"left_out": "There is only one cell, so there is nothing to test."}
    if cells > _MAX_CELLS_SHOWN:
        return {"left_out": f"{cells:,} cells are too many to test here. Give the table to evowalk compare."}
    is_whole = cells <= _MAX_CELLS_IN_PAIRS
    try:
        found = _compare(table, measure, against=None if is_whole else 0)
    except InputError as error:
        return {"left_out": f"There are no tests, as {error.reason}."}
    title, groups, pairs = found.report()
    for row, group in zip(groups, found.groups, strict=True):
        del row["Group"]
        row["Share" if group.is_share else "Median"] = f"{group.estimate:.5g}"
    for place, pair in enumerate(found.pairs):
        del pairs[place]["Groups"]
        pairs[place] = {
            "First": found.groups[pair.first].name,
            "Second": found.groups[pair.second].name,
        } | pairs[place]
    left_out = (
        f"With {cells} cells, each is tested against the first only. For other pairs, use evowalk compare."
    )
    return {"tests": (title, groups, pairs), "left_out": "" if is_whole else left_out}


@views.post("/studies/<job_id>/rows/<int:row>")
def open_row(job_id: str, row: int) -> Any:
    """Run a row's search again as a stored one, once, and go to its page."""
    job = client.get_study(job_id)
    table = _table(job.id)
    if not (places := [place for place, each in enumerate(table.rows) if each["row"] == row]):
        raise InputError("row", f"row {row} has not ended; choose one from the study's page")
    spec, fitness = table.search_spec(places[0]), number(table.rows[places[0]]["best_fitness"])
    labels = {"study": job.id, "row": str(row), "row_best": fitness}
    if earlier := client.page_of_jobs(size=1, kind="search", labels=labels).jobs:
        return redirect(address_of(earlier[0]), 303)
    # A study may have a setting that only its other cells use. A single search may not.
    used = set(spec.given()) - client.check_job(spec).idle_settings.keys()
    search_id = client.submit(SearchSpec.parse(only(spec.model_dump(), used), folder=None), labels=labels)
    return redirect(url_for("searches.search", job_id=search_id), 303)


@views.get("/studies/<job_id>/download.<any(csv):suffix>")
def study_file(job_id: str, suffix: str) -> Response:
    """Send the table of the rows so far."""
    job = client.get_study(job_id)
    return download(job, suffix, _table(job.id).to_csv)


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
