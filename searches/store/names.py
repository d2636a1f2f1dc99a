"""Validates the names and labels that users give their jobs."""

import re
import unicodedata
from collections.abc import Mapping
from reprlib import repr as short_repr
from typing import Any

from ...core.errors import InputError

ID_BYTES = 8
MAX_LENGTH, MAX_LABELS = 200, 32
# Controls, surrogates, line breaks, and what reverses the text after it, could disguise a line of a list.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def normalized(text: str) -> str:
    """Return text in one spelling, however its accents were typed."""
    return unicodedata.normalize("NFC", text.strip())


def printable(text: str) -> str:
    """Return text that a terminal shows as it is, on one line."""
    return _UNPRINTABLE.sub("\ufffd", text)


def checked_name(name: Any) -> str:
    """Return a job's name, which may be empty."""
    if re.fullmatch(f"[0-9a-f]{{{2 * ID_BYTES}}}", name := _checked(name, "name")):
        raise InputError("name", "this would pass for an id; add a word to it")
    return name


def checked_labels(labels: Any) -> dict[str, str]:
    """Return a job's labels, in order."""
    if not isinstance(labels, Mapping) or len(labels) > MAX_LABELS:
        raise InputError("labels", f"give at most {MAX_LABELS} pairs, such as {{'project': 'gaits'}}")
    checked = {}
    for given, value in labels.items():
        key = _checked(given, "labels")
        if not key or re.search(r"[\s=]", key):
            raise InputError("labels", f"give keys without spaces or '=', not {short_repr(key)}")
        checked[key] = _checked(value, f"labels.{key}")
    return dict(sorted(checked.items()))


def _checked(text: Any, field: str) -> str:
    if not isinstance(text, str) or len(text) > MAX_LENGTH or _UNPRINTABLE.search(text.strip()):
        raise InputError(
            field, f"give one line of text, of at most {MAX_LENGTH} characters, not {short_repr(text)}"
        )
    return normalized(text)
