"""A self-contained HTML page, which loads nothing else and runs no script."""

import io
from collections.abc import Callable, Iterable
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..core.display import picture_html

SCREEN_DPI = 150
# A figure this wide takes a row to itself.
_WIDE_INCHES = 8


def page_html(title: str, parts: Iterable[str]) -> str:
    """Return the page. Its title is plain text, and its parts are HTML."""
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(title=escape(title), body="\n".join(parts))


def table_html(
    headings: Iterable[str],
    rows: Iterable[Iterable[Any]],
    cell: Callable[[Any], str] = lambda entry: escape(str(entry)),
) -> str:
    """Return a whole table. `cell` gives an entry's HTML."""
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "\n".join(f"<tr>{''.join(f'<td>{cell(entry)}</td>' for entry in row)}</tr>" for row in rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>'


def pictures_html(pictures: Iterable[tuple[Figure, str]], dpi: int = SCREEN_DPI) -> str:
    """Return figures with their captions, side by side where there is room."""
    parts = []
    for figure, caption in pictures:
        figure.set_dpi(dpi)  # `savefig` would draw it twice.
        FigureCanvasAgg(figure).print_png(image := io.BytesIO(), pil_kwargs={"compress_level": 3})
        width = ' class="wide"' if figure.get_figwidth() > _WIDE_INCHES else ""
        picture = picture_html(image.getvalue(), "png", caption)
        parts.append(f"<figure{width}>{picture}<figcaption>{escape(caption)}</figcaption></figure>")
    return f'<div class="figures">{"".join(parts)}</div>'
