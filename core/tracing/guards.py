"""Notes all that a trace reads outside the state, so that it serves only while none of that changes."""

from collections.abc import Callable, Hashable, MappingView
from types import BuiltinMethodType, EllipsisType, FunctionType, MethodType, UnionType
from typing import Any

import numpy as np

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, np.generic)
# A view shows only what its dict holds.
_UNCHANGING = (EllipsisType, MappingView, UnionType, np.dtype)


class _Same:
    """Equal to itself alone. It keeps its object alive, so that no other can pass for it."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def snapshot(value: Any) -> Any:
    """Return what a value holds now. Of other objects than data, only what is read from them counts."""
    if isinstance(value, _PLAIN):
        return type(value), repr(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple | list | set | frozenset | dict):
        return type(value), *map(snapshot, value.items() if isinstance(value, dict) else value)
    if isinstance(value, MethodType):
        return snapshot(value.__func__), _Same(value.__self__)
    if isinstance(value, BuiltinMethodType):  # Each look makes a new one.
        return value.__name__, _Same(value.__self__)
    if isinstance(value, FunctionType):
        return _Same(value), _Same(value.__code__), snapshot((value.__defaults__, value.__kwdefaults__))
    return _Same(value)


def is_data(value: Any) -> bool:
    """Return whether a `snapshot` covers all that operators and indices can get out of a value."""
    return isinstance(value, (*_PLAIN, tuple, list, set, frozenset, dict, np.ndarray, *_UNCHANGING))


class Guards:
    """What a trace has read.

    Attributes:
        are_complete: False once it has used something that may change unseen, such as a library's object.
    """

    def __init__(self) -> None:
        self.are_complete = True
        self._reads: list[tuple[Callable[..., Any], Any, Any, Hashable]] = []
        self._values: dict[tuple[int, Any], Any] = {}

    def read(self, getter: Callable[[Any, Any], Any], holder: Any, name: Any) -> Any:
        """Return `getter(holder, name)`, which is computed once."""
        if (key := (id(holder), name)) not in self._values:
            self._values[key] = getter(holder, name)
            self._reads.append((getter, holder, name, snapshot(self._values[key])))
        return self._values[key]

    def may_have_read(self, holder: Any, name: str) -> bool:
        """Return whether the trace may depend on an attribute."""
        return not self.are_complete or (id(holder), name) in self._values

    def hold(self) -> bool:
        """Return whether tracing again would read the same."""
        try:
            return self.are_complete and all(
                snapshot(getter(holder, name)) == seen for getter, holder, name, seen in self._reads
            )
        except Exception:
            return False
