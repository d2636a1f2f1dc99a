"""Single values as people type them, in options and forms."""

import json
import re
import tomllib
from typing import Any


def parse_value(text: str) -> Any:
    """Read a value as TOML does, except that a string needs no quotes and a list no brackets."""
    try:
        values = tomllib.loads(f"values = [{text}]")["values"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text
    return values[0] if len(values) == 1 else values


def typed(value: Any) -> str:
    """Return the text that `parse_value` reads as this JSON data."""
    return value if isinstance(value, str) and parse_value(value) == value else as_toml(value)


def as_toml(value: Any) -> str:
    """Return JSON data as TOML on one line. TOML has no null, so a table leaves those out."""
    if isinstance(value, dict):
        return "{" + ", ".join(assignments(value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_toml, value)) + "]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def assignments(table: dict[str, Any]) -> list[str]:
    """Return a line of TOML for each entry."""
    return [
        f"{key if re.fullmatch('[A-Za-z0-9_-]+', key) else as_toml(key)} = {as_toml(value)}"
        for key, value in table.items()
        if value is not None
    ]
