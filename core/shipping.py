"""Pickles users' classes and functions for workers that may lack their modules, or have other versions."""

import io
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, cached_property, lru_cache
from typing import Any

import cloudpickle

from .errors import EvowalkError, described
from .spec import Spec
from .stamps import is_installed

# Which modules cloudpickle copies is a setting of the whole process.
_lock = threading.Lock()
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
# In a worker, the value of the last `Shipment` that it loaded.
_loaded: dict[tuple[bytes, ...], Any] = {}


class CodeError(EvowalkError):
    """A worker cannot run the user's code as it is here."""


class Shipment:
    """A value that holds the user's code, pickled once for any number of workers.

    Attributes:
        fault: Why it could not be pickled in the first way that failed.
    """

    def __init__(self, value: Any) -> None:
        self._python, self.fault = _PYTHON, ""
        self._pickles: tuple[bytes, ...] = ()
        # What cannot be copied, such as a module that holds an open file, the worker may be able to import.
        for copy_modules in (True, False):
            try:
                if (data := pickled(value, copy_modules=copy_modules)) not in self._pickles:
                    self._pickles += (data,)
            except Exception as error:
                self.fault = self.fault or f"pickling it raised {error!r}"

    @property
    def is_empty(self) -> bool:
        """Whether it could not be pickled at all."""
        return not self._pickles

    def load(self, verify: Callable[[Any], None] = lambda value: None) -> Any:
        """In a worker, return the value, or raise a `CodeError`, as `verify` may too."""
        if self._python != _PYTHON:
            raise CodeError(f"it is for Python {self._python}, and a worker has {_PYTHON}")
        if value := _loaded.get(self._pickles):
            return value
        _loaded.clear()  # Unpickling a copied class changes any earlier copy of it.
        fault = self.fault
        for data in self._pickles:
            try:
                verify(value := pickle.loads(data))
            except Exception as error:
                reason = str(error) if isinstance(error, CodeError) else f"loading it {described(error)}"
                fault = fault or reason
            else:
                return _loaded.setdefault(self._pickles, value)
        raise CodeError(fault)


def pickled(value: Any, *, copy_modules: bool) -> bytes:
    """Pickle a value with the code of a script or notebook and, if asked, of the user's own modules."""
    with _lock, ExitStack() as restored, io.BytesIO() as file:
        for name in set(sys.modules) - cloudpickle.list_registry_pickle_by_value() if copy_modules else ():
            known = getattr(module := sys.modules.get(name), "__dict__", {})
            if known.get("__file__") and known.get("__name__") == name and not is_installed(name):
                cloudpickle.register_pickle_by_value(module)
                restored.callback(cloudpickle.unregister_pickle_by_value, module)
        _Pickler(file).dump(value)
        return file.getvalue()


class _Pickler(cloudpickle.Pickler):
    """Copies what `functools` has wrapped, too."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Spec):  # Its own way would pickle its code apart, without these rules.
            return object.__reduce_ex__(value, self.proto)
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type(cache(int))) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
