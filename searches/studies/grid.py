"""Expands a study's grid into cells, each with its own validated search, and labels the grid's values.

A cell's labels are its columns in the table, and decide its seeds. So each value is first put in a canonical
form, which is the same however the user wrote it.
"""

import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from reprlib import repr as short_repr
from typing import Any, TypeAlias

import numpy as np
from pydantic import Field
from pydantic_core import to_jsonable_python

from ...core.arrays import json_data
from ...core.errors import InputError
from ...core.functions import is_same_function, stamp_of, stamps_of
from ...core.kinds import STAMP, KindSpec, kind_name
from ...core.registry import ROLES, find
from ...core.spec import Spec, given_fields, set_field
from ...core.stamps import Stamp, path_in
from ..given import only
from ..spec import SearchSpec
from .columns import Row, Value

Grid: TypeAlias = dict[str, tuple[Any, ...]]

MAX_CELLS = 10_000
# The searches of all cells together, as JSON. Long targets and starting genomes make them large.
MAX_SPEC_BYTES = 64 * 2**20
_MAX_PATH_PARTS = 8
_MAX_LABEL_LENGTH = 240


@dataclass(frozen=True)
class Cell:
    """One combination of the grid's values.

    Attributes:
        labels: The table's value for each path of the grid.
        search: The study's search with those values set.
        text: That search as it is stored, without its seed.
    """

    labels: Row
    search: SearchSpec
    text: str

    def blame(self, error: InputError) -> InputError:
        """Return `error` as a fault of this cell."""
        return _naming_cell(error, self.labels)


class KeptCell(Spec):
    """Overrides for a cell of an older study, whose grid would now give other labels or settings."""

    labels: dict[str, str] = Field({}, description="Its labels, which decide its seeds, by path.")
    settings: dict[str, Any] = Field({}, description="Its search's fields, by dotted path.")


def read_grid(search: SearchSpec, given: Any, context: dict[str, Any]) -> Grid:
    """Validate every cell, and return the grid in canonical form: JSON data that names no file."""
    if not isinstance(given, Mapping):
        raise InputError("", "give a list of values for each field, as in algorithm.elites = [1, 2]")
    axes: Grid = {}
    for path, values in _flattened(given):
        if path in axes:
            raise InputError(path, "this field is in the grid twice; give it one list")
        axes[path] = _axis_values(path, values)
    if math.prod(map(len, axes.values())) > MAX_CELLS:
        raise InputError("", f"it has over {MAX_CELLS:,} cells, which is the limit; split the study")

    canonical: dict[str, dict[int, Any]] = {path: {} for path in axes}
    places = itertools.product(*(range(len(values)) for values in axes.values()))
    for place, cell in zip(places, expand(search, axes, {}, context), strict=True):
        for path, position in zip(axes, place, strict=True):
            if position not in canonical[path]:
                canonical[path][position] = _canonical_value(cell.search, path, axes[path][position], axes)
    grid = {path: tuple(values.values()) for path, values in canonical.items()}
    for path, values in grid.items():
        if len(set(_labels(values))) < len(values):
            raise InputError(
                path, "a value is listed twice; list it once, and raise replicates for more runs"
            )
    return grid


def combinations(grid: Grid) -> Iterator[tuple[dict[str, Any], Row]]:
    """Yield each cell's value and label for every path. The last path varies fastest."""
    axes = (zip(values, _labels(values), strict=True) for values in grid.values())
    for pairs in itertools.product(*axes):
        cell = dict(zip(grid, pairs, strict=True))
        yield {path: cell[path][0] for path in cell}, {path: cell[path][1] for path in cell}


def cell_key(labels: Row) -> str:
    """Return the name of the cell whose values have these labels."""
    return ", ".join(f"{path}={label!r}" for path, label in labels.items())


