"""Stores a user's function by its name and version (see `stamps.py`), and finds it again from those."""

import inspect
import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .registry import imported
from .stamps import Stamp, has_digest, is_installed, module_name, path_in, source_digest, version_in

if TYPE_CHECKING:
    from .spec import Spec

# Marks a function that cannot be imported by its name: a partial, a closure, a method or an object.
_UNNAMED = "(...)"

# A function's file may be edited while the old code still runs, so its first digest is kept.
_digest_of = lru_cache(maxsize=1024)(lambda code, file: source_digest(code))


class StoredFunction:
    """A placeholder for a stored function that is not imported, or whose version has changed.

    Attributes:
        func: Today's function of that name, if there is one.
    """

    args = ()

    def __init__(self, stamp: str, func: Callable[..., Any] | None) -> None:
        self.stamp, self.func, self._was_called = stamp, func, False

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        path = path_in(self.stamp)
        if self.func is None:
            remedy = f"define or import it first (with a command: --import {path.partition(':')[0]})"
            if _UNNAMED in self.stamp:
                remedy = "only a module's own function is found by its name, so give the task again"
            raise InputError("task.function", f"{path} is not loaded; {remedy}")
        if not self._was_called:
            self._was_called = True
            note_other_version(self.stamp)
        return self.func(*arguments, **keywords)


@dataclass(frozen=True, eq=False)
class WithArguments:
    """Like `partial`, but `args` follow the argument that it is called with, as in SciPy."""

    func: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, first: Any, /, **keywords: Any) -> Any:
        return self.func(first, *self.args, **keywords)


def note_other_version(stored: str) -> None:
    """Say that today's code runs in place of the version in a `stored` stamp."""
    level, verb = (logging.WARNING, "has") if has_digest(stored) else (logging.INFO, "may have")
    logging.getLogger("evowalk").log(
        level, "Note that the code of %s %s changed since this was made. Today's runs.", path_in(stored), verb
    )


def layers_of(function: Any) -> list[Any]:
    """Return a function and, if it is a wrapper such as `partial`, each function within it."""
    inner = function.func if isinstance(function, partial | WithArguments | StoredFunction) else None
    return [function] if inner is None else [function, *layers_of(inner)]


def code_version_of(code: Any) -> Any:
    """Return the `code_version` of a class, or of the outermost of a function's layers that has one."""
    return next(filter(None, (getattr(layer, "code_version", None) for layer in layers_of(code))), None)


def is_same_function(first: Any, second: Any) -> bool:
    """Return whether two functions are one object, or one is a placeholder with the other's stamp."""
    if isinstance(first, StoredFunction) or isinstance(second, StoredFunction):
        return stamp_of(first) == stamp_of(second)
    # A method is bound anew each time that it is looked up.
    return first is second or (inspect.ismethod(first) and first == second)


def stamp_of(function: Any) -> Stamp:
    """Return a function's name, and its attribute `code_version` or a digest of its source."""
    if isinstance(function, StoredFunction):
        return Stamp.of(function, function.stamp.partition("#")[0], version_in(function.stamp))
    inner = layers_of(function)[-1]
    known = inner if hasattr(inner, "__name__") else type(inner)
    module, name = getattr(known, "__module__", None) or "__main__", known.__name__
    is_named = getattr(sys.modules.get(module), name, None) is function
    code = getattr(inspect.unwrap(known if known is inner else known.__call__), "__code__", None)
    version = code_version_of(function) or _digest_of(code, code and code.co_filename)
    return Stamp.of(function, f"{module_name(module)}:{name}{'' if is_named else _UNNAMED}", version)


def stamps_of(spec: "Spec") -> dict[str, str]:
    """Return the stamp of each of a spec's functions."""
    return {name: stamp_of(function) for name, function in spec.named_functions().items()}


def function_named(text: str, context: Mapping[str, Any]) -> Any:
    """Return the function of a stamp or a `module:name`. The context is that of `Spec.parse`."""
    if isinstance(text, Stamp):
        return text.code
    path, _, version = text.strip().partition("#")
    module, _, name = path.partition(":")
    if context.get("folder") is None and not context.get("stored"):
        raise InputError("", "a request cannot name code; leave this out, and use ask and tell")
    if not (module and name):
        raise InputError("", f"give a function, or its name as module:name, not {text[:80]!r}")
    if not version and context.get("folder") is not None:
        return imported(path, context["folder"])
    # What is stored imports nothing, and reaches only the user's own functions.
    for home in (module, "__main__"):
        found = getattr(sys.modules.get(home), name, None)
        is_users = callable(found) and not is_installed(getattr(found, "__module__", "") or "")
        if is_users and (today := stamp_of(found)).partition("#")[0] == path:
            return found if today == text else StoredFunction(text, found)
    return StoredFunction(text, None)
