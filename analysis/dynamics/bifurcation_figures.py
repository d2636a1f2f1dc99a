"""Draws a circuit's bifurcation diagram, and the chart of where it oscillates."""

import numpy as np
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter
from numpy.typing import ArrayLike

from ...envs.rendering.style import (
    BLUE,
    HOLLOW_MARKER,
    ORANGE,
    PURPLE,
    style_axes,
)
from .bifurcations import Bifurcation
from .figure_parts import (
    MAX_DRAWN_STEPS,
    Neurons,
    chosen_neurons,
    draw_branch,
    draw_orbit,
    joined_with_gaps,
    mark_points,
    new_grid,
    parameter_label,
    state_label,
    with_legend,
)
from .findings import CHART_POINTS, Findings
from .oscillation import OscillationChart


def bifurcation_figure(
    found: Findings,
    parameter: str | None = None,
    low: float | None = None,
    high: float | None = None,
    neurons: Neurons = None,
) -> Figure:
    """Draw the equilibria over a parameter or an input, with its folds and Hopf points.

    Over a sensor or the modulation, the closed-loop orbit lies on top. Over anything else, stable cycles do.

    Args:
        neurons: Those whose states are shown; by default three, with those in a loop first.
    """
    parameter = parameter or found.default_parameters[0]
    diagram, shown = _zoomed_diagram(found, parameter, low, high), chosen_neurons(found, neurons, 3)
    name, value = diagram.parameter, found.parameters[diagram.parameter]
    orbit = found.orbit if name in (*found.network.sensors, "modulation") else None
    sensed = orbit.inputs.get(name) if orbit else None
    figure, panels = new_grid(len(shown))
    for axes, i in zip(panels, shown, strict=True):
        style_axes(axes, parameter_label(name, found), state_label(found, i))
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


def oscillation_figure(
    found: Findings,
    x: str | None = None,
    y: str | None = None,
    x_values: ArrayLike | None = None,
    y_values: ArrayLike | None = None,
    points: int = CHART_POINTS,
) -> Figure:
    """Draw the period over two parameters or inputs, and what the circuit does where it has none."""
    x = x or next(name for name in found.default_parameters if name != y)
    y = y or next(name for name in found.default_parameters if name != x)
    is_free = x_values is None and y_values is None
    chart = (
        _zoomed_chart(found, x, y, points) if is_free else found.oscillation(x, y, x_values, y_values, points)
    )
    figure, (axes,) = new_grid(1)
    style_axes(axes, parameter_label(chart.x, found), parameter_label(chart.y, found)).grid(False)
    grid, is_still = (chart.x_values, chart.y_values), ~chart.oscillates & ~chart.is_unsettled
    for label, colour, cells in (
        ("One stable equilibrium", "#EFEFEF", is_still & (chart.equilibria == 1)),
        ("Several", "#BDBDBD", is_still & (chart.equilibria > 1)),
        ("Chaotic or very slow", PURPLE, chart.is_unsettled),
    ):
        if cells.any():
            axes.pcolormesh(
                *grid, np.where(cells, 1, np.nan), cmap=ListedColormap([colour]), shading="nearest"
            )
            axes.plot([], [], "s", color=colour, markeredgecolor="#999999", markersize=9, label=label)
    if chart.oscillates.any():
        mesh = axes.pcolormesh(*grid, chart.periods, norm=LogNorm(), shading="nearest")
        bar = figure.colorbar(mesh, label="Period of the stable cycle", format="{x:g}")
        bar.minorformatter = LogFormatter(minor_thresholds=(2, 0.6))
    else:
        axes.set_title("No oscillation was found", fontsize=10)
    rows, columns = np.nonzero(chart.oscillates & (chart.equilibria > 0))
    if len(rows):
        axes.plot(grid[0][columns], grid[1][rows], ".", color="black", markersize=3, label="It can also rest")
    own = [found.parameters[name] for name in (chart.x, chart.y)]
    if all(values[0] <= value <= values[-1] for values, value in zip(grid, own, strict=True)):
        axes.plot(*own, marker="o", markersize=8, label="This circuit", **HOLLOW_MARKER)
    return with_legend(figure)


def _zoomed_chart(found: Findings, x: str, y: str, points: int) -> OscillationChart:
    """Return a chart, which closes in on where the circuit oscillates if that is only a few points."""
    whole, axes = found.oscillation(x, y, points=points), []
    if not 0 < whole.oscillates.mean() < 0.05:
        return whole
    for name, values, at in zip(whole[:2], whole[2:4], np.nonzero(whole.oscillates.T), strict=True):
        ends = [
            found.parameters[name],
            values[max(at.min() - 1, 0)],
            values[min(at.max() + 1, len(values) - 1)],
        ]
        axes.append(found.chart_values(name, points, min(ends), max(ends)))
    return found.oscillation(x, y, axes[0], axes[1])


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
