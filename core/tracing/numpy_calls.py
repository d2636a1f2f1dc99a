"""Calls NumPy, or any library, during a trace: with NumPy's own arrays in place of the trace's."""

import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from . import large_arrays
from .alternatives import Either
from .arrays import Array, Selection, is_symbolic, items_of
from .buffers import LARGE
from .graph import UntraceableError, Value, is_scalar
from .numpy_functions import apply, elementwise, own_version
from .paths import Trace

# A product of more multiplications than this is a loop.
_MAX_UNROLLED_PRODUCT = 1000
# These only rearrange the items of their first argument.
_REARRANGING = {
    *(np.array_split, np.atleast_1d, np.atleast_2d, np.broadcast_to, np.diagonal, np.expand_dims, np.flip),
    *(np.fliplr, np.flipud, np.hsplit, np.moveaxis, np.ravel, np.repeat, np.reshape, np.roll, np.split),
    *(np.squeeze, np.swapaxes, np.tile, np.transpose, np.vsplit),
}
_CONVERSIONS = {np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.copy, np.fromiter}
_LIKE = {np.zeros_like, np.ones_like, np.empty_like, np.full_like}
# How each reduction combines two items, and the item that changes nothing.
REDUCTIONS: dict[Any, Any] = {
    np.sum: (np.add, 0),
    np.mean: (np.add, 0),
    np.prod: (np.multiply, 1),
    np.any: (np.logical_or, False),
    np.all: (np.logical_and, True),
    **dict.fromkeys([np.max, np.amax], (np.maximum, -np.inf)),
    **dict.fromkeys([np.min, np.amin], (np.minimum, np.inf)),
}
# These need only what works on large arrays.
_BY_SUMS: dict[Any, Any] = {
    np.linalg.norm: lambda a, axis, **shape: np.sum(a * a, axis, **shape) ** 0.5,
    np.var: lambda a, axis, **shape: np.mean((a - np.mean(a, axis, keepdims=True)) ** 2, axis, **shape),
    np.std: lambda a, axis, **shape: np.var(a, axis=axis, **shape) ** 0.5,
}


def call_with_arrays(trace: Trace, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Return what a library's function gives, with the trace's arrays in place of NumPy's."""
    first = args[0] if args else None
    if (out := keywords.pop("out", None)) is not None:
        return _into(out[0] if isinstance(out, tuple) else out, trace.call(function, *args, **keywords))
    if any(isinstance(each, Selection) for each in args):
        return _on_selection(trace, function, args, keywords)
    if (result := _in_loops(trace, function, args, keywords)) is not NotImplemented:
        return result
    if isinstance(first, Array):
        if function is np.roll and len(args) == 2 and type(args[1]) is Value and first.ndim == 1:
            return first[[(at - args[1]) % len(first) for at in range(len(first))]]
        if function in _REARRANGING and (len(args) == 1 or function not in (np.atleast_1d, np.atleast_2d)):
            return first.viewed(lambda places: function(places, *_unwrapped(args[1:], []), **keywords))
        if function in _LIKE:
            filled: Any = args[1:] if function is np.full_like else (int(function is np.ones_like), *args[1:])
            fill = keywords.pop("fill_value") if not filled else filled[0]
            made = trace.array(np.zeros_like(np.empty(first.shape, first.dtype), *filled[1:], **keywords))
            made.assign(fill)
            return made
        if function is np.take and len(args) == 2 and not keywords:
            return first.flat[args[1]]
        if function in (np.shape, np.ndim, np.size):
            return function(np.broadcast_to(0, first.shape), *args[1:], **keywords)
    if function in _CONVERSIONS and (isinstance(first, Array) or is_symbolic(first)):
        return _converted(trace, function, *args, **keywords)

    if function is np.isscalar and type(first) is Value:
        return True
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc) and function.__name__ == "at":
        return trace.call(_apply_at, ufunc, *args)
    return _on_items(trace, function, args, keywords)


