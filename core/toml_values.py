"""Parses and formats one value of an option or a form field, in TOML's syntax."""

import json
import tomllib
from contextlib import suppress
from typing import Any

import tomli_w


def parse_value(text: str) -> Any:
    """Read a value as TOML does, except that a string needs no quotes and a list no brackets.

    TOML has no null, so JSON is read too.
    """
    with suppress(tomllib.TOMLDecodeError, RecursionError):
        values = tomllib.loads(f"values = [{text}]")["values"]
        return values[0] if len(values) == 1 else values
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_constant=str)
    return text


def format_value(value: Any) -> str:
    """Return the line that `parse_value` reads as this JSON data."""
    if isinstance(value, str) and parse_value(value) == value:
        return value
    try:
        # Within two lists a table is written inline. Only a list's items get lines of their own.
        lines = tomli_w.dumps({"v": [[value]]}, indent=0).splitlines(keepends=True)
    except TypeError:
        return json.dumps(value, ensure_ascii=False)
    text = "".join(lines[2:-2]).removesuffix(",\n")
    return text.replace("[\n", "[").replace(",\n]", "]").replace(",\n", ", ")
