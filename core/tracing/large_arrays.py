"""Works through a large array in a real loop, so that the code is as short as for one item."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array, Choice, View, is_symbolic, items_of
from .buffers import LARGE, Buffer
from .graph import DTYPES, INT, is_scalar, kind_of, select


def is_large(*operands: Any) -> bool:
    """Return whether some arrays and numbers broadcast to many items that depend on the state."""
    if not all(isinstance(each, Array) or is_scalar(each) for each in operands):
        return False
    return math.prod(_shape_of(operands)) > LARGE and is_symbolic(operands)


def mapped(trace: Any, function: Callable[..., Any], *operands: Any) -> View:
    """Return a new array of what a function of single numbers gives, with broadcasting."""
    views, shape = [_in_reach(trace, each) for each in operands], _shape_of(operands)
    kind = kind_of(function(*map(_first_item, views)))
    result = View.of(Buffer.in_memory(trace, math.prod(shape), DTYPES[kind]), shape)
    _loop(trace, function, views, result, shape)
    return result


def copy_into(target: View, source: Any) -> None:
    """Assign to a large array."""
    trace = target.trace
    source = _in_reach(
        trace, source if isinstance(source, Array) or is_scalar(source) else trace.array(items_of(source))
    )
    if isinstance(source, View) and source.buffer is target.buffer:
        source = mapped(trace, lambda item: item, source)
    _loop(trace, lambda item: item, [source], target, target.shape)


def reduced(trace: Any, combine: Callable[[Any, Any], Any], first: Any, array: Array, axis: Any) -> View:
    """Return what is left of an array when its items are combined along some axes, whose length becomes 1."""
    shape = np.broadcast_to(0, array.shape).sum(axis, keepdims=True).shape
    source = _in_reach(trace, array)
    kind = kind_of(combine(first, _first_item(source)))
    result = View.of(Buffer.in_memory(trace, math.prod(shape), DTYPES[kind]), shape)
    _loop(trace, lambda: first, [], result, shape)
    _loop(trace, combine, [result, source], result, array.shape)
    return result


def _loop(
    trace: Any, function: Callable[..., Any], operands: Any, target: View, shape: tuple[int, ...]
) -> None:
    def item(array: View, number: Any) -> View:
        places = np.broadcast_to(array.places, shape).ravel()
        if len(steps := np.unique(np.diff(places))) <= 1:
            return View(array.buffer, places[0, ...], array.offset + number * int(steps.sum()))
        return View(
            array.buffer, np.array(0), array.offset + trace.node("table", INT, trace.table(places), number)
        )

    def body(number: Any) -> None:
        items = (item(each, number).item() if isinstance(each, View) else each for each in operands)
        item(target, number).assign(function(*items))

    trace.repeat(math.prod(shape), body)


def _in_reach(trace: Any, operand: Any) -> Any:
    """Return an operand in a form whose items a loop can read: in memory, or constant."""
    if isinstance(operand, Choice):
        return mapped(trace, select, operand.condition, operand.first, operand.second)
    if not isinstance(operand, View) or operand.buffer.first_row is not None or not is_symbolic(operand):
        return operand
    items = operand.items()
    copy = View.of(Buffer.in_memory(trace, items.size, operand.dtype), items.shape)
    copy.buffer.write(copy.places, 0, items)
    return copy


def _first_item(operand: Any) -> Any:
    """It shows the kind of all. What is never used is never computed."""
    return (
        operand[(0,) * operand.ndim] if isinstance(operand, View) and operand.ndim else items_of(operand)[()]
    )


def _shape_of(operands: Any) -> tuple[int, ...]:
    return np.broadcast_shapes(*(each.shape for each in operands if isinstance(each, Array)))
