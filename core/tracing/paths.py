"""Traces both sides of a branch, one after the other, and merges what they have changed.

Every change to a variable, an array or a list is noted, so that it can be undone before the other side runs.
"""

from collections.abc import Callable
from enum import Enum
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .alternatives import Either, Maybe, narrowed, only_if
from .arrays import Array, Choice, View
from .buffers import Buffer
from .graph import (
    BOOL,
    FLOAT,
    INT,
    Graph,
    Region,
    UntraceableError,
    Value,
    as_kind,
    as_number,
    both,
    either,
    is_scalar,
    negation,
    select,
)
from .owners import UNBOUND, Items, new_owner

_MAX_FACTS = 64
# Code without source is run once for each way through it, but no more often than this.
MAX_PATHS = 256
# These may well be raised on a path that no episode takes.
_RUNTIME_ERRORS = (ArithmeticError, AssertionError, LookupError, ValueError)


class PathEnd(BaseException):
    """Nothing more is to be traced on this path."""


class Jump(BaseException):
    """All paths since a join was opened go straight to it."""

    def __init__(self, join: "Join", value: Any) -> None:
        self.join, self.value = join, value


class Forgotten(NamedTuple):
    """Stands for a variable that a loop changes but does not carry. Reading it teaches the `lesson`."""

    lesson: Any


class _Arrival(NamedTuple):
    condition: Any
    value: Any
    changes: dict[tuple[Any, Any], Any]
    # What was made between these times was made on the way here.
    started: int
    ended: int


class Join:
    """A place where paths meet: the end of an `if`, of a function, of a loop or of one of its rounds."""

    def __init__(self, trace: "Trace") -> None:
        self._trace, self._depth, self._mark = trace, len(trace.path), len(trace.journal)
        self._born = self._started = trace.now()
        self.arrivals: list[_Arrival] = []
        # Where it is explored: the answers for the present way here, and how many of them have been given.
        self.answers: list[bool] | None = None
        self.answered, self._is_bypassed = 0, False
        trace.joins.append(self)

    def arrive(self, value: Any = None) -> BaseException:
        """Note that the present path leads here. The caller raises what this returns."""
        trace = self._trace
        if not self.arrivals and len(trace.path) == self._depth:
            return Jump(self, value)
        for inner in trace.joins[trace.joins.index(self) + 1 :]:
            inner._is_bypassed = True
        changes = {(owner, key): owner.get(key) for owner, key, _ in trace.journal[self._mark :]}
        condition = reduce(both, trace.path[self._depth :], True)
        self.arrivals.append(_Arrival(condition, value, changes, self._started, trace.now()))
        return PathEnd()

    def attempt(self, run: Callable[[], Any], *conditions: Any) -> None:
        """Trace one way here, and undo it."""
        trace = self._trace
        self._started, self.answered = trace.now(), 0
        trace.path += conditions
        try:
            raise self.arrive(run())
        except PathEnd:
            pass
        except _RUNTIME_ERRORS as error:
            if len(trace.path) == self._depth:
                raise
            trace.fail(True, error)
        trace.undo(self._mark)
        del trace.path[self._depth :]

    def close(self) -> None:
        """Let no more paths arrive."""
        joins = self._trace.joins
        del joins[joins.index(self) :]

    def merge(self) -> Any:
        """Make the changes of all paths, each under its condition, and return their merged value."""
        trace, arrivals = self._trace, self.arrivals
        if not arrivals:
            raise PathEnd
        for owner, key in {cell: None for arrival in arrivals for cell in arrival.changes}:
            if not getattr(owner, "is_finished", False):
                old, is_old = owner.get(key), owner.born < self._born
                alive = [each for each in arrivals if is_old or each.started < owner.born < each.ended]
                values = [each.changes.get((owner, key), old) for each in alive]
                merge = trace.merged_items if isinstance(owner, Items) else trace.merged
                trace.write(owner, key, _merged(alive, values, merge))
        value = _merged(arrivals, [each.value for each in arrivals], trace.merged)
        if self._is_bypassed:
            trace.path.append(reduce(either, [each.condition for each in arrivals]))
        return value


def _merged(arrivals: list[_Arrival], values: list[Any], merge: Callable[..., Any]) -> Any:
    merged = values[-1]
    for arrival, value in zip(arrivals[-2::-1], values[-2::-1], strict=True):
        merged = merge(arrival.condition, value, merged)
    return merged


