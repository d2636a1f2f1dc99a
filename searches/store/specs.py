"""A job's spec as it is stored, and how another differs from it."""

import json
from collections.abc import Callable
from typing import Any

from ..spec import SearchSpec


def _as_stored(spec: Any) -> Any:
    return json.loads(spec_text(spec))


def first_difference(stored: Any, asked: Any, data_of: Callable[[Any], Any] = _as_stored) -> str | None:
    """Name a field in which one spec asks for other work than a stored one. An omitted seed matches."""
    asked = asked.model_copy(update={"seed": stored.seed}) if asked.seed is None else asked
    ours, theirs = (data_of(spec) for spec in (stored, asked))
    # The order of a grid's paths decides the order of its rows.
    return "grid" if list(ours.get("grid", ())) != list(theirs.get("grid", ())) else _differing(ours, theirs)


def _differing(stored: dict[str, Any], asked: dict[str, Any]) -> str | None:
    for name in stored | asked:
        if (ours := stored.get(name)) != (theirs := asked.get(name)):
            nested = isinstance(ours, dict) and isinstance(theirs, dict)
            return f"{name}.{_differing(stored[name], asked[name])}" if nested else name
    return None


def spec_text(spec: Any) -> str:
    """Return the JSON of a search or a study."""
    return spec.model_dump_json() if isinstance(spec, SearchSpec) else spec.to_json()
