"""The views of a search's best genome at any generation: its episode, its analysis and its downloads."""

import logging
import math
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from flask import Blueprint, Response, render_template, request

from ..core import registry
from ..core.errors import EvowalkError, InputError
from ..core.execution.payload import Payload
from ..core.kinds import Unloaded
from ..core.lazy import deferred
from ..core.notices import collected_notices
from ..envs.rendering import NoPictureError
from ..searches.result import Result
from ..searches.run import evaluate
from .changes import changed_task, varied_by_trials, with_task
from .charts import Span
from .circuit import circuit_view, has_lesions, tool
from .episode import episode_view
from .film import film_of
from .formatting import number
from .history import chosen_span
from .jobs import client, download
from .winner import (
    as_changed,
    changes_to,
    chosen_generation,
    chosen_trial,
    is_final,
    requested,
    result_at,
    task_of,
)
from .worker_pool import in_worker, sendable, view_in_worker

_analyze = deferred("evowalk.analysis.dynamics.analysis:analyze")
_replay = deferred("evowalk.analysis.replay:replay")

_MAX_GENES = 120
_NETWORK_FILES = {"ns": "circuit", "json": "network"}
_EPISODE_FILES = {"csv": "episode's table", "png": "figure"}
# A change of these may make an episode as long as you like.
_LENGTHS = {"steps", "max_episode_steps", "episodes", "env_kwargs"}
# A few frames come with the episode, so that a change is seen at once. The rest follow.
_FIRST_FILM_SECONDS, _FILM_SECONDS = 0.1, 6


class _Asked(NamedTuple):
    trial: int | None
    span: Span | None
    has_all_charts: bool
    changes: dict[str, Any]


views = Blueprint("best", __name__, url_prefix="/searches/<job_id>")


@views.get("/parts/best")
def best(job_id: str) -> str:
    """Show its episode and circuit or, if its task has no episode, its genes."""
    job = client.get(job_id)
    generation = chosen_generation(job)
    task, notices = task_of(job)
    changes, is_missing = changes_to(task).values, isinstance(task, Unloaded)
    asked = _Asked(chosen_trial(task), chosen_span("steps"), "charts" in request.args, changes)
    # Our own bodies replay sooner than a worker starts. Others' code may take any time.
    if is_missing or not (task.stamp() or task.needs.processes or _LENGTHS & changes.keys()):
        view = _best_view(result_at(job, generation), asked)
    else:
        view = in_worker(_viewer(job.id, generation, is_final(job, generation)), asked, pool="replays")
    view["notices"] += notices
    if is_missing and not registry.find("task", task.kind):
        view["module"] = task.defined_by.partition(":")[0]
    template = "parts/best.html" if "episode" in view else "parts/genes.html"
    return render_template(template, job=job, task=task, **view)


@views.get("/parts/film")
def film(job_id: str) -> str:
    """Show the task's own pictures of the episode, up to a row."""
    last = max(request.args.get("last", 0, type=int), 0)
    return render_template("parts/film.html", **view_in_worker(_film, *requested(client.get(job_id)), last))


@views.get("/best.<any(ns, json, csv, png):suffix>")
def episode_file(job_id: str, suffix: str) -> Response:
    """Send its circuit, or its episode's table or figure."""
    job = client.get(job_id)
    return download(job, suffix, partial(in_worker, _save_episode, *requested(job)))


@views.get("/analysis")
def analysis(job_id: str) -> str:
    """Show the page in which the analysis appears when it is ready."""
    job = client.get(job_id)
    tried = changes_to(task_of(job)[0]).query if job.spec else {}
    return render_template("analysis.html", job=job, generation=chosen_generation(job), tried=tried)


@views.get("/parts/analysis")
def analysis_part(job_id: str) -> str:
    """Show the analysis."""
    return render_template("parts/analysis.html", job_id=job_id, **_requested_analysis(client.get(job_id)))


@views.get("/analysis.<any(html):suffix>")
def analysis_file(job_id: str, suffix: str) -> Response:
    """Send the analysis as a page of its own."""
    page = _requested_analysis(job := client.get(job_id))["page"]
    return download(job, suffix, partial(Path.write_text, data=page, encoding="utf-8"))


@lru_cache(maxsize=4)
def _viewer(job_id: str, generation: int, _is_final: bool) -> Payload:
    return sendable(_best_view, result_at(client.get(job_id), generation))


def _best_view(result: Result, asked: _Asked) -> dict[str, Any]:
    """Return the winner under the changes or, if it cannot run so, as it is and why."""
    task, genomes, refusal = result.spec.task, [np.asarray(result.best_genome)], None
    with collected_notices() as notices:
        if changes := asked.changes:
            try:
                changed = changed_task(task, changes)
                scores = [evaluate(genomes, each, 1).item() for each in (task, changed)]
                notices += _remarks(result, changed, changes, scores)
                view = _view(with_task(result, changed), asked)
                return view | {"changes": changes, "scores": scores, "notices": notices}
            except Exception as error:
                if not isinstance(refusal := registry.as_task_error(error), EvowalkError):
                    raise
                notices.clear()
        view = _view(result, asked._replace(changes={}))
    is_same = math.isclose(view.get("fitness", result.best_fitness), result.best_fitness, rel_tol=1e-6)
    if not (is_same or task.has_trials):
        notices.append(
            f"The search scored it {number(result.best_fitness)}. One episode of a noisy task can differ."
        )
    return view | {"refusal": str(refusal or ""), "notices": notices}


