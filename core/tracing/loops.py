"""Traces a loop's body once, as a real loop. What one round hands to the next lies in the lanes' memory."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .arrays import Array, Choice, View
from .buffers import Buffer, RetraceError
from .graph import BOOL, FLOAT, INT, Region, UntraceableError, both, is_scalar, kind_of, negation
from .owners import UNBOUND, Names
from .paths import Forgotten, Trace

# A loop is unrolled for as long as the rest of it promises to add no more operations than this.
MAX_UNROLLED = 1500
# The rounds after which a loop that was compiled fails, and after which one that cannot be is given up.
MAX_WHILE_ROUNDS, MAX_FOR_ROUNDS, MAX_UNROLLED_ROUNDS = 10**7, 10**15, 10**5


class EndlessLoopError(Exception):
    """A loop made more rounds than its limit."""


class _Carried(NamedTuple):
    """A variable or an item that rounds hand on: a value of its shape, and its numbers' kinds."""

    like: Any
    kinds: list[int]


def is_worth_rolling(rounds: int, operations: float) -> bool:
    """Return whether so many rounds, of so many operations each, should stay a loop."""
    return rounds > 2 and rounds * max(0.1, operations) > MAX_UNROLLED


def roll(trace: Trace, loop: Any, variables: Names, round_: Callable[[Any], Any], limit: int) -> None:
    """Record a loop. If that raises an `UntraceableError`, the trace is as it was.

    Args:
        loop: Tells this loop from others, in any trace of the same code.
        variables: Those of the function that holds the loop. Only the ones that are read again are carried.
        round_: Traces one round, given its number from 0, and returns whether another is to follow.
        limit: After so many rounds, a lane fails.
    """
    carried: dict[tuple[Any, Any], _Carried] = {}
    forgotten: set[Any] = set()
    before = (
        len(trace.nodes),
        trace.rows,
        len(trace.failures),
        len(trace.journal),
        trace.path[:],
        trace.region,
    )
    while True:
        learnt = len(trace.lessons)
        try:
            if _try_rolling(trace, loop, variables, round_, limit, carried, forgotten):
                return
        except RetraceError:
            if not any((loop, name) in trace.lessons for name in forgotten) or len(trace.lessons) == learnt:
                raise
            forgotten.clear()
        except UntraceableError:
            _rewind(trace, *before)
            raise
        _rewind(trace, *before)


def _rewind(trace: Trace, nodes: int, rows: int, failures: int, mark: int, path: Any, region: Region) -> None:
    trace.undo(mark)
    trace.truncate(nodes)
    del trace.failures[failures:]
    trace.rows, trace.path[:], trace.region = rows, path, region


