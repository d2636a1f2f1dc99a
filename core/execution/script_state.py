"""What a script has set up around a function, carried to a worker so that it gives the same answers there."""

import decimal
import pickle
import sys
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, is_dataclass, replace
from functools import partial
from importlib.machinery import PathFinder
from pkgutil import resolve_name
from types import ModuleType, SimpleNamespace
from typing import Any, Self

import cloudpickle
import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

_MAX_DEPTH = 6


@dataclass
class ScriptState:
    """Is captured in the script's process, and restored in a worker's.

    Attributes:
        variables: By module, the data that a script may have changed, as in `physics.GRAVITY = 1.6`.
        definitions: By module, the functions and classes that were copied. They get their names back, since
            a pool that the function opens finds them by name.
        generators: The random generators that were copied.
        main: What lets such a pool spawn processes that know the script.
    """

    variables: dict[str, dict[str, Any]]
    definitions: dict[str, dict[str, Any]]
    generators: list[Any]
    main: dict[str, Any]
    float_errors: Any
    warning_filters: list[Any]
    decimal_context: decimal.Context
    recursion_limit: int

    @classmethod
    def capture(cls, imported: Iterable[str], copied: Mapping[str, Any], generators: list[Any]) -> Self:
        """Return the state for a pickle that names the modules `imported`, and holds what was `copied`."""
        ignored = {*sys.stdlib_module_names, "evowalk", "cloudpickle", "__main__"}
        names = sorted(name for name in sys.modules.keys() & imported if name.split(".")[0] not in ignored)
        script = vars(sys.modules["__main__"])
        return cls(
            {name: _variables(sys.modules[name]) for name in names},
            {name: dict(members) for name, members in copied.items()},
            list(generators),
            {"__file__": script.get("__file__"), "__spec__": _name_only(script.get("__spec__"))},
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
        own = _variables(module)
        for name, value in self.variables.get(module.__name__, {}).items():
            if name in own and type(own[name]) is type(value) and hasattr(value, "__dict__"):
                vars(own[name]).update(vars(value))  # In place, since other modules may hold it too.
            elif type(own.get(name)) is type(value) is dict:
                own[name].update(value)
            elif name not in own or pickle.dumps(own[name]) != pickle.dumps(value):
                setattr(module, name, value)
        vars(module).update(self.definitions.get(module.__name__, {}))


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


def _variables(module: ModuleType) -> dict[str, Any]:
    members = getattr(module, "__dict__", {})
    return {name: value for name, value in members.items() if not name.startswith("_") and _is_data(value)}


def _is_data(value: Any, depth: int = 0) -> bool:
    if value is None or type(value) in (bool, int, float, complex, str) or isinstance(value, np.number):
        return True
    if type(value) is np.ndarray:
        return not value.dtype.hasobject
    if type(value) is SimpleNamespace or (is_dataclass(value) and not isinstance(value, type)):
        value = getattr(value, "__dict__", object())
    items = [*value, *value.values()] if type(value) is dict else value
    is_container = type(items) in (list, tuple, set)
    return is_container and depth < _MAX_DEPTH and all(_is_data(item, depth + 1) for item in items)


def _name_only(spec: Any) -> Any:
    return spec and SimpleNamespace(name=spec.name)
