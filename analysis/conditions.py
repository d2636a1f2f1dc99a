"""The conditions of `evowalk.record`: a grid of task fields, and the trials that are left in each cell."""

import json
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from operator import length_hint
from reprlib import repr as short_repr
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.limits import MAX_INTEGER
from ..core.problem import TRIAL_FIELDS, TaskSpec
from ..core.spec import Spec
from ..core.trials import combination_of, has_own_combination, trial_seeds
from ..core.variants import Variants
from ..envs.traces import check_memory
from .sources import checked_seed

# Roughly, the numbers that each condition takes while it is played, without traces.
_FLOATS_EACH = 16


def axes_of(over: Any) -> dict[str, list[Any]]:
    """Return the user's `over`, checked, with plain Python values."""
    if not isinstance(over, Mapping | None):
        raise InputError("over", f"give a dict from fields to lists of values, not {short_repr(over)}")
    for name, values in (over or {}).items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InputError(f"over.{name}", f"give a list of values, not {short_repr(values)}")
    check_memory(_FLOATS_EACH * math.prod(map(length_hint, (over or {}).values())), has_traces=False)
    axes = {str(name): _plain(values) for name, values in (over or {}).items()}
    for name, values in axes.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"over.{name}", "give a list of one or more values")
    return axes


def labels_of(values: list[Any]) -> Any:
    """Return values as coordinates: numbers, flags and text as they are, and anything else as JSON."""
    kinds = set(map(type, values))
    if kinds <= {int, float} or kinds == {bool}:
        return np.array(values)
    texts = [each if type(each) is str else json.dumps(to_jsonable_python(each)) for each in values]
    return np.array(texts, dtype=object)


class Conditions:
    """Each cell of a grid, with each of a task's trials. The grid's fields override those of the trials.

    Attributes:
        shape: The length of each dimension, of which `trial` is the last, if any trials are left.
        variants: The task in each condition, in the order of a C array of that shape.
        seeds: Each one's seed, which is that of its trial in an evaluation.
        sharing: The dimensions along which the seeds stay the same.
        by_trial: The value in each trial of each field that the trials set.
    """

    def __init__(self, task: TaskSpec, axes: dict[str, list[Any]], seed: int, shared_noise: bool) -> None:
        self._task, self._axes = task, axes
        fields = dict(axes)
        seeds = [seed] if "seed" in type(task).model_fields else fields.pop("seed", [seed])
        for name in sorted(fields.keys() & {"kind", *TRIAL_FIELDS, *task.layout_fields}):
            raise InputError(f"over.{name}", "this cannot differ between conditions; leave it out")
        if max(map(checked_seed, seeds)) > MAX_INTEGER:
            raise InputError("seed", f"give at most {MAX_INTEGER:,}")
        self._trained = task.variants()
        kept, self._merged = _distinct_trials(task, fields)
        trials = [self._trained[place] for place in kept]
        self.shape = {name: len(values) for name, values in axes.items()}
        if len(kept) > 1 or (task.has_trials and not axes):
            self.shape["trial"] = len(kept)
        check_memory(_FLOATS_EACH * math.prod(self.shape.values()), has_traces=False)
        names = [name for name in _fields_of_trials(task) if name not in fields and "trial" in self.shape]
        self.by_trial = {name: [getattr(trial, name) for trial in trials] for name in names}

        try:
            variants = Variants.grid(fields, trials)
        except InputError as error:
            raise error.within("over") from None
        _refuse_idle(variants, fields)
        sizes = [*(len(values) if name in fields else 1 for name, values in axes.items()), len(kept)]
        full = (*map(len, axes.values()), len(kept))
        self.variants = variants.at(np.broadcast_to(np.arange(len(variants)).reshape(sizes), full).ravel())
        by_axis = np.reshape(seeds, [1 if name in fields else -1 for name in axes] + [1])
        places = kept if shared_noise else np.arange(math.prod(full)).reshape(full)
        self.seeds = np.broadcast_to(trial_seeds(by_axis, places), full).ravel()
        self.sharing = list(fields) if shared_noise else []
        self._kept = kept

    def trained(self) -> list[dict[str, Any]]:
        """Return the value of each condition in each of the task's own trials, as the coordinates have it."""
        columns = {}
        for name, values in (self._axes | self.by_trial).items():
            if name in type(self._task).model_fields:
                own = [getattr(trial, name) for trial in self._trained]
                columns[name] = labels_of(own + values)[: len(own)].tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def combined(self, scores: FloatArray) -> FloatArray:
        """Return the fitness for scores by cell and trial."""
        task = self._task
        is_as_trained = len(self._kept) == len(task.trials) and self._axes.keys().isdisjoint(task.group_by)
        if has_own_combination(task) or is_as_trained:
            return combination_of(task)(scores[:, self._merged])
        left = {
            "trials": [task.trials[place] for place in self._kept],
            "trial_weights": np.bincount(self._merged, task.trial_weights or None).tolist(),
            "group_by": [name for name in task.group_by if name not in self._axes],
        }
        if task.group_by and not left["group_by"]:  # They are all of one group now.
            left["combine"] = "mean"
        return combination_of(task.model_copy(update=left))(scores)


def _plain(values: Any) -> Any:
    if hasattr(values, "__array__"):
        return np.asarray(values).tolist()
    if isinstance(values, Mapping):
        return {name: _plain(value) for name, value in values.items()}
    is_list = isinstance(values, Iterable) and not isinstance(values, str | Spec)
    return list(map(_plain, values)) if is_list else values


def _fields_of_trials(task: TaskSpec) -> list[str]:
    return list(dict.fromkeys(name for trial in task.trials for name in trial)) if task.has_trials else []


def _distinct_trials(task: TaskSpec, fields: Mapping[str, Any]) -> tuple[IntArray, IntArray]:
    """Return the trials that still differ once `fields` are overridden, and which of them each trial is.

    Trials that were alike to begin with stay apart, since each has its own random numbers.
    """
    repeats: Counter[str] = Counter()
    numbers: dict[Any, int] = {}
    merged = []
    for trial in task.trials if task.has_trials else [{}]:
        repeats[whole := repr(trial)] += 1
        left = repr([each for each in trial.items() if each[0] not in fields])
        merged.append(numbers.setdefault((left, repeats[whole]), len(numbers)))
    return np.unique(merged, return_index=True)[1], np.array(merged)


def _refuse_idle(variants: Variants, fields: Mapping[str, Any]) -> None:
    tasks = [*variants.tasks, *variants.corners(variants.tasks[0])]
    for name in fields:
        changed = [task for task in tasks if task.changed(name)]
        if changed and all(name in task.idle_settings() for task in changed):
            reason = changed[0].idle_settings()[name]
            raise InputError(f"over.{name}", f"this has no effect, as {reason}; leave it out")