def _remarks(result: Result, changed: Any, changes: dict[str, Any], scores: list[float]) -> Iterator[str]:
    """Yield what one must know to read the scores before and after a change."""
    idle, varied = changed.idle_settings(), varied_by_trials(changed)
    for name in changes:
        if name in idle:
            yield f"{name}: this has no effect, as {idle[name]}."
        elif name in varied:
            yield f"{name}: every trial now has this value, in place of its own."
    if not math.isclose(scores[0], result.best_fitness, rel_tol=1e-6):
        scored = f"The search scored it {number(result.best_fitness)}."
        yield f"{scored} Each of these two is one evaluation, with the same seed."
    if not math.isfinite(scores[1]):
        yield f"Under this change its score is {scores[1]}, which a search would rank last."


def _view(result: Result, asked: _Asked) -> dict[str, Any]:
    task, genome = result.spec.task, np.asarray(result.best_genome)
    try:
        episode = _replay(result, trial=asked.trial)
    except InputError as error:
        genes = [(task.gene(index), value) for index, value in enumerate(genome[:_MAX_GENES].tolist())]
        shown = {gene.name: value * gene.scale + gene.offset for gene, value in genes}
        reason = error.reason if task.stamp() else ""
        return {"genes": shown, "more": len(genome) - _MAX_GENES, "reason": reason}
    embodied = _intact(episode.task, genome)
    view = episode_view(episode, asked.span, embodied and embodied.network, asked.has_all_charts)
    fitness = {"fitness in this trial" if task.has_trials else "fitness": episode.fitness}
    return {
        "episode": view,
        "fitness": episode.fitness,
        "film": None if view["gait"] or view["fits"] else _first_film(episode, view["last"]),
        "circuit": embodied and circuit_view(embodied.network, episode.task),
        "can_lesion": embodied and embodied.is_open and has_lesions(task),
        "measures": fitness | episode.measures(),
        # Writing a changed network would compile it once more.
        "files": _files(episode, _EPISODE_FILES if asked.changes else _NETWORK_FILES | _EPISODE_FILES),
    }


def _first_film(episode: Any, last: int) -> dict[str, Any] | None:
    """An environment may need a graphics driver, and crash without one, so all its frames follow."""
    later = {"frames": [], "last": last, "is_coarse": True}
    try:
        return film_of(episode, last, _FIRST_FILM_SECONDS) if episode.task.stamp() else later
    except NoPictureError:
        return None
    except Exception:  # Its own part will say why.
        return later


def _film(result: Result, trial: int | None, last: int) -> dict[str, Any]:
    try:
        episode = _replay(result, trial=trial)
        return {"film": film_of(episode, min(last, episode.steps), _FILM_SECONDS)}
    except NoPictureError as error:
        if isinstance(error.__context__, ModuleNotFoundError):  # That the user can mend.
            raise
        return {"film": None}


def _requested_analysis(job: Any) -> dict[str, Any]:
    task = result_at(job, generation := chosen_generation(job)).spec.task
    return _analysis_of(job.id, generation, chosen_trial(task), repr(changes_to(task).values))


@lru_cache(maxsize=4)
def _analysis_of(job_id: str, generation: int, trial: int | None, _changes: str) -> dict[str, Any]:
    result = as_changed(result_at(client.get(job_id), generation))
    return view_in_worker(_analysis_view, result, trial, pool="analyses")


def _analysis_view(result: Result, trial: int | None) -> dict[str, Any]:
    return {"page": _analyze(result, trial=trial).to_html()}


def _save_episode(result: Result, trial: int | None, path: Path) -> None:
    _replay(result, trial=trial).save(path)


def _intact(task: Any, genome: Any) -> Any:
    """Return a genome's network in its body, with nothing held or cut, if its task has one."""
    with suppress(InputError):
        held = {name: () for name in ("lesions", "clamps", "cut_connections") if tool(task, name)}
        return task.replace(**held).embodied(genome, 0) if hasattr(task, "embodied") else None


def _files(episode: Any, names: dict[str, str]) -> dict[str, tuple[str, list[str]]]:
    """Return the name of each file that a replay can write, and what it says on writing it."""
    files = {}
    with TemporaryDirectory() as folder:
        for suffix, text in names.items():
            with suppress(InputError), collected_notices(logging.INFO) as notices:
                is_network = f".{suffix}" in episode.network_files  # Small, and not every network fits.
                (episode.save if is_network else episode.check_output)(Path(folder, f"best.{suffix}"))
                files[suffix] = text, notices
    return files
