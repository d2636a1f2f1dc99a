"""Finds the best genome, and the task that it was evolved on, in a result, a stored search or an array."""

import logging
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np

from ..core.errors import InputError
from ..core.genome import task_of
from ..core.problem import TaskSpec, task_from

SpecT = TypeVar("SpecT", bound=TaskSpec)


def winner_of(source: Any) -> tuple[Any, TaskSpec | None]:
    """Return the genome and, if known, the task of a result, a stored search or a genome."""
    if not hasattr(source, "spec"):
        return source, task_of(source)
    genome = getattr(getattr(source, "summary", source), "best_genome", None)
    if genome is None:
        raise InputError("", "this search has no genome with a finite fitness; choose another")
    return genome, source.spec.task


def finite_measures(measures: Mapping[str, Any]) -> dict[str, float]:
    """Return one genome's measures as plain numbers, without those that are NaN or infinite."""
    return {name: np.asarray(value).item() for name, value in measures.items() if np.isfinite(value).all()}


def genome_and_task(source: Any, given: Any, kind: type[SpecT], own: Collection[str]) -> tuple[Any, SpecT]:
    """Return the genome in `source`, and the task to run it on.

    Args:
        source: A result, a stored search or a genome.
        given: The task that the user names, if any. A name alone stands for the genome's own task.
        kind: The class that the task must be of.
        own: The fields that say what a genome means. It keeps them, unless `given` sets them.
    """
    genome, known = winner_of(source)
    if given is None and known is None:
        notice = "This genome does not say which task it is of, so the default is assumed. Give its task."
        logging.getLogger("evowalk").warning(notice)
    is_enough = known is not None and (given is None or given == known.kind)
    task = task_from(known if is_enough else given or kind.model_fields["kind"].default)
    if not isinstance(task, kind):
        raise InputError(
            "task", f"give a genome of the {kind.model_fields['kind'].default}, not of '{task.kind}'"
        )
    unset = {
        name: getattr(known, name)
        for name in own
        if name not in task.model_fields_set and hasattr(known, name)
    }
    changes = {name: value for name, value in unset.items() if value != getattr(task, name)}
    return genome, task.replace(**changes) if changes else task
