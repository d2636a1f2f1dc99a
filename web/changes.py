"""The changes under which a winner is tried. The address holds them, as in `try.lesions=[2]`."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from flask import request
from pydantic_core import to_jsonable_python

from ..core.errors import InputError
from ..core.kinds import Unloaded
from ..core.problem import TRIAL_FIELDS
from ..core.spec import given_fields
from ..core.toml_values import format_value
from ..searches.result import Result
from .form_fields import FormField, field_value, form_fields, own_fields
from .wording import TRIED_FIRST

PREFIX = "try."
# These make another controller or another environment, or say only how one is run.
_FIXED = {"neurons", "env_id", "wrappers", "compiled", "timeout_seconds", "reuse_env", "vectorize"}
_OWN_FIRST = 4


class Changes(NamedTuple):
    """What the address asks to change.

    Attributes:
        values: The fields that can be set, and that differ from the task's own.
        faults: Why each of the others cannot, by its path.
    """

    values: dict[str, Any]
    faults: dict[str, str]

    @property
    def query(self) -> dict[str, str]:
        """The parameters that ask for its `values`."""
        return {PREFIX + name: request.args[PREFIX + name] for name in self.values}


def can_run(task: Any) -> bool:
    """Return whether the dashboard has all that it takes to score a genome on a task."""
    return not (isinstance(task, Unloaded) or task.needs.caller or task.named_fields)


def task_fields(task: Any) -> list[FormField]:
    """Return the fields that may be changed, the likeliest first. Their defaults are the task's values."""
    fixed = {*_FIXED, *TRIAL_FIELDS, *task.layout_fields, *task.gradient_fields}
    if hasattr(task, "control"):  # A model with a controller of its own has no network to act on.
        fixed.update(getattr(task, "network_tools", ()))
    fields, varied = {}, varied_by_trials(task)
    for field in form_fields(type(task), "task."):
        if not (field.name in fixed or field.is_hidden or field.reads_files):
            value = to_jsonable_python(getattr(task, field.name), fallback=str)
            text = "unset" if value is None else "none" if value in ([], {}) else format_value(value)
            default = "each trial's own" if field.name in varied else text
            fields[field.name] = replace(field, path=PREFIX + field.name, default=default, is_required=False)
    order = [*own_fields(type(task))[:_OWN_FIRST], *TRIED_FIRST, *fields]
    return [fields[name] for name in dict.fromkeys(order) if name in fields]


def varied_by_trials(task: Any) -> set[str]:
    """Return the fields that any trial sets."""
    return set().union(*task.trials) if task.has_trials else set()


def chosen_changes(task: Any) -> Changes:
    """Read the address. Parsing finds one fault, so it is repeated without that field."""
    texts = {each: request.args.get(each.path, "").strip() for each in task_fields(task)}
    values = {each.name: field_value(each, text) for each, text in texts.items() if text}
    faults = {}
    while values:
        try:
            changed = changed_task(task, values)
        except InputError as error:
            name = next((part for part in error.field.split(".") if part in values), list(values)[-1])
            faults[PREFIX + name] = error.reason if error.field == name else str(error)
            del values[name]
        else:
            varied = varied_by_trials(task)
            same = {name for name in values.keys() - varied if getattr(changed, name) == getattr(task, name)}
            return Changes({name: value for name, value in values.items() if name not in same}, faults)
    return Changes({}, faults)


def changed_task(task: Any, values: dict[str, Any]) -> Any:
    """Return a task with some fields changed, in every trial too."""
    if varied_by_trials(task) & values.keys():
        trials = [{name: values.get(name, own) for name, own in each.items()} for each in task.trials]
        values = values | {"trials": trials}
    # Anyone can make a link, so an address may neither read a file nor name a module.
    changed = task.parse(given_fields(task) | values, folder=None)
    if not set(changed.needs.env_ids) <= set(task.needs.env_ids):
        raise InputError("env_kwargs", "give only numbers here, or start a search with these keywords")
    return changed


def with_task(result: Result, task: Any) -> Result:
    """Return the same winner on another task."""
    spec = result.spec.model_copy(update={"task": task})
    return replace(result, spec=spec, best_genome=np.array(result.best_genome))
