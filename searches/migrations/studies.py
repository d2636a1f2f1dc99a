"""Converts the studies that releases 0.1.0 and 0.2.0 stored, and finds the rows in their tables.

A cell's labels decide its seeds. So a cell keeps the labels, and the settings, that it had then.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from ...core.kinds import STAMP
from ...core.registry import ROLES, find
from ..spec import STORED, SearchSpec
from ..studies.columns import Row, Value
from ..studies.grid import cell_key, combinations, label_of, with_values
from .specs import is_current, upgraded_search

# 0.2.0 labelled a task with the defaults that had changed since 0.1.0, but for those of new fields.
_LABELLED = {"gym": {"weight_scale": 8.0, "episodes": 1}}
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
        then, now = _settings(SearchSpec.from_stored(with_values(base, chosen))), _settings(cell.search)
        changes = {"labels": _changed(labels, cell.labels), "settings": _changed(then, now)}
        if any(changes.values()):
            kept[cell_key(cell.labels)] = changes
    return study.keeping(kept)


def with_released_labels(study: Any, rows: Iterable[Row]) -> Any:
    """Return a study whose cells have the labels, and so the seeds, under which 0.2.0 wrote these rows."""
    unknown = {row.get("task") for row in rows} - {cell.labels.get("task") for cell in study.cells}
    kept = {}
    for chosen, labels in combinations(study.grid) if "task" in study.grid and unknown else ():
        task = chosen["task"]
        if task["kind"] != study.search.task.kind and STAMP not in task:
            added = _LABELLED.get(task["kind"], {})
            task = {name: added[name] for name in added if f"task.{name}" not in chosen} | task
            order = ["kind", *find("task", task["kind"]).model_fields] if added else task
            task = {name: task[name] for name in order if name in task}
        if (label := _released_label("task", task)) in unknown:
            kept[cell_key(labels)] = {"labels": {"task": label}}
    return study.keeping(kept)


def _released_label(path: str, value: Any) -> Value:
    if path == "task" and isinstance(value, Mapping) and STAMP not in value:
        hidden = _UNLABELLED.get(value.get("kind", ""), {}).items()
        value = {name: item for name, item in value.items() if (name, item) not in hidden}
    return label_of(value)


def _settings(search: SearchSpec) -> dict[str, Any]:
    data = search.model_dump(mode="json")
    return {f"{role}.{name}": value for role in ROLES for name, value in data[role].items()}


def _changed(then: Mapping[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in then.items() if value != now.get(name)}
