"""The views of a search's best genome at any generation: its episode, its analysis and its downloads."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from flask import Blueprint, Response, render_template, request

from ..core.errors import InputError
from ..core.generation import Summary
from ..core.lazy import deferred
from ..envs.rendering import NoPictureError
from ..searches.result import Result
from .circuit import MAX_NEURONS, circuit_view
from .episode import episode_view
from .jobs import client, download
from .worker_pool import in_worker

_analyze = deferred("evowalk.analysis.dynamics.analysis:analyze")
_replay = deferred("evowalk.analysis.replay:replay")

_MAX_GENES = 120
_FILES = {"ns": "circuit", "json": "network", "csv": "episode's table", "png": "figure"}
# The analysis is a page of its own, which may style itself but run nothing.
_FRAMED = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'self'"
)

views = Blueprint("best", __name__, url_prefix="/searches/<job_id>")


def chosen_generation(job: Any) -> int:
    """Return the generation that the address asks for, or else the last."""
    last = job.done - 1
    return max(min(request.args.get("generation", last, type=int), last), 0)


@views.get("/parts/best")
def best(job_id: str) -> str:
    """Show its episode and circuit or, if its task has no episode, its genes."""
    result = _requested_result(job := client.get(job_id))
    task, genome = result.spec.task, np.asarray(result.best_genome)
    try:
        episode = _replay(result, trial=_trial(task.loaded()))
    except InputError as error:
        genes = [(task.gene(index), value) for index, value in enumerate(genome[:_MAX_GENES].tolist())]
        shown = {gene.name: value * gene.scale + gene.offset for gene, value in genes}
        reason = error.reason if task.stamp() else ""
        return render_template("parts/genes.html", genes=shown, more=len(genome) - _MAX_GENES, reason=reason)
    network = _network_of(task, genome)
    return render_template(
        "parts/best.html",
        job=job,
        episode=episode_view(episode),
        circuit=circuit_view(network) if network and network.neurons <= MAX_NEURONS else None,
        measures={"fitness in this trial" if task.has_trials else "fitness": episode.fitness}
        | episode.measures(),
        files=_files(episode),
    )


@views.get("/parts/film")
def film(job_id: str) -> str:
    """Show the task's own pictures of the episode."""
    result = _requested_result(client.get(job_id))
    return in_worker(_film, result, _trial(result.spec.task.loaded()))


@views.get("/best.<any(ns, json, csv, png):suffix>")
def episode_file(job_id: str, suffix: str) -> Response:
    """Send its circuit, or its episode's table or figure."""
    result = _requested_result(job := client.get(job_id))
    return download(job, suffix, partial(in_worker, _save_episode, result, _trial(result.spec.task.loaded())))


@views.get("/analysis")
def analysis(job_id: str) -> str:
    """Show the page in which the analysis appears when it is ready."""
    job = client.get(job_id)
    return render_template("analysis.html", job=job, generation=chosen_generation(job))


@views.get("/parts/analysis")
def analysis_part(job_id: str) -> str:
    """Work the analysis out, so that its frame then loads at once."""
    analysis_page(job_id)
    return render_template("parts/analysis.html", job_id=job_id)


@views.get("/analysis.html")
def analysis_page(job_id: str) -> Response:
    """Send the analysis itself."""
    job = client.get(job_id)
    page = _analysis_of(job.id, chosen_generation(job), job.spec and _trial(job.spec.task))
    return Response(page, headers={"Content-Security-Policy": _FRAMED})


@lru_cache(maxsize=4)
def _analysis_of(job_id: str, generation: int, trial: int | None) -> str:
    return in_worker(_analysis_html, _result_at(client.get(job_id), generation), trial)


def _analysis_html(result: Result, trial: int | None) -> str:
    return _analyze(result, trial=trial).to_html()


def _film(result: Result, trial: int | None) -> str:
    try:
        return _replay(result, trial=trial).animation_html()
    except NoPictureError as error:
        if isinstance(error.__context__, ModuleNotFoundError):  # That the user can mend.
            raise
        return ""


def _save_episode(result: Result, trial: int | None, path: Path) -> None:
    _replay(result, trial=trial).save(path)


def _network_of(task: Any, genome: Any) -> Any:
    """Return the CTRNN that a genome stands for, if its task is here and has one."""
    with suppress(InputError):
        trial = task.loaded().variants()[(_trial(task) or 1) - 1]
        return trial.embodied(genome, 0).network if hasattr(trial, "embodied") else None


def _files(episode: Any) -> dict[str, str]:
    """Return the files that a replay can write."""
    files = {}
    with TemporaryDirectory() as folder:
        for suffix, text in _FILES.items():
            with suppress(InputError):
                episode.check_output(Path(folder, f"best.{suffix}"))
                files[suffix] = text
    return files


def _requested_result(job: Any) -> Result:
    return _result_at(job, chosen_generation(job))


def _result_at(job: Any, generation: int) -> Result:
    """Return a search's result as of a generation. A noisy one chooses its winner anew at its end."""
    if job.spec is None or not job.done:
        raise InputError("", "this search has nothing to show yet")
    summary = job.summary
    if summary is None or generation < job.done - 1:
        then = client.generation(job.id, generation)
        summary = Summary.up_to(then, then.best_genome, None)
    if summary.best_genome is None:
        raise InputError("", "no genome has had a finite fitness by this generation")
    return Result.of(job.spec, summary, [])


def _trial(task: Any) -> int | None:
    return min(max(request.args.get("trial", 1, type=int), 1), len(task.trials)) if task.has_trials else None
