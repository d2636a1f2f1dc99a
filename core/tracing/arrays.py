"""Arrays that hold symbolic values, and share their items between views as NumPy's do."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .alternatives import Either, Maybe
from .buffers import LARGE, Buffer, has_values
from .graph import (
    BOOL,
    Traced,
    UntraceableError,
    Value,
    as_kind,
    both,
    kind_of,
    negation,
    select,
)
from .indices import Window, checked_index, is_symbolic_array, resolved_slice, single_keys

# An index that depends on the state chooses among up to so many items. A longer array is kept in memory.
MAX_CHOICES = 12
_UNKNOWN_LENGTH = "the length of an array depends on the state; use np.where, or a loop with `if`"
select_each = np.frompyfunc(select, 3, 1)


def items_of(x: Any) -> np.ndarray:
    """Return an array, a scalar or nested sequences as a NumPy array: of objects, if it holds values."""
    if isinstance(x, Array):
        return x.items()
    if type(x) is Either and x.first is None:
        x.condition.graph.fail(x.condition, TypeError("there is None in place of a number"))
        return items_of(x.second)
    if type(x) is Either:
        return np.asarray(select_each(items_of(x.condition), items_of(x.first), items_of(x.second)), object)
    if isinstance(x, Selection | Maybe):
        raise UntraceableError(_UNKNOWN_LENGTH)
    if isinstance(x, list | tuple):
        return np.array(
            [items_of(each)[()] if isinstance(each, Traced | list | tuple) else each for each in x]
        )
    return np.asarray(x)


def is_symbolic(x: Any) -> bool:
    """Return whether a number, an array or anything within a list, a tuple or a dict depends on the state."""
    if isinstance(x, list | tuple | dict):
        return any(map(is_symbolic, x.values() if isinstance(x, dict) else x))
    if isinstance(x, View):
        buffer = x.buffer
        return (
            buffer.first_row is not None
            or type(x.offset) is Value
            or has_values(buffer.items[x.places.ravel()])
        )
    return isinstance(x, Value | Choice | Selection | Either | Maybe) or (
        isinstance(x, np.ndarray) and has_values(x)
    )


class Arithmetic(Traced, np.lib.mixins.NDArrayOperatorsMixin):
    """Passes operators, NumPy's functions and their methods of the same name on to the trace's `call`."""

    trace: Any

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **keywords: Any) -> Any:
        return self.trace.call(ufunc if method == "__call__" else getattr(ufunc, method), *args, **keywords)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        return self.trace.call(function, *args, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (hasattr(np.ndarray, name) and callable(getattr(np, name, None))):
            raise AttributeError(f"an array has no attribute {name!r} in a compiled model")
        return partial(self.trace.call, getattr(np, name), self)


class Array(Arithmetic):
    """What the user's code holds in place of a NumPy array."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def items(self) -> np.ndarray:
        """Return a copy of what it holds now. See `items_of`."""
        raise NotImplementedError

    def assign(self, items: Any, where: Any = True) -> None:
        """Change what it holds, with broadcasting, where a condition holds."""
        raise NotImplementedError

    def viewed(self, function: Callable[[np.ndarray], Any]) -> Any:
        """Return what a function that only rearranges an array, such as `transpose`, makes of it."""
        raise NotImplementedError

    def at(self, key: tuple[Any, ...]) -> "Array":
        """Return the items that a key selects, to be read or assigned."""
        raise NotImplementedError

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    T = property(lambda self: self.viewed(np.transpose))
    flat = property(lambda self: self.viewed(np.ravel))

    def __getitem__(self, key: Any) -> Any:
        parts = self._parts_of(key)
        if (masked := self._masked(parts)) is not None:
            return Selection(self.trace, masked.items(), parts[0])
        if any(map(is_symbolic_array, parts)):
            shape, keys = single_keys(parts)
            chosen = items_of([self[each] for each in keys])
            return self.trace.array(chosen.reshape(shape + chosen.shape[1:]))
        found = self.at(parts)
        if not found.shape and not any(part is ... for part in parts):
            return found.item()
        return found.copy() if any(isinstance(part, np.ndarray) for part in parts) else found

    def __setitem__(self, key: Any, value: Any) -> None:
        parts = self._parts_of(key)
        if (masked := self._masked(parts)) is not None:
            selected = Selection(self.trace, masked.items(), parts[0])
            masked.assign(selected.aligned(value), selected.mask)
        elif any(map(is_symbolic_array, parts)):
            shape, keys = single_keys(parts)
            items = np.broadcast_to(items_of(value), shape + np.shape(self[keys[0]]))
            for each, place in zip(keys, np.ndindex(shape), strict=True):
                self[each] = items[place]
        else:
            self.at(parts).assign(value)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a single number has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __repr__(self) -> str:
        return f"<an array of shape {self.shape}>"

    def item(self, *index: Any) -> Any:
        """As NumPy's."""
        return self[index] if index else self.items().reshape(())[()]

    def tolist(self) -> Any:
        """As NumPy's."""
        return self.items().tolist()

    def copy(self, *unused: Any) -> "Array":
        """As NumPy's."""
        return self.astype(self.dtype)

    __copy__ = __deepcopy__ = copy

    def flatten(self) -> "Array":
        """As NumPy's."""
        return self.flat.copy()

    def fill(self, value: Any) -> None:
        """As NumPy's."""
        self.assign(value)

    def sort(self, axis: int = -1) -> None:
        """As NumPy's."""
        self.assign(self.trace.call(np.sort, self, axis))

    def astype(self, dtype: Any, copy: bool = True) -> "Array":
        """As NumPy's."""
        converted = self.trace.array(np.zeros(self.shape, dtype))
        converted.assign(self)
        return converted

    def reshape(self, *shape: Any, **keywords: Any) -> "Array":
        """As NumPy's."""
        return self.viewed(lambda places: places.reshape(*shape, **keywords))

    def transpose(self, *axes: Any) -> "Array":
        """As NumPy's."""
        return self.viewed(lambda places: places.transpose(*axes))

    def _masked(self, parts: tuple[Any, ...]) -> "Array | None":
        """If a key starts with a mask that depends on the state, return what the rest of the key selects."""
        mask, *rest = parts
        is_mask = is_symbolic_array(mask) and kind_of(mask.flat[0]) == BOOL
        if not is_mask or any(isinstance(part, np.ndarray) for part in rest):
            return None
        return self.at((*[slice(None)] * mask.ndim, *rest))

    def _parts_of(self, key: Any) -> tuple[Any, ...]:
        parts = (key if isinstance(key, tuple) else (key,)) or (...,)
        parts = tuple(
            items_of(part)[()] if isinstance(part, Traced | list | tuple) else part for part in parts
        )
        length = len(self) if len(parts) == 1 and self.shape else None
        return tuple(resolved_slice(part, length) if isinstance(part, slice) else part for part in parts)


