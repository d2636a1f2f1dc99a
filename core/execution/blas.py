"""Holds BLAS and OpenMP to one thread while users' code runs, since more would sum in another order."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from ..lazy import deferred

_controller = deferred("threadpoolctl:ThreadpoolController")

# For a library that is loaded later.
_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
# The environment of a worker process.
ONE_THREAD = dict.fromkeys([*_BLAS_VARIABLES, "OMP_NUM_THREADS"], "1")

_lock = threading.Lock()
_holders = 0
# What to go back to: each library's threads by its file, and the variables.
_threads: dict[str, int] = {}
_variables: dict[str, str] = {}


@contextmanager
def single_threaded() -> Iterator[None]:
    """Compute as a worker process does, for the length of the block. Blocks may overlap, on any threads."""
    global _holders, _variables
    with _lock:
        for library in _libraries(len(sys.modules)):
            _threads.setdefault(library.filepath, library.num_threads)
            _set_threads(library, 1)
        if not _holders:
            _variables = {name: os.environ[name] for name in _BLAS_VARIABLES if name in os.environ}
            os.environ.update(dict.fromkeys(_BLAS_VARIABLES, "1"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _restore()


def _restore() -> None:
    for name in _BLAS_VARIABLES:
        os.environ.pop(name, None)
    os.environ.update(_variables)
    for library in _libraries(len(sys.modules)):
        _set_threads(library, _threads.get(library.filepath, max(_threads.values(), default=1)))
    _threads.clear()


def _set_threads(library: Any, count: int) -> None:
    # For OpenBLAS, threadpoolctl obeys only the first thread that has used it, until that is cleared.
    clear = getattr(library, "clear_controlling_thread", lambda force: None)
    clear(force=True)
    library.set_num_threads(count)
    clear(force=True)


@lru_cache(maxsize=1)
def _libraries(module_count: int) -> list[Any]:
    """Looking takes milliseconds, so it is done again only after an import."""
    return _controller().lib_controllers
