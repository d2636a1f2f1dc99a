"""The views of a search's page and its downloads, and the page that compares searches."""

import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, render_template, request

from ..core.errors import InputError
from ..core.generation import Generation
from ..core.toml_values import format_value
from .best_genome import chosen_generation
from .charts import Chart, chart
from .jobs import client, download
from .snippets import as_toml, snippets

MAX_COMPARED = 12
_POINTS = 500
_FITNESS = {"Best so far": "best_fitness", "Generation's best": "generation_best", "Mean": "mean_fitness"}

views = Blueprint("searches", __name__)


@views.get("/searches/<job_id>")
def search(job_id: str) -> str:
    """Show a search as it stands, and its best as of the chosen generation."""
    job = client.get(job_id)
    history = client.history(job.id, _POINTS, 0, job.done - 1) if job.done else []
    shown = client.generation(job.id, chosen_generation(job)) if job.done else None
    indices = [each.index for each in history]
    lines = {name: (indices, [getattr(each, field) for each in history]) for name, field in _FITNESS.items()}
    marks = [(each.index, "breakthrough") for each in history if each.phase == 2][:1]
    genome = shown.best_genome if shown and job.spec else None
    return render_template(
        "search.html",
        job=job,
        shown=shown,
        breakthrough=marks[0][0] if marks else None,
        fitness=chart("Value" if job.minimizes else "Fitness", "generation", lines, marks, log=job.minimizes),
        population=_population_charts(history),
        best_key=None if genome is None else f"{zlib.crc32(genome.tobytes())} {job.state}",
        has_circuit=genome is not None and job.spec and hasattr(job.spec.task, "embodied"),
        trials={str(n): f"Trial {n}" for n in range(1, len(job.spec.task.trials) + 1)}
        if job.spec and job.spec.task.has_trials
        else {},
        snippets=snippets(job.spec) if job.spec else {},
    )


@views.get("/searches/<job_id>/download.<any(json, toml):suffix>")
def search_file(job_id: str, suffix: str) -> Response:
    """Send the spec, or the result so far, without waiting for more."""
    job = client.get(job_id)
    if job.spec is None:
        raise InputError("", "this search's settings cannot be read, so it has nothing to download")
    if suffix == "toml":
        return download(job, suffix, partial(Path.write_text, data=as_toml(job.spec), encoding="utf-8"))
    return download(job, suffix, client.result_so_far(job.id).save)


@views.get("/compare")
def compare() -> str:
    """Show the chosen searches on one chart, with the settings in which they differ."""
    ids = list(dict.fromkeys(request.args.getlist("id")))
    if len(ids) > MAX_COMPARED:
        abort(400, f"{len(ids)} lines cannot be told apart; choose at most {MAX_COMPARED}, or run a study.")
    jobs = [client.get(each) for each in ids]
    by_generation = request.args.get("x") == "generations"
    lines = {}
    for number, job in enumerate(jobs, 1):
        history = client.history(job.id, _POINTS)
        xs = [each.index if by_generation else each.evaluations for each in history]
        lines[f"{number}. {job.name or job.title}"] = xs, [each.best_fitness for each in history]
    specs = [job.spec and job.spec.model_dump(mode="json") for job in jobs]
    # A field that only one kind has is a difference only if it was set.
    paths = dict.fromkeys(
        ["task.kind", "algorithm.kind", *(path for job in jobs for path in job.settings), "seed"]
    )
    settings = {
        path: [_setting(job, spec, path) for job, spec in zip(jobs, specs, strict=True)] for path in paths
    }
    minimizes = all(job.minimizes for job in jobs)
    return render_template(
        "compare.html",
        jobs=jobs,
        chart=chart("Best so far", "generation" if by_generation else "evaluations", lines, log=minimizes),
        settings={path.removesuffix(".kind"): row for path, row in settings.items() if len(set(row)) > 1},
    )


def _setting(job: Any, fields: Any, path: str) -> str:
    """Return a setting as the list of jobs shows it, or else its default."""
    if path in job.settings:
        return job.settings[path]
    for name in path.split("."):
        fields = fields.get(name) if isinstance(fields, dict) else None
    return "–" if fields is None else format_value(fields)[:60]


def _population_charts(history: list[Generation]) -> list[Chart]:
    """Chart an algorithm whose individuals are born, age and die, as CEA's do."""
    if not history or "births" not in history[0].details:
        return []
    indices = [each.index for each in history]

    def detail(name: str) -> tuple[list[int], list[float]]:
        return indices, [each.details.get(name, np.nan) for each in history]

    counts = {"Population": (indices, [each.population_size for each in history])}
    return [
        chart("Individuals", "generation", counts | {"Births": detail("births"), "Deaths": detail("deaths")}),
        chart("Age", "generation", {"Oldest": detail("max_age"), "Mean": detail("mean_age")}),
    ]