class Trace(Graph):
    """A graph, with the path that is being traced and the lanes' memory.

    Args:
        rows: The length of the state. In memory it is followed by which lanes are active, by the number of
            each lane's failure, by a count of work, and by scratch space.
        lessons: What earlier tries have found: the arrays that must be in memory, and what loops must carry.

    Attributes:
        path: The conditions that lead to the code that is being traced.
        failures: Each way in which a lane can fail, with the line that it was traced on.
        place: The file and the line that are being traced.
    """

    call: Callable[..., Any]

    def __init__(self, rows: int, lessons: set[Any]) -> None:
        super().__init__()
        self.state_rows, self.failure_row, self.work_row = rows, rows + 1, rows + 2
        self.rows, self.lessons = rows + 3, lessons
        self.path: list[Any] = [self.input(rows) > 0]
        self.journal: list[tuple[Any, Any, Any]] = []
        self.joins: list[Join] = []
        self.failures: list[tuple[BaseException, Any]] = []
        self.place: Any = None
        self.site: Any = ()
        self._time = 0
        self._owners: dict[int, Any] = {}

    def now(self) -> int:
        """Return a number that is greater than any before."""
        self._time += 1
        return self._time

    def mask(self) -> Any:
        """Return the lanes that take the present path."""
        return reduce(both, self.path)

    def known(self, condition: Value) -> bool | None:
        """Return a condition's truth, if the path that is being traced settles it."""
        asked, is_negated = (condition.args[0], True) if condition.op == "not" else (condition, False)
        facts = [(each, True) for each in self.path if type(each) is Value]
        for fact, holds in facts:
            if fact is asked:
                return holds != is_negated
            if fact.op == "not":
                facts.append((fact.args[0], not holds))
            elif fact.op == ("and" if holds else "or") and len(facts) < _MAX_FACTS:
                facts += [(each, holds) for each in fact.args]
        return None

    def array(self, items: np.ndarray) -> Array:
        """Return a new array that holds these items."""
        array = View.of(buffer := Buffer(self, items, (self.site, items.shape)), items.shape)
        if buffer.site not in self.lessons:
            return array
        copy = View.of(Buffer.in_memory(self, buffer.size, buffer.dtype), items.shape)
        copy.assign(array)
        return copy

    def constant(self, items: np.ndarray) -> Array:
        """Return an array of the user's that is no part of the state."""
        return View.of(Buffer(self, items, None), items.shape)

    def adopt(self, made: Any) -> Any:
        """Note that a list, a dict or an object was made during the trace, and so may be changed."""
        if not (is_scalar(made) or isinstance(made, str | tuple | Enum | None) or self.is_adopted(made)):
            self._owners[id(made)] = new_owner(made, self.now())
        return made

    def is_adopted(self, made: Any) -> bool:
        """Return whether `adopt` has been given it."""
        return id(made) in self._owners

    def owner_of(self, changed: Any) -> Any:
        """Return what notes the changes to a list, a dict or an object."""
        if not self.is_adopted(changed):
            raise UntraceableError("it changes a constant; keep what changes in `state`")
        return self._owners[id(changed)]

    def write(self, owner: Any, key: Any, value: Any) -> None:
        """Make a change that can be undone."""
        if (old := owner.get(key)) is not value:
            self.journal.append((owner, key, old))
            owner.set(key, value)

    def undo(self, mark: int) -> None:
        """Undo all but the first `mark` changes."""
        while len(self.journal) > mark:
            owner, key, old = self.journal.pop()
            if not getattr(owner, "is_finished", False):
                owner.set(key, old)

    def allocate(self, count: int) -> int:
        """Set rows of memory aside, and return the first."""
        self.rows += count
        return self.rows - count

    def load(self, row: int, kind: int, offset: Any = 0) -> Any:
        """Read the lanes' memory."""
        value = self.effect("load", max(kind, INT), row, offset)
        return as_kind(value, kind)

    def store(self, row: int, value: Any, mask: Any = True, offset: Any = 0) -> None:
        """Write to the memory of the lanes in `mask`."""
        self.effect("store", FLOAT, row, offset, as_number(value), mask)

    def fail(self, condition: Any, error: BaseException) -> None:
        """Make the lanes on this path fail with an error, if the condition holds."""
        if (mask := both(self.mask(), condition)) is not False:
            self.failures.append((error, self.place))
            is_first = self.load(self.failure_row, FLOAT) == 0
            self.store(self.failure_row, len(self.failures), both(mask, is_first))

    def repeat(self, count: int, body: Callable[[Value], None]) -> None:
        """Record a loop whose rounds, numbered from 0, change nothing but memory."""
        self.store(row := self.allocate(1), 0)
        self.effect("loop", FLOAT)
        outer = self.region
        self.region = inner = Region(outer)
        (number := self.load(row, INT)).is_uniform = True
        body(number)
        self.store(row, number + 1)
        self.effect("repeat", FLOAT, number + 1 < count)
        inner.is_open, self.region = False, outer

    def joined(self, run: Callable[[Join], Any]) -> Any:
        """Trace code that may leave early for the join that it is given, and return the merged value."""
        join = Join(self)
        try:
            join.attempt(lambda: run(join))
        except Jump as jump:
            if jump.join is not join:
                raise
            return jump.value
        finally:
            join.close()
        return join.merge()

    def branch(self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
        """Trace an `if` on a flag, and return the merged value of its two sides."""
        settled = self.known(condition) if type(condition) is Value else condition
        if settled is not None:
            return then() if settled else otherwise()
        join, outer = Join(self), self.region
        sides = [(then, condition), (otherwise, negation(condition))]
        try:
            for run, holds, mask in [(run, holds, both(self.mask(), holds)) for run, holds in sides]:
                self.region = Region(outer, mask, holds)
                try:
                    join.attempt(run, holds)
                finally:
                    self.region.is_open, self.region = False, outer
        finally:
            join.close()
        return join.merge()

    def explored(self, run: Callable[[], Any]) -> Any:
        """Run code that asks Python itself for truths: once for each sequence of answers."""
        join = Join(self)
        join.answers = answers = list[bool]()
        try:
            for _ in range(MAX_PATHS):
                join.attempt(run)
                while answers and not answers[-1]:
                    answers.pop()
                if not answers:
                    break
                answers[-1] = False
            else:
                raise UntraceableError("it has too many ways through it")
        except Jump as jump:
            return jump.value
        finally:
            join.close()
        return join.merge()

    def decide(self, condition: Value) -> bool:
        """Answer Python's own question whether a condition holds."""
        if (settled := self.known(condition)) is not None:
            return settled
        if (answers := (join := self.joins[-1]).answers) is None:
            raise UntraceableError("it needs a plain truth where there is one that depends on the state")
        if join.answered == len(answers):
            if join.answered == MAX_PATHS:
                raise UntraceableError("it has a loop that depends on the state")
            answers.append(True)
        answer = answers[join.answered]
        join.answered += 1
        self.path.append(condition if answer else negation(condition))
        return answer

    def merged(self, condition: Any, a: Any, b: Any) -> Any:
        """Return what is `a` where the condition holds, and `b` elsewhere."""
        if a is b or b is UNBOUND or type(a) is Forgotten:
            return a
        if a is UNBOUND or type(b) is Forgotten:
            return b
        if type(condition := as_kind(condition, BOOL)) is not Value:
            return a if condition else b
        if is_scalar(a) and is_scalar(b):
            return select(condition, a, b)
        (a_is_none, a), (b_is_none, b) = _without_none(a), _without_none(b)
        if a_is_none is not False or b_is_none is not False:
            is_none, rest = select(condition, a_is_none, b_is_none), self.merged(condition, a, b)
            return Either(is_none, None, rest) if type(is_none) is Value else None if is_none else rest
        if isinstance(a, Array) and isinstance(b, Array) and a.shape == b.shape:
            return Choice(condition, a, b)
        if type(a) is type(b) and isinstance(a, tuple) and len(a) == len(b):
            items = [self.merged(condition, *pair) for pair in zip(a, b, strict=True)]
            return getattr(a, "_make", tuple)(items)
        return a if type(a) is type(b) is str and a == b else narrowed(Either(condition, a, b))

    def merged_items(self, condition: Any, a: tuple[Any, ...], b: tuple[Any, ...]) -> tuple[Any, ...]:
        """Do as `merged` for the items of one list, whose number may differ."""
        pairs = list(zip(a, b, strict=False))
        alike = (at for at, (x, y) in enumerate(pairs) if x is not y and Maybe in (type(x), type(y)))
        count = next(alike, len(pairs))
        shared = self.merged(condition, a[:count], b[:count])
        return *shared, *only_if(condition, a[count:]), *only_if(negation(condition), b[count:])


def _without_none(value: Any) -> tuple[Any, Any]:
    """Return whether something is None, and what it is otherwise."""
    if type(value) is Either and value.first is None:
        return value.condition, value.second
    return (True, UNBOUND) if value is None else (False, value)
