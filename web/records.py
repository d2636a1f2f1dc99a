"""The figures of a winner in many conditions, and those that its task draws of it."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Response, render_template, request

from ..core.errors import InputError
from ..core.lazy import deferred
from ..searches.result import Result
from .changes import task_fields, varied_by_trials
from .circuit import has_lesions, tool
from .form_fields import FormField, field_value
from .formatting import data_address, sentence, spaced
from .jobs import client, download
from .winner import changes_to, requested, task_of
from .worker_pool import in_worker, view_in_worker

_record = deferred("evowalk.analysis.record:record")
_replay = deferred("evowalk.analysis.replay:replay")
_save_record = deferred("evowalk.analysis.record_file:save_record")
_figures = deferred("evowalk.analysis.figures.records")

AXES = ("across", "up")
MAP_SIZES = (5, 11, 21, 41)
MAP_PARAMETERS = ("cells", *(f"{axis}{part}" for axis in AXES for part in ("", ".from", ".to")))
# With more trials, their time is thinned.
_FULL_PATHS = 100

views = Blueprint("records", __name__, url_prefix="/searches/<job_id>")


def map_fields(task: Any) -> dict[str, tuple[FormField, tuple[float, float] | None]]:
    """Return the fields that a map can vary, each number with the range that it has by default."""
    found: dict[str, Any] = {}
    varied = varied_by_trials(task)
    for field in sorted(task_fields(task), key=lambda each: each.name not in varied):
        value = getattr(task, field.name)
        if field.choices or (field.name == "lesions" and "lesions" not in varied and has_lesions(task)):
            found[field.name] = field, None
        elif type(value) in (int, float) and math.isfinite(value):
            tried = {each.get(field.name, value) for each in task.trials} if field.name in varied else ()
            ends = sorted([0.5 * value, 1.5 * value] if value else [0, 1])
            low, high = (min(tried), max(tried)) if len(tried) > 1 else ends
            whole = math.ceil(low), math.ceil(high)
            found[field.name] = field, whole if _is_whole(task, field.name) else _rounded([low, high])
    return found


@views.get("/parts/paths")
def paths(job_id: str) -> str:
    """Show the paths in all trials."""
    result, given = requested(client.get(job_id))[0], request.args
    view = view_in_worker(
        _paths, result, given.get("trace"), given.get("against", "time"), given.get("colour")
    )
    return render_template("parts/record.html", **view)


@views.get("/parts/map")
def map_part(job_id: str) -> str:
    """Show a score or a measure over two fields."""
    result = requested(job := client.get(job_id))[0]
    is_changed = bool(changes_to(task_of(job)[0]).values)
    view = view_in_worker(_map, result, _chosen_axes(result), request.args.get("measure"), is_changed)
    return render_template("parts/record.html", job_id=job_id, has_table=True, **view)


@views.get("/map.<any(csv):suffix>")
def map_file(job_id: str, suffix: str) -> Response:
    """Send the map's numbers."""
    result = requested(job := client.get(job_id))[0]
    return download(job, suffix, partial(in_worker, _save_map, result, _chosen_axes(result)))


@views.get("/parts/figures")
def own_figures(job_id: str) -> str:
    """Show the task's own figure of the episode, and a network that the page cannot draw."""
    return render_template(
        "parts/record.html", **view_in_worker(_own_figures, *requested(client.get(job_id)))
    )


def has_own_figures(task: Any) -> bool:
    """Return whether `own_figures` has any."""
    return hasattr(task, "figure") or _draws_network(task)


def _draws_network(task: Any) -> bool:
    return hasattr(task, "network_figure") and not hasattr(task, "embodied")


def _own_figures(result: Result, trial: int | None) -> dict[str, Any]:
    task: Any = result.spec.task.variants()[(trial or 1) - 1]
    figures = {}
    if hasattr(task, "figure"):
        figures["episode"] = data_address(_replay(result, trial=trial).figure())
    if _draws_network(task):
        with suppress(InputError):
            figures["network"] = data_address(task.network_figure(result.best_genome))
    return {"figures": figures}


