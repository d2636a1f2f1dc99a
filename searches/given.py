"""Tracks which fields of a spec the user gave, since a stored spec spells out the defaults too."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ..core.kinds import STAMP
from ..core.spec import Spec, given_fields


def given_paths(spec: Spec, prefix: str = "") -> Iterator[str]:
    """Yield the path of each field that was set. A list counts as one field."""
    for name, value in given_fields(spec).items():
        inner = list(given_paths(value, f"{prefix}{name}.")) if isinstance(value, Spec) else []
        yield from inner or [prefix + name]


def only(fields: Mapping[str, Any], paths: Collection[str], prefix: str = "") -> dict[str, Any]:
    """Return the fields at these paths. A table that is kept keeps its kind."""
    kept = {}
    for name, value in fields.items():
        if (path := f"{prefix}{name}") in paths or name in ("kind", STAMP):
            kept[name] = value
        elif isinstance(value, Mapping) and any(each.startswith(f"{path}.") for each in paths):
            kept[name] = only(value, paths, f"{path}.")
    return kept


def unmet_paths(
    fields: Mapping[str, Any], spec: Spec, dumped: Mapping[str, Any], prefix: str = ""
) -> Iterator[str]:
    """Yield the path of each of the `fields` whose value differs in a spec. `dumped` is its JSON data."""
    for name, value in fields.items():
        if isinstance(value, Mapping) and isinstance(inner := getattr(spec, str(name), None), Spec):
            yield from unmet_paths(value, inner, dumped[name], f"{prefix}{name}.")
        elif name not in dumped or (dumped[name] == value) is not True:
            yield f"{prefix}{name}"
