"""Lets a stored search go on under higher limits, to the very result of one that always had them.

A finished search goes back to its last checkpoint, which its limits had not yet shaped. Without one, it is
run again from its seed.
"""

import math
from dataclasses import replace
from typing import Any

from ...core.errors import InputError
from ...core.generation import StopReason, Summary
from ...optimizers.loop import Loop
from ..spec import SearchSpec
from .codec import decode
from .entries import Part
from .record import SearchRecord, SearchState
from .store import Store

LIMITS = ("max_evaluations", "max_environment_steps", "max_generations", "max_seconds")


def extended(store: Store, search: SearchRecord, spec: SearchSpec, loop: Loop) -> SearchRecord:
    """Give a search the limits of `spec`, whose new `loop` this is, or raise an `InputError`."""
    stored = store.spec(search, SearchSpec)
    changed = [name for name in LIMITS if getattr(stored, name) != getattr(spec, name)]
    if not changed:
        return search
    theirs = f"the search in {store.database.path.parent}"
    remedy = "keep its limits, or start from its best genome in another folder"
    before, after = _limits(stored, search.summary), _limits(spec, loop.summary())
    if lower := [name for name in LIMITS if after[name] < before[name]]:
        raise InputError(lower[0], f"this is lower than for {theirs}; raise it, or name another folder")
    if loop.problem.noisy or spec.stages or stored.max_environment_steps:
        cause = "has noise, stages or a limit on steps, and so plans by its limits"
        raise InputError(changed[0], f"{theirs} {cause}; {remedy}")

    changes: dict[str, Any] = {}
    if search.summary and search.reached_its_end:
        summary = replace(search.summary, stop_reason=StopReason.CANCELLED)
        changes = {"state": SearchState.RUNNING, "summary": summary}
        if checkpoint := store.database.last(Part.CHECKPOINT, search.number):
            changes |= {"steps": checkpoint.position, "done": decode(checkpoint.data)["done"], "latest": None}
    return store.replace_spec(search, spec, **changes)


def _limits(spec: SearchSpec, summary: Summary | None) -> dict[str, float]:
    limits = {name: getattr(spec, name) for name in LIMITS}
    if summary and summary.evaluation_budget:
        limits["max_evaluations"] = summary.evaluation_budget
    return {name: math.inf if limit is None else limit for name, limit in limits.items()}
