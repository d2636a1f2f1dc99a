"""What a script has set up around a function, carried to a worker so that it gives the same answers there."""

import decimal
import linecache
import os
import pickle
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial
from importlib.machinery import PathFinder
from pkgutil import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any, Self

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from ..lazy import deferred
from ..stamps import is_installed
from .blas import ONE_THREAD

_MAX_DEPTH = 6


@dataclass
class ScriptState:
    """Is captured in the script's process, and restored in a worker's.

    Attributes:
        variables: By module, the data that a script may have changed, as in `physics.GRAVITY = 1.6`.
        definitions: By module, the functions and classes that were copied. They get their names back, since
            a pool that the function opens finds them by name.
        main: What lets such a pool spawn processes that know the script.
        sources: By file, the lines of the functions that were copied. Models are compiled from them.
    """

    variables: dict[str, dict[str, Any]]
    definitions: dict[str, dict[str, Any]]
    main: dict[str, Any]
    sources: dict[str, list[str]]
    float_errors: Any
    warning_filters: list[Any]
    decimal_context: decimal.Context
    recursion_limit: int

    @classmethod
    def capture(cls, imported: Iterable[str], copied: Mapping[str, Any], files: Iterable[str]) -> Self:
        """Return the state for a pickle that names the modules `imported`, and holds what was `copied`."""
        ignored = {*sys.stdlib_module_names, "evowalk", "cloudpickle", "__main__"}
        names = sorted(name for name in sys.modules.keys() & imported if name.split(".")[0] not in ignored)
        script = vars(sys.modules["__main__"])
        return cls(
            {name: _variables_of(name) for name in names},
            {name: dict(members) for name, members in copied.items()},
            {"__file__": script.get("__file__"), "__spec__": _name_only(script.get("__spec__"))},
            {file: lines for file in sorted(files) if (lines := linecache.getlines(file))},
            np.geterr(),
            # Libraries add filters for their own warnings, and a worker should not import them all for that.
            [each for each in warnings.filters if each[0] == "error" or each[2].__module__ == "builtins"],
            decimal.getcontext(),
            sys.getrecursionlimit(),
        )

    def restore(self) -> None:
        """Set this process up as the script's was. A module is changed now, or once it is imported."""
        np.seterr(
            **{kind: "warn" if how in ("call", "log") else how for kind, how in self.float_errors.items()}
        )
        warnings.resetwarnings()
        warnings.filters[:] = self.warning_filters  # type: ignore[index]
        _ignore_second_registrations()
        decimal.setcontext(self.decimal_context)
        sys.setrecursionlimit(self.recursion_limit)
        linecache.cache.update({file: (0, None, lines, file) for file, lines in self.sources.items()})
        sys.modules["__main__"] = ModuleType("__main__")
        vars(sys.modules["__main__"]).update(self.main)
        sys.meta_path[:] = [
            self,
            *(finder for finder in sys.meta_path if not isinstance(finder, ScriptState)),
        ]
        for name in sys.modules.keys() & {*self.variables, *self.definitions}:
            self._restore_module(sys.modules[name])

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        """As an import hook, have a module restored as soon as it has run."""
        spec: Any = PathFinder.find_spec(name, path) if name in {*self.variables, *self.definitions} else None
        if spec and spec.loader:
            spec.loader.exec_module = partial(self._execute_module, spec.loader.exec_module)
        return spec

    def _execute_module(self, execute: Any, module: ModuleType) -> None:
        execute(module)
        self._restore_module(module)

    def _restore_module(self, module: ModuleType) -> None:
        _update(vars(module), self.variables.get(module.__name__, {}))
        vars(module).update(self.definitions.get(module.__name__, {}))


class _Members(dict[Any, Any]):
    """The plain data within a module, a dict or an object. It may hold more, such as an open file."""


def _variables_of(module: str) -> _Members:
    # Deeper in a library lie its registries and caches, which are no script's settings.
    levels = 1 if is_installed(module) else _MAX_DEPTH
    return _members_of(vars(sys.modules[module]), module.partition(".")[0], levels)


def _members_of(members: dict[Any, Any], package: str, levels: int) -> _Members:
    """Return the public data among a module's or an object's members, and in the package's own objects."""
    found = _Members()
    for name, value in list(members.items()):
        if not isinstance(name, str | int) or str(name).startswith("_"):
            continue
        home = type(value).__module__.partition(".")[0]
        is_own = home in (package, "argparse") or type(value) is SimpleNamespace
        inner = value if type(value) is dict else getattr(value, "__dict__", None) if is_own else None
        if _is_data(value):
            found[name] = value
        elif type(inner) is dict and not isinstance(value, Enum) and levels:
            found[name] = _members_of(inner, package, levels - 1)
    return found


def _update(own: dict[Any, Any], wanted: _Members | dict[Any, Any]) -> None:
    """Objects and dicts are changed in place, since other modules may hold them too."""
    for name, value in wanted.items():
        if isinstance(value, _Members):
            if type(members := getattr(own.get(name), "__dict__", own.get(name))) is dict:
                _update(members, value)
        elif type(own.get(name)) is type(value) is dict:
            own[name].update(value)
        elif not (name in own and _is_data(own[name]) and pickle.dumps(own[name]) == pickle.dumps(value)):
            own[name] = value


def _is_data(value: Any, depth: int = 0) -> bool:
    if value is None or type(value) in (bool, int, float, complex, str) or isinstance(value, np.number):
        return True
    if type(value) is np.ndarray:
        return not value.dtype.hasobject
    items = [*value, *value.values()] if type(value) is dict else value
    is_container = type(items) in (list, tuple, set)
    return is_container and depth < _MAX_DEPTH and all(_is_data(item, depth + 1) for item in items)


def changed_environment() -> dict[str, str]:
    """Return the variables that this process has set since it started. No others may reach a cluster."""
    first = deferred("psutil").Process().environ()
    return {name: text for name, text in os.environ.items() if first.get(name) != text} | ONE_THREAD


def pickled_registrations() -> tuple[bytes, ...]:
    """Return Gymnasium's registrations, each by itself. One that fails matters only if it is used."""
    pickles = []
    for registration in list(gymnasium.registry.values()):
        with suppress(Exception):
            pickles.append(cloudpickle.dumps(portable(registration)))
    return tuple(pickles)


def restore_registrations(pickles: tuple[bytes, ...]) -> None:
    """Register here what `pickled_registrations` gave."""
    _ignore_second_registrations()
    for data in pickles:
        with suppress(Exception):
            registration = pickle.loads(data)
            gymnasium.registry[registration.id] = registration


def _ignore_second_registrations() -> None:
    """A module that a worker imports registers its environments once more."""
    warnings.filterwarnings("ignore", ".*Overriding environment")


def portable(registration: EnvSpec) -> EnvSpec:
    """A worker cannot import the user's script, so it gets an environment's class itself."""
    if isinstance(registration.entry_point, str) and registration.entry_point.startswith("__main__:"):
        return replace(registration, entry_point=resolve_name(registration.entry_point))
    return registration


def _name_only(spec: Any) -> Any:
    return spec and SimpleNamespace(name=spec.name)
