"""A digest of the user's code behind a class or a function, which changes when that code does.

It covers the compiled functions, classes and constants that the class reaches, so comments, line numbers and
the rest of a script do not count. Of the standard library and of other packages it takes only the names.
"""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import partial
from importlib.machinery import PathFinder
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Space
from pydantic import BaseModel

from .registry import is_ours

# How a winner is shown, and the bookkeeping of pydantic and abc, change no result.
_IGNORED = ("replay", "draw", "figure", "describe", "gene", "slice_genes", "model_", "_abc_", "__")
_MUTATORS = {"append", "add", "extend", "update", "setdefault"}


def fingerprint(value: Any, *, with_data: bool = False) -> str:
    """Return the digest of a class's or a function's code and, `with_data`, of the objects that it holds."""
    digest = hashlib.sha256()
    for part in _Walk("" if with_data else value.__module__.partition(".")[0], with_data).parts(value):
        digest.update(part if isinstance(part, bytes) else ascii(part).encode())
    return digest.hexdigest()[:12]


def module_name(module: str) -> str:
    """Return the name that a module is stored under. A script has its file's, as it would when imported."""
    if module not in ("__main__", "__mp_main__"):
        return module
    script = sys.modules[module]
    file = PurePath(getattr(script, "__file__", None) or "__main__")
    return getattr(script.__spec__, "name", None) or file.stem


def is_installed(module: str) -> bool:
    """Return whether a module came with Python or a package manager, unlike a user's own files."""
    return _is_installed_file(module, getattr(sys.modules.get(module), "__file__", None) or "")


def _is_installed_file(module: str, file: str) -> bool:
    return (
        is_ours(f"{module}.")
        or module.partition(".")[0] in sys.stdlib_module_names
        or not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)
    )


class _Walk:
    def __init__(self, package: str, with_data: bool) -> None:
        self._package, self._with_data = package, with_data
        self._seen: dict[int, Any] = {}

    def parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, None | int | float | complex | str | bytes | np.generic):
            yield repr(value)
        elif isinstance(value, np.ndarray):
            yield from (value.shape, b"" if value.dtype.hasobject else value.tobytes())
        elif isinstance(value, tuple) or id(value) not in self._seen:
            self._seen[id(value)] = value
            for each in self._contents(value):
                yield from self.parts(each)

    def _contents(self, value: Any) -> Iterator[Any]:
        if isinstance(value, list | tuple):
            yield from value
        elif isinstance(value, dict):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(repr(each) for each in value if isinstance(each, int | float | str | tuple))
        elif isinstance(value, partial):
            yield from (value.func, value.args, value.keywords)
        elif isinstance(value, BaseModel):
            yield from (type(value), dict(value))
        elif isinstance(value, type | FunctionType) and not self._is_users(value.__module__):
            yield value.__name__
            yield getattr(value, "__wrapped__", None)
        elif isinstance(value, type):
            yield from self._members(value)
        elif isinstance(value, FunctionType):
            yield from (value.__defaults__, value.__kwdefaults__)
            yield from self._code(value.__code__, value.__globals__ | _closure(value))
        elif not isinstance(value, ModuleType):
            yield type(value)
            yield getattr(value, "__name__", None) if callable(value) else None  # Tells sin from cos.
            if isinstance(value, Space):
                yield [getattr(value, name, None) for name in ("low", "high", "n", "start")]
            # What properties, methods, caches and numba's dispatchers wrap.
            names = ("fget", "func", "__func__", "__wrapped__", "__dataclass_fields__")
            *wrapped, fields = (getattr(value, name, None) for name in names)
            yield from filter(inspect.isfunction, wrapped)
            yield from (getattr(value, name, None) for name in (fields if isinstance(fields, dict) else ()))
            if self._with_data:
                yield from self._data(value)

    def _data(self, value: Any) -> Iterator[Any]:
        if inspect.ismethod(value):
            yield value.__self__
        elif isinstance(value, PurePath):
            yield str(value)
        elif hasattr(value, "__array__"):
            yield array.tolist() if (array := np.asarray(value)).dtype.hasobject else array
        elif isinstance(value, SimpleNamespace) or self._is_users(type(value).__module__):
            yield getattr(value, "__dict__", None)

    def _members(self, kind: type) -> Iterator[Any]:
        yield kind.__bases__
        own = vars(kind).get("__pydantic_fields__", {})
        yield [(name, own[name].default) for name in inspect.get_annotations(kind) if name in own]
        for name, member in sorted(vars(kind).items()):
            is_ignored = any(name == each or (each[-1] == "_" and name.startswith(each)) for each in _IGNORED)
            if name in ("__init__", "__call__") or not is_ignored:
                yield name, member

    def _code(self, code: CodeType, known: dict[str, Any]) -> Iterator[Any]:
        steps = list(dis.get_instructions(code))
        changed = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        # Counters, logs and caches are state, not code.
        changed |= {
            first.argval
            for first, second, third in zip(steps, steps[1:], steps[2:], strict=False)
            if first.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
            and (str(second.argval) in _MUTATORS or third.opname in ("STORE_SUBSCR", "COPY"))
            and isinstance(known.get(first.argval), list | dict | set)
        }
        for step in steps:
            if isinstance(step.argval, CodeType):
                yield from self._code(step.argval, known)
            elif step.opname != "NOP":
                yield step.opname, step.argval
            if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and step.argval not in changed:
                yield from self._used(known.get(step.argval), code)
            elif step.opname == "IMPORT_NAME":
                yield from self._source(step.argval)

    def _used(self, value: Any, code: CodeType) -> Iterator[Any]:
        """Yield a value or, of a user's module, whatever `code` names in it."""
        if not isinstance(value, ModuleType):
            yield value
        elif self._is_users(value.__name__):
            members = (vars(value).get(name) for name in code.co_names)
            for member in members:
                is_inner = isinstance(member, ModuleType) and member.__name__.startswith(f"{value.__name__}.")
                yield from self._used(member, code) if is_inner else [member]

    def _source(self, module: str) -> Iterator[Any]:
        """A module that a function imports may not be loaded yet, so its file stands for it."""
        found: Any = PathFinder.find_spec(module) if module.isidentifier() else None
        if found and str(found.origin).endswith(".py") and not _is_installed_file(module, found.origin):
            yield found.loader.get_source(module)

    def _is_users(self, module: str | None) -> bool:
        return module is None or module.partition(".")[0] == self._package or not is_installed(module)


def _closure(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if "empty" not in repr(cell)}
