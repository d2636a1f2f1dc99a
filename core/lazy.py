"""Lazy imports. With `deferred`, a spec names the code that runs it, and loads no compiler until then."""

from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any


class Deferred:
    """Stands for a module, or for `module:Name`, until it is used. In a class it acts as a method."""

    def __init__(self, path: str) -> None:
        self._path = path

    @cached_property
    def _target(self) -> Any:
        # Without the colon, a failed import would pass for a missing attribute.
        return resolve_name(self._path if ":" in self._path else f"{self._path}:")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._target(*arguments, **keywords)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else partial(self, instance)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Probes, such as those of `abc` and `pickle`, must not import it.
            raise AttributeError(name)
        value = vars(self)[name] = getattr(self._target, name)
        return value


def deferred(path: str) -> Any:
    """Return a stand-in for a module or for `module:Name`, which is imported on its first use."""
    return Deferred(path)
