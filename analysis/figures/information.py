"""Figures of mutual information and transfer entropy, each beside what shuffled data gives."""

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from xarray import DataArray, Dataset

from ...core.errors import InputError
from ...envs.rendering.style import BLUE, GREY, HOLLOW_MARKER, add_legend, new_figure, plain, style_axes
from .records import label_of

MAX_SIGNALS, _COLUMNS = 40, 5


def information_figure(found: Dataset) -> Figure:
    """Plot what `evowalk.mutual_information` returned: a panel for each neuron, on one scale."""
    bits = _result(found, "information", "mutual_information")
    dim, time = bits.dims[0], found["time"].values
    columns = min(len(bits), _COLUMNS)
    rows = -(-len(bits) // columns)
    figure = new_figure(max(5.5, 1 + 1.5 * columns), 1.3 + 1.7 * rows)
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, line, shuffled in zip(grid, bits, found["shuffled"].values, strict=False):
        axes.plot(time, line, color=BLUE, linewidth=1.4, marker="o" if len(time) == 1 else "")
        axes.fill_between(time, shuffled.min(axis=1), shuffled.max(axis=1), color=GREY, alpha=0.35, lw=0)
        style_axes(axes).set_title(plain(line[dim].item()), fontsize=10)
    for axes in grid[len(bits) :]:
        axes.remove()
    for axes in grid[len(bits) - columns : len(bits)]:
        axes.set_xlabel("time")
        axes.tick_params(labelbottom=True)
    grid[0].lines[0].set_label(
        f"{label_of(found.attrs['variable'])}, in {found.attrs['episodes']:,} episodes"
    )
    grid[0].collections[0].set_label(f"range of {found.sizes['shuffle']} shuffles")
    for axes in grid[: len(bits) : columns]:
        axes.set_ylabel(f"information about\n{label_of(found.attrs['about'])} (bits)")
    add_legend(figure)
    return figure


def transfer_figure(found: Dataset) -> Figure:
    """Colour the raw estimates, their bias, and the difference that `evowalk.transfer_entropy` gave."""
    bits = _result(found, "transfer_entropy", "transfer_entropy").values
    shuffled, bias = found["shuffled"].values, found["bias"].values
    side = 2 + 0.08 * len(bits)
    figure = new_figure(1.8 + 3 * side, 1.5 + side)
    tables = {"recorded": bits + bias, f"source {found.attrs['shuffle']}": bias, "difference": bits}
    scale = Normalize(0, max(np.nanmax(list(tables.values())), 0.01))
    for axes, (title, table) in zip(figure.subplots(1, 3, sharey=True), tables.items(), strict=True):
        image = axes.imshow(table, norm=scale, cmap="viridis")
        style_axes(axes, "to", "from").grid(False)
        axes.set_title(title, fontsize=10)
        axes.set_xticks(range(bits.shape[1]), map(plain, found["target"].values), rotation=90)
        axes.set_yticks(range(len(bits)), map(plain, found["source"].values))
        axes.label_outer()
    sources, targets = np.nonzero(bits > shuffled.max(axis=2))
    label = f"above all {shuffled.shape[2]} shuffles"
    axes.plot(targets, sources, marker="o", markersize=4.5, label=label, **HOLLOW_MARKER)
    figure.colorbar(image, ax=figure.axes, label="transfer entropy (bits)", shrink=0.8)
    add_legend(figure)
    return figure


def _result(found: Dataset, name: str, function: str) -> DataArray:
    if not isinstance(found, Dataset) or name not in found or found[name].ndim != 2:
        raise InputError("found", f"give what evowalk.{function} returns, with all its dimensions")
    if len(found[name]) > MAX_SIGNALS:
        raise InputError("found", f"choose {MAX_SIGNALS} or fewer of its {len(found[name])} signals with sel")
    return found[name]
