"""Turns plain Python into compiled functions, and evowalk's compiled functions back into plain Python."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, reduce
from pkgutil import resolve_name
from secrets import token_hex
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.extending import _Intrinsic
from numba.extending import is_jitted

from ...core.compilation import simd
from ...core.compilation.interruptible import INTERRUPTIBLE
from ...core.compilation.jit import INLINED_OPTIONS, module_digest
from ...core.registry import is_ours
from ...core.stamps import is_installed
from .declaration import names_in

# What each intrinsic does to plain numbers. NumPy's, unlike Python's, give comparisons that `~` negates.
STAND_INS: dict[Any, Callable[..., Any]] = {
    simd.any_lane: bool,
    simd.as_float32: lambda x: np.float64(np.float32(x)),
    simd.copysign: np.copysign,
    simd.floor: np.floor,
    simd.fma: lambda a, b, c: np.float64(a) * b + c,
    simd.gather: lambda table, index: table[int(np.clip(index, 0, len(table) - 1))],
    simd.log: np.log,
    simd.low_bits_as_exponent: lambda x: (np.float64(x).view(np.uint64) << np.uint64(52)).view(np.float64),
    simd.maximum: lambda a, b: np.float64(a if a > b else b),
    simd.minimum: lambda a, b: np.float64(a if a < b else b),
    simd.polynomial: lambda x, terms: reduce(lambda total, term: total * x + term, reversed(terms)),
    simd.seldom: bool,
    simd.spread: lambda value, like: np.float64(value),
    simd.sqrt: np.sqrt,
    simd.where: lambda mask, a, b: np.float64(a if mask else b),
}
_plain: dict[Any, FunctionType] = {}
_THIS_PROCESS = token_hex()


class Part:
    """One of evowalk's compiled functions, which plain Python can call too."""

    def __init__(self, compiled: Any) -> None:
        self.compiled, self.__name__, self.__doc__ = compiled, compiled.__name__, compiled.__doc__

    @cached_property
    def _numba_type_(self) -> Any:
        typing = numba.core.registry.cpu_target.typing_context
        typing.refresh()
        return typing.resolve_value_type(self.compiled)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return plain(self.compiled)(*arguments, **keywords)

    def __reduce__(self) -> Any:
        return resolve_name, (f"evowalk.parts:{self.__name__}",)


def plain(value: Any) -> Any:
    """Return a compiled function of evowalk's as plain Python, and anything else as it is."""
    if not (is_jitted(value) or isinstance(value, _Intrinsic)):
        return value
    if is_jitted(value) and value not in _plain:
        _plain[value] = _copy(value.py_func)
        _translate(_plain[value], plain)
    return _plain.get(value) or STAND_INS.get(value, value)


class Translation:
    """Compiles functions together with the helpers and globals that they use, as these are now.

    Attributes:
        names: Each global and attribute that the functions name.
        codes: Their code objects.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.codes: list[CodeType] = []
        self._done: dict[FunctionType, Any] = {}

    def compiled(self, function: Any) -> Any:
        """Return a function that is compiled into each of its callers, and checks its indices."""
        if function not in self._done:
            names = set(names_in(function.__code__))
            self.names |= names
            if function is not _clip:
                self.codes.append(function.__code__)
            copy = _copy(function)
            # Noted before its globals are translated, since they may lead back to it.
            self._done[function] = numba.njit(boundscheck=True, **INLINED_OPTIONS, **INTERRUPTIBLE)(copy)
            _translate(copy, lambda value: self._value(value, function.__module__ or "", names))
        return self._done[function]

    def finish(self, methods: dict[str, Any]) -> str:
        """Name the functions by a digest of all that numba is handed, and return it. It keys the cache."""
        handed: list[Any] = [self._described(each) for each in methods.items()]
        for function in (each.py_func for each in self._done.values()):
            cells = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
            known = sorted(item for item in function.__globals__.items() if item[0] != "__name__")
            handed.append(self._described((function.__code__, function.__defaults__, *known, *cells)))
        key = hashlib.sha256(repr(handed).encode()).hexdigest()[:24]
        for each in self._done.values():
            each.py_func.__qualname__ += f"_{key}"
        return key

    def _described(self, value: Any, within: tuple[Any, ...] = ()) -> Any:
        """Return what fixes a value. Of anything unforeseen, no other process reuses the machine code."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return value
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            return repr(value.dtype), value.shape, value.tobytes()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self._described(each, within) for each in value]
        if isinstance(value, CodeType):
            names = (value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars)
            return value.co_code, value.co_argcount, names, self._described(value.co_consts)
        if isinstance(value, ModuleType):
            used = () if value in within else sorted(self.names & vars(value).keys())
            return [(name, self._described(vars(value)[name], (*within, value))) for name in used]
        if (place := next((at for at, each in enumerate(self._done.values()) if each is value), -1)) >= 0:
            return "helper", place
        home, name = getattr(value, "__module__", None) or "numpy", getattr(value, "__name__", None)
        if name and is_ours(home):
            return home, name, module_digest(sys.modules[home])
        is_numbas = home.partition(".")[0] in ("numpy", "numba", *sys.stdlib_module_names)
        if name and is_numbas and callable(value):
            return home, name
        return _THIS_PROCESS, id(value)

    def _value(self, value: Any, home: str, names: set[str]) -> Any:
        if isinstance(value, Part):
            return value.compiled
        if value is np.clip:
            return self.compiled(_clip)
        source = value.py_func if is_jitted(value) and not is_ours(value.__module__ or "") else value
        if isinstance(source, FunctionType) and _is_helper(source.__module__ or "", home):
            return self.compiled(source)
        is_module = isinstance(value, ModuleType)
        is_model = isinstance(value, type) and hasattr(value, "role")  # As in `Parent.step(self, s, action)`.
        if is_model or value is np or (is_module and _is_helper(value.__name__, home)):
            members = ModuleType(value.__name__)
            for name in names & set(dir(value)):
                setattr(members, name, self._value(getattr(value, name), home, names - {name}))
            return members
        return frozen(value)


def _clip(x: Any, low: Any, high: Any) -> Any:
    """Numba's own `np.clip` takes only arrays."""
    return np.minimum(np.maximum(x, low), high)


def frozen(value: Any) -> Any:
    """Return a constant in a form that compiled code can read, and that later changes do not reach."""
    if type(value) in (list, tuple):
        items = tuple(map(frozen, value))
        # Only a tuple of one type can be indexed by a variable.
        return tuple(map(float, items)) if set(map(type, items)) == {int, float} else items
    if isinstance(value, np.ndarray):
        value = value.copy()
        value.flags.writeable = False
    return value


def _is_helper(module: str, home: str) -> bool:
    is_beside = module.partition(".")[0] == home.partition(".")[0] and not is_ours(f"{module}.")
    return module == home or is_beside or not is_installed(module)


def _copy(function: Any) -> FunctionType:
    """Return a function with globals and cells of its own."""
    known, cells = function.__globals__, tuple(CellType() for _ in function.__closure__ or ())
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is still empty.
            cell.cell_contents = original.cell_contents
    used = {name: known[name] for name in ("__name__", *names_in(function.__code__)) if name in known}
    copy = FunctionType(function.__code__, used, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def _translate(function: FunctionType, translate: Callable[[Any], Any]) -> None:
    known = function.__globals__
    known.update({name: translate(value) for name, value in known.items()})
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            cell.cell_contents = translate(cell.cell_contents)
