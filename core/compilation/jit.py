"""Compiles kernels with numba, and caches them on disk safely."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from secrets import token_hex
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import caching, event, serialize
from numba.core.runtime import rtsys

from ..registry import is_ours
from .pipeline import InlinedCompiler, KernelCompiler

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED_OPTIONS: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}


def inlined(function: FunctionT) -> FunctionT:
    """Compile a function into each kernel that calls it."""
    return cast(FunctionT, numba.njit(pipeline_class=InlinedCompiler, **_INLINED_OPTIONS)(function))


@overload
def kernel(
    *inlines: ModuleType, variant: Hashable = "", nogil: bool = True
) -> Callable[[FunctionT], FunctionT]: ...
@overload
def kernel(function: FunctionT, /) -> FunctionT: ...
def kernel(*inlines: Any, variant: Hashable = "", nogil: bool = True) -> Any:
    """Compile a serial function on its first call.

    Only evowalk's own are cached on disk, since nothing shows all that another's machine code has frozen.

    Args:
        inlines: The modules whose functions it uses. A change in them would go unnoticed.
        variant: Tells apart the specialisations that one factory makes.
        nogil: Release the GIL. For a call of a few microseconds, getting it back costs more than it frees.
    """
    if inlines and isinstance(inlines[0], FunctionType):
        return kernel(*inlines[1:], variant=variant, nogil=nogil)(inlines[0])

    def compile_lazily(function: Any) -> Any:
        is_cached = is_ours(function.__module__ or "")
        # The name keys the cache file, and the symbols of the machine code.
        identity = repr((variant, list(map(module_digest, inlines)))) if is_cached else token_hex()
        function.__qualname__ += "_" + hashlib.sha256(identity.encode()).hexdigest()[:12]
        dispatcher = numba.njit(nogil=nogil, pipeline_class=KernelCompiler, **_OPTIONS)(function)
        if is_cached:
            with suppress(RuntimeError, OSError):  # No writable folder: compile in each process.
                dispatcher._cache = _CheckedCache(function)
        return dispatcher

    return compile_lazily


@cache
def module_digest(module: ModuleType) -> str:
    """Return the digest of a module's file, as it was when first asked for."""
    file = Path(getattr(module, "__file__", None) or "")  # A notebook has none.
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else ""


class _CheckedCache(caching.FunctionCache):
    """A file for each signature, headed by a checksum of its contents and of their origin.

    Numba's own files have none, so it would run damaged machine code.
    """

    def __init__(self, function: FunctionType) -> None:
        super().__init__(function)
        self._source = self._impl.locator.get_source_stamp()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(Exception):  # Whatever is wrong, compiling mends it.
            path, origin = self._entry(sig, target_context.codegen())
            stored = path.read_bytes()
            if stored[:32] == hashlib.sha256(origin + stored[32:]).digest():
                # A refresh imports all that numba could compile, which takes a third of a command's start.
                # Compiled code needs only the runtime and, if it hashes text, the secret that goes with that.
                target_context.refresh() if b"hashsecret" in stored else rtsys.initialize(target_context)
                return self._impl.rebuild(target_context, pickle.loads(stored[32:]))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        if data.library.has_dynamic_globals or data.lifted:  # It holds addresses in this process.
            return
        with suppress(OSError, pickle.PicklingError):
            path, origin = self._entry(sig, data.codegen)
            code, scratch = serialize.dumps(self._impl.reduce(data)), path.with_name(f"{token_hex(8)}.tmp")
            try:
                self._impl.locator.ensure_cache_path()
                scratch.write_bytes(hashlib.sha256(origin + code).digest() + code)
                scratch.replace(path)
            finally:
                scratch.unlink(missing_ok=True)

    def _entry(self, sig: Any, codegen: Any) -> tuple[Path, bytes]:
        function = self._py_func
        use = hashlib.sha256(repr((sig, codegen.magic_tuple())).encode()).hexdigest()[:12]
        key = self._index_key(sig, codegen)[-1]  # Digests of its bytecode and closure.
        origin = (numba.__version__, self._source, function.__qualname__, use, key)
        return Path(self.cache_path, f"{self._impl.filename_base}.{use}.nbc"), repr(origin).encode()


class _CompileNotice(event.Listener):
    """Says why the first use of a kernel takes seconds."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.announced and module.startswith("evowalk."):
            self.announced = True
            logging.getLogger("evowalk").info("Compiling kernels for this processor; later runs reuse them.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