class View(Array):
    """Some `places` of a buffer, all moved by an `offset` that may depend on the state."""

    def __init__(self, buffer: Buffer, places: np.ndarray, offset: Any = 0) -> None:
        self.trace, self.buffer, self.places, self.offset = buffer.trace, buffer, places, offset
        self.shape, self.dtype = places.shape, buffer.dtype

    @classmethod
    def of(cls, buffer: Buffer, shape: tuple[int, ...]) -> "View":
        """Return all of a buffer."""
        return cls(buffer, np.arange(buffer.size).reshape(shape))

    def items(self) -> np.ndarray:
        return self.buffer.read(self.places, self.offset)

    def assign(self, items: Any, where: Any = True) -> None:
        if self.size > LARGE and where is True and is_symbolic([self, items]):
            if self.buffer.first_row is None and self.buffer.site is not None:
                raise self.buffer.needs_memory()
            self.trace.call(np.copyto, self, items)
            return
        if (items := items_of(items)).shape != self.shape:
            extra = max(0, items.ndim - self.ndim)
            items = np.broadcast_to(items.squeeze(tuple(range(extra))), self.shape)
        if where is not True:
            items = np.asarray(select_each(np.asarray(where, object), items, self.items()), object)
        self.buffer.write(self.places, self.offset, items)

    def viewed(self, function: Callable[[np.ndarray], Any]) -> Any:
        def view(places: np.ndarray) -> Array:
            found = View(self.buffer, places, self.offset)
            return found if np.may_share_memory(places, self.places) else found.copy()

        found = function(self.places)
        return view(found) if isinstance(found, np.ndarray) else type(found)(map(view, found))

    def at(self, key: tuple[Any, ...]) -> Array:
        first = next((at for at, part in enumerate(key) if type(part) in (Value, Window)), None)
        if first is None:
            return View(self.buffer, np.asarray(self.places[key]), self.offset)
        axes = [part is not None for part in key]
        from_end = any(part is ... for part in key[:first])
        axis = self.ndim - sum(axes[first:]) if from_end else sum(axes[:first])
        part, length = key[first], self.shape[axis]
        index = checked_index(part, length) if type(part) is Value else part.checked_start(length)

        def fixed(view: View, at: int) -> Array:
            plain = at if type(part) is Value else slice(at, at + part.length)
            return view.at((*key[:first], plain, *key[first + 1 :]))

        if length <= MAX_CHOICES and self.buffer.first_row is None and type(part) is Value:
            chosen = fixed(self, 0)
            for at in range(1, length):
                chosen = Choice(index == at, fixed(self, at), chosen)
            return chosen
        stride = np.diff(self.places, axis=axis).flat[0] if length > 1 and self.size else 0
        return fixed(View(self.buffer, self.places, self.offset + index * int(stride)), 0)


