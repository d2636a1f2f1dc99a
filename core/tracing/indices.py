"""Indices and slices that depend on the state."""

from typing import Any, NamedTuple

import numpy as np

from .buffers import has_values
from .graph import BOOL, FLOAT, UntraceableError, Value, as_number, both, kind_of, negation, select


class Window(NamedTuple):
    """A slice of a known length, such as `i : i + 3`."""

    start: Value
    length: int

    def checked_start(self, length: int) -> Any:
        """Return its start in an axis of that length, and make the lanes fail in which it is not whole."""
        is_valid = both(self.start >= 0, self.start <= length - self.length)
        error = IndexError(f"the slice reaches past an end of {length} items; limit it with min and max")
        self.start.graph.fail(negation(is_valid), error)
        return select(is_valid, self.start, 0)


def checked_index(index: Value, length: int) -> Any:
    """Return an index from 0 to `length`, and make the lanes fail in which it is out of range."""
    if index.kind == FLOAT:
        raise IndexError("an index must be a whole number; use int()")
    is_valid = both(index >= -length, index < length)
    index.graph.fail(negation(is_valid), IndexError(f"the index is out of range for a length of {length}"))
    return select(is_valid, select(index < 0, index + length, as_number(index)), 0)


def resolved_slice(part: slice, length: int | None) -> Any:
    """Return a plain slice, a `Window` or, for the only index into an axis of this length, a mask."""
    if Value not in (type(part.start), type(part.stop)) or part.step is not None:
        return part
    if (count := constant_difference(part.start, part.stop) or 0) > 0:
        return Window(part.start, count)
    if length is None:
        return part
    ends = (0 if part.start is None else part.start), (length if part.stop is None else part.stop)
    start, stop = (select(end < 0, end + length, end) for end in ends)
    return np.array([both(start <= at, at < stop) for at in range(length)], object)


def is_symbolic_array(part: Any) -> bool:
    """Return whether a part of a key is a mask, or an array of indices, that depends on the state."""
    return isinstance(part, np.ndarray) and has_values(part)


def single_keys(parts: tuple[Any, ...]) -> tuple[tuple[int, ...], list[tuple[Any, ...]]]:
    """Return the shape to which a key's leading arrays broadcast, and a key for each of their items."""
    count = next(
        (at for at, part in enumerate(parts) if part is None or part is ... or type(part) is slice),
        len(parts),
    )
    arrays = np.broadcast_arrays(*(np.asarray(part, object) for part in parts[:count]))
    if any(map(is_symbolic_array, parts[count:])) or any(kind_of(each.flat[0]) == BOOL for each in arrays):
        raise UntraceableError("a mask or arrays of indices must come first in the brackets")
    shape = arrays[0].shape
    return shape, [(*(each[place] for each in arrays), *parts[count:]) for place in np.ndindex(shape)]


def constant_difference(start: Any, stop: Any) -> int | None:
    """Return `stop - start`, if they plainly differ by a constant."""
    (first, before), (second, after) = _split(start), _split(stop)
    return after - before if first is second else None


def _split(end: Any) -> tuple[Any, int]:
    """Return a value and a constant that add up to this."""
    if type(end) is Value and end.op in ("add", "sub") and type(end.args[1]) is not Value:
        value, constant = _split(end.args[0])
        return value, constant + int(end.args[1]) * (1 if end.op == "add" else -1)
    return end, 0
