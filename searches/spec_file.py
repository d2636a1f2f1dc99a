"""Reads the TOML file of a search or a study."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any, get_args

from ..core import registry
from ..core.errors import InputError
from ..core.files import read_text
from ..core.registry import ROLES


def read_toml(path: Path) -> dict[str, Any]:
    """Return the fields in a spec file. Their names may be in any letter case, and have - for _."""
    text = read_text(path)
    try:
        fields = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        # Quoted in ASCII, so that curly quotes and no-break spaces show.
        place = re.search(r"at line (\d+)", str(error))
        line = ascii(text.split("\n")[int(place[1]) - 1][:80]) if place else "the last line"
        raise InputError(str(path), f"this is not valid TOML: {error}; correct {line}") from None
    if not fields:
        raise InputError(str(path), "this file sets no field; is it the right one?")
    if all(key == _folded(key) for key in {key for key, _ in _items(fields)}):
        return fields
    return _FieldNames(fields, path.parent).corrected(fields, None)


class _FieldNames:
    """Corrects the names of fields, and leaves the keys of other tables, such as `env_kwargs`, as typed.

    It tells them apart by the classes of the tasks and algorithms that the file names. Its `models` are the
    classes whose fields a table may hold, or `None` for a search, a study or a grid.
    """

    def __init__(self, fields: dict[str, Any], folder: Path) -> None:
        last_parts = ((_folded(key).rpartition(".")[2], value) for key, value in _items(fields))
        names = [value for key, value in last_parts if key in ("kind", *ROLES) and isinstance(value, str)]
        self._classes: dict[str, list[Any]] = {role: [] for role in ROLES}
        for role in ROLES:
            for name in {registry.default_kind(role), *names}:
                with suppress(InputError):  # It is of the other role, or parsing will report it.
                    self._classes[role].append(registry.load(role, name.strip(), folder))

    def corrected(self, value: Any, models: list[Any] | None) -> Any:
        if isinstance(value, list):
            return [self.corrected(item, models) for item in value]
        if not isinstance(value, dict):
            return value
        table: dict[str, Any] = {}
        for key, item in value.items():
            parts, inner = [], models
            for part in key.split("."):
                is_exact = inner == [] or any(part in model.model_fields for model in inner or ())
                parts.append(part if is_exact else _field_named(part, inner or ()))
                inner = self._models_of(parts[-1], inner)
            if (name := ".".join(parts)) in table:
                raise InputError(name, "this field is given twice, in different spellings; keep one")
            table[name] = self.corrected(item, inner)
        return table

    def _models_of(self, name: str, parents: list[Any] | None) -> list[Any] | None:
        if parents is None and name in ("search", "grid"):
            return None
        if parents is None:
            return self._classes.get("task" if name == "stages" else name, [])
        if name == "trials":
            return parents
        types = (parent.model_fields[name].annotation for parent in parents if name in parent.model_fields)
        return [each for kind in types for each in (kind, *get_args(kind)) if hasattr(each, "model_fields")]


def _field_named(key: str, models: Iterable[Any]) -> str:
    """Return the one field that a key matches but for case and hyphens, or else the key in lower case."""
    matches = {name for model in models for name in model.model_fields if _folded(name) == _folded(key)}
    if len(matches) > 1:
        raise InputError(key, f"this could mean {' or '.join(sorted(matches))}; write it as one of those")
    return matches.pop() if matches else _folded(key)


def _folded(key: str) -> str:
    return key.lower().replace("-", "_")


def _items(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every value at any depth, with its key. The items of a list have the list's key."""
    yield key, value
    if isinstance(value, dict | list):
        for inner, item in value.items() if isinstance(value, dict) else zip(repeat(key), value):
            yield from _items(item, inner)
