"""The figure of how searches improved."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..core.errors import InputError
from ..envs.rendering.style import HOLLOW_MARKER, add_legend, line_style, new_axes, plain, whole_numbers

_LOG_SPAN = 100


def curves_figure(results: Sequence[tuple[str, Any]]) -> Figure:
    """Plot each named result's best fitness by generation, with its breakthrough marked."""
    figure, axes = new_axes("Generation", "Best fitness")
    breakthroughs = []
    for index, (name, result) in enumerate(results):
        if not result.history:
            raise InputError("history", f"{name} kept no generations; run it again from its spec")
        points = np.array([(each.index, each.best_fitness) for each in result.history])
        marker = "o" if len(points) == 1 else ""
        axes.plot(*points.T, drawstyle="steps-post", marker=marker, label=plain(name), **line_style(index))
        breakthroughs.extend(points[points[:, 0] == result.breakthrough_generation])
    # A cost falls by factors, and its last decades matter as much as its first.
    if all(result.spec.task.minimizes for _, result in results):
        values = np.concatenate([line.get_ydata() for line in axes.lines])
        positive = values[(values > 0) & np.isfinite(values)]
        if values.min() >= 0 and positive.max(initial=0) > _LOG_SPAN * positive.min(initial=np.inf):
            axes.set_yscale("log")
    if breakthroughs:
        axes.plot(*np.transpose(breakthroughs), marker="v", label="Breakthrough", **HOLLOW_MARKER)
    whole_numbers(axes.xaxis)
    add_legend(figure)
    return figure
