"""Python's own functions, and those of `math`, on symbolic values."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from .alternatives import decided, has_gaps, only_if, pairs_of
from .arrays import Array, Selection, is_symbolic
from .graph import (
    BOOL,
    FLOAT,
    INT,
    Traced,
    UntraceableError,
    Value,
    as_kind,
    both,
    either,
    is_scalar,
    kind_of,
    negation,
    record,
)
from .indices import constant_difference
from .owners import UNBOUND
from .scalars import MATH, greater, lesser


class SymbolicRange(Traced):
    """A `range` whose length depends on the state."""

    def __init__(self, start: Any, stop: Any, step: Any) -> None:
        self.start, self.stop, self.step = start, stop, step

    def __iter__(self, *unused: Any) -> Any:
        raise UntraceableError("the length of this range depends on the state; loop over it with `for`")

    __len__ = __getitem__ = __contains__ = __iter__


class UnknownText(str):
    """Text made from the state. It can only go into a message."""

    def __add__(self, other: str) -> "UnknownText":
        return UnknownText(f"{self}{other}")

    def __radd__(self, other: str) -> "UnknownText":
        return UnknownText(f"{other}{self}")

    def __hash__(self, *unused: Any) -> Any:
        raise UntraceableError("it uses text that is made from the state; use the number itself")

    __eq__ = __ne__ = __contains__ = __len__ = __hash__


class Zipped(Traced):
    """What `zip` or `enumerate` makes of sequences that can be indexed, so that its loop can stay a loop."""

    def __init__(self, trace: Any, *columns: Any) -> None:
        self._trace, self._columns = trace, columns

    def __len__(self) -> int:
        return min(map(len, self._columns))

    def __getitem__(self, index: Any) -> tuple[Any, ...]:
        return tuple(item_at(self._trace, column, index) for column in self._columns)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))


def can_be_indexed(items: Any) -> bool:
    """Return whether `item_at` takes a sequence."""
    return isinstance(items, range | Array | Zipped) or (
        type(items) in (list, tuple) and all(map(is_scalar, items))
    )


def item_at(trace: Any, items: Any, index: Any) -> Any:
    """Return the item at an index that is in range."""
    return items.start + index * items.step if isinstance(items, range) else trace.item(items, index)


def call_math(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Call a function of `math`. Outside its domain it gives NaN or an infinity, as NumPy's do."""
    name = function.__name__
    args = tuple(each.item() if isinstance(each, Array) and not each.shape else each for each in args)
    args = tuple(list(each) if isinstance(each, Iterable) else each for each in args)
    if is_symbolic(args) and name in MATH:
        return MATH[name](*args, **keywords)
    try:
        return function(*args, **keywords)
    except (ValueError, OverflowError):
        return getattr(np, "power" if name == "pow" else name, lambda *args: math.nan)(*map(float, args))


def _conversion(kind: int) -> Callable[..., Any]:
    def convert(trace: Any, value: Any = 0, *more: Any) -> Any:
        if more:
            return NotImplemented
        if kind == BOOL and has_gaps(value):
            return _length(trace, value) > 0
        return as_kind(value.item() if isinstance(value, Array) else value, kind)

    return convert


def _length(trace: Any, items: Any) -> Any:
    return (
        sum(holds for holds, _ in pairs_of(items))
        if has_gaps(items) or type(items) is Selection
        else len(items)
    )


def _first_present(trace: Any, is_found: Any, found: Any, default: Any, error: Exception) -> Any:
    if default is UNBOUND:
        trace.fail(negation(is_found), error)
    return trace.merged(is_found, found, default)


def _extreme(builtin: Any, pick: Any) -> Callable[..., Any]:
    def extreme(trace: Any, *args: Any, key: Any = None, default: Any = UNBOUND) -> Any:
        is_found, best, best_key = False, UNBOUND, UNBOUND
        for holds, item in pairs_of(args[0] if len(args) == 1 else args):
            own = item if key is None else trace.branch(holds, lambda: trace.call(key, item), lambda: UNBOUND)  # noqa: B023
            if key is None and holds is is_found is True and Value in (type(own), type(best)):
                best = best_key = trace.for_either(pick, own, best)
                continue
            is_better = best is UNBOUND or trace.operate("lt" if builtin is min else "gt", own, best_key)
            wins = both(holds, either(negation(is_found), is_better))
            best, best_key = trace.merged(wins, item, best), trace.merged(wins, own, best_key)
            is_found = either(is_found, holds)
        if is_found is False and default is UNBOUND:
            return builtin(())
        return _first_present(
            trace, is_found, best, default, ValueError(f"{builtin.__name__}() got no items")
        )

    return extreme


