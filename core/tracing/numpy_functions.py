"""NumPy's functions on arrays of symbolic values.

Most work on arrays of objects as they are. Here are those that would compare items, or convert them.
"""

import math
import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any

import numpy as np

from .arrays import select_each
from .graph import BOOL, INT, UntraceableError, Value, as_kind, both, select
from .scalars import UFUNCS, fma


@cache
def elementwise(ufunc: np.ufunc) -> Any:
    """Return a ufunc that does the same to objects."""
    if (on_values := UFUNCS.get(ufunc.__name__)) is None:
        raise UntraceableError(f"{ufunc.__name__} cannot be compiled")

    def apply(*items: Any) -> Any:
        return on_values(*items) if Value in map(type, items) else ufunc(*items)

    return np.frompyfunc(apply, ufunc.nin, 1, identity=None)


def apply(ufunc: np.ufunc, *arrays: Any) -> Any:
    """Call a ufunc on arrays of objects."""
    return elementwise(ufunc)(*(np.asarray(each, object) for each in arrays))


def _as_kind(kind: int, a: Any) -> Any:
    return np.frompyfunc(partial(as_kind, kind=kind), 1, 1)(np.asarray(a, object))


def _counted(function: Callable[..., Any]) -> Callable[..., Any]:
    """As objects, two of NumPy's flags would add up to a flag."""
    return lambda a, *more, **keywords: function(np.asarray(a, object) * 1, *more, **keywords)


def _reduction(ufunc: np.ufunc, kind: int | None = None) -> Callable[..., Any]:
    def reduced(a: Any, axis: Any = None, **keywords: Any) -> Any:
        return elementwise(ufunc).reduce(a if kind is None else _as_kind(kind, a), axis, **keywords)

    return reduced


def _along(function: Callable[[list[Any]], Any], is_reduction: bool) -> Callable[..., Any]:
    """Make a function of one list work along an axis."""

    def applied(a: np.ndarray, axis: Any = None if is_reduction else -1, **unused: Any) -> Any:
        rows = np.moveaxis(a.ravel() if axis is None else a, axis or 0, -1)
        found = np.array([function(list(row)) for row in rows.reshape(-1, rows.shape[-1])], object)
        if is_reduction:
            return found.reshape(rows.shape[:-1])[()]
        return np.moveaxis(found.reshape(rows.shape), -1, axis or 0)

    return applied


def _place_of_best(items: list[Any], sign: int) -> Any:
    best, place = items[0], 0
    for at, item in enumerate(items[1:], 1):
        is_better = item > best if sign > 0 else item < best
        best, place = select(is_better, item, best), select(is_better, at, place)
    return place


def _sorted_with_places(items: list[Any]) -> list[tuple[Any, Any]]:
    """An insertion sort, which makes the same comparisons whatever their results."""
    pairs = [(item, place) for place, item in enumerate(items)]
    for last in range(1, len(pairs)):
        for at in range(last, 0, -1):
            low, high = pairs[at - 1], pairs[at]
            swap = partial(select, high[0] < low[0])
            pairs[at - 1], pairs[at] = tuple(map(swap, high, low)), tuple(map(swap, low, high))
    return pairs


def _sorted(items: list[Any]) -> list[Any]:
    return [item for item, _ in _sorted_with_places(items)]


