"""A stamp, `module:name#version`, names a user's class or function in what is stored or sent.

The version is the user's `code_version`, or else a digest of the source. Equal stamps do not prove that two
functions give the same values, which only running them can show: see `searches/recheck.py`.
"""

import ast
import hashlib
import inspect
import linecache
import sys
import textwrap
import warnings
from contextlib import suppress
from pathlib import PurePath
from tokenize import TokenError
from types import CodeType, ModuleType
from typing import Any, Self

from .registry import is_ours

_DIGEST_PREFIX = "src-"


class Stamp(str):
    """The stamp of a live class or function. Data that holds one leads back to that very object."""

    code: Any

    @classmethod
    def of(cls, code: Any, path: str, version: str) -> Self:
        """Return the stamp of `code`, whose `module:name` is `path`."""
        stamp = cls(f"{path}#{version}")
        stamp.code = code
        return stamp


def path_in(stamp: str) -> str:
    """Return a stamp's `module:name`."""
    return stamp.partition("#")[0].partition("(")[0]


def version_in(stamp: str) -> str:
    """Return a stamp's version."""
    return stamp.partition("#")[2]


def has_digest(stamp: str) -> bool:
    """Return whether a stamp's version is a digest of the source."""
    return version_in(stamp).startswith(_DIGEST_PREFIX)


def source_digest(*parts: CodeType | ModuleType | None) -> str:
    """Return a digest of the source of functions or modules, as far as they have any, without comments."""
    digest = hashlib.sha256()
    for part in parts:
        file = getattr(part, "co_filename", None) or getattr(part, "__file__", None) or ""
        linecache.checkcache(file)
        lines = linecache.getlines(file)
        with suppress(SyntaxError, ValueError, TokenError), warnings.catch_warnings(action="ignore"):
            if isinstance(part, CodeType):
                lines = inspect.getblock(lines[part.co_firstlineno - 1 :])
            digest.update(ast.unparse(ast.parse(textwrap.dedent("".join(lines)))).encode())
    return _DIGEST_PREFIX + digest.hexdigest()[:12]


def module_name(module: str) -> str:
    """Return the name that a module is stored under. A script has its file's, as it would when imported."""
    if module not in ("__main__", "__mp_main__"):
        return module
    script = sys.modules[module]
    file = PurePath(getattr(script, "__file__", None) or "__main__")
    return getattr(script.__spec__, "name", None) or file.stem


def is_installed(module: str) -> bool:
    """Return whether a module came with Python or a package manager, unlike a user's own files."""
    file = PurePath(getattr(sys.modules.get(module), "__file__", None) or "")
    return (
        is_ours(f"{module}.")
        or module.partition(".")[0] in sys.stdlib_module_names
        or not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    )