def _on_items(trace: Trace, function: Any, given: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Call a function on NumPy's arrays: of objects, where they hold values."""
    copies: list[tuple[Array, np.ndarray]] = []
    args, keywords = _unwrapped((given, keywords), copies)
    befores = [items.copy() for _, items in copies]
    if not is_symbolic((args, keywords)):
        result = function(*args, **keywords)
    elif isinstance(function, type) and issubclass(function, np.generic):
        return _converted(trace, np.array, given[0], function)[()]
    else:
        result = _on_objects(function, args, dict(keywords))()
    for (array, items), before in zip(copies, befores, strict=True):
        if items.tobytes() != before.tobytes():  # As `np.fill_diagonal` does.
            for place in np.argwhere(np.frompyfunc(operator.is_not, 2, 1)(items, before)):
                array[tuple(place)] = items[tuple(place)]
    result = _wrapped(trace, result)
    if is_symbolic(result) and any(array.dtype not in (float, int) for array, _ in copies):
        # Objects lack the rules for flags and for narrow numbers, so NumPy shows the type on arrays of ones.
        with suppress(Exception):
            ones = (
                np.ones(each.shape, each.dtype)[()] if isinstance(each, Array | Value) else each
                for each in given
            )
            dtype = function(*ones, **keywords).dtype
            return result if dtype == result.dtype else result.astype(dtype)
    return result


def _apply_at(ufunc: Any, array: Any, indices: Any, values: Any) -> None:
    """This is traced as the user's code is."""
    places = np.arange(array.size).reshape(array.shape)[indices]
    for place, value in zip(places.ravel(), np.broadcast_to(values, np.shape(places)).ravel(), strict=True):
        index = np.unravel_index(place, array.shape)
        array[index] = ufunc(array[index], value)


def _in_loops(trace: Trace, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Return what a function makes of large arrays, or else NotImplemented."""
    if not any(isinstance(each, Array) for each in args) or not is_symbolic(args):
        return NotImplemented
    first = args[0]
    if function is np.copyto and first.size > LARGE and len(args) == 2 and not keywords:
        return large_arrays.copy_into(*args)
    if function in REDUCTIONS and large_arrays.is_large(first) and keywords.keys() <= {"axis", "keepdims"}:
        (ufunc, neutral), axis = REDUCTIONS[function], (*args[1:], keywords.get("axis"))[0]
        found: Any = large_arrays.reduced(trace, elementwise(ufunc), neutral, first, axis)
        found = found / (first.size // found.size) if function is np.mean else found
        found = found if keywords.get("keepdims") else trace.call(np.squeeze, found, axis)
        return found if found.shape else found.item()
    if (
        function in _BY_SUMS
        and large_arrays.is_large(first)
        and len(args) == 1
        and keywords.keys() <= {"axis", "keepdims"}
    ):
        return _BY_SUMS[function](first, keywords.get("axis"), keepdims=keywords.get("keepdims", False))
    if function in (np.matmul, np.dot, np.outer) and all(isinstance(each, Array) for each in args):
        if function is np.outer:
            return first.reshape(-1, 1) * args[1].flat
        return _large_product(trace, *args) if _is_large_product(*args) else NotImplemented
    is_elementwise = function in (np.where, np.clip) or (
        isinstance(function, np.ufunc) and not function.signature
    )
    if is_elementwise and not keywords and large_arrays.is_large(*args):
        return large_arrays.mapped(trace, partial(trace.call, function), *args)
    return NotImplemented


def _on_objects(function: Any, args: Any, keywords: dict[str, Any]) -> Callable[[], Any]:
    if np.dtype(keywords.get("dtype")) == np.float64:
        keywords.pop("dtype", None)
    if own := own_version(function):
        is_listed = function in (np.select, np.full)
        arrays = [items_of(each) if is_symbolic(each) and not is_listed else each for each in args]
        return partial(own, *arrays, **keywords)
    if isinstance(function, np.ufunc) and not keywords:
        return partial(apply, function, *args)
    if isinstance(ufunc := getattr(function, "__self__", None), np.ufunc):
        function = getattr(elementwise(ufunc), function.__name__)
    return partial(function, *args, **keywords)


def _unwrapped(value: Any, copies: list[tuple[Array, np.ndarray]]) -> Any:
    if isinstance(value, Array):
        copies.append((value, value.items()))
        return copies[-1][1]
    if type(value) is Either:
        return items_of(value)[()]
    if type(value) is dict:
        return {name: _unwrapped(each, copies) for name, each in value.items()}
    if type(value) in (list, tuple):
        items = [_unwrapped(each, copies) for each in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    return value


def _wrapped(trace: Trace, result: Any) -> Any:
    if type(result) in (tuple, list):
        return trace.adopt(type(result)(_wrapped(trace, each) for each in result))
    if not isinstance(result, np.ndarray):
        return result
    if result.dtype == object and not all(map(is_scalar, result.flat)):
        raise UntraceableError("an array must hold numbers, in rows of one length")
    return result[()] if result.dtype == object and not result.ndim else trace.array(result)


def _converted(trace: Trace, function: Any, source: Any, dtype: Any = None, **keywords: Any) -> Any:
    is_shared = function not in (np.array, np.copy, np.fromiter) and isinstance(source, Array)
    if is_shared and (dtype is None or source.dtype == dtype):
        return source
    if isinstance(source, Array) and not keywords:
        return source.astype(dtype or source.dtype)
    made = trace.array(
        np.array(
            items_of(list(source) if function is np.fromiter else source), ndmin=keywords.get("ndmin", 0)
        )
    )
    return made if dtype is None else made.astype(dtype)


def _into(target: Any, value: Any) -> Any:
    if isinstance(target, Selection):  # Half of `a[a > 0] += 1`. The assignment follows.
        return value
    if target.dtype.kind != "f" and np.result_type(getattr(value, "dtype", value)).kind == "f":
        raise TypeError("real numbers cannot be added into an array of whole ones; make it of floats")
    target.assign(value)
    return target


def _on_selection(trace: Trace, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    chosen = next(each for each in args if isinstance(each, Selection))
    if (isinstance(function, np.ufunc) and function is not np.matmul) or function in (np.clip, np.array):
        found = trace.call(function, *(trace.array(chosen.aligned(each)) for each in args), **keywords)
        return Selection(trace, found.items(), chosen.rows)
    if len(args) == 1 and not keywords and function in REDUCTIONS:
        ufunc, neutral = REDUCTIONS[function]
        if ufunc in (np.minimum, np.maximum):
            trace.fail(chosen.size == 0, ValueError(f"{function.__name__} got no items"))
        found = trace.call(np.sum if function is np.mean else function, trace.array(chosen.filled(neutral)))
        return found / chosen.size if function is np.mean else found
    return iter(chosen)


def _is_large_product(a: Array, b: Array) -> bool:
    outputs = a.size * b.size // max(1, len(b)) ** 2 if 1 <= a.ndim <= 2 and 1 <= b.ndim <= 2 else 0
    return outputs > 8 and outputs * len(b) > _MAX_UNROLLED_PRODUCT and a.shape[-1] == len(b)


def _large_product(trace: Trace, a: Array, b: Array) -> Array:
    product = trace.call(_product_in_loops, a.reshape(-1, len(b)), b.reshape(len(b), -1))
    return product.reshape(a.shape[:-1] + b.shape[1:])


def _product_in_loops(a: Any, b: Any) -> Any:
    """This is traced as the user's code is."""
    product = np.zeros((len(a), b.shape[1]))
    for row in range(len(a)):
        for column in range(b.shape[1]):
            product[row, column] = np.dot(a[row], b[:, column])
    return product
