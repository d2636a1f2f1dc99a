"""Matplotlib panels, one above the other, for the figure of an episode."""

import re
import textwrap
from collections.abc import Mapping
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .style import COLOURS, new_figure, plain, style_axes, whole_numbers

Columns: TypeAlias = Mapping[str, NDArray[Any]]

_FAINT = {"color": "#C4C4C4", "linewidth": 0.7, "zorder": 1.8}
_MOST_PANELS, _LEGEND_ROWS = 12, 5


def table_figure(columns: Columns, title: str) -> Figure:
    """Plot the columns that change. Numbered ones, such as `action_1` and `action_2`, share a panel.

    The first column is the x axis if it only rises, as time does. Otherwise the steps are.
    """
    (xlabel, x), *others = columns.items()
    if not (others and (np.diff(x) > 0).all()):
        xlabel, x, others = "step", np.arange(len(x)), list(columns.items())
    families: dict[str, dict[str, NDArray[Any]]] = {}
    for name, values in others:
        families.setdefault(re.sub(r"(?<=.)(_\d+)+$", "", name), {})[name] = values
    changing = {name: each for name, each in families.items() if any(map(_changes, each.values()))}
    shown = dict(islice((changing or families).items(), _MOST_PANELS))
    if hidden := list(changing or families)[_MOST_PANELS:]:
        title += f"; no room for {textwrap.shorten(', '.join(hidden), 60, placeholder=' and more')}"
    figure, panels = new_panels(title, xlabel, dict.fromkeys(shown, 2))
    for axes, (name, family) in zip(panels, shown.items(), strict=True):
        _plot_family(axes, x, name, family)
    whole_numbers(panels[-1].xaxis, x)
    return with_legends(figure)


def _changes(values: NDArray[Any]) -> bool:
    return len(np.unique(values[np.isfinite(values)])) > 1


def _plot_family(axes: Axes, x: NDArray[Any], name: str, family: Columns) -> None:
    """Plot a line for each column or, where colours would repeat, a row of an image."""
    labels = [plain(column.removeprefix(f"{name}_")) for column in family]
    rows = np.array(list(family.values()), dtype=float)
    axes.set_ylabel(textwrap.fill(plain(name if len(rows) > 1 else next(iter(family))).replace("_", " "), 12))
    if len(rows) > len(COLOURS):
        image = axes.pcolormesh(x, range(len(rows)), np.ma.masked_invalid(rows), rasterized=True)
        ticks = [0, len(rows) // 2, len(rows) - 1]
        axes.set_yticks(ticks, [labels[tick] for tick in ticks])
        axes.figure.colorbar(image, cax=axes.inset_axes((1.02, 0, 0.015, 1))).ax.tick_params(labelsize=8)
        return
    for label, values, colour in zip(labels, rows, COLOURS, strict=False):
        axes.plot(x, values, color=colour, linewidth=1.2, label=label if len(rows) > 1 else None)
    whole_numbers(axes.yaxis, rows)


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
        if entries := len(axes.get_legend_handles_labels()[0]):
            look = {
                "frameon": False,
                "fontsize": 8,
                "ncols": 1 + (entries > _LEGEND_ROWS),
                "columnspacing": 1,
            }
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), **look)
    return figure
