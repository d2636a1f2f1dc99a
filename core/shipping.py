"""Pickles users' classes and functions for workers that may lack their modules, or have other versions."""

import io
import sys
import threading
from contextlib import ExitStack
from functools import cache, cached_property, lru_cache
from typing import Any

import cloudpickle

from .fingerprint import is_installed
from .kinds import KindSpec

# Which modules cloudpickle copies is a setting of the whole process.
_lock = threading.Lock()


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
        if isinstance(value, KindSpec):  # Its own way would pickle its class apart, without these rules.
            return object.__reduce_ex__(value, self.proto)
        if isinstance(value, cached_property):
            return cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, type(cache(int))) and not is_installed(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)
