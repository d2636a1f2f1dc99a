"""The views of a search's page and its downloads."""

import zlib
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Response, render_template, request

from ..core.errors import InputError
from ..core.generation import Generation, Summary
from ..searches.result import Result
from .changes import can_run, changed_task, task_fields
from .charts import Chart, chart
from .formatting import number
from .history import chosen_axes, chosen_span, sampled_history, stage_starts
from .jobs import client, download
from .records import MAP_PARAMETERS, MAP_SIZES, has_own_figures, map_fields
from .snippets import as_toml, snippets
from .winner import changes_to, chosen_generation, chosen_trial, is_final, task_of

_FITNESS = {"Best so far": "best_fitness", "Generation's best": "generation_best", "Mean": "mean_fitness"}

views = Blueprint("searches", __name__)


@views.get("/searches/<job_id>")
def search(job_id: str) -> str:
    """Show a search as it stands, and its best as of the chosen generation."""
    job = client.get(job_id)
    code = snippets(job.spec) if job.spec else {}
    if not job.done:
        return render_template("search.html", job=job, snippets=code)
    shown = client.generation(job.id, chosen_generation(job))
    axes: dict[str, Any] = chosen_axes(minimizes=job.minimizes) | {"span": chosen_span("generations")}
    history = sampled_history(job, axes["span"], is_log=axes["log_x"])
    indices = [each.index for each in history]
    lines = {name: (indices, [getattr(each, field) for each in history]) for name, field in _FITNESS.items()}
    if any("stage_best" in each.details for each in history):
        lines["Stage's best"] = _detail(history, "stage_best")
    marks = [(index, f"stage {stage}") for index, stage in stage_starts(job.id, history)]
    breakthrough = job.summary.breakthrough_generation if job.summary else None
    if breakthrough is not None:
        marks.append((breakthrough, "breakthrough"))
    task = job.spec and task_of(job)[0]
    genome, trial = (shown.best_genome, chosen_trial(task)) if task else (None, None)
    final = is_final(job, shown.index)
    return render_template(
        "search.html",
        job=job,
        shown=shown,
        trial=trial,
        is_final=final,
        breakthrough=breakthrough,
        fitness=chart("Value" if job.minimizes else "Fitness", "generation", lines, sorted(marks), **axes),
        population=_population_charts(history, axes | {"log_y": False}),
        best_key=None if genome is None else f"{zlib.crc32(genome.tobytes())} {trial} {final}",
        has_circuit=genome is not None and hasattr(task, "embodied"),
        trials=_trial_names(task) if trial else {},
        snippets=code,
        **_experiments(task) if genome is not None else {},
    )


def _trial_names(task: Any) -> dict[int, str]:
    settings = (", ".join(f"{name}={number(value)}" for name, value in each.items()) for each in task.trials)
    return {place: f"Trial {place}: {text[:50]}".removesuffix(": ") for place, text in enumerate(settings, 1)}


def _experiments(task: Any) -> dict[str, Any]:
    """Return the forms with which a winner is tried and mapped, if its task can run here."""
    if not can_run(task):
        return {"tried": {}}
    changes = changes_to(task)
    return {
        "fields": task_fields(task),
        "tried": changes.query,
        "faults": changes.faults,
        "has_figures": has_own_figures(task),
        "map_fields": map_fields(changed_task(task, changes.values)),
        "map_sizes": MAP_SIZES,
        "map_query": {name: request.args.get(name) for name in (*MAP_PARAMETERS, "measure")},
    }


@views.get("/searches/<job_id>/download.<any(json, toml):suffix>")
def search_file(job_id: str, suffix: str) -> Response:
    """Send the spec, or the result as of the chosen generation."""
    job = client.get(job_id)
    if job.spec is None:
        raise InputError("", "this search's settings cannot be read, so it has nothing to download")
    if suffix == "toml":
        return download(job, suffix, partial(Path.write_text, data=as_toml(job.spec), encoding="utf-8"))
    result, generation = client.result_so_far(job.id), chosen_generation(job)
    if not is_final(job, generation):
        then, history = client.generation(job.id, generation), list(result.history)[: generation + 1]
        breakthrough = next((each.index for each in history if each.phase == 2), None)
        result = Result.of(job.spec, Summary.up_to(then, then.best_genome, breakthrough), history)
    return download(job, suffix, result.save)


def _detail(history: list[Generation], name: str) -> tuple[list[int], list[float]]:
    return [each.index for each in history], [each.details.get(name, np.nan) for each in history]


def _population_charts(history: list[Generation], axes: dict[str, Any]) -> list[Chart]:
    """Chart an algorithm whose individuals are born, age and die, as CEA's do."""
    if not history or "births" not in history[0].details:
        return []
    detail = partial(_detail, history)
    counts: dict[str, Any] = {
        "Population": ([each.index for each in history], [each.population_size for each in history])
    }
    counts |= {"Births": detail("births"), "Deaths": detail("deaths")}
    return [
        chart("Individuals", "generation", counts, **axes),
        chart("Age", "generation", {"Oldest": detail("max_age"), "Mean": detail("mean_age")}, **axes),
    ]
