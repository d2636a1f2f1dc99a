"""Fetches the generations that a chart needs, for the zoom and the axes in the address."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from flask import request

from ..core.generation import Generation
from .charts import Span
from .jobs import client

_POINTS = 500
_LARGEST_INDEX = 2**53


def chosen_span(name: str) -> Span | None:
    """Return the range that a parameter such as `generations=10,50` zooms in on."""
    try:
        low, high = map(float, request.args.get(name, "").split(","))
    except ValueError:
        return None
    return (low, high) if 0 <= low < high < _LARGEST_INDEX else None


def chosen_axes(*, minimizes: bool) -> dict[str, Any]:
    """Return which axes are logarithmic, as keywords of `chart`. A falling error may be by default."""
    axes = request.args.get("axes", "")
    return {
        "log_x": axes in ("log-x", "log-xy"),
        "log_y": axes in ("log-y", "log-xy") if axes or not minimizes else None,
    }


def sampled_history(job: Any, span: Span | None, *, is_log: bool) -> list[Generation]:
    """Return generations that lie about evenly along an axis."""
    first, last = (math.ceil(span[0]), min(int(span[1]), job.done - 1)) if span else (0, job.done - 1)
    sample: dict[int, Generation] = {}
    while first <= last:
        sample |= {each.index: each for each in client.history(job.id, _POINTS, first, last)}
        if not is_log or last - first < _POINTS:
            break
        last //= 10
    return [sample[index] for index in sorted(sample)]


def stage_starts(job_id: str, history: list[Generation]) -> Iterator[tuple[int, int]]:
    """Yield the first generation and the number of each stage that starts within a sample."""
    for before, after in pairwise(history):
        if before.details.get("stage") == (stage := after.details.get("stage")):
            continue
        if after.index == before.index + 1:
            yield after.index, int(stage or 0)
        else:
            yield from stage_starts(job_id, client.history(job_id, _POINTS, before.index, after.index))
