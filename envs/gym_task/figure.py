"""The figure of an episode in any environment."""

import numpy as np
from matplotlib.figure import Figure

from ..rendering.panels import Columns, new_panels, plot_faintly, series_of, with_legends
from ..rendering.style import INK, line_style

_MOST_NAMED_LINES = 8


def episode_figure(episode: Columns, title: str) -> Figure:
    """Plot the observations, actions and return of an episode in any environment."""
    figure, (observed, acted, earned) = new_panels(
        title, "step", {"observation": 3, "action": 2, "return": 2}
    )
    steps = episode["step"]
    for axes, name in ((observed, "observation"), (acted, "action")):
        series = series_of(episode, name)
        for index, values in enumerate(series[:_MOST_NAMED_LINES]):
            axes.plot(steps, values, linewidth=1, label=f"{name} {index + 1}", **line_style(index))
        plot_faintly(axes, steps, series[_MOST_NAMED_LINES:], "others")
    earned.plot(steps, np.cumsum(episode["reward"]), color=INK, linewidth=1.2)
    return with_legends(figure)
