"""Serialises a function, with the user's code and settings, for a process that has neither."""

import io
import pickle
import sys
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from secrets import token_hex
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle

from ..errors import EvowalkError, TaskError, described
from ..spec import Spec
from ..stamps import is_installed
from .script_state import ScriptState, changed_environment, pickled_registrations

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
# Which modules cloudpickle copies is a setting of the whole process.
_lock = threading.RLock()


class CodeError(EvowalkError):
    """The user's code cannot be sent to a worker, or cannot be loaded there."""


class Pickled(NamedTuple):
    """A `Payload` on its way.

    Attributes:
        attempts: Pickles of the function and then of its `ScriptState`. A worker takes the first that loads.
        fault: Why the first way of pickling it failed, if one did.
        search_path: The folders of the user's own modules, which a cluster may share.
    """

    python_version: str
    attempts: tuple[bytes, ...]
    fault: str
    is_noisy: bool
    registrations: tuple[bytes, ...]
    folder: Path
    search_path: tuple[str, ...]
    environment: tuple[tuple[str, str], ...]


class Request(NamedTuple):
    """A call on its way. It goes without its function to a worker that holds the one of that `key`."""

    key: str
    function: Pickled | None
    arguments: bytes


class Payload:
    """A function that is pickled once, for any number of calls and workers.

    Args:
        is_noisy: Whether it draws noise. Each worker then seeds its copies of random generators afresh.
    """

    def __init__(self, function: Callable[..., Any], *, is_noisy: bool = False) -> None:
        self._function, self._is_noisy, self.key = function, is_noisy, token_hex(16)

    def __call__(self, *arguments: Any) -> Any:
        return self._function(*arguments)

    @cached_property
    def pickled(self) -> Pickled:
        """The function as it is when this is first asked for. Raises a `CodeError`."""
        attempts, fault = [], ""
        # What cannot be copied, such as a module that holds an open file, the worker may be able to import.
        for copy_modules in (True, False):
            try:
                attempts.append(_pickled_with_state(self._function, copy_modules))
            except Exception as error:
                fault = fault or f"pickling it raised {error!r}"
        if not attempts:
            raise CodeError(fault)
        return Pickled(
            PYTHON_VERSION,
            tuple(dict.fromkeys(attempts)),
            fault,
            self._is_noisy,
            pickled_registrations(),
            Path.cwd(),
            tuple(str(folder) for folder in sys.path if not _is_library_folder(Path(folder))),
            tuple(changed_environment().items()),
        )


class Raised:
    """Carries an error out of a worker. Once unpickled, that has the worker's traceback as its cause."""

    def __init__(self, error: BaseException) -> None:
        self.error = error

    def __reduce__(self) -> Any:
        data = b""
        with suppress(Exception):
            data = dumps(self.error)
        return _unpickle_raised, (
            data,
            described(self.error),
            "".join(traceback.format_exception(self.error)),
        )


def dumps(value: Any) -> bytes:
    """Pickle the arguments or the outcome of a call."""
    with _lock, io.BytesIO() as file:
        _Pickler(file).dump(value)
        return file.getvalue()


def result_of(outcome: bytes) -> Any:
    """Return what a call in a worker returned, or raise what it raised."""
    result, raised = pickle.loads(outcome)
    if raised:
        raise raised.error
    return result


def _is_library_folder(folder: Path) -> bool:
    return folder.name.endswith("-packages") or folder.is_relative_to(Path(sys.base_prefix, sys.platlibdir))


def _unpickle_raised(data: bytes, description: str, trace: str) -> Raised:
    error: BaseException = TaskError(f"the function {description}")
    with suppress(Exception):
        error = pickle.loads(data)
    error.__cause__ = TaskError(f"in a worker:\n{trace}")
    return Raised(error)


def _pickled_with_state(function: Any, copy_modules: bool) -> bytes:
    """Pickle with the code of a script or notebook and, if asked, of the user's own modules."""
    with _lock, ExitStack() as restored, io.BytesIO() as file:
        for name in set(sys.modules) - cloudpickle.list_registry_pickle_by_value() if copy_modules else ():
            known = getattr(module := sys.modules.get(name), "__dict__", {})
            if known.get("__file__") and known.get("__name__") == name and not is_installed(name):
                cloudpickle.register_pickle_by_value(module)
                restored.callback(cloudpickle.unregister_pickle_by_value, module)
        pickler = _NotingPickler(file)
        pickler.dump(function)
        # By the same pickler, so that these are the very objects that the function holds.
        pickler.dump(ScriptState.capture(pickler.imported, pickler.copied, pickler.files))
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Copies what `functools` has wrapped, too, and keeps the name of each function's file."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Spec):  # Its own way would pickle its code apart, without these rules.
            return object.__reduce_ex__(value, self.proto)
        if isinstance(value, CodeType):  # cloudpickle 3.1.3 drops it, but tracing and errors need the source.
            return _code_in, (value.co_filename, *self.dispatch_table[CodeType](value))
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type(cache(int))) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class _NotingPickler(_Pickler):
    """Notes what `ScriptState.capture` needs to know of the objects that it pickles."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.imported: set[str] = set()
        self.files: set[str] = set()
        self.copied: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if isinstance(value, ModuleType):
            self.imported.add(value.__name__)
        elif isinstance(value, FunctionType | type) and reduced is NotImplemented:
            self.imported.add(value.__module__)
        elif isinstance(value, FunctionType | type):
            if getattr(sys.modules.get(value.__module__), name := value.__name__, None) is value:
                self.copied[value.__module__][name] = value
            if isinstance(value, FunctionType):  # It may import a module itself.
                self.files.add(value.__code__.co_filename)
                self.imported.update(names := value.__code__.co_names)
                # A copy has only the globals that its code names.
                is_importable = value.__module__ in cloudpickle.list_registry_pickle_by_value()
                if is_importable and not {"eval", "exec", "globals"}.isdisjoint(names):
                    raise pickle.PicklingError(f"{value.__name__} looks its globals up by name")
        return reduced


def _code_in(file: str, make: Callable[..., CodeType], arguments: tuple[Any, ...]) -> CodeType:
    return make(*arguments).replace(co_filename=file)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
