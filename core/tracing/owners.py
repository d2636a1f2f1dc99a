"""One way to read and change what variables, dicts, lists and objects hold, so that changes can be undone."""

from collections import deque
from contextlib import suppress
from typing import Any

from .alternatives import Maybe
from .graph import UntraceableError

UNBOUND: Any = object()


class Names:
    """A dict, or a function's variables.

    Attributes:
        born: When it was made. See `Trace.now`.
        is_finished: Whether nothing can read it any more.
    """

    is_finished = False

    def __init__(self, items: Any, born: int) -> None:
        self.items, self.born = items, born

    def contents(self) -> dict[Any, Any]:
        """Return all that it holds now."""
        return dict(self.items)

    def get(self, key: Any) -> Any:
        return self.items.get(key, UNBOUND)

    def set(self, key: Any, value: Any) -> None:
        if value is UNBOUND:
            self.items.pop(key, None)
        else:
            self.items[key] = value


class Attributes(Names):
    """An object."""

    def contents(self) -> dict[Any, Any]:
        return dict(getattr(self.items, "__dict__", {}))

    def get(self, key: Any) -> Any:
        return getattr(self.items, key, UNBOUND)

    def set(self, key: Any, value: Any) -> None:
        if value is not UNBOUND:
            object.__setattr__(self.items, key, value)
            return
        with suppress(AttributeError):
            object.__delattr__(self.items, key)


class Items(Names):
    """A list, a deque or a set. Its items change as one tuple, under the key None."""

    def contents(self) -> dict[Any, Any]:
        return {None: self.get(None)}

    def get(self, key: None) -> tuple[Any, ...]:
        return tuple(self.items)

    def set(self, key: None, value: Any) -> None:
        if Maybe in map(type, value) and not isinstance(self.items, list):
            raise UntraceableError("the size of a set or a deque depends on the state; use a list")
        self.items.clear()
        (self.items.update if isinstance(self.items, set) else self.items.extend)(value)


def new_owner(made: Any, born: int) -> Names:
    """Return the right one of these for an object."""
    kind = Names if isinstance(made, dict) else Items if isinstance(made, list | deque | set) else Attributes
    return kind(made, born)


def is_unchanged(old: Any, new: Any) -> bool:
    """Return whether two results of `get` are the same."""
    are_tuples = type(old) is type(new) is tuple and len(old) == len(new)
    return old is new or (are_tuples and all(a is b for a, b in zip(old, new, strict=True)))