def expand(
    search: SearchSpec, grid: Grid, kept: Mapping[str, KeptCell], context: dict[str, Any]
) -> Iterator[Cell]:
    """Yield the cells of a grid."""
    base, size, nothing = only(search.model_dump(), search.given()), 0, KeptCell()
    for role in ROLES:
        base[role] |= getattr(search, role).stamp()
    for chosen, labels in combinations(grid):
        own = kept.get(cell_key(labels), nothing)
        labels = {path: own.labels.get(path, label) for path, label in labels.items()}
        try:
            fields = with_values(_base_for_kinds(search, base, chosen), chosen | own.settings)
            varied = SearchSpec.parse(fields, **context).accepted()
            refuse_python_objects(varied)
        except InputError as error:
            raise _naming_cell(error, labels) from None
        stored = {name: value for name, value in varied.to_stored().items() if name != "seed"}
        text = json.dumps(stored, separators=(",", ":"))
        if (size := size + len(text)) > MAX_SPEC_BYTES:
            raise InputError("", f"its searches take over {MAX_SPEC_BYTES // 2**20} MiB; split the study")
        yield Cell(labels, varied, text)


def refuse_python_objects(spec: Spec) -> None:
    """Refuse Python objects, since a row that cannot record its search cannot be run again."""
    for path in spec.python_only_fields(unless_named=True):
        raise InputError(
            path,
            "a study holds data, not Python objects; put this in a subclass of TaskSpec or AlgorithmSpec",
        )


