"""Array types, the check that users' arrays pass on their way in, and their way out as JSON."""

import math
import re
from collections.abc import Mapping
from numbers import Number
from reprlib import repr as short_repr
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from .errors import InputError
from .limits import MAX_MEASURES

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]

# Among a problem's scores, the row of sums from each evaluation that `Problem.statistics` works from.
OBSERVATION_SUMS = "_seen"
# Among them too, a row of the return so far: after the first step, and at each of these shares of the limit.
RETURN_CURVE, CURVE_SHARES = "_return_curve", np.arange(1, 10) / 10
# Those two are for the search alone, and are no measures.
SEARCH_DATA = (OBSERVATION_SUMS, RETURN_CURVE)
# Among them too, the steps that each evaluation took, over all its episodes.
ENVIRONMENT_STEPS = "environment_steps"
# The longest name of a measure.
MAX_NAME = 64


def as_floats(values: Any, field: str) -> FloatArray:
    """Return `values` as a C-ordered float64 array, or raise an `InputError` that names `field`."""
    try:
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(field, f"give numbers, in rows of equal length ({error})") from None


def as_fitness(values: Any, count: int, field: str = "fitness") -> FloatArray:
    """Return a copy of the user's `count` numbers, with NaN for each that is missing or not real."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        numbers = values
    elif hasattr(values, "__array__") and np.asarray(values).dtype.kind in "biuf":
        numbers = np.ma.filled(np.ma.asarray(values).astype(np.float64), np.nan)
    else:
        items = np.ma.asarray(values) if isinstance(values, np.ndarray) else np.array(values, dtype=object)
        numbers = np.array([_real(item, field) for item in items.flat]).reshape(items.shape)
    if numbers.shape != (count,):
        raise InputError(field, f"give one number for each genome: shape ({count},), not {numbers.shape}")
    return numbers.astype(np.float64)


def as_scores(answer: Any, count: int, field: str = "fitness") -> dict[str, FloatArray]:
    """Return the "fitness" and any measures in the user's answer, which is an array or a dict of them."""
    if type(answer) is np.ndarray or not isinstance(answer, Mapping):
        return {"fitness": as_fitness(answer, count, field)}
    if "fitness" not in answer:
        raise InputError(
            field, f"a dict of measures needs a 'fitness' too; this has {short_repr(list(answer))}"
        )
    data = {name: answer[name] for name in SEARCH_DATA if name in answer}
    return as_measures(without_search_data(answer), count, field) | data


def without_search_data(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fitness and the measures among a problem's scores."""
    return {name: values for name, values in scores.items() if name not in SEARCH_DATA}


def as_measures(measures: Mapping[Any, Any], count: int, field: str) -> dict[str, FloatArray]:
    """Return the user's named arrays, checked."""
    if (given := len(measures) - ("fitness" in measures)) > MAX_MEASURES:
        raise InputError(field, f"give at most {MAX_MEASURES:,} measures, not {given:,}")
    for name in measures:
        if not (isinstance(name, str) and re.fullmatch("[a-z][a-z0-9_]*", name) and len(name) <= MAX_NAME):
            raise InputError(
                field, f"name measures in lower case, like 'duty_factor', not {short_repr(name)}"
            )
    return {name: as_fitness(values, count, f"{field}.{name}") for name, values in measures.items()}


def json_data(value: Any) -> Any:
    """Return a value with lists for its arrays, and `None` for each number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        finite = np.isfinite(value)
        return (value if finite.all() else np.where(finite, value.astype(object), np.array(None))).tolist()
    if isinstance(value, dict):
        return {name: json_data(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(json_data, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _real(item: Any, field: str) -> float:
    if item is None or item is np.ma.masked or type(item).__name__ in ("NAType", "NaTType"):
        return math.nan
    if hasattr(item, "item") and np.ndim(item) == 0 and np.asarray(item).dtype.kind in "biufc":
        item = item.item()
    if not isinstance(item, Number) or isinstance(item, np.timedelta64):
        raise InputError(field, f"give one number for each genome, not {short_repr(item)}")
    try:
        number = complex(cast(Any, item))
    except OverflowError:
        return math.nan
    return math.nan if number.imag else number.real
