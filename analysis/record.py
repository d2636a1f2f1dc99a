"""`evowalk.record`: runs winners over trials or a grid of conditions, and returns a labelled dataset."""

import json
from collections.abc import Mapping, Sequence
from numbers import Integral
from reprlib import repr as short_repr
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.lazy import deferred
from ..core.problem import TRIAL_FIELDS, TaskSpec, task_from
from ..envs.traces import Episodes, Selection, check_memory, joined
from ..envs.walker.circuit import Circuit
from ..envs.walker.circuit_task import task_for
from ..envs.winner import winner_of
from ..searches.studies.table import StudyTable
from .conditions import Conditions, axes_of, labels_of
from .episodes import play
from .sources import checked_seed, controller_in, read_source

if TYPE_CHECKING:
    import xarray
else:
    xarray = deferred("xarray")

# With more episodes than this, one is played first, to learn whether all will fit in memory.
_FEW_EPISODES = 100


def record(
    source: Any,
    /,
    over: Mapping[str, Any] | None = None,
    *,
    traces: bool | Sequence[str] = True,
    every: int = 1,
    seed: int = 0,
    shared_noise: bool = True,
    row: int | None = None,
    task: Any = None,
    threads: int | None = None,
    **changes: Any,
) -> "xarray.Dataset":
    """Run a controller in each of its task's trials, or in each cell of a grid, and return all that happens.

    Args:
        source: What `replay` takes, or a genome. Of a study's table, each search's winner is run.
        over: Fields of the task, or "seed", each with a list of values. They override those of the trials.
        traces: Whether to record through time, or the names of the variables to record.
        every: Keep each `every`-th step.
        seed: The random seed of a noisy task.
        shared_noise: Whether all cells of `over` get the same random numbers, as evaluations do.
        row: Run only this search of a table.
        task: The task to run on; by default the source's own, which for a circuit is the walker.
        threads: How many threads may work; by default, one for each core.
        changes: Fields of the task to change in all conditions, such as `steps=10_000`.

    Returns:
        The `fitness`, the measures and the traces, by `winner`, by each field of `over`, by `trial` and by
        `time`, as far as there are any. With `over`, `fitness` combines the trials of `trial_fitness`.

    Raises:
        InputError: The source holds no controller, a condition does not suit it, or the result would not
            fit in memory.
    """
    axes, selection, workers = axes_of(over), _selection(traces, every), Workers(threads)
    for name in sorted(axes.keys() & changes.keys()):
        raise InputError(name, "this is both varied and set; leave one of them out")
    winners, coords = _winners(read_source(source), row, task, changes, axes)
    each = [Conditions(own, axes, checked_seed(seed), shared_noise) for _, own in winners]
    first, count = each[0], len(each[0].variants)
    if any((other.shape, other.by_trial) != (first.shape, first.by_trial) for other in each):
        raise InputError("source", "these searches differ in their trials; choose a row, or set the trials")

    if selection.names != () and count * len(winners) > _FEW_EPISODES:
        probe = play(winners[0][0], first.variants.at([0]), first.seeds[:1], selection, workers)
        check_memory(count * len(winners) * sum(trace.values.size for trace in probe.traces.values()))
    parts = [
        (place * count + np.arange(count), play(genome, own.variants, own.seeds, selection, workers))
        for place, ((genome, _), own) in enumerate(zip(winners, each, strict=True))
    ]
    episodes = joined(parts, count * len(winners))

    shape = ({"winner": len(winners)} if coords else {}) | first.shape
    coords |= {name: (name, labels_of(values)) for name, values in axes.items()}
    if "trial" in shape:
        coords |= {name: ("trial", labels_of(values)) for name, values in first.by_trial.items()}
        coords["trial"] = "trial", np.arange(1, shape["trial"] + 1)
    coords |= _times(episodes, each, selection.every)
    variables = _variables(episodes, shape, coords)
    if axes and "trial" in shape:
        dims, scores, role = variables["trial_fitness"] = variables["fitness"]
        by_winner = zip(each, scores.reshape(len(each), -1, shape["trial"]), strict=True)
        fitness = np.reshape([own.combined(values) for own, values in by_winner], scores.shape[:-1])
        variables["fitness"] = dims[:-1], fitness, role
    trained = first.trained()
    if "winner" in shape:
        numbered = zip(coords["winner"][1], each, strict=True)
        trained = [trial | {"winner": number} for number, own in numbered for trial in own.trained()]
    attrs = {
        "task": winners[0][1].kind,
        "seed": str(seed),
        "conditions": json.dumps([*axes, *first.by_trial]),
        "shared_noise": json.dumps(first.sharing if episodes.is_noisy else []),
        "trained": json.dumps(trained),
    }
    return xarray.Dataset(variables, coords, attrs)