def _try_rolling(
    trace: Trace,
    loop: Any,
    variables: Names,
    round_: Callable[[Any], Any],
    limit: int,
    carried: dict[tuple[Any, Any], _Carried],
    forgotten: set[Any],
) -> bool:
    """Trace the loop with what is known to be carried. Return whether that was all; otherwise add to it."""
    born, path, outer, place = trace.now(), trace.path[:], trace.region, trace.place
    rows = {cell: trace.allocate(len(each.kinds)) for cell, each in carried.items()}
    running_row, round_row = trace.allocate(1), trace.allocate(1)

    def store(cell: Any, mask: Any) -> None:
        if (value := cell[0].get(cell[1])) is not UNBOUND and type(value) is not Forgotten:
            for row, number in enumerate(_numbers_in(value), rows[cell]):
                trace.store(row, number, mask)

    def load_all() -> None:
        for name in forgotten:
            trace.write(variables, name, Forgotten((loop, name)))
        for cell, (like, kinds) in carried.items():
            numbers = [trace.load(row, kind) for row, kind in enumerate(kinds, rows[cell])]
            trace.write(*cell, _filled(trace, like, iter(numbers)))

    for cell in carried:
        store(cell, True)
    trace.store(running_row, trace.mask())
    trace.store(round_row, 0)
    trace.effect("loop", FLOAT)
    trace.region = body = Region(outer)
    entries = {cell: _buffers_in(cell[0].get(cell[1])) for cell in carried}
    named = [buffer for value in variables.items.values() for buffer in _buffers_in(value)]
    load_all()
    loaded = {cell: _buffers_in(cell[0].get(cell[1])) for cell in carried}
    running, number = trace.load(running_row, BOOL), trace.load(round_row, INT)
    number.is_uniform, trace.path[:], mark = True, [running], len(trace.journal)
    goes_on = round_(number)

    is_complete = True
    for owner, key, old in (changes := _first_changes(trace, mark)):
        if owner.born > born or getattr(owner, "is_finished", False):
            continue
        if owner is variables and (loop, key) not in trace.lessons:
            is_complete &= key in forgotten
            forgotten.add(key)
        elif type(new := owner.get(key)) is Forgotten:  # By a loop within this one.
            trace.lessons.add(new.lesson)
            raise RetraceError
        elif (needed := _needs(carried.get((owner, key)), old, new)) is not None:
            carried[owner, key], is_complete = needed, False
    if not is_complete:
        return False

    # What is carried is a copy, which will not do if a change would show through another name.
    ends = {cell: _buffers_in(cell[0].get(cell[1])) for cell in carried}
    kept, changed = (
        [each for buffers in ends.values() for each in buffers],
        {owner for owner, _, _ in changes},
    )
    for cell in carried:
        is_written = any(each.was_written for each in loaded[cell])
        is_shared = any(each.born == 0 or named.count(each) > 1 for each in entries[cell])
        shows = is_written or not loaded[cell].isdisjoint(ends[cell])
        shows = shows or any(each in changed or each.first_row is not None for each in entries[cell])
        if (is_shared and shows) or any(
            each.born < born or (is_written and kept.count(each) > 1) for each in ends[cell]
        ):
            raise UntraceableError("a loop gives an array a second name; copy the array")

    for cell in carried:
        store(cell, running)
    trace.place = place
    trace.fail(
        both(goes_on, number >= limit), EndlessLoopError(f"this loop has not ended after {limit:,} rounds")
    )
    goes_on = both(both(running, goes_on), negation(trace.load(trace.failure_row, BOOL)))
    trace.store(running_row, goes_on)
    trace.store(round_row, number + 1)
    trace.effect("repeat", FLOAT, goes_on)
    body.is_open, trace.region, trace.path[:] = False, outer, path
    load_all()
    return True


def _first_changes(trace: Trace, mark: int) -> list[tuple[Any, Any, Any]]:
    olds = {(owner, key): old for owner, key, old in reversed(trace.journal[mark:])}
    return [(owner, key, old) for (owner, key), old in reversed(olds.items())]


def _needs(known: _Carried | None, old: Any, new: Any) -> _Carried | None:
    """Return how something that a round changes must be carried, unless that is `known` already."""
    kinds = list(map(kind_of, _numbers_in(new)))
    if old is not UNBOUND and type(old) is not Forgotten:
        if _shape_of(old) != _shape_of(new):
            raise UntraceableError("a list or an array changes its size in a loop that depends on the state")
        kinds = list(map(max, kinds, map(kind_of, _numbers_in(old))))
    return None if known and known.kinds == kinds else _Carried(new, kinds)


def _numbers_in(value: Any) -> list[Any]:
    if isinstance(value, tuple | list):
        return [number for each in value for number in _numbers_in(each)]
    if isinstance(value, Array):
        return list(value.items().flat)
    if not is_scalar(value):
        raise UntraceableError("a loop that depends on the state can change only numbers and arrays")
    return [value]


def _shape_of(value: Any) -> Any:
    return list(map(_shape_of, value)) if isinstance(value, tuple | list) else getattr(value, "shape", ())


def _buffers_in(value: Any) -> set[Buffer]:
    """Leave out constants, which nothing can change."""
    if isinstance(value, View):
        return set() if value.buffer.site is None else {value.buffer}
    parts = (value.first, value.second) if isinstance(value, Choice) else value
    return set().union(*map(_buffers_in, parts)) if isinstance(parts, tuple | list) else set()


def _filled(trace: Trace, like: Any, numbers: Iterator[Any]) -> Any:
    """Return a value of the same shape that holds the next numbers."""
    if isinstance(like, Array):
        return trace.array(np.array([next(numbers) for _ in range(like.size)], object).reshape(like.shape))
    if isinstance(like, tuple | list):
        items = [_filled(trace, each, numbers) for each in like]
        return trace.adopt(items) if isinstance(like, list) else getattr(like, "_make", tuple)(items)
    return next(numbers)