def _paths(result: Result, trace: str | None, against: str, colour: str | None) -> dict[str, Any]:
    data = _record(result, every=math.ceil(len(result.spec.task.trials) / _FULL_PATHS), threads=1)
    traces = [name for name, each in data.data_vars.items() if "time" in each.dims]
    if not traces:
        raise InputError("", "this task has no episode, so its trials have no paths")
    single = ["time", *(name for name in traces if data[name].ndim == 2)]
    by_trial = [name for name, each in data.variables.items() if each.dims == ("trial",)]
    choices = {
        "trace": ("Show", {"": "The body"} | _labelled(traces), trace),
        "against": ("Against", _labelled(single), against),
        "colour": ("Colour by", {"": "Automatic"} | _labelled(by_trial), colour),
    }
    draw = partial(_figures.paths_figure, data, trace or None, against=against, color=colour or None)
    return _drawn("paths", draw) | {"choices": choices}


def _map(result: Result, over: dict[str, list[Any]], measure: str | None, is_changed: bool) -> dict[str, Any]:
    data = _map_record(result, over)
    if is_changed:  # It was trained on none of these cells.
        data.attrs["trained"] = "[]"
    names = [name for name in data.data_vars if name != "trial_fitness"]
    measure = measure if measure in names else "fitness"
    view = _drawn("map", partial(_figures.map_figure, data, measure, axes=list(over)))
    return view | {"choices": {"measure": ("Colour by", _labelled(names), measure)}}


def _save_map(result: Result, over: dict[str, list[Any]], path: Path) -> None:
    _save_record(_map_record(result, over), path)


def _map_record(result: Result, over: dict[str, list[Any]]) -> Any:
    if over.get("lesions") == []:  # Counting the neurons may run the user's code.
        task: Any = result.spec.task.variants()[0]
        neurons = task.embodied(np.asarray(result.best_genome), 0).network.neurons
        own = set(tool(task, "lesions"))
        others = (own | {neuron} for neuron in range(1, neurons + 1) if neuron not in own)
        over = over | {"lesions": [*map(sorted, [own, *others])]}
    try:
        return _record(result, over, traces=False)
    except InputError as error:
        raise InputError(error.field.removeprefix("over."), error.reason) from None


def _drawn(name: str, draw: Any) -> dict[str, Any]:
    """A refusal leaves the lists on the page, since another choice is its remedy."""
    try:
        return {"figures": {name: data_address(draw())}}
    except InputError as error:
        return {"refusal": f"{error.reason.partition(';')[0]}. Choose another."}


def _chosen_axes(result: Result) -> dict[str, list[Any]]:
    """Return the values on each axis of the map that the address asks for. Lesions are left empty."""
    task, over = result.spec.task, {}
    known, count = map_fields(task), request.args.get("cells", type=int)
    for axis in AXES:
        if (name := request.args.get(axis, "")) not in known or name in over:
            raise InputError("", "choose two different fields")
        field, ends = known[name]
        if ends is None:
            over[name] = [field_value(field, each) for each in field.choices]
            continue
        low, high = _end(f"{axis}.from", name, ends[0]), _end(f"{axis}.to", name, ends[1])
        values = np.linspace(low, high, count if count in MAP_SIZES else MAP_SIZES[1])
        over[name] = sorted({*map(round, values)} if _is_whole(task, name) else {*_rounded(values)})
    return over


def _end(parameter: str, name: str, default: float) -> float:
    text = request.args.get(parameter, "").strip()
    with suppress(ValueError):
        if abs(end := float(text or default)) < 1e300:
            return end
    raise InputError(name, f"give a finite number for each end, not {text!r}")


def _is_whole(task: Any, name: str) -> bool:
    return type(getattr(task, name)) is int and type(task).model_fields[name].annotation is not float


def _rounded(values: Any) -> tuple[float, ...]:
    """So that a cell is at 0.3, as one would type it."""
    return tuple(float(f"{each:.12g}") for each in values)


def _labelled(names: list[str]) -> dict[str, str]:
    return {name: sentence(spaced(name)) for name in names}
