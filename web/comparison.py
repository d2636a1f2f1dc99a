"""The page that compares searches."""

from collections.abc import Iterator
from typing import Any

from flask import Blueprint, abort, render_template, request

from ..core.toml_values import format_value
from .charts import Span, chart
from .history import chosen_axes, chosen_span, sampled_history
from .jobs import client

MAX_COMPARED = 12

views = Blueprint("comparison", __name__)


@views.get("/compare")
def compare() -> str:
    """Show the chosen searches on one chart, with the settings in which they differ."""
    ids = list(dict.fromkeys(request.args.getlist("id")))
    if len(ids) > MAX_COMPARED:
        abort(400, f"{len(ids)} lines cannot be told apart; choose at most {MAX_COMPARED}, or run a study.")
    jobs = [client.get(each) for each in ids]
    unit = "generations" if request.args.get("x") == "generations" else "evaluations"
    span, axes = chosen_span(unit), chosen_axes(minimizes=all(job.minimizes for job in jobs))
    lines = {}
    for number, job in enumerate(jobs, 1):
        generations = _generations_within(job, span) if span and unit == "evaluations" else span
        history = sampled_history(job, generations, is_log=axes["log_x"])
        xs = [each.index if unit == "generations" else each.evaluations for each in history]
        lines[f"{number}. {job.name or job.title}"] = xs, [each.best_fitness for each in history]
    drawn = chart("Best so far", unit, lines, span=span, **axes)
    return render_template("compare.html", jobs=jobs, chart=drawn, settings=_differences(jobs))


def _generations_within(job: Any, evaluations: Span) -> Span:
    sample = sampled_history(job, None, is_log=True)
    first = max((each.index for each in sample if each.evaluations <= evaluations[0]), default=0)
    return first, min((each.index for each in sample if each.evaluations >= evaluations[1]), default=job.done)


def _differences(jobs: list[Any]) -> dict[str, list[str]]:
    """Return each search's value, by path. A field that only some have is a difference if it was set."""
    specs = [dict(_leaves(job.spec.model_dump(mode="json"))) if job.spec else {} for job in jobs]
    given = tuple(f"{path}." for job in jobs if job.spec for path in job.spec.given())
    differences = {}
    for path in dict.fromkeys(["task.kind", "algorithm.kind", *sorted(set[str]().union(*specs))]):
        values = [spec.get(path) for spec in specs]
        if len(set(values) if f"{path}.".startswith(given) else set(values) - {None}) > 1:
            differences[path.removesuffix(".kind")] = ["–" if each is None else each for each in values]
    return differences


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value within tables, and within lists of tables, by its dotted path."""
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        value = dict(enumerate(value))
    if isinstance(value, dict) and value:
        for name, inner in value.items():
            yield from _leaves(inner, f"{path}.{name}".removeprefix("."))
    elif value != []:
        yield path, "not set" if value is None else format_value(value)
