"""Functions of single numbers that take symbolic values too. Elementary ones are those of `vector_math`."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType
from typing import Any

import numpy as np
from numba.extending import is_jitted

from ..compilation import simd, vector_math
from .graph import (
    BOOL,
    FLOAT,
    INT,
    Value,
    as_kind,
    both,
    either,
    kind_of,
    negation,
    record,
    select,
    takes_values,
)


def primitive(op: str, on_numbers: Callable[..., Any], kind: int | None = FLOAT) -> Callable[..., Any]:
    """Return a function that records `op` if any argument is a value. Without a `kind`, it keeps theirs."""

    @takes_values
    def apply(*args: Any) -> Any:
        if Value not in map(type, args):
            return on_numbers(*args)
        return record(op, max(INT, *map(kind_of, args)) if kind is None else kind, *args)

    return apply


# These two give `b` if either is NaN.
lesser = primitive("min", lambda a, b: np.float64(a if a < b else b), None)
greater = primitive("max", lambda a, b: np.float64(a if a > b else b), None)
fma = primitive("fma", lambda a, b, c: np.float64(a) * b + c, None)
copysign, floor, sqrt = (primitive(name, getattr(np, name)) for name in ("copysign", "floor", "sqrt"))
as_float32 = primitive("float32", lambda x: np.float64(np.float32(x)))

# What the intrinsics in evowalk's own kernels do outside numba.
_INTRINSICS: dict[Any, Callable[..., Any]] = {
    simd.any_lane: lambda mask: as_kind(mask, BOOL),
    simd.copysign: copysign,
    simd.floor: floor,
    simd.fma: fma,
    simd.low_bits_as_exponent: primitive(
        "exponent", lambda x: (np.float64(x).view(np.uint64) << np.uint64(52)).view(np.float64)
    ),
    simd.maximum: greater,
    simd.minimum: lesser,
    simd.polynomial: lambda x, terms: reduce(lambda total, term: fma(total, x, term), reversed(terms)),
    simd.seldom: lambda condition: condition,
    simd.spread: lambda value, like: value,
    simd.where: lambda mask, a, b: (
        select(mask, a, b) if Value in map(type, (mask, a, b)) else np.float64(a if mask else b)
    ),
}
_uncompiled: dict[Any, FunctionType] = {}


def uncompiled(function: Any) -> Any:
    """Return one of evowalk's compiled functions as plain Python. Without branches, it takes values too."""
    if not is_jitted(function):
        return next((takes_values(own) for each, own in _INTRINSICS.items() if each is function), function)
    if function not in _uncompiled:
        source, known = function.py_func, dict[str, Any]()
        _uncompiled[function] = FunctionType(source.__code__, known, source.__name__, source.__defaults__)
        used = source.__globals__.keys() & {"__name__", *source.__code__.co_names}
        known.update({name: uncompiled(source.__globals__[name]) for name in used})
    return _uncompiled[function]


sin_cos, sigmoid, tanh, _exp, _arctan2 = map(
    uncompiled,
    (vector_math.any_sin_cos, vector_math.sigmoid, vector_math.tanh, vector_math.exp, vector_math.arctan2),
)


def arctan2(y: Any, x: Any) -> Any:
    """Return the angle of the point (x, y), within ±π."""
    angle = _arctan2(y, select(both(x == 0, y == 0), 1.0, abs(x)))
    return select(copysign(1.0, x) < 0, copysign(math.pi, y) - angle, angle)


def _natural_log(x: Value) -> Any:
    """Every normal draw takes one, so libm's, one lane at a time, will not do."""
    is_tiny = x < 1e-300
    scaled = select(is_tiny, x * 2.0**200, x)
    twos, mantissa = record("log2_floor", FLOAT, scaled), record("mantissa", FLOAT, scaled)
    is_high = mantissa > math.sqrt(2)
    rest = select(is_high, mantissa * 0.5, mantissa) - 1.0
    ratio = rest / (rest + 2.0)
    series = _INTRINSICS[simd.polynomial](ratio * ratio, [2 / odd for odd in range(1, 23, 2)])
    found = fma(twos + is_high - select(is_tiny, 200.0, 0.0), math.log(2), ratio * series)
    return select(x > 0, select(x < math.inf, found, x), select(x == 0, -math.inf, math.nan))