def _selection(traces: Any, every: Any) -> Selection:
    if not isinstance(every, Integral) or not 1 <= int(every) <= 2**62:
        raise InputError("every", f"give a whole number of steps from 1, not {short_repr(every)}")
    if isinstance(traces, bool | np.bool_):
        return Selection(None if traces else (), int(every))
    names = [traces] if isinstance(traces, str) else traces
    if not isinstance(names, list | tuple | set) or not all(isinstance(name, str) for name in names):
        raise InputError("traces", f"give True, False or the names of variables, not {short_repr(traces)}")
    return Selection(tuple(names), int(every))


def _winners(
    source: Any, row: int | None, task: Any, changes: dict[str, Any], axes: dict[str, list[Any]]
) -> tuple[list[tuple[Any, TaskSpec]], dict[str, Any]]:
    """Return each genome or circuit with its task and, for a study, the coordinates that tell them apart."""
    if isinstance(source, StudyTable) and row is None:
        source.position_of()  # This refuses a table without a winner.
        found = [place for place, each in enumerate(source.rows) if each["best_genome"] is not None]
        rows = [source.rows[place] for place in found]
        coords = {name: ("winner", labels_of([each[name] for each in rows])) for name in source.grid_columns}
        coords = {name: coord for name, coord in coords.items() if name not in axes}
        coords["winner"] = "winner", [each["row"] for each in rows]
        return [_on_task(source.genome(place), task, changes) for place in found], coords
    if isinstance(source, Circuit) and task is not None:
        source, task = controller_in(source, row, None, task), None
    source = controller_in(source, row, None)
    if not isinstance(source, Circuit):
        return [_on_task(source, task, changes)], {}
    own = {name: value for name, value in changes.items() if name not in TRIAL_FIELDS}
    task_for(source, own | {name: values[0] for name, values in axes.items() if name != "seed"})
    return [(source, task_for(source, own).replace(**changes))], {}


def _on_task(source: Any, given: Any, changes: dict[str, Any]) -> tuple[Any, TaskSpec]:
    genome, known = winner_of(source)
    if given is None and known is None:
        reason = f"give a result, a circuit, a path, or a genome with task=..., not {short_repr(source)}"
        raise InputError("source", reason)
    task = task_from(known if given is None else given)
    if "trials" in changes:
        changes = {"trial_weights": (), "group_by": ()} | changes
    elif task.has_trials and any(changes.keys() & trial.keys() for trial in task.trials):
        trials = [{name: changes.get(name, value) for name, value in each.items()} for each in task.trials]
        changes = changes | {"trials": trials}
    return genome, task.replace(**changes) if changes else task


def _times(episodes: Episodes, conditions: list[Conditions], every: int) -> dict[str, Any]:
    """Time is in the task's units if all conditions have one `dt`, and otherwise in steps."""
    if not episodes.traces:
        return {}
    steps = every * np.arange(max(trace.values.shape[1] for trace in episodes.traces.values()))
    has_dt = all(type(getattr(each.variants.tasks[0], "dt", None)) is float for each in conditions)
    dts = np.concatenate([each.variants.column("dt") for each in conditions]) if has_dt else np.ones(1, int)
    # Rounded, so that time 0.3 can be looked up as such.
    times = np.round(steps * dts[0], 12 - int(np.log10(dts[0]))) if (dts == dts[0]).all() else steps
    return {"time": ("time", times), "step": ("time", steps)}


def _variables(episodes: Episodes, shape: dict[str, int], coords: dict[str, Any]) -> dict[str, Any]:
    """Return the dataset's variables, and add the labels of their own dimensions to `coords`."""
    traces: dict[str, Any] = {}
    conditions = set(coords)
    for name, (values, role, dims, labels) in episodes.traces.items():
        numbers = range(1, values.ndim - 1)
        if not dims or set(dims) & {*conditions, *episodes.traces}:
            dims = tuple(f"{name}_index" + f"_{number}" * (len(numbers) > 1) for number in numbers)
        if labels:
            coords[dims[-1]] = dims[-1], np.array(labels, dtype=object)
        by_condition = values.reshape((*shape.values(), *values.shape[1:]))
        is_taken = name in coords or name == "fitness"
        traces[f"{name}_trace" if is_taken else name] = (*shape, "time", *dims), by_condition, {"role": role}
    taken = {*coords, *traces, *(dim for dims, *_ in traces.values() for dim in dims)}
    scores = {
        f"{name}_measure" if name in taken else name: (
            tuple(shape),
            episodes.scores[name].reshape(tuple(shape.values())),
            {"role": "score" if name == "fitness" else "measure"},
        )
        for name in sorted(episodes.scores, key="fitness".__ne__)
    }
    return scores | traces
