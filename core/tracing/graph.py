"""Symbolic numbers, and the list of operations that computing with them records."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import numpy as np

# A value's kind. Whole numbers are held as floats, so they are exact up to 2^53.
BOOL, INT, FLOAT = range(3)
DTYPES = {BOOL: np.dtype(bool), INT: np.dtype(int), FLOAT: np.dtype(float)}
_MAX_OPERATIONS = 200_000
NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class UntraceableError(Exception):
    """The code does something with the state that cannot be compiled. The message says what."""


class Traced:
    """An object that belongs to a trace, and records by itself what is done to it."""


@dataclass(eq=False)
class Region:
    """The operations of one side of an `if`, or of a loop's body. They matter only where `mask` holds."""

    parent: "Region | None" = None
    mask: Any = True
    # The part of the mask that its `if` adds.
    condition: Any = True
    is_open: bool = True


class Graph:
    """Operations in the order in which they run. An operation that was recorded before is used again."""

    def __init__(self) -> None:
        self.nodes: list[Value] = []
        self.inputs: dict[int, Value] = {}
        self.root = self.region = Region()
        self.tables: dict[bytes, int] = {}
        self._recorded: dict[tuple[Any, ...], Value] = {}

    def node(self, op: str, kind: int, *args: Any) -> "Value":
        """Record an operation that has no effect but its value. Arguments are values or constants."""
        key = (op, kind, *[each.id if type(each) is Value else repr(each) for each in args])
        found = self._recorded.get(key)
        if found is None or not found.region.is_open:
            found = self._recorded[key] = self.effect(op, kind, *args)
            found.is_uniform = all(each.is_uniform for each in args if type(each) is Value)
        return found

    def input(self, row: int) -> "Value":
        """Return what a row of the state holds at the start. It stands before all operations."""
        if row not in self.inputs:
            self.inputs[row] = Value(self, -1 - row, "input", FLOAT, (row,))
            self.inputs[row].region = self.root
        return self.inputs[row]

    def effect(self, op: str, kind: int, *args: Any) -> "Value":
        """Record an operation that must run here and now, such as a store."""
        if len(self.nodes) > _MAX_OPERATIONS:
            raise UntraceableError(f"it makes over {_MAX_OPERATIONS:,} operations outside of `for` loops")
        self.nodes.append(value := Value(self, len(self.nodes), op, kind, args))
        return value

    def truncate(self, count: int) -> None:
        """Forget all but the first `count` operations."""
        del self.nodes[count:]
        self._recorded = {key: each for key, each in self._recorded.items() if each.id < count}

    def table(self, numbers: Any) -> int:
        """Return where some constants start among those that the machine code is given."""
        data = np.asarray(numbers, np.float64).tobytes()
        return self.tables.setdefault(data, sum(map(len, self.tables)) // 8)


def takes_values(function: Callable[..., Any]) -> Any:
    """Mark one of evowalk's functions that needs no interpreter, even for symbolic values and arrays."""
    vars(function)["takes_values"] = True
    return function


def kind_of(x: Any) -> int:
    """Return the kind of a value or a number."""
    if type(x) is Value:
        return x.kind
    return BOOL if isinstance(x, bool | np.bool_) else INT if isinstance(x, int | np.integer) else FLOAT


def is_scalar(x: Any) -> bool:
    """Return whether something is a value or a real number."""
    return type(x) is Value or isinstance(x, NUMBERS)


def as_number(x: Any) -> Any:
    """Return a value or a number as an operand of arithmetic."""
    if type(x) is not Value:
        return float(x)
    return x.graph.node("select", INT, x, 1.0, 0.0) if x.kind == BOOL else x


def as_kind(x: Any, kind: int) -> Any:
    """Convert as `bool`, `int` or `float` would."""
    if type(x) is not Value:
        return (bool, int, float)[kind](x)
    if x.kind == kind:
        return x
    if kind == BOOL:
        return compare("ne", x, 0.0)
    return x.graph.node("trunc" if x.kind == FLOAT else "copy", kind, as_number(x))


def record(op: str, kind: int, *args: Any) -> "Value":
    """Record arithmetic on some values and numbers, of which at least one is a value."""
    graph = next(each for each in args if type(each) is Value).graph
    return graph.node(op, kind, *map(as_number, args))


def compare(op: str, a: Any, b: Any) -> "Value":
    """Record "lt", "le", "eq" or "ne"."""
    return record(op, BOOL, a, b)


def negation(x: Any) -> Any:
    """Return `not x`."""
    if type(x := as_kind(x, BOOL)) is not Value:
        return not x
    return x.args[0] if x.op == "not" else x.graph.node("not", BOOL, x)


def both(a: Any, b: Any) -> Any:
    """Return whether `a` and `b` hold."""
    a, b = as_kind(a, BOOL), as_kind(b, BOOL)
    if type(a) is not Value or type(b) is not Value:
        return (b if a else False) if type(a) is not Value else (a if b else False)
    return a if a is b else a.graph.node("and", BOOL, a, b)


def either(a: Any, b: Any) -> Any:
    """Return whether `a` or `b` holds."""
    a, b = as_kind(a, BOOL), as_kind(b, BOOL)
    if type(a) is not Value or type(b) is not Value:
        return (True if a else b) if type(a) is not Value else (True if b else a)
    return a if a is b else a.graph.node("or", BOOL, a, b)


def select(condition: Any, a: Any, b: Any) -> Any:
    """Return the scalar `a` where the condition holds, and `b` elsewhere."""
    condition = as_kind(condition, BOOL)
    settled = condition.graph.known(condition) if type(condition) is Value else condition
    if settled is not None or a is b:
        return a if settled else b
    kind = max(kind_of(a), kind_of(b))
    if type(a) is not Value and type(b) is not Value and a == b:
        return a if kind_of(a) == kind else b
    if kind == BOOL:
        return either(both(condition, a), both(negation(condition), b))
    if condition.op == "not":
        condition, a, b = condition.args[0], b, a
    return condition.graph.node("select", kind, condition, as_number(a), as_number(b))


def _add(a: Any, b: Any) -> Any:
    kind = max(kind_of(a), kind_of(b), INT)
    for x, other in ((a, b), (b, a)):
        if type(other) is not Value and other == 0:
            return as_kind(x, kind)
    return record("add", kind, a, b)


def _subtract(a: Any, b: Any) -> Any:
    return record("sub", max(kind_of(a), kind_of(b), INT), a, b)


def _multiply(a: Any, b: Any) -> Any:
    kind = max(kind_of(a), kind_of(b), INT)
    for x, other in ((a, b), (b, a)):
        if type(other) is not Value and other == 1:
            return as_kind(x, kind)
    return record("mul", kind, a, b)


def _divide(a: Any, b: Any) -> Any:
    if type(b) is not Value and abs(np.frexp(b)[0]) == 0.5 and 1e-300 < abs(b) < 1e300:
        return _multiply(a, 1 / float(b))  # For a power of two this is exact.
    return record("div", FLOAT, a, b)


def _divmod(a: Any, b: Any) -> tuple[Any, Any]:
    kind = max(kind_of(a), kind_of(b), INT)
    quotient = record("floor", kind, _divide(a, b))
    rest = record("fma", kind, -quotient, b, a)
    # The division may have been rounded up to a whole number.
    is_over = select(b > 0, rest < 0, rest > 0)
    return select(is_over, quotient - 1, quotient), select(is_over, rest + b, rest)


def _power(base: Any, exponent: Any) -> Any:
    if type(exponent) is Value or not (abs(exponent) <= 64 and exponent == int(exponent)):
        if type(exponent) is not Value and exponent == 0.5:
            return record("sqrt", FLOAT, base)
        return record("libm.pow", max(kind_of(base), kind_of(exponent), INT), base, exponent)
    result, left = 1, abs(int(exponent))
    while left:
        result = result * base if left & 1 else result
        base, left = base * base, left >> 1
    return 1.0 / result if exponent < 0 else as_kind(result, max(kind_of(result), kind_of(exponent)))


def _bitwise(op: str, on_flags: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(a: Any, b: Any) -> Any:
        if (kind := max(kind_of(a), kind_of(b))) == FLOAT:
            raise TypeError("&, | and ^ take whole numbers or comparisons; put each comparison in brackets")
        return on_flags(a, b) if kind == BOOL else record(f"integer.{op}", INT, a, b)

    return apply


def _operators(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    """Return the methods of an operator and of its reflection."""

    def apply(a: Any, b: Any, other: Any) -> Any:
        if is_scalar(other):
            return function(a, b)
        if isinstance(other, np.ndarray):  # Within NumPy's own functions.
            return np.frompyfunc(function, 2, 1)(np.asarray(a, object), np.asarray(b, object))
        return NotImplemented

    return lambda self, other: apply(self, other, other), lambda self, other: apply(other, self, other)


class Value:
    """A number that depends on the state: one for each lane, unless it `is_uniform`."""

    __slots__ = ("args", "graph", "id", "is_uniform", "kind", "op", "region")
    __array_priority__ = 100
    shape, ndim, size = (), 0, 1

    def __init__(self, graph: Any, number: int, op: str, kind: int, args: tuple[Any, ...]) -> None:
        self.graph, self.id, self.op, self.kind, self.args = graph, number, op, kind, args
        self.region: Region = graph.region
        self.is_uniform = False

    __add__, __radd__ = _operators(_add)
    __sub__, __rsub__ = _operators(_subtract)
    __mul__, __rmul__ = _operators(_multiply)
    __truediv__, __rtruediv__ = _operators(_divide)
    __floordiv__, __rfloordiv__ = _operators(lambda a, b: _divmod(a, b)[0])
    __mod__, __rmod__ = _operators(lambda a, b: _divmod(a, b)[1])
    __divmod__, __rdivmod__ = _operators(_divmod)
    __pow__, __rpow__ = _operators(_power)
    __and__, __rand__ = _operators(_bitwise("and", both))
    __or__, __ror__ = _operators(_bitwise("or", either))
    __xor__, __rxor__ = _operators(_bitwise("xor", lambda a, b: select(a, negation(b), b)))
    __lshift__, __rlshift__ = _operators(lambda a, b: a * 2**b)
    __rshift__, __rrshift__ = _operators(lambda a, b: a // 2**b)
    __lt__, __gt__ = _operators(lambda a, b: compare("lt", a, b))
    __le__, __ge__ = _operators(lambda a, b: compare("le", a, b))
    __eq__, __ne__ = (_operators(lambda a, b, op=op: compare(op, a, b))[0] for op in ("eq", "ne"))  # type: ignore[misc]

    def __neg__(self) -> "Value":
        return record("neg", max(self.kind, INT), self)

    def __pos__(self) -> "Value":
        return self

    def __abs__(self) -> "Value":
        return record("abs", max(self.kind, INT), self)

    def __invert__(self) -> Any:
        return negation(self) if self.kind == BOOL else operator.sub(-1, self)

    def __bool__(self) -> bool:
        return self.graph.decide(as_kind(self, BOOL))

    def __float__(self) -> NoReturn:
        raise UntraceableError("it needs a plain number where there is one that depends on the state")

    __int__ = __index__ = __hash__ = __str__ = __float__

    def __getattr__(self, name: str) -> Any:
        """NumPy's numbers have the methods of arrays, and its functions call those of objects."""
        if (
            name.startswith("_")
            or not callable(function := getattr(np, name, None))
            or isinstance(function, type)
        ):
            raise AttributeError(f"a number has no attribute {name!r}")
        return partial(self.graph.call, function, self)

    def astype(self, dtype: Any) -> Any:
        """As NumPy's."""
        return self.graph.call(np.dtype(dtype).type, self)

    def __repr__(self) -> str:
        return "<a number that depends on the state>"

    def __deepcopy__(self, memo: Any) -> "Value":
        return self

    item = copy = conjugate = __copy__ = __pos__
    real = property(__pos__)
    dtype = property(lambda self: DTYPES[self.kind])
