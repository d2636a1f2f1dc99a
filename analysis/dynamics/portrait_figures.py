"""Draws a circuit's phase portrait."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...envs.rendering.style import (
    BLUE,
    GREEN,
    GREY,
    PURPLE,
    VERMILION,
    style_axes,
)
from .attractors import Aperiodic
from .figure_parts import (
    MAX_DRAWN_STEPS,
    Neurons,
    add_arrow,
    chosen_neurons,
    joined_with_gaps,
    mark_points,
    new_grid,
    state_label,
    with_legend,
)
from .findings import Findings
from .integrator import Integrator


def portrait_figure(found: Findings, neurons: Neurons = None) -> Figure:
    """Draw the phase portrait: a line for one neuron, a plane with nullclines for two, and else projections.

    Args:
        neurons: Project onto each pair of these; by default three, with those in a loop first.
    """
    n, shown = found.network.neurons, chosen_neurons(found, neurons, 3)
    if n == 1:
        return _phase_line(found)
    if len(shown) < 2:
        raise InputError("neurons", "a projection needs two different ones; give at least two")
    pairs = list(combinations(shown, 2))
    figure, panels = new_grid(len(pairs))
    orbits = [*found.cycles, *(each.orbit for each in found.attractors if isinstance(each, Aperiodic))]
    states = np.vstack(
        [*(each.state for each in found.equilibria), *(each.states for each in orbits)] or [np.zeros(n)]
    )
    low, high = _axis_limits(states, found)
    starts = np.random.default_rng(0).uniform(low, high, (12, n))
    integrator, duration = Integrator(found.equations), 12 * found.equations.time_constants.max()
    paths = [integrator.trace(start, duration, 1e-8)[1] for start in starts] if n > 2 else []
    for axes, pair in zip(panels, pairs, strict=True):
        style_axes(axes, *(state_label(found, i) for i in pair)).grid(False)
        if n == 2:
            _draw_plane(axes, found, low, high, pair)
        else:
            axes.plot(
                *joined_with_gaps(paths)[:, pair].T,
                color="#CFCFCF",
                linewidth=0.6,
                label="Paths from random starts",
            )
        for each in found.attractors:
            if isinstance(each, Aperiodic):
                path = each.orbit.states[:MAX_DRAWN_STEPS, pair]
                axes.plot(*path.T, color=PURPLE, linewidth=0.4, label=each.kind.capitalize())
        for cycle in found.cycles:
            line: dict[str, Any] = {
                "color": BLUE,
                "linestyle": "-" if cycle.stable else "--",
                "linewidth": 1.8,
            }
            axes.plot(*cycle.states[:, pair].T, label=f"{cycle.stability.capitalize()} cycle", **line)
            add_arrow(axes, cycle.states[:, pair], BLUE)
        mark_points(axes, ((each.kind, each.state[[*pair]]) for each in found.equilibria))
        axes.set(xlim=(low[pair[0]], high[pair[0]]), ylim=(low[pair[1]], high[pair[1]]))
    return with_legend(figure)


def _axis_limits(states: FloatArray, found: Findings) -> tuple[FloatArray, FloatArray]:
    """Return limits around some states, which also show a part of where the flow can go."""
    reach = np.abs(found.equations.weights).sum(0)
    margin = np.maximum(0.15 * np.ptp(states, axis=0), 0.2 * reach - np.ptp(states, axis=0) / 2).clip(0.2)
    return states.min(0) - margin, states.max(0) + margin


def _draw_plane(
    axes: Axes, found: Findings, low: FloatArray, high: FloatArray, pair: tuple[int, int]
) -> None:
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 300).T, indexing="ij" if pair[0] else "xy"), -1)
    (x, y), slopes = np.moveaxis(grid[..., pair], -1, 0), found.equations.slopes(grid)
    ways = (slopes / (high - low))[10::20, 10::20][..., pair]
    ways = np.moveaxis(
        ways / np.linalg.norm(ways, axis=-1, keepdims=True).clip(1e-300) * (high - low)[[*pair]], -1, 0
    )
    arrows: dict[str, Any] = {
        "angles": "xy",
        "scale_units": "xy",
        "scale": 25,
        "pivot": "mid",
        "width": 0.003,
    }
    axes.quiver(x[10::20, 10::20], y[10::20, 10::20], *ways, color="#BDBDBD", **arrows)
    for i, (colour, dashes) in enumerate([(VERMILION, "-"), (GREEN, "-.")]):
        if slopes[..., i].min() < 0 < slopes[..., i].max():
            axes.contour(x, y, slopes[..., i], [0], colors=colour, linewidths=1.2, linestyles=dashes)
        axes.plot(
            [],
            [],
            color=colour,
            linestyle=dashes,
            linewidth=1.2,
            label=f"Nullcline of {found.network.units[i].label}",
        )


def _phase_line(found: Findings) -> Figure:
    figure, (axes,) = new_grid(1)
    ends = found.equations.steady_states(np.array([[0.0], [1.0]]))
    low, high = _axis_limits(ends, found)
    states = np.linspace(low, high, 500)
    style_axes(axes, state_label(found, 0), "Its rate of change").axhline(0, color=GREY, linewidth=0.8)
    axes.plot(states, found.equations.slopes(states), color=BLUE)
    mark_points(axes, ((each.kind, (each.state[0], 0)) for each in found.equilibria))
    return with_legend(figure)
