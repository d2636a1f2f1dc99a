"""The Matplotlib figure of a walker's replay."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..rendering.panels import Columns, new_panels, plot_faintly, series_of, with_legends
from ..rendering.style import BLUE, GREY, ORANGE, line_style


def gait_figure(
    walk: Columns, reference: Columns, max_angle: float, title: str, motors: tuple[str, ...]
) -> Figure:
    """Plot a walker's neuron outputs, foot contact, leg angle and velocity, beside the reference gait."""
    figure, (neurons, contact, angle, velocity) = new_panels(
        title, "time", {"neuron output": 3, "foot down": 1.2, "leg angle (rad)": 3, "velocity": 3}
    )
    time = walk["time"]
    outputs = series_of(walk, "output")
    for index, (name, output) in enumerate(zip(motors, outputs, strict=False)):
        neurons.plot(time, output, label=name, linewidth=1.2, **line_style(index + 1))
    plot_faintly(neurons, time, outputs[len(motors) :], "interneurons")
    for level, gait, name, colour in ((0, reference, "reference gait", GREY), (1, walk, "this walker", BLUE)):
        # A row tells of the step that ends at its time.
        changes = np.flatnonzero(np.diff(gait["foot_down"][1:], prepend=0, append=0))
        edges = gait["time"][changes].reshape(-1, 2)
        contact.broken_barh([(start, end - start) for start, end in edges], (level - 0.35, 0.7), color=colour)
        line: dict[str, Any] = {
            "color": colour,
            "linewidth": 1.4 if level else 1,
            "linestyle": ("--", "-")[level],
        }
        angle.plot(gait["time"], gait["angle"], label=name, **line)
        velocity.plot(gait["time"], gait["velocity"], **line)
    contact.set(yticks=[], ylim=(-0.6, 1.6))
    angle.axhspan(-max_angle, max_angle, color=ORANGE, alpha=0.12, linewidth=0, label="leg's range")
    return with_legends(figure)