def _median(items: list[Any]) -> Any:
    items = _sorted(items)
    return (items[len(items) // 2] + items[(len(items) - 1) // 2]) / 2


def _quantile(a: np.ndarray, q: Any, axis: Any = None) -> Any:
    def of_list(items: list[Any], share: float) -> Any:
        below, rest = divmod(share * (len(items) - 1), 1)
        low, high = (*_sorted(items), 0.0)[int(below) : int(below) + 2]
        return low + rest * (high - low)

    return np.array([_along(partial(of_list, share=each), True)(a, axis) for each in np.ravel(q)])[
        slice(None) if np.ndim(q) else 0
    ]


def _covariance(m: Any, y: Any = None) -> Any:
    rows = np.vstack([m] if y is None else [m, y]).astype(object)
    rows = rows - _mean(rows, 1, True)
    return np.squeeze(_matmul(rows, rows.T) / (rows.shape[1] - 1))


def _correlation(x: Any, y: Any = None) -> Any:
    deviations = apply(np.sqrt, np.diag(covariance := _covariance(x, y)))
    return covariance / np.outer(deviations, deviations)


def _unravel(index: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    return tuple(index // math.prod(shape[axis + 1 :]) % length for axis, length in enumerate(shape))


def _mean(a: np.ndarray, axis: Any = None, keepdims: bool = False) -> Any:
    total = np.sum(a * 1, axis, keepdims=keepdims)
    return total / (a.size // np.size(total))


def _variance(a: np.ndarray, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.sum((a - _mean(a, axis, True)) ** 2, axis, keepdims=keepdims)
    return squares / (a.size // np.size(squares) - ddof)


def _norm(x: np.ndarray, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and ord != "fro" and x.ndim > 1 and not isinstance(axis, int):
        raise UntraceableError("of a matrix's norms, only Frobenius's can be compiled")
    if ord == math.inf:
        return _reduction(np.maximum)(abs(x), axis, keepdims=keepdims)
    power = 2 if ord in (None, "fro") else ord
    return apply(
        np.power, np.sum(x * x if power == 2 else abs(x) ** power, axis, keepdims=keepdims), 1 / power
    )


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for ufunc, limit in ((np.maximum, a_min), (np.maximum, min), (np.minimum, a_max), (np.minimum, max)):
        a = a if limit is None else apply(ufunc, a, limit)
    return a


def _where(condition: Any, a: Any = None, b: Any = None) -> Any:
    if a is None:
        raise UntraceableError("the number of indices depends on the state; use np.where(test, a, b)")
    return select_each(*(np.asarray(each, object) for each in (condition, a, b)))


def _select(conditions: Any, choices: Any, default: Any = 0) -> Any:
    pairs = list(zip(conditions, choices, strict=True))
    return reduce(lambda rest, pair: _where(pair[0], pair[1], rest), reversed(pairs), default)


def _interpolate(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, found = np.asarray(x, object), fp[0] if left is None else left
    for at in range(len(xp) - 1):
        slope = (fp[at + 1] - fp[at]) / (xp[at + 1] - xp[at])
        found = _where(apply(np.greater_equal, x, xp[at]), slope * (x - xp[at]) + fp[at], found)
    found = _where(apply(np.greater_equal, x, xp[-1]), fp[-1], found)
    return found if right is None else _where(apply(np.greater, x, xp[-1]), right, found)


def _search_sorted(a: Any, v: Any, side: str = "left") -> Any:
    is_before = np.less if side == "left" else np.less_equal
    return sum(_as_kind(INT, apply(is_before, item, v)) for item in a)


def _nan_to_num(x: Any, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    most = np.finfo(float).max
    x = _where(apply(np.equal, x, math.inf), most if posinf is None else posinf, x)
    x = _where(apply(np.equal, x, -math.inf), -most if neginf is None else neginf, x)
    return _where(apply(np.isnan, x), nan, x)


def _is_close(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8) -> Any:
    return apply(np.less_equal, abs(apply(np.subtract, a, b)), atol + rtol * apply(np.absolute, b))


def _dot_product(a: Any, b: Any) -> Any:
    """Return the sum of the products of two sequences' items."""
    total: Any = 0
    for x, y in zip(a, b, strict=True):
        is_fused = type(total) is Value and Value in (type(x), type(y))
        total = fma(x, y, total) if is_fused else total + x * y
    return total


def _matmul(a: Any, b: Any) -> Any:
    a, b = np.asarray(a, object), np.asarray(b, object)
    if not (1 <= a.ndim <= 2 and 1 <= b.ndim <= 2):
        return np.matmul(a, b)
    if a.shape[-1] != len(b):
        raise ValueError(f"the shapes {a.shape} and {b.shape} do not fit for a product")
    found = [_dot_product(row, column) for row in np.atleast_2d(a) for column in np.atleast_2d(b.T)]
    return np.array(found, object).reshape(a.shape[:-1] + b.shape[1:])[()]


def _eliminated(a: Any, b: Any) -> tuple[np.ndarray, Any]:
    """Return the solution of a·x = b and the determinant, by Gauss-Jordan elimination with pivoting."""
    size, determinant = len(a), 1.0
    rows = list(np.column_stack([a, b]).astype(object))
    for at in range(size):
        for other in range(at + 1, size):
            is_larger, pair = abs(rows[other][at]) > abs(rows[at][at]), (rows[other], rows[at])
            rows[at], rows[other] = _where(is_larger, *pair), _where(is_larger, *pair[::-1])
            determinant = select(is_larger, -determinant, determinant)
        determinant, rows[at] = determinant * rows[at][at], rows[at] / rows[at][at]
        rows = [row if row is rows[at] else row - row[at] * rows[at] for row in rows]
    return np.array(rows)[:, size:].reshape(np.shape(b)), determinant


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start + (stop - start) * np.linspace(0, 1, num, endpoint).astype(object)


def _all_of(a: Any) -> Any:
    return reduce(both, np.asarray(a, object).flat, True)


def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    if weights is None:
        return _mean(a, axis)
    weights = np.asarray(weights, object)
    if weights.shape != a.shape:
        a, axis = np.moveaxis(a, axis, -1), -1
    return np.sum(a * weights, axis) / np.sum(weights, axis)


def _without_nan(function: Any, neutral: float) -> Callable[..., Any]:
    return lambda a, *more, **keywords: FUNCTIONS[function](
        _where(apply(np.isnan, a), neutral, a), *more, **keywords
    )


def _gradient(f: Any, spacing: Any = 1.0) -> Any:
    if f.ndim != 1 or np.ndim(spacing):
        raise UntraceableError("np.gradient can be compiled for one axis with even steps")
    return np.concatenate([f[1:2] - f[:1], (f[2:] - f[:-2]) / 2, f[-1:] - f[-2:-1]]) / spacing


def _unwrap(p: Any) -> Any:
    turns = apply(np.rint, np.diff(p, prepend=p[..., :1]) / math.tau)
    return p - math.tau * np.cumsum(turns, -1)


def _softmax(x: Any, axis: Any = None) -> Any:
    powers = apply(np.exp, x - _reduction(np.maximum)(x, axis, keepdims=True))
    return powers / np.sum(powers, axis, keepdims=True)


def own_version(function: Any) -> Callable[..., Any] | None:
    """Return what stands in for a library's function, if anything does."""
    is_softmax = function is getattr(sys.modules.get("scipy.special"), "softmax", None)
    return _softmax if is_softmax else FUNCTIONS.get(function)


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{function: _counted(function) for function in (np.sum, np.cumsum)},
    **dict.fromkeys([np.max, np.amax], _reduction(np.maximum)),
    **dict.fromkeys([np.min, np.amin], _reduction(np.minimum)),
    **dict.fromkeys(
        [np.round, np.around], lambda a, decimals=0: apply(np.rint, a * 10.0**decimals) / 10.0**decimals
    ),
    np.all: _reduction(np.logical_and, BOOL),
    np.allclose: lambda *args, **keywords: _all_of(_is_close(*args, **keywords)),
    np.any: _reduction(np.logical_or, BOOL),
    np.argmax: _along(partial(_place_of_best, sign=1), True),
    np.argmin: _along(partial(_place_of_best, sign=-1), True),
    np.argsort: _along(lambda items: [place for _, place in _sorted_with_places(items)], False),
    np.average: _average,
    np.clip: _clip,
    np.corrcoef: _correlation,
    np.cov: _covariance,
    np.count_nonzero: lambda a, axis=None: np.sum(_as_kind(BOOL, a) * 1, axis),
    np.digitize: lambda x, bins, right=False: _search_sorted(bins, x, "left" if right else "right"),
    np.dot: lambda a, b: _matmul(a, b) if 0 < np.ndim(a) <= 2 and 0 < np.ndim(b) <= 2 else np.dot(a, b),
    np.full: lambda shape, fill_value: np.full(shape, fill_value, object),
    np.gradient: _gradient,
    np.interp: _interpolate,
    np.isclose: _is_close,
    np.linalg.det: lambda a: _eliminated(a, np.zeros(len(a)))[1],
    np.linalg.inv: lambda a: _eliminated(a, np.eye(len(a)))[0],
    np.linalg.norm: _norm,
    np.linalg.solve: lambda a, b: _eliminated(a, b)[0],
    np.linspace: _linspace,
    np.matmul: _matmul,
    np.mean: _mean,
    np.median: _along(_median, True),
    np.nan_to_num: _nan_to_num,
    np.nanmax: _without_nan(np.max, -math.inf),
    np.nanmin: _without_nan(np.min, math.inf),
    np.nansum: _without_nan(np.sum, 0),
    np.percentile: lambda a, q, axis=None: _quantile(a, np.divide(q, 100), axis),
    np.quantile: _quantile,
    np.ptp: lambda a, axis=None: _reduction(np.maximum)(a, axis) - _reduction(np.minimum)(a, axis),
    np.searchsorted: _search_sorted,
    np.select: _select,
    np.sinc: lambda x: _where(apply(np.equal, x, 0), 1.0, apply(np.sin, math.pi * x) / (math.pi * x)),
    np.sort: _along(_sorted, False),
    np.std: lambda *args, **keywords: apply(np.sqrt, _variance(*args, **keywords)),
    np.unravel_index: _unravel,
    np.unwrap: _unwrap,
    np.var: _variance,
    np.where: _where,
}
