"""Picks variables out of the Dataset that `evowalk.record` returns, for its figures and its information.

A trace's dimensions are those of the episodes, then `time`, then its own, such as `neuron`.
"""

import json
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from xarray import DataArray, Dataset

from ..core.errors import InputError

# A variable's name, or an array made from the variables, such as `data.x - data.offset`.
Variable: TypeAlias = str | DataArray


def find(data: Dataset, variable: Variable, field: str, *, trace: bool) -> DataArray:
    """Return a variable that changes with time if `trace`, and else has one value for each episode."""
    if not isinstance(data, Dataset):
        raise InputError("data", f"give the Dataset that evowalk.record returns, not a {type(data).__name__}")
    if isinstance(variable, DataArray):
        if ("time" in variable.dims) != trace:
            raise InputError(field, f"give an array {'with' if trace else 'without'} the dimension time")
        return _in_order(variable if variable.name else variable.rename("value"), data)
    own = {dim for each in data.data_vars.values() for dim in own_dims(_in_order(each, data))}
    names = [
        str(name)
        for name, each in data.variables.items()
        if ("time" in each.dims) == trace and name not in own
    ]
    if trace and not any("time" in each.dims for each in data.data_vars.values()):
        raise InputError(field, "this record has no traces; record it again with them")
    if variable not in names:
        raise InputError(field, f"give one of {', '.join(names)}, not {variable!r}")
    return _in_order(data[variable], data)


def conditions(data: Dataset) -> list[str]:
    """Return the names of the conditions that differ between the episodes. A study's winner is one."""
    return [name for name in _condition_names(data) if name in data.coords and len(np.unique(data[name])) > 1]


def _condition_names(data: Dataset) -> list[str]:
    return [*json.loads(data.attrs.get("conditions", "[]")), "winner"]


def _in_order(array: DataArray, data: Dataset) -> DataArray:
    """Arithmetic may reorder the dimensions, as in `data.time * data.x`."""
    first = [dim for dim in array.dims if dim in (*_condition_names(data), "trial")]
    return array.transpose(*first, ..., "neuron", missing_dims="ignore")


def episode_dims(trace: DataArray) -> tuple[Any, ...]:
    return trace.dims[: trace.dims.index("time")]


def own_dims(array: DataArray) -> tuple[Any, ...]:
    return array.dims[array.dims.index("time") + 1 :] if "time" in array.dims else ()


def signals(trace: DataArray) -> tuple[list[str], NDArray[np.float64]]:
    """Return the names of a trace's signals, and their values as `(episodes, time, signals)`."""
    labels = [trace[dim].values if dim in trace.coords else trace[dim].values + 1 for dim in own_dims(trace)]
    names = [
        ", ".join(str(each[i]) for each, i in zip(labels, index, strict=True)) or str(trace.name)
        for index in np.ndindex(*map(len, labels))
    ]
    return names, np.asarray(trace.values, dtype=float).reshape(-1, trace.sizes["time"], len(names))


def by_episode(array: DataArray, trace: DataArray, field: str) -> NDArray[Any]:
    """Return the array's value in each of the trace's episodes."""
    sizes = {dim: trace.sizes[dim] for dim in episode_dims(trace)}
    if any(sizes.get(dim) != size for dim, size in array.sizes.items()):
        raise InputError(field, f"{array.name} must have one value for each episode of {trace.name}")
    return array.variable.set_dims(sizes).values.ravel()


def is_number(values: Any) -> bool:
    """Return whether these are quantities. Text and flags are categories."""
    return values.dtype.kind in "iuf"