def keeping_nan(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Our kernels' functions saturate where Python's give NaN."""
    return lambda x: select(x != x, x, function(x))


def _extreme(pick: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """NumPy's `minimum` and `maximum` give NaN if either is NaN."""
    if kind_of(a) == kind_of(b) == BOOL:
        return (both if pick is lesser else either)(a, b)
    if type(b) is not Value:
        return pick(b, a)
    return pick(a, b) if type(a) is not Value else select(a != a, a, pick(a, b))


def _extreme_number(pick: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """NumPy's `fmin` and `fmax` pass over a NaN."""
    return pick(b, a) if type(a) is not Value else select(b != b, a, pick(a, b))


def _remainder_towards_zero(a: Any, b: Any) -> Any:
    return copysign(abs(a) % abs(b), a)


def _libm(name: str) -> Callable[..., Any]:
    """These take one lane at a time."""
    return partial(record, f"libm.{name}", FLOAT)


_LIBM = "log2 log10 log1p expm1 exp2 cbrt sinh cosh erf erfc lgamma"
_INVERSES = "sin cos sinh cosh tanh"
_OPERATORS: dict[str, Any] = {
    "add": lambda a, b: either(a, b) if kind_of(a) == kind_of(b) == BOOL else a + b,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": operator.pow,
    "float_power": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "conjugate": operator.pos,
    "absolute": abs,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
}

# By the name of a ufunc. At least one argument must be a value.
UFUNCS: dict[str, Callable[..., Any]] = {
    **_OPERATORS,
    **{name: _libm(name) for name in _LIBM.split()},
    **{f"arc{name}": _libm(f"a{name}") for name in _INVERSES.split()},
    **{name: partial(record, name, FLOAT) for name in ("floor", "ceil", "trunc", "rint", "sqrt", "copysign")},
    "sin": lambda x: sin_cos(x)[0],
    "cos": lambda x: sin_cos(x)[1],
    "tan": lambda x: operator.truediv(*sin_cos(x)),
    "arctan": lambda x: _arctan2(x, 1.0),
    "arctan2": arctan2,
    "exp": _exp,
    "log": _natural_log,
    "tanh": keeping_nan(tanh),
    "expit": keeping_nan(sigmoid),
    "gamma": _libm("tgamma"),
    "logaddexp": lambda a, b: greater(a, b) + _libm("log1p")(_exp(-abs(a - b))),
    "hypot": lambda a, b: sqrt(a * a + b * b),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1.0 / x,
    "fabs": lambda x: as_kind(abs(x), FLOAT),
    "fmod": _remainder_towards_zero,
    "sign": lambda x: select(x > 0, 1, select(x < 0, -1, x)),
    "signbit": lambda x: copysign(1.0, x) < 0,
    "heaviside": lambda x, at_zero: select(x > 0, 1.0, select(x < 0, 0.0, select(x == 0, at_zero, x))),
    "minimum": partial(_extreme, lesser),
    "maximum": partial(_extreme, greater),
    "fmin": partial(_extreme_number, lesser),
    "fmax": partial(_extreme_number, greater),
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    "logical_and": both,
    "logical_or": either,
    "logical_not": negation,
    "logical_xor": lambda a, b: as_kind(a, BOOL) ^ as_kind(b, BOOL),
    **dict.fromkeys(["degrees", "rad2deg"], lambda x: x * (180 / math.pi)),
    **dict.fromkeys(["radians", "deg2rad"], lambda x: x * (math.pi / 180)),
}


def _log(x: Any, base: Any = None) -> Any:
    natural = _natural_log(x) if type(x) is Value else np.log(x)
    return natural if base is None else natural / _log(base)


def _is_close(a: Any, b: Any, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> Any:
    return either(a == b, abs(a - b) <= greater(rel_tol * greater(abs(a), abs(b)), abs_tol))


# By the name of a function of `math`, likewise.
MATH: dict[str, Callable[..., Any]] = {
    **UFUNCS,
    **{f"a{name}": UFUNCS[f"arc{name}"] for name in (*_INVERSES.split(), "tan", "tan2")},
    **{name: partial(record, name, INT) for name in ("floor", "ceil", "trunc")},
    "log": _log,
    "pow": lambda a, b: as_kind(a**b, FLOAT),
    "hypot": lambda *sides: sqrt(sum(side * side for side in sides)),
    "dist": lambda p, q: sqrt(sum((a - b) * (a - b) for a, b in zip(p, q, strict=True))),
    "remainder": lambda a, b: fma(-record("rint", FLOAT, a / b), b, a),
    "modf": lambda x: (x - record("trunc", FLOAT, x), record("trunc", FLOAT, x)),
    "isclose": _is_close,
    "fsum": sum,
    "prod": math.prod,
}
