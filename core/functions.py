"""Names a user's function in a row, a checkpoint or a result, as `module:name#version`."""

import sys
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

from .errors import InputError
from .fingerprint import fingerprint, is_installed, module_name
from .registry import imported
from .spec import Spec

# The functions that have been named in this process. A study's grid holds their names only.
_named: dict[str, Callable[[], Any]] = {}


@dataclass(frozen=True)
class AbsentFunction:
    """Stands for a stored function that is not here, or has changed."""

    stamp: str

    def __call__(self, *arguments: Any) -> NoReturn:
        path = self.stamp.partition("#")[0]
        remedy = f"define or import it as it was (with a command: --import {path.partition(':')[0]})"
        raise InputError("task.function", f"{path} is not loaded, or has changed; {remedy}")


@dataclass(frozen=True, eq=False)
class WithArguments:
    """Like `partial`, but `args` follow the argument that it is called with, as in SciPy."""

    func: Callable[..., Any]
    args: tuple[Any, ...]

    def __call__(self, first: Any, /, **keywords: Any) -> Any:
        return self.func(first, *self.args, **keywords)


def layers_of(function: Any) -> list[Any]:
    """Return a function, then each that it gives arguments to."""
    return [function, *(layers_of(function.func) if isinstance(function, partial | WithArguments) else ())]


def stamp_of(function: Any) -> str:
    """Return a function's name and a digest of its code and data, or its attribute `code_version`."""
    if isinstance(function, AbsentFunction):
        return function.stamp
    inner = layers_of(function)[-1]
    known = inner if hasattr(inner, "__name__") else type(inner)
    try:
        version = getattr(inner, "code_version", None) or fingerprint(function, with_data=True)
    except Exception:  # It may reach any object. Then it is the same as nothing else.
        version = f"{id(function):x}"
    module = module_name(getattr(known, "__module__", None) or "__main__")
    stamp = f"{module}:{known.__name__}#{version}"
    try:
        _named[stamp] = weakref.ref(function)
    except TypeError:
        _named[stamp] = lambda: function
    return stamp


def stamps_of(spec: Spec) -> dict[str, str]:
    """Return the stamp of each of a spec's functions."""
    return {name: stamp_of(function) for name, function in spec.named_functions().items()}


def function_named(text: str, context: Mapping[str, Any]) -> Any:
    """Return the function of a stamp or a `module:name`. The context is that of `Spec.parse`."""
    path, _, version = text.strip().partition("#")
    module, _, name = path.partition(":")
    if context.get("folder") is None and "defaults" not in context:
        raise InputError("", "a request cannot name code; leave this out, and use ask and tell")
    if not (module and name):
        raise InputError("", f"give a function, or its name as module:name, not {text[:80]!r}")
    if not version and context.get("folder") is not None:
        return imported(path, context["folder"])
    # What is stored imports nothing. It reaches only what was named here, and the user's own functions.
    at_hand = [getattr(sys.modules.get(home), name, None) for home in (module, "__main__")]
    own = [
        each for each in at_hand if callable(each) and not is_installed(getattr(each, "__module__", "") or "")
    ]
    found = (
        each
        for each in (_named.get(text, lambda: None)(), *own)
        if each is not None and stamp_of(each) == text
    )
    return next(found, AbsentFunction(text))
