"""The picture of a slice through a fitness landscape."""

import numpy as np
from matplotlib.figure import Figure

from ...envs.rendering.style import HOLLOW_MARKER, add_legend, new_figure, plain, style_axes
from ..landscape import Slice


def slice_figure(plane: Slice) -> Figure:
    """Colour a slice by fitness, and mark the genome that it passes through."""
    figure = new_figure(5.4, 4.8)
    axes = style_axes(figure.add_subplot(), plain(plane.x.name), plain(plane.y.name))
    axes.grid(False)
    fitness = np.ma.masked_invalid(plane.fitness)
    image = axes.pcolormesh(plane.x.values, plane.y.values, fitness, cmap="viridis", rasterized=True)
    axes.plot(plane.x.origin, plane.y.origin, marker="o", label="The genome", **HOLLOW_MARKER)
    figure.colorbar(image, label="Fitness").ax.tick_params(labelsize=9)
    add_legend(figure)
    return figure
