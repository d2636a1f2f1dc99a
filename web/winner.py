"""Which winner the address asks for: its generation, its trial, and the changes that it is tried under."""

import logging
from contextlib import suppress
from typing import Any

from flask import request

from ..core.errors import InputError
from ..core.generation import Summary
from ..core.notices import collected_notices
from ..searches.result import Result
from .changes import Changes, can_run, changed_task, chosen_changes, with_task
from .jobs import client


def chosen_generation(job: Any) -> int:
    """Return the generation that the address asks for, or else the last."""
    last = job.done - 1
    return max(min(request.args.get("generation", last, type=int), last), 0)


def chosen_trial(task: Any) -> int | None:
    """Return the trial that the address asks for, from 1, if the task has trials."""
    return min(max(request.args.get("trial", 1, type=int), 1), len(task.trials)) if task.has_trials else None


def is_final(job: Any, generation: int) -> bool:
    """Return whether a search ended with this generation. A noisy one then chooses its winner anew."""
    return job.ended and job.summary is not None and generation == job.done - 1


def task_of(job: Any) -> tuple[Any, list[str]]:
    """Return a search's task, with its class if that is here, and the notices of loading it.

    A worker is sent the class along with the task, and could not find it by itself.
    """
    with suppress(InputError), collected_notices(logging.INFO) as notices:
        return job.spec.task.loaded(), notices
    return job.spec.task, []


def changes_to(task: Any) -> Changes:
    """Return the changes that the address asks for."""
    return chosen_changes(task) if can_run(task) else Changes({}, {})


def result_at(job: Any, generation: int) -> Result:
    """Return a search's result as of a generation."""
    if job.spec is None or not job.done:
        raise InputError("", "this search has nothing to show yet")
    summary = job.summary
    if not is_final(job, generation):
        then = client.generation(job.id, generation)
        summary = Summary.up_to(then, then.best_genome, None)
    if summary.best_genome is None:
        raise InputError("", "no genome has had a finite fitness by this generation")
    return with_task(Result.of(job.spec, summary, []), task_of(job)[0])


def requested(job: Any) -> tuple[Result, int | None]:
    """Return the winner that the address asks for, on the changed task, and the trial."""
    result = result_at(job, chosen_generation(job))
    return as_changed(result), chosen_trial(result.spec.task)


def as_changed(result: Result) -> Result:
    """Return a winner under the changes that the address asks for."""
    values = changes_to(task := result.spec.task).values
    return with_task(result, changed_task(task, values)) if values else result
