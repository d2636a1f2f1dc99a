"""The picture of a slice through a fitness landscape."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ...core.errors import InputError
from ...envs.rendering.style import HOLLOW_MARKER, add_legend, new_figure, plain, style_axes
from ...searches.result import Result
from ..landscape import Slice, landscape_slice


def slice_figure(plane: Result | Slice, **options: Any) -> Figure:
    """Colour a slice by fitness, and mark the genome that it passes through.

    Args:
        plane: A slice, or a result, through whose winner one is taken.
        options: For a result, those of `landscape_slice`, such as `genes` and `resolution`.
    """
    if not isinstance(plane, Slice):
        plane = landscape_slice(plane, **options)
    elif options:
        raise InputError(next(iter(options)), "this slice is already taken; give this to landscape_slice")
    figure = new_figure(5.4, 4.8)
    axes = style_axes(figure.add_subplot(), plain(plane.x.name), plain(plane.y.name))
    axes.grid(False)
    fitness = np.ma.masked_invalid(plane.fitness)
    image = axes.pcolormesh(plane.x.values, plane.y.values, fitness, cmap="viridis", rasterized=True)
    axes.plot(plane.x.origin, plane.y.origin, marker="o", label="The genome", **HOLLOW_MARKER)
    figure.colorbar(image, label="Fitness").ax.tick_params(labelsize=9)
    add_legend(figure)
    return figure