class Choice(Array):
    """One array where a condition holds, and another of the same shape elsewhere."""

    def __init__(self, condition: Value, first: Array, second: Array) -> None:
        self.trace, self.condition, self.first, self.second = first.trace, condition, first, second
        self.shape, self.dtype = first.shape, np.result_type(first.dtype, second.dtype)

    def items(self) -> np.ndarray:
        condition = np.asarray(self.condition, object)
        items = np.asarray(select_each(condition, self.first.items(), self.second.items()), object)
        return items if has_values(items) else items.astype(self.dtype)

    def assign(self, items: Any, where: Any = True) -> None:
        narrowed, items = np.frompyfunc(both, 2, 1), items_of(items)
        for array, condition in ((self.first, self.condition), (self.second, negation(self.condition))):
            array.assign(items, narrowed(np.asarray(where, object), np.asarray(condition, object)))

    def viewed(self, function: Callable[[np.ndarray], Any]) -> Any:
        return self.trace.merged(self.condition, self.first.viewed(function), self.second.viewed(function))

    def at(self, key: tuple[Any, ...]) -> Array:
        return Choice(self.condition, self.first.at(key), self.second.at(key))


class Selection(Arithmetic):
    """The items for which a `mask` holds, as in `a[a > 0]`. Their number depends on the state."""

    def __init__(self, trace: Any, items: np.ndarray, mask: np.ndarray) -> None:
        self.trace, self.whole = trace, items
        self.mask = np.broadcast_to(mask.reshape(mask.shape + (1,) * (items.ndim - mask.ndim)), items.shape)
        self.rows = mask

    size = property(lambda self: sum(self.mask.flat))

    def with_gaps(self) -> list[Any]:
        """Return it as a list."""
        items = self.trace.array(self.whole.reshape(self.rows.size, *self.whole.shape[self.rows.ndim :]))
        flags = [as_kind(flag, BOOL) for flag in self.rows.flat]
        return [Maybe(*pair) for pair in zip(flags, items, strict=True) if pair[0] is not False]

    def aligned(self, other: Any) -> np.ndarray:
        """Return a number, or a selection by the same mask, with an item for each of `whole`."""
        if isinstance(other, Selection) and other.whole.shape == self.whole.shape:
            if all(a is b for a, b in zip(self.mask.flat, other.mask.flat, strict=True)):
                return other.whole
        elif not isinstance(other, Selection) and items_of(other).ndim <= self.whole.ndim - self.rows.ndim:
            return items_of(other)
        raise UntraceableError(_UNKNOWN_LENGTH)

    def filled(self, default: Any) -> np.ndarray:
        """Return `whole`, with a default in place of the items that are not selected."""
        return select_each(self.mask, self.whole, default)

    def __iter__(self) -> Iterator[Any]:
        raise UntraceableError(_UNKNOWN_LENGTH)

    __len__ = __getitem__ = lambda self, *unused: iter(self)
