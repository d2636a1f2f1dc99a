"""Matplotlib panels, one above the other, for the figure of an episode."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .style import BLUE, new_figure, plain, style_axes, whole_numbers

Columns: TypeAlias = Mapping[str, NDArray[Any]]

_FAINT = {"color": "#C4C4C4", "linewidth": 0.7, "zorder": 1.8}
_MOST_PANELS = 12


def table_figure(columns: Columns, title: str) -> Figure:
    """Plot columns over the first one if it only rises, as time does, and otherwise over the steps."""
    (xlabel, x), *others = columns.items()
    if not (others and (np.diff(x) > 0).all()):
        xlabel, x, others = "step", np.arange(len(x)), list(columns.items())
    shown = dict(others[:_MOST_PANELS])
    if len(shown) < len(others):
        title += f"; the first {len(shown)} of {len(others)} columns"
    figure, panels = new_panels(title, xlabel, dict.fromkeys(shown, 2))
    for axes, values in zip(panels, shown.values(), strict=True):
        axes.plot(x, values, color=BLUE, linewidth=1.2)
        whole_numbers(axes.yaxis, values)
    whole_numbers(panels[-1].xaxis, x)
    return figure


def new_panels(title: str, xlabel: str, heights: Mapping[str, float]) -> tuple[Figure, list[Axes]]:
    """Return a figure with a panel for each label in `heights`."""
    figure = new_figure(8, 1 + 0.52 * sum(heights.values()))
    figure.subplots(len(heights), sharex=True, height_ratios=list(heights.values()))
    for axes, ylabel in zip(figure.axes, heights, strict=True):
        style_axes(axes, ylabel=plain(ylabel)).margins(x=0.01)
    figure.axes[0].set_title(plain(title), fontsize=10, loc="left")
    figure.axes[-1].set_xlabel(plain(xlabel))
    if xlabel == "step":
        whole_numbers(figure.axes[-1].xaxis)
    figure.align_ylabels()
    return figure, figure.axes


def series_of(columns: Columns, name: str) -> list[NDArray[Any]]:
    """Return the columns `name_1`, `name_2` and so on."""
    return [values for column, values in columns.items() if column.startswith(f"{name}_")]


def plot_faintly(axes: Axes, x: NDArray[Any], series: list[NDArray[Any]], label: str) -> None:
    """Plot lines in the background, under one label."""
    if series:
        axes.plot(x, np.transpose(series), **_FAINT)[0].set_label(label)  # type: ignore[arg-type]


def with_legends(figure: Figure) -> Figure:
    """Put each panel's legend beside it."""
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)
    return figure
