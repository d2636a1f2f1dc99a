"""The views of a search's best genome at any generation: its episode, its analysis and its downloads."""

import logging
import math
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from flask import Blueprint, Response, render_template, request

from ..client.notices import collected_notices
from ..core.errors import InputError
from ..core.generation import Summary
from ..core.lazy import deferred
from ..envs.rendering import NoPictureError
from ..searches.result import Result
from .charts import Span
from .circuit import MAX_NEURONS, circuit_view
from .episode import episode_view
from .formatting import number
from .history import chosen_span
from .jobs import client, download
from .worker_pool import in_worker

_analyze = deferred("evowalk.analysis.dynamics.analysis:analyze")
_replay = deferred("evowalk.analysis.replay:replay")

_MAX_GENES = 120
_FILES = {"ns": "circuit", "json": "network", "csv": "episode's table", "png": "figure"}

views = Blueprint("best", __name__, url_prefix="/searches/<job_id>")


def chosen_generation(job: Any) -> int:
    """Return the generation that the address asks for, or else the last."""
    last = job.done - 1
    return max(min(request.args.get("generation", last, type=int), last), 0)


def chosen_trial(task: Any) -> int | None:
    """Return the trial that the address asks for, from 1, if the task has trials."""
    return min(max(request.args.get("trial", 1, type=int), 1), len(task.trials)) if task.has_trials else None


def is_final(job: Any, generation: int) -> bool:
    """Return whether a search ended with this generation. A noisy one then chooses its winner anew."""
    return job.ended and job.summary is not None and generation == job.done - 1


@views.get("/parts/best")
def best(job_id: str) -> str:
    """Show its episode and circuit or, if its task has no episode, its genes."""
    job = client.get(job_id)
    result, trial = _requested(job)
    task, arguments = result.spec.task, (result, trial, chosen_span("steps"))
    # Our own bodies replay sooner than a worker starts. Others' code may take any time.
    view = (
        in_worker(_best_view, *arguments) if task.stamp() or task.needs.processes else _best_view(*arguments)
    )
    template = "parts/best.html" if "episode" in view else "parts/genes.html"
    return render_template(template, job=job, is_final=is_final(job, chosen_generation(job)), **view)


@views.get("/parts/film")
def film(job_id: str) -> str:
    """Show the task's own pictures of the episode."""
    return in_worker(_film, *_requested(client.get(job_id)))


@views.get("/best.<any(ns, json, csv, png):suffix>")
def episode_file(job_id: str, suffix: str) -> Response:
    """Send its circuit, or its episode's table or figure."""
    job = client.get(job_id)
    return download(job, suffix, partial(in_worker, _save_episode, *_requested(job)))


@views.get("/analysis")
def analysis(job_id: str) -> str:
    """Show the page in which the analysis appears when it is ready."""
    job = client.get(job_id)
    return render_template("analysis.html", job=job, generation=chosen_generation(job))


@views.get("/parts/analysis")
def analysis_part(job_id: str) -> str:
    """Show the analysis."""
    return render_template("parts/analysis.html", job_id=job_id, page=_requested_analysis(client.get(job_id)))


@views.get("/analysis.<any(html):suffix>")
def analysis_file(job_id: str, suffix: str) -> Response:
    """Send the analysis as a page of its own."""
    page = _requested_analysis(job := client.get(job_id))
    return download(job, suffix, partial(Path.write_text, data=page, encoding="utf-8"))


def _best_view(result: Result, trial: int | None, span: Span | None) -> dict[str, Any]:
    task, genome = result.spec.task, np.asarray(result.best_genome)
    with collected_notices() as notices:
        try:
            episode = _replay(result, trial=trial)
        except InputError as error:
            genes = [(task.gene(index), value) for index, value in enumerate(genome[:_MAX_GENES].tolist())]
            shown = {gene.name: value * gene.scale + gene.offset for gene, value in genes}
            reason = error.reason if task.stamp() else ""
            return {"genes": shown, "more": len(genome) - _MAX_GENES, "reason": reason}
        if not math.isclose(episode.fitness, result.best_fitness, rel_tol=1e-6):
            notices.append(
                f"The search scored it {number(result.best_fitness)}. One episode can score otherwise, "
                "if the task is noisy or has several trials."
            )
        network = _network_of(task, genome, trial)
        fitness = {"fitness in this trial" if task.has_trials else "fitness": episode.fitness}
        return {
            "episode": episode_view(episode, span),
            "circuit": circuit_view(network) if network and network.neurons <= MAX_NEURONS else None,
            "measures": fitness | episode.measures(),
            "files": _files(episode),
            "notices": notices,
        }


def _requested_analysis(job: Any) -> str:
    return _analysis_of(job.id, chosen_generation(job), _requested(job)[1])


@lru_cache(maxsize=4)
def _analysis_of(job_id: str, generation: int, trial: int | None) -> str:
    return in_worker(_analysis_html, _result_at(client.get(job_id), generation), trial, pool="analyses")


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


def _network_of(task: Any, genome: Any, trial: int | None) -> Any:
    """Return the CTRNN that a genome stands for, if its task is here and has one."""
    with suppress(InputError):
        variant = task.loaded().variants()[(trial or 1) - 1]
        return variant.embodied(genome, 0).network if hasattr(variant, "embodied") else None


def _files(episode: Any) -> dict[str, tuple[str, list[str]]]:
    """Return the name of each file that a replay can write, and what it says on writing it."""
    files = {}
    with TemporaryDirectory() as folder:
        for suffix, text in _FILES.items():
            with suppress(InputError), collected_notices(logging.INFO) as notices:
                is_network = f".{suffix}" in episode.network_files  # Small, and not every network fits.
                (episode.save if is_network else episode.check_output)(Path(folder, f"best.{suffix}"))
                files[suffix] = text, notices
    return files


def _requested(job: Any) -> tuple[Result, int | None]:
    """Return the result and the trial that the address asks for."""
    result = _result_at(job, chosen_generation(job))
    return result, chosen_trial(result.spec.task)


def _result_at(job: Any, generation: int) -> Result:
    """Return a search's result as of a generation."""
    if job.spec is None or not job.done:
        raise InputError("", "this search has nothing to show yet")
    summary = job.summary
    if not is_final(job, generation):
        then = client.generation(job.id, generation)
        summary = Summary.up_to(then, then.best_genome, None)
    if summary.best_genome is None:
        raise InputError("", "no genome has had a finite fitness by this generation")
    return Result.of(job.spec, summary, [])
