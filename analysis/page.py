"""Fills in a report's template. The page that results loads nothing else and runs no script."""

import io
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..core.display import picture_html

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)
_TEMPLATES.tests["instance"] = isinstance


def render_page(template: str, *, dpi: int, **values: Any) -> str:
    """Return the HTML of a template in `analysis/`, with its figures drawn at this resolution."""

    def image(figure: Figure, description: str) -> str:
        figure.set_dpi(dpi)  # `savefig` would draw it twice.
        FigureCanvasAgg(figure).print_png(png := io.BytesIO(), pil_kwargs={"compress_level": 3})
        return picture_html(png.getvalue(), "png", description)

    return _TEMPLATES.get_template(template).render(values, image=image, version=version("evowalk"))
