"""HTML for what objects show in a notebook: paragraphs, tables and pictures. Users' text is escaped."""

from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .lazy import deferred

_escape = deferred("html:escape")
data_frame = deferred("pandas:DataFrame")
MAX_ROWS, MAX_COLUMNS, MAX_LETTERS = 40, 24, 120
# A longer table shows this many rows at each end.
_END_ROWS = 6
_CELL = 'style="text-align: left; white-space: nowrap"'


def text_html(text: object) -> str:
    """Return a paragraph."""
    return f"<p>{_text(text, 10 * MAX_LETTERS)}</p>"


def table_html(rows: Sequence[Mapping[str, Any]], columns: Iterable[str] | None = None) -> str:
    """Return a table, by default of the first row's columns. A large one is cut, and says so."""
    names = list(columns or (rows[0] if rows else ()))
    shown, is_long = names[:MAX_COLUMNS], len(rows) > MAX_ROWS
    kept = [*rows[:_END_ROWS], dict.fromkeys(shown, "…"), *rows[-_END_ROWS:]] if is_long else rows
    body = "".join(f"<tr>{_cells('td', map(row.get, shown))}</tr>" for row in kept)
    cuts = [f"{2 * _END_ROWS} of {len(rows):,} rows"] * is_long
    cuts += [f"{len(shown)} of {len(names):,} columns"] * (shown != names)
    table = f"<table><thead><tr>{_cells('th', shown)}</tr></thead><tbody>{body}</tbody></table>"
    note = text_html(f"This shows {' and '.join(cuts)}.") if cuts else ""
    return f'<div style="overflow-x: auto">{table}</div>{note}'


def facts_html(facts: Mapping[str, Any]) -> str:
    """Return a table with a name and its value in each row."""
    rows = (f"<tr>{_cells('th', [name])}{_cells('td', [value])}</tr>" for name, value in facts.items())
    return f"<table>{''.join(list(rows)[:MAX_ROWS])}</table>"


def picture_html(picture: bytes, suffix: str, description: str, width: float | None = None) -> str:
    """Return a PNG or a GIF that stands in the page itself, and so survives saving and export."""
    size = f' width="{width:.0f}"' if width else ""
    source = f"data:image/{suffix};base64,{b64encode(picture).decode()}"
    return f'<img alt="{_escape(description)}"{size} style="max-width: 100%" src="{source}">'


def side_by_side(*parts: str) -> str:
    """Return the parts in a row, which wraps on a narrow page."""
    items = "".join(f'<div style="max-width: 100%">{part}</div>' for part in parts if part)
    return f'<div style="display: flex; flex-wrap: wrap; gap: 1em; align-items: start">{items}</div>'


def _cells(tag: str, values: Iterable[Any]) -> str:
    return "".join(f"<{tag} {_CELL}>{_text(value, MAX_LETTERS)}</{tag}>" for value in values)


def _text(value: Any, letters: int) -> str:
    text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    text = _escape(text if len(text) <= letters else f"{text[: letters - 1]}…")
    # Alone in its element, a dollar or a backslash starts no mathematics.
    return text.replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")