def _any(trace: Any, items: Any, wanted: bool = True) -> Any:
    flags = (
        both(holds, trace.truth(item) if wanted else negation(trace.truth(item)))
        for holds, item in pairs_of(items)
    )
    return reduce(either, flags, False)


def _sum(trace: Any, items: Any, start: Any = 0) -> Any:
    for holds, item in pairs_of(items):
        start = trace.merged(holds, trace.operate("add", start, item), start)
    return start


def _round(trace: Any, value: Any, ndigits: int | None = None) -> Any:
    if type(value) is not Value:
        return NotImplemented
    return record("rint", INT, value) if ndigits is None else trace.call(np.round, value, ndigits)


def _range(trace: Any, *ends: Any) -> Any:
    if Value not in map(type, ends):
        return range(*ends)
    start, stop, step = (0, *ends, 1) if len(ends) == 1 else (*ends, 1)[:3]
    if FLOAT in map(kind_of, ends):
        raise TypeError("a range takes whole numbers; use int()")
    if type(step) is not Value and (length := constant_difference(start, stop)) is not None:
        return tuple(start + at for at in range(0, length, step))
    return SymbolicRange(start, stop, step)


def _sorted(trace: Any, items: Any, key: Any = None, reverse: bool = False) -> Any:
    """An insertion sort, which makes the same comparisons whatever their results."""
    if has_gaps(items):
        return trace.explored(lambda: _sorted(trace, decided(items), key, reverse))
    pairs = [(item if key is None else trace.call(key, item), item) for item in items]
    if not is_symbolic([own for own, _ in pairs]):
        return trace.adopt([item for _, item in sorted(pairs, key=lambda pair: pair[0], reverse=reverse)])
    for last in range(1, len(pairs)):
        for at in range(last, 0, -1):
            low, high = pairs[at - 1 : at + 1]
            swaps = trace.operate("gt" if reverse else "lt", high[0], low[0])
            pairs[at - 1 : at + 1] = trace.merged(swaps, (high, low), (low, high))
    return trace.adopt([item for _, item in pairs])


def _is_instance(trace: Any, value: Any, classes: Any) -> bool:
    if type(value) is Value:
        return isinstance((False, 0, np.float64(0))[value.kind], classes)
    return issubclass(np.ndarray, classes) if isinstance(value, Array) else isinstance(value, classes)


def _type(trace: Any, value: Any, *more: Any) -> Any:
    return (
        np.ndarray
        if isinstance(value, Array)
        else value.dtype.type
        if type(value) is Value
        else NotImplemented
    )


def _next(trace: Any, items: Any, default: Any = UNBOUND) -> Any:
    if isinstance(items, Iterator):
        if trace.region is not trace.root or len(trace.path) > 1:
            raise UntraceableError("whether an iterator moves on depends on the state; use an index")
        return NotImplemented
    # A generator expression is traced as a list.
    is_found, found, rest = False, UNBOUND, []
    for holds, item in pairs_of(items):
        rest += only_if(both(holds, is_found), [item])
        found, is_found = trace.merged(is_found, found, item), either(is_found, holds)
    trace.write(trace.owner_of(items), None, tuple(rest))
    return _first_present(trace, is_found, found, default, StopIteration("there is no next item"))


def _zip(trace: Any, *columns: Any, strict: bool = False) -> Any:
    is_indexed = columns and all(map(can_be_indexed, columns)) and len(set(map(len, columns))) == 1
    return Zipped(trace, *columns) if is_indexed else NotImplemented


def _enumerate(trace: Any, items: Any, start: int = 0) -> Any:
    return Zipped(trace, range(start, start + len(items)), items) if can_be_indexed(items) else NotImplemented


# Each takes the trace, and then the builtin's own arguments. NotImplemented leaves the call to Python.
BUILTINS: dict[Any, Callable[..., Any]] = {
    all: lambda trace, items: negation(_any(trace, items, False)),
    any: _any,
    bool: _conversion(BOOL),
    enumerate: _enumerate,
    float: _conversion(FLOAT),
    int: _conversion(INT),
    isinstance: _is_instance,
    len: _length,
    max: _extreme(max, greater),
    min: _extreme(min, lesser),
    next: _next,
    range: _range,
    round: _round,
    sorted: _sorted,
    sum: _sum,
    type: _type,
    zip: _zip,
    # The code runs once, and not in each step. With `compiled=False` these work.
    **dict.fromkeys([print, breakpoint], lambda trace, *args, **keywords: None),
}
