"""Draws a circuit's bifurcation diagram."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from ...envs.rendering.style import (
    BLUE,
    ORANGE,
    style_axes,
)
from .bifurcations import Bifurcation
from .figure_parts import (
    MAX_DRAWN_STEPS,
    chosen_neurons,
    draw_branch,
    draw_orbit,
    joined_with_gaps,
    mark_points,
    new_grid,
    parameter_label,
    with_legend,
)
from .findings import Findings


def bifurcation_figure(
    found: Findings,
    parameter: str = "bias_1",
    low: float | None = None,
    high: float | None = None,
    neurons: Sequence[int] | None = None,
) -> Figure:
    """Draw the equilibria over a parameter or an input, with its folds and Hopf points.

    Over a sensor or the modulation, the closed-loop orbit lies on top. Over anything else, stable cycles do.

    Args:
        neurons: Those whose states are shown; by default the first three.
    """
    diagram, shown = _zoomed_diagram(found, parameter, low, high), chosen_neurons(found, neurons, 3)
    name, value = diagram.parameter, found.parameters[diagram.parameter]
    orbit = found.orbit if name in (*found.network.sensors, "modulation") else None
    sensed = orbit.inputs.get(name) if orbit else None
    figure, panels = new_grid(len(shown))
    for axes, i in zip(panels, shown, strict=True):
        style_axes(axes, parameter_label(name, found), f"State of neuron {i + 1}")
        if diagram.branches:
            values, states, unstable = map(joined_with_gaps, zip(*diagram.branches, strict=True))
            draw_branch(axes, values, states[:, i], unstable == 0)
        if orbit and sensed is not None:
            draw_orbit(axes, orbit, sensed[-MAX_DRAWN_STEPS:], orbit.states[-MAX_DRAWN_STEPS:, i], True)
        else:
            ends = [(at, end(cycle.states[:, i])) for at, cycle in diagram.cycles for end in (min, max)]
            if ends:
                axes.plot(*np.transpose(ends), ".", color=BLUE, markersize=4, label="Stable cycle's extremes")
            if diagram.low <= value <= diagram.high:
                axes.axvline(value, color=ORANGE, linewidth=1.2, label="This circuit", zorder=1.8)
        mark_points(axes, ((each.kind, (each.value, each.state[i])) for each in diagram.points))
        bottom, top = axes.get_ylim()
        margin = max(0.0, 1 - (top - bottom)) / 2  # Or a state that hardly moves would seem to.
        axes.set(xlim=(diagram.low, diagram.high), ylim=(bottom - margin, top + margin))
    return with_legend(figure)


def _zoomed_diagram(
    found: Findings, parameter: str, low: float | None = None, high: float | None = None
) -> Bifurcation:
    """Return a diagram, which closes in on its bifurcations if they crowd together and no range is given."""
    whole = found.bifurcation(parameter, low, high)
    values = [found.parameters[whole.parameter], *(each.value for each in whole.points)]
    width = max(float(np.ptp(values)), 0.02 * (whole.high - whole.low))
    is_free = low is None and high is None and whole.parameter not in (*found.network.sensors, "modulation")
    if not (is_free and whole.points and width < 0.3 * (whole.high - whole.low)):
        return whole
    ends = max(whole.low, min(values) - width / 2), min(whole.high, max(values) + width / 2)
    return found.bifurcation(parameter, *ends)
