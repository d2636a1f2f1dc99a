"""Has Python itself run a function whose source cannot be read, once for each way through it."""

import builtins
import operator
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import CellType, FunctionType
from typing import Any

import numpy as np

from .alternatives import decided
from .arrays import Arithmetic
from .builtin_functions import BUILTINS, Zipped
from .calls import Calls
from .graph import Value
from .guards import is_data
from .source import names_in

_ARITHMETIC = ("add", "sub", "mul", "truediv", "matmul")
_OPERATORS = (*_ARITHMETIC, "neg", "abs", "eq", "ne", "lt", "le", "gt", "ge", "contains")


def run_without_source(trace: Calls, function: FunctionType, args: Any, keywords: dict[str, Any]) -> Any:
    """Trace a call. All that the function can reach passes what is done to it on to the trace."""
    own = {each.__name__: _proxied(trace, each) for each in (*BUILTINS, getattr, setattr, map)}
    known = {"__name__": function.__module__, "__builtins__": vars(builtins) | own | {"super": _super}}
    for name in function.__globals__.keys() & set(names_in(function.__code__)):
        known[name] = _proxied(trace, trace.guards.read(operator.getitem, function.__globals__, name))
    cells = tuple(CellType() for _ in function.__code__.co_freevars)
    for cell, original in zip(cells, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is still empty.
            value = trace.guards.read(getattr, original, "cell_contents")
            cell.cell_contents = _proxied(trace, value)
    defaults = tuple(_proxied(trace, each) for each in function.__defaults__ or ())
    copy = FunctionType(function.__code__, known, None, defaults, cells)
    copy.__kwdefaults__ = {
        name: _proxied(trace, each) for name, each in (function.__kwdefaults__ or {}).items()
    }

    def run() -> Any:
        given = [decided(each) for each in (*args, *keywords.values())]
        proxies = [_proxied(trace, each) for each in given]
        named = dict(zip(keywords, proxies[len(args) :], strict=True))
        return trace.noting_changes(given, lambda: _real(trace, copy(*proxies[: len(args)], **named)))

    outer, trace.lacks_source = trace.lacks_source, True
    result = trace.explored(run)
    trace.lacks_source = outer  # After an error it stays, to tell the cause.
    return result


class _Proxy:
    """Stands for a module, a function or an object."""

    def __init__(self, trace: Calls, target: Any) -> None:
        vars(self).update(_trace=trace, _target=target)

    def __getattr__(self, name: str) -> Any:
        if name == "dtype" and isinstance(self._target, type):  # NumPy asks so of `int` and `float`.
            return np.dtype(self._target)
        return _proxied(self._trace, self._trace.attribute(self._target, name))

    def __setattr__(self, name: str, value: Any) -> None:
        self._trace.set_attribute(self._target, name, _real(self._trace, value))

    def __getitem__(self, key: Any) -> Any:
        return _proxied(self._trace, self._trace.item(self._target, key))

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        trace = self._trace
        named = {name: _real(trace, value) for name, value in keywords.items()}
        return _proxied(trace, trace.call(self._target, *(_real(trace, each) for each in args), **named))

    def __iter__(self) -> Iterator[Any]:
        return (_proxied(self._trace, each) for each in self._trace.used(self._target))

    def __bool__(self) -> bool:
        return bool(self._trace.call(bool, self._target))

    def __enter__(self) -> Any:
        return self._target.__enter__()

    def __exit__(self, *error: Any) -> Any:
        return self._target.__exit__(*error)

    def __hash__(self) -> int:
        return hash(self._target)


for _name in _OPERATORS:
    _operator = getattr(operator, _name)
    setattr(_Proxy, f"__{_name}__", lambda self, *args, f=_operator: _proxied(self._trace, f)(self, *args))
    if _name in _ARITHMETIC:
        setattr(
            _Proxy, f"__r{_name}__", lambda self, other, f=_operator: _proxied(self._trace, f)(other, self)
        )


def _proxied(trace: Calls, value: Any) -> Any:
    value = decided(value)
    if type(value) in (list, dict) and not trace.is_adopted(value):
        return value.copy()  # Python would change it unseen.
    is_error = isinstance(value, type) and issubclass(value, BaseException)
    if (
        is_error
        or is_data(value)
        or isinstance(value, Arithmetic | Value | Zipped | Iterator | Enum | _Proxy)
    ):
        return trace.seen(value)
    # One for each object, so that `is` works.
    return trace.proxies.setdefault(id(value), _Proxy(trace, value))


def _real(trace: Calls, value: Any) -> Any:
    if type(value) in (list, dict):
        return trace.adopt(value)
    return value._target if type(value) is _Proxy else value


def _super(*args: Any) -> Any:
    frame = sys._getframe(1)
    kind, own = args or (frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]])
    return _Proxy(own._trace, super(kind._target, own._target))
