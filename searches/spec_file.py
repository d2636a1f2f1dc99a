"""Reads the TOML file of a search or a study."""

import re
import tomllib
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.files import read_text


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
    return _with_plain_names(fields)


def _with_plain_names(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_plain_names(item) for item in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, item in value.items():
        # Keywords are for other people's code, and keep their spelling.
        field, *keywords = re.split(r"(?<=kwargs)(?=\.)", key, maxsplit=1, flags=re.IGNORECASE)
        field = field.lower().replace("-", "_")
        name = "".join([field, *keywords])
        if name in table:
            raise InputError(name, "this field is given twice, in different spellings; keep one")
        table[name] = item if field.endswith("kwargs") else _with_plain_names(item)
    return table
