"""Remembers which task a winner's genome came from, since a plain array cannot say so itself."""

import weakref
from functools import partial
from typing import Any

from .arrays import FloatArray

# By the array's id: a weak reference whose end removes the entry, and the task.
_tasks: dict[int, tuple[Any, Any]] = {}


def of_task(genome: FloatArray, task: Any) -> FloatArray:
    """Return `genome`, and remember its task for as long as that array lives."""
    _tasks[id(genome)] = weakref.ref(genome, partial(_tasks.pop, id(genome))), task
    return genome


def task_of(genome: object) -> Any:
    """Return the task of an array that a search gave, or of a view of one. A copy has none."""
    entry = _tasks.get(id(genome)) or _tasks.get(id(getattr(genome, "base", None)))
    return entry and entry[1]
