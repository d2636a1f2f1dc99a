"""Lets a winner's genome, though a plain array, be traced to the task that gives its genes their meaning."""

import weakref
from typing import Any

from .arrays import FloatArray

_tasks: dict[int, Any] = {}


def of_task(genome: FloatArray, task: Any) -> FloatArray:
    """Return `genome`, and remember its task for as long as that array lives."""
    if id(genome) not in _tasks:
        weakref.finalize(genome, _tasks.pop, id(genome)).atexit = False
    _tasks[id(genome)] = task
    return genome


def task_of(genome: object) -> Any:
    """Return the task of an array that a search gave, or of a view of one. A copy has none."""
    return _tasks.get(id(genome)) or _tasks.get(id(getattr(genome, "base", None)))
