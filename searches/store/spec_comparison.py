"""Finds the first field in which a request differs from a stored spec, and serialises specs."""

import json
from collections.abc import Callable
from typing import Any

from ..spec import SearchSpec


def _meaning(spec: Any) -> Any:
    """Which fields were given makes no difference. The order of a grid's cells does."""
    if isinstance(spec, SearchSpec):
        return spec.model_dump(mode="json")
    cells = [(cell.labels, _meaning(cell.search)) for cell in spec.cells]
    return {"search": _meaning(spec.search), "grid": cells, "replicates": spec.replicates, "seed": spec.seed}


def first_difference(stored: Any, asked: Any, data_of: Callable[[Any], Any] = _meaning) -> str | None:
    """Name a field in which one spec asks for other work than a stored one. An omitted seed matches."""
    asked = asked.model_copy(update={"seed": stored.seed}) if asked.seed is None else asked
    return _differing(data_of(stored), data_of(asked))


def _differing(stored: dict[str, Any], asked: dict[str, Any]) -> str | None:
    for name in stored | asked:
        if (ours := stored.get(name)) != (theirs := asked.get(name)):
            nested = isinstance(ours, dict) and isinstance(theirs, dict)
            return f"{name}.{_differing(stored[name], asked[name])}" if nested else name
    return None


def spec_text(spec: Any) -> str:
    """Return the JSON of a search or a study."""
    return json.dumps(spec.to_stored()) if isinstance(spec, SearchSpec) else spec.to_json()
