"""The look that all figures share, and saving them. Matplotlib's global settings stay as they are."""

import io
import math
import os
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ...core.display import picture_html
from ...core.errors import InputError
from ...core.files import check_output, replacing
from . import FIGURE_FILES

FORMATS = tuple(FIGURE_FILES)
PRINT_DPI = 300
# A notebook's picture has twice the dots that it is shown with, for fine screens.
_SCREEN_DPI = 90
_LEGEND_LETTERS_AN_INCH, _SYMBOL_LETTERS, _LEGEND_ROW_INCHES = 14, 8, 0.19

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"
INK, GREY = "#222222", "#8C8C8C"
COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK)
DASHES = ("-", "--", "-.", ":")
# For single points that must stand out on any ground.
HOLLOW_MARKER: dict[str, Any] = {"markerfacecolor": "white", "color": INK, "linestyle": "", "clip_on": False}


class PrintFigure(Figure):
    """A figure that saves text as text, in TrueType fonts. Journals refuse matplotlib's usual Type 3."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # PdfPages embeds its fonts when it closes, and its pages must be drawn for the type then in force.
        fonts: Any = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}
        with rc_context({} if hasattr(fname, "savefig") else fonts):
            super().savefig(fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return _png(self), {"width": round(self.get_figwidth() * _SCREEN_DPI)}


def figure_html(figure: Figure, description: str) -> str:
    """Return any figure as a picture for a notebook's page."""
    return picture_html(_png(figure), "png", description, figure.get_figwidth() * _SCREEN_DPI)


def _png(figure: Figure) -> bytes:
    figure.savefig(picture := io.BytesIO(), format="png", dpi=2 * _SCREEN_DPI)
    return picture.getvalue()


def new_figure(width: float = 6.0, height: float = 3.8) -> Figure:
    """Return an empty figure that lays itself out. The size is in inches."""
    return PrintFigure(figsize=(width, height), layout="constrained", facecolor="white")


def style_axes(axes: Axes, xlabel: str = "", ylabel: str = "") -> Axes:
    """Label `axes`, and give it the shared look."""
    axes.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#E8E8E8", linewidth=0.6)
    axes.tick_params(labelsize=9)
    return axes


def new_axes(xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    """Return a figure with one labelled plot."""
    figure = new_figure()
    return figure, style_axes(figure.add_subplot(), xlabel, ylabel)


def line_style(index: int) -> dict[str, Any]:
    """Return the colour and dashes of a plot's `index`-th line. The dashes survive printing in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def whole_numbers(axis: Axis, values: ArrayLike = ()) -> None:
    """Put an axis's ticks on whole numbers only, as for generations, unless any of `values` is a fraction."""
    numbers = np.asarray(values, dtype=float)
    if (numbers[np.isfinite(numbers)] % 1 == 0).all():
        # Six at most, since long numbers are written in full.
        axis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
        axis.set_major_formatter(lambda tick, _: f"{tick:z,.0f}".replace("-", "−"))


def plain(text: object) -> str:
    """Escape the user's text. Matplotlib takes `$` for mathematics, and hides a label such as `_a`."""
    escaped = str(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{escaped}" if escaped.startswith("_") else escaped


def add_legend(figure: Figure, title: str | None = None) -> None:
    """Put a legend where it hides no data: under the plot. The figure grows to hold a long one."""
    entries = [entry for axes in figure.axes for entry in zip(*axes.get_legend_handles_labels(), strict=True)]
    if not entries:
        return
    handles, labels = zip(*entries, strict=True)
    letters = int(_LEGEND_LETTERS_AN_INCH * figure.get_figwidth())
    columns = max(1, min(len(labels), letters // (max(map(len, labels)) + _SYMBOL_LETTERS)))
    wrapped = [textwrap.fill(label, letters - _SYMBOL_LETTERS) for label in labels]
    rows = math.ceil(sum(1 + label.count("\n") for label in wrapped) / columns)
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_INCHES * (rows - 1))
    text = {"fontsize": 9, "title": title, "title_fontsize": 9}
    figure.legend(handles, wrapped, loc="outside lower center", ncols=columns, frameon=False, **text)


def check_figure_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a figure's path now, rather than after the work is done."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(str(path), f"end a figure's name in one of {', '.join(FORMATS)}")
    check_output(path, FIGURE_FILES[path.suffix.lower()], inputs)


def save_figure(figure: Figure, path: str | os.PathLike[str], *, dpi: int = PRINT_DPI) -> None:
    """Write a figure as PNG, SVG or PDF, as the suffix of `path` says."""
    path = Path(path)
    check_figure_path(path)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=dpi)