def _flattened(given: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML makes nested tables of dotted keys that are not quoted."""
    for name, values in given.items():
        path = prefix + str(name).strip()
        if path.count(".") >= _MAX_PATH_PARTS or "" in path.split("."):
            raise InputError("", f"{short_repr(path)} is not a field; write it like algorithm.elites")
        if isinstance(values, Mapping):
            yield from _flattened(values, path + ".")
        else:
            yield path, values


def _axis_values(path: str, values: Any) -> tuple[Any, ...]:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list | tuple | range) or not values:
        raise InputError(path, f"give a list of one or more values, not {short_repr(values)}")
    for value in values[: MAX_CELLS + 1]:
        if isinstance(value, Spec):
            refuse_python_objects(value)
    return tuple(map(_given_data, values[: MAX_CELLS + 1] if isinstance(values, range) else values))


def _given_data(value: Any) -> Any:
    if isinstance(value, Spec):
        return _kind_and_stamps(value) | value.model_dump(mode="json", exclude_unset=True)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _base_for_kinds(search: SearchSpec, base: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """For a cell that varies `kind`, drop the fields that the new kind lacks, if they hold defaults."""
    for role in ROLES:
        if isinstance(kind := chosen.get(f"{role}.kind"), str) and (other := find(role, kind.strip())):
            part = getattr(search, role)
            lacking = type(part).model_fields.keys() - other.model_fields.keys()
            idle = lacking - set(part.changed(*lacking))
            base = base | {role: {name: value for name, value in base[role].items() if name not in idle}}
    return base


def with_values(base: dict[str, Any], chosen: dict[str, Any]) -> dict[str, Any]:
    """Return a search's fields with a cell's values set."""
    fields = dict(base)
    # Whole tables first, so that a longer path changes what they set.
    for path in sorted(chosen, key=lambda path: path.count(".")):
        role, _, inner = path.partition(".")
        set_field(fields, path, _merged(role, fields[role], chosen[path]) if path in ROLES else chosen[path])
        if role in ROLES and inner == "kind":
            fields[role].pop(STAMP, None)
    return fields


def _merged(role: Any, base: dict[str, Any], value: Any) -> Any:
    """A task or algorithm of the search's own kind keeps the search's settings. Another starts afresh."""
    value = {"kind": value} if isinstance(value, str) else value
    if isinstance(value, Mapping):
        name = kind_name(role, value) if "kind" in value else base["kind"]
        if name in (base["kind"], base.get(STAMP, "").partition("#")[0]):
            return base | dict(value)
    return value


def _canonical_value(search: SearchSpec, path: str, given: Any, paths: Iterable[str]) -> Any:
    """Return the validated value at `path` in a cell's search, without the parts that other paths set."""
    value: Any = search
    for name in path.split("."):
        if not isinstance(value, Spec) or name not in dict(value):
            raise InputError(path, "this cannot be varied on its own; list whole tables for its parent")
        parent, value = value, getattr(value, name)
    if path in ROLES:
        # A default that was written out stays, because it overrides the search's own setting.
        named = given if isinstance(given, Mapping) else ()
        value = _kind_and_stamps(value) | {
            name: _canonical_field(value, name) for name, _ in value if name in named
        }
    elif name == "kind" and STAMP in _kind_and_stamps(parent):
        value = f"{value}@{_kind_and_stamps(parent)[STAMP]}"
    else:
        value = _canonical_field(parent, name)
    return _without_paths(value, path, set(paths))


def _kind_and_stamps(spec: Spec) -> dict[str, Any]:
    stamps = spec.stamp() | stamps_of(spec) if isinstance(spec, KindSpec) else {}
    return spec.model_dump(include={"kind"}) | stamps


def _canonical_field(parent: Spec, name: str) -> Any:
    """Return a field as JSON data that is the same however it was written: a table has no defaults."""
    value = getattr(parent, name)
    if isinstance(value, tuple) and value and isinstance(value[0], Spec):
        return [item.model_dump(mode="json", exclude_defaults=True) for item in value]
    if not isinstance(value, Spec):
        return _json_value(value)
    brief = _kind_and_stamps(value) | value.model_dump(mode="json", exclude_defaults=True)
    # In a table, as in a target's cycle, a field that is left out may mean "work it out".
    with suppress(InputError):
        if parent.parse(given_fields(parent) | {name: brief}, folder=None) == parent:
            return brief
    return _given_data(value)


def _json_value(value: Any) -> Any:
    """Return JSON data, in which an infinite bound is null, and a function is its stamp."""
    if isinstance(value, Stamp):
        return value
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        return {name: _json_value(item) for name, item in value.items()}
    if isinstance(value, tuple | list) and value and isinstance(value[0], dict):
        return list(map(_json_value, value))
    return stamp_of(value) if callable(value) else json_data(to_jsonable_python(value))


def _without_paths(value: Any, path: str, paths: set[str]) -> Any:
    if not isinstance(value, dict):
        return value
    inner = {name: f"{path}.{name}" for name in value}
    return {
        name: _without_paths(value[name], inner[name], paths) for name in value if inner[name] not in paths
    }


def _labels(values: Iterable[Any]) -> Iterator[Value]:
    """Label each value. Those that differ only in being other functions or classes are numbered."""
    alike: dict[Value, list[list[Any]]] = {}
    for value in values:
        earlier, code = alike.setdefault(label := label_of(value), []), list(_code_in(value))
        if not any(all(map(is_same_function, code, other)) for other in earlier):
            earlier.append(code)
            label = f"{label} ({len(earlier)})" if len(earlier) > 1 else label
        yield label


def _code_in(value: Any) -> Iterator[Any]:
    if isinstance(value, Stamp):
        yield value.code
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _code_in(item)


def _unstamped(value: Any) -> Any:
    """Name functions without their versions, since labels decide the rows' seeds."""
    if isinstance(value, Mapping):
        return {name: _unstamped(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_unstamped, value))
    return path_in(value) if isinstance(value, Stamp) else value


def label_of(value: Any) -> Value:
    """Return a value as the table shows it. A long one is cut short, and kept apart by its digest."""
    label = _label_text(_unstamped(value))
    if not isinstance(label, str) or len(label) <= _MAX_LABEL_LENGTH:
        return label
    return f"{label[: _MAX_LABEL_LENGTH // 2]}... #{hashlib.sha256(ascii(label).encode()).hexdigest()[:12]}"


def _label_text(value: Any) -> Value:
    """Write a table as `ga(elites=2)`, and a list as JSON."""
    if isinstance(value, str):
        return re.sub(r"@[^@]+:\w+#.*", "", value)  # The stamp after a kind.
    if value is None or isinstance(value, bool | int | float):
        return value
    if not isinstance(value, Mapping):
        return json.dumps(value, default=repr, skipkeys=True)
    shown = (name for name in value if name not in ("kind", STAMP))
    fields = ", ".join(f"{name}={_label_text(value[name])}" for name in shown)
    return f"{value.get('kind', '')}({fields})" if fields else str(value.get("kind", "default"))


def _naming_cell(error: InputError, labels: Row) -> InputError:
    cell = ", ".join(f"{path} = {short_repr(label)}" for path, label in labels.items())
    return InputError(error.field, f"{error.reason} (in the cell {cell})" if cell else error.reason)
