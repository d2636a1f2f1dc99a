"""Converts the studies that releases 0.1.0 and 0.2.0 stored, and finds the rows in their tables.

A cell's labels decide its seeds. So a cell keeps the labels, and the settings, that it had then.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ...core.kinds import STAMP
from ...core.registry import ROLES
from ..spec import STORED, SearchSpec
from ..studies.columns import Row, Value, row_seed
from ..studies.grid import cell_key, combinations, label_of, with_values
from .specs import former_defaults, is_current, upgraded_search

# What 0.2.0 left out of a task's label.
_UNLABELLED: dict[str, Any] = {
    "gym": {"normalize": True, "compiled": True, "guided": True},
    "oscillator": {"rhythm": "auto"},
}


def upgraded_study(study_type: Any, stored: Any) -> Any:
    """Return the study in stored data."""
    if not isinstance(stored, Mapping) or is_current(base := stored.get("search", {})):
        return study_type.parse(stored, **STORED)
    grid = stored.get("grid", {})
    # What keeps one kind as it was would be carried to the others.
    shared = {role: base[role] for role in ROLES if f"{role}.kind" in grid and role in base}
    study = study_type.parse({**stored, "search": upgraded_search(base) | shared}, **STORED)
    kept = {}
    for cell, (chosen, _) in zip(study.cells, combinations(grid), strict=True):
        labels = {path: _released_label(path, value) for path, value in chosen.items()}
        settings = _settings(SearchSpec.from_stored(with_values(base, chosen)), cell.search)
        changes = {"labels": _changed(labels, cell.labels), "settings": settings}
        if any(changes.values()):
            kept[cell_key(cell.labels)] = changes
    return study.keeping(kept)


def with_released_labels(study: Any, rows: Iterable[Row], cells_of: Callable[[Row], list[int]]) -> Any:
    """Return a study whose cells have the labels, and so the seeds, under which these rows were written.

    0.2.0 labelled a task with the defaults that had changed since 0.1.0, and a function with its version. A
    cell that spells out a former default keeps the meaning that this had.

    Args:
        cells_of: Gives the numbers of the cells that have a row's search.
    """
    by_labels = {tuple(cell.labels.values()): cell for cell in study.cells}
    seen, kept = set(by_labels), dict[str, Any]()
    for row in rows:
        labels = {path: row.get(path) for path in study.grid}
        if '"spec_version"' in str(row["spec"]):
            continue
        cell = by_labels.get(key := tuple(labels.values()))
        if cell and (unset := former_defaults(cell.search.algorithm)):
            kept[cell_key(cell.labels)] = {"settings": {f"algorithm.{name}": None for name in unset}}
        if key not in seen and row["seed"] == row_seed(study.seed, labels, row["replicate"]):
            seen.add(key)
            alike = cells_of(row)
            for cell in (study.cells[at] for at in alike if len(alike) == 1 or at == row["cell"]):
                if all(isinstance(label, str) for label in _changed(labels, cell.labels).values()):
                    kept[cell_key(cell.labels)] = {"labels": _changed(labels, cell.labels)}
    return study.keeping(kept)


def _released_label(path: str, value: Any) -> Value:
    if path == "task" and isinstance(value, Mapping) and STAMP not in value:
        hidden = _UNLABELLED.get(value.get("kind", ""), {}).items()
        value = {name: item for name, item in value.items() if (name, item) not in hidden}
    return label_of(value)


def _settings(then: SearchSpec, now: SearchSpec) -> dict[str, Any]:
    """Return the fields that make today's search the stored one. One that was given binds its trials too."""
    stored, today = then.model_dump(mode="json"), now.model_dump(mode="json")
    missing = set(then.given()) - set(now.given())
    return {
        f"{role}.{name}": value
        for role in ROLES
        for name, value in stored[role].items()
        if value != today[role].get(name) or f"{role}.{name}" in missing
    }


def _changed(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in then.items() if value != now.get(name)}
