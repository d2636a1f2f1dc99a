"""The functions of `evowalk.parts` that NumPy lacks. They take numbers and arrays, compiled or not."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.compilation.vector_math import LARGEST_EXPONENT, LOG2_E
from ...core.compilation.vector_math import sigmoid_base2 as _sigmoid_base2
from ...core.compilation.vector_math import tanh_base2 as _tanh_base2
from ...core.tracing import large_arrays, scalars
from ...core.tracing.arrays import Arithmetic, items_of
from ...core.tracing.buffers import has_values
from ...core.tracing.graph import Value, select, takes_values


def elementwise(on_values: Callable[..., Any], on_numbers: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that broadcasts, from one for a trace's single values and one for NumPy's arrays."""

    def on_items(*items: Any) -> Any:
        return (on_values if Value in map(type, items) else on_numbers)(*items)

    @takes_values
    def apply(*args: Any) -> Any:
        if all(map(np.isscalar, args)):
            return on_numbers(*args)
        traces = [each.trace for each in args if isinstance(each, Arithmetic)]
        if traces and large_arrays.is_large(*args):
            return large_arrays.mapped(traces[0], on_items, *args)
        arrays = list(map(items_of, args))
        traces += [
            item.graph for each in arrays if has_values(each) for item in each.flat if type(item) is Value
        ]
        if not traces:
            return on_numbers(*arrays)
        found = np.frompyfunc(on_items, len(args), 1)(*(each.astype(object) for each in arrays))
        return traces[0].array(found) if isinstance(found, np.ndarray) else found

    return apply


def _where(test: Any, a: Any, b: Any) -> Any:
    return np.where(test, a, b)[()]


def _logistic_base2(x: Any) -> Any:
    return 1 / (1 + np.exp2(-np.clip(x, -LARGEST_EXPONENT, LARGEST_EXPONENT)))


where = elementwise(select, _where)
# These two give their second argument if either is NaN.
minimum = elementwise(scalars.lesser, lambda a, b: _where(a < b, a, b))
maximum = elementwise(scalars.greater, lambda a, b: _where(a > b, a, b))
fma = elementwise(scalars.fma, lambda a, b, c: a * b + c)
as_float32 = elementwise(scalars.as_float32, lambda x: np.float64(np.float32(x)))
sigmoid = elementwise(scalars.sigmoid, lambda x: _logistic_base2(x * LOG2_E))
sigmoid_base2 = elementwise(scalars.uncompiled(_sigmoid_base2), _logistic_base2)
tanh_base2 = elementwise(scalars.uncompiled(_tanh_base2), lambda x: np.tanh(x / (2 * LOG2_E)))


def any_lane(test: Any) -> Any:
    """Return `test`. A plain `if` does as well."""
    return test


def clip(x: Any, low: Any, high: Any) -> Any:
    """Return `x` held between `low` and `high`."""
    return minimum(high, maximum(low, x))


def gather(table: Any, index: Any) -> Any:
    """Return the item of a flat array at `index`, or at the nearer end."""
    return table[int(minimum(maximum(index, 0), len(table) - 1))]


def sin_cos(angle: Any) -> tuple[Any, Any]:
    """Return the sine and the cosine."""
    return np.sin(angle), np.cos(angle)


def weighted(total: Any, signals: Any, weights: Any) -> Any:
    """Return `total + signals @ weights`."""
    for source in range(len(weights)):
        total = fma(weights[source], signals[source], total)
    return total


def step_ctrnn(
    states: Any, outputs: Any, inputs: Any, time_constants: Any, biases: Any, weights: Any, dt: Any
) -> None:
    """Make one Euler step of τ·y′ = −y + Σ w·σ(y + θ) + input. Row j of the weights is from neuron j."""
    count = len(states)
    drive = weighted(np.asarray(inputs)[:count] - states, outputs, weights[:count, :count])
    states[:] = fma(dt / np.asarray(time_constants)[:count], drive, states)
    outputs[:count] = sigmoid(states + np.asarray(biases)[:count])
