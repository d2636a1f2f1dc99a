"""Finds the spec class of a task or an algorithm by its name, or *kind*, such as "walker" or "ga".

It knows the built-in kinds, those of installed packages, and those that the user's code has defined. A kind's
*role* is "task" or "algorithm".
"""

import re
import sys
import traceback
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias

from .errors import EvowalkError, InputError, TaskError, described

Role: TypeAlias = Literal["task", "algorithm"]
ROLES: tuple[Role, ...] = ("task", "algorithm")

# The `module:Name` of each kind's spec class. A role's first kind is its default.
_paths: dict[Role, dict[str, str]] = {role: {} for role in ROLES}
# The classes that exist in this process, by `module:Name`. A notebook may define one again and again.
_defined: dict[str, list[Any]] = {}


def register(role: Role, kind: str, path: str) -> None:
    """Give the name `kind` to the spec class at `module:Name`, which is imported only when it is used."""
    if role not in ROLES:
        raise InputError("role", f"give 'task' or 'algorithm', not {role!r}")
    taken = _paths[role].get(kind.lower(), path)
    if taken != path and is_ours(taken):
        raise InputError("kind", f"evowalk has a {role} '{kind}'; give {path} another kind, or class name")
    _paths[role][kind.lower()] = path


def define(role: Role, kind: str, path: str, spec: type) -> None:
    """Register a spec class that has just been defined."""
    register(role, kind, path)
    _defined.setdefault(path, []).append(spec)


def is_ours(path: str) -> bool:
    """Return whether a module or `module:Name` is part of evowalk."""
    return path.startswith("evowalk.")


def default_kind(role: Role) -> str:
    """Return the kind of a search that names none."""
    return next(iter(_paths[role]))


def kinds(role: Role, *, ours: bool = False) -> list[str]:
    """Return the names that can be used now, or only evowalk's own. Nothing is imported."""
    if ours:
        return [kind for kind, path in _paths[role].items() if is_ours(path)]
    return list(dict.fromkeys([*_paths[role], *_installed(role)]))


def find(role: Role, name: str) -> Any:
    """Return the class of a kind or `module:Name`, or `None` if that would import code that is not ours."""
    return next(iter(versions(role, name)), None)


def versions(role: Role, name: str) -> list[Any]:
    """Return every definition of a kind or `module:Name` in this process, newest first."""
    path = _paths[role].get(name.lower(), name)
    if path != name and is_ours(path):
        return _defined.get(path) or [resolve_name(path)]
    return [spec for spec in reversed(_defined.get(path, ())) if spec.role == role]


def load(role: Role, name: str, folder: Path | None = None) -> Any:
    """Return the class of a kind or `module:Name`, imported if need be, so never for others' data."""
    if spec := find(role, name):
        return spec
    path = name if ":" in name else _paths[role].get(name.lower()) or _installed(role).get(name.lower())
    if path is None:
        remedy = suggest(name, kinds(role))
        if role == "task" and re.search(r"-v\d+$", name):
            remedy = "for a Gymnasium environment, choose gym and give its id as task.env_id"
        raise InputError("kind", f"there is no {name[:80]!r}; {remedy}")
    spec = imported(path, folder if path == name else None)
    if not (isinstance(spec, type) and getattr(spec, "role", None) == role):
        raise InputError("", f"{path} is no {role}; derive it from evowalk.{role.title()}Spec")
    if missing := sorted(getattr(spec, "__abstractmethods__", ())):
        raise InputError("", f"{path} lacks the method {missing[0]}; add it")
    _defined.setdefault(path, [spec])
    return spec


def imported(path: str, folder: Path | None = None) -> Any:
    """Import the user's module or `module:Name`, also from `folder`. A failure is an `InputError`."""
    if folder is not None and (place := str(folder.resolve())) not in sys.path:
        sys.path.append(place)  # Last, so that it hides no other module.
    try:
        return resolve_name(path)
    except EvowalkError:
        raise
    except Exception as error:
        raise InputError("", f"importing {path} {described(error)}; correct it, or install it") from None


def is_declared(role: Role, path: str) -> bool:
    """Return whether an installed package, or a call of `register`, offers the class at `module:Name`."""
    return path in _paths[role].values() or path in _installed(role).values()


def as_task_error(error: BaseException) -> Any:
    """Return a one-line `TaskError` if `error` came through the code of a user's kind, and else `error`."""
    if isinstance(error.__cause__, StopIteration):  # A generator of ours turned it into a RuntimeError.
        error = error.__cause__
    packages = {spec.__module__.partition(".")[0] for specs in _defined.values() for spec in specs} - {
        "evowalk"
    }
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    names = [frame.f_globals.get("__name__", "").partition(".")[0] for frame in frames]
    # The user's script may also be the one that called us.
    within = names[names.index("evowalk") :] if "evowalk" in names else names
    if isinstance(error, EvowalkError | MemoryError | KeyboardInterrupt) or packages.isdisjoint(within):
        return error
    return TaskError(f"the task or algorithm {described(error)}")


def suggest(name: str, known: Sequence[str]) -> str:
    """Return the remedy for a name that is not among those `known`."""
    close = get_close_matches(name.lower(), known, n=1)
    return f"did you mean '{close[0]}'?" if close else f"choose from {', '.join(known)}"


@cache
def _installed(role: Role) -> dict[str, str]:
    from importlib.metadata import entry_points  # Slow, and seldom needed.

    return {entry.name.lower(): entry.value for entry in entry_points(group=f"evowalk.{role}s")}


def classes(role: Role, *, ours: bool = False) -> dict[str, Any]:
    """Return the spec class of each of the `kinds`, all imported."""
    return {kind: load(role, kind) for kind in kinds(role, ours=ours)}
