"""Figures of a circuit's dynamics."""

import math
from collections.abc import Sequence
from itertools import combinations
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...envs.diagram import network_figure
from ...envs.embodied import WEIGHTS
from ...envs.rendering.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    VERMILION,
    add_legend,
    new_figure,
    style_axes,
)
from .attractors import Irregular
from .bifurcations import Bifurcation
from .cycles import Cycle
from .findings import Findings
from .flow import Flow
from .gait import sensor_name
from .orbits import STILL, Orbit

WIDE = 9.6
# Panels that a figure has unless its neurons are named.
MOST_PANELS = 6
_MOST_DRAWN_STEPS, _MOST_SWITCHES = 20_000, 24
_IN_BODY: dict[str, Any] = {
    "color": ORANGE,
    "linewidth": 1.8,
    "label": "Euler steps in the body",
    "zorder": 2.5,
}
_POINTS: dict[str, dict[str, Any]] = {
    "Stable equilibrium": {"marker": "o", "markerfacecolor": INK},
    "Saddle": {"marker": "X", "markerfacecolor": GREY, "markeredgewidth": 0.6},
    "Source": {"marker": "o", "markerfacecolor": "white"},
    "Non-hyperbolic equilibrium": {"marker": "D", "markerfacecolor": "white"},
    "Fold": {"marker": "s", "markerfacecolor": VERMILION},
    "Hopf point": {"marker": "o", "markerfacecolor": GREEN},
    "Branch point": {"marker": "^", "markerfacecolor": PURPLE},
}
_BRANCHES: dict[str, dict[str, Any]] = {
    "Stable equilibria": {"color": INK, "linewidth": 1.6},
    "Unstable equilibria": {"color": GREY, "linewidth": 1.2, "linestyle": "--"},
}


def circuit_figure(found: Findings) -> Figure:
    """Draw the circuit's diagram."""
    return network_figure(found.network)


def portrait_figure(found: Findings, neurons: Sequence[int] | None = None) -> Figure:
    """Draw the phase portrait: a line for one neuron, a plane with nullclines for two, and else projections.

    Args:
        neurons: Project onto each pair of these; by default the first three.
    """
    n, shown = found.network.neurons, _chosen(found, neurons, 3)
    if n == 1:
        return _phase_line(found)
    if len(shown) < 2:
        raise InputError("neurons", "a projection needs two different ones; give at least two")
    pairs = list(combinations(shown, 2))
    figure, panels = new_grid(len(pairs))
    orbits = [*found.cycles, *(each.orbit for each in found.attractors if isinstance(each, Irregular))]
    states = np.vstack(
        [*(each.state for each in found.equilibria), *(each.states for each in orbits)] or [np.zeros(n)]
    )
    low, high = _frame(states, found)
    starts = np.random.default_rng(0).uniform(low, high, (12, n))
    flow, duration = Flow(found.equations), 12 * found.equations.time_constants.max()
    paths = [flow.trace(start, duration, 1e-8)[1] for start in starts] if n > 2 else []
    for axes, pair in zip(panels, pairs, strict=True):
        style_axes(axes, *(f"State of neuron {i + 1}" for i in pair)).grid(False)
        if n == 2:
            _draw_plane(axes, found, low, high, pair)
        else:
            axes.plot(*_chained(paths)[:, pair].T, color="#CFCFCF", linewidth=0.6, label="Other paths")
        for each in found.attractors:
            if isinstance(each, Irregular):
                path = each.orbit.states[:_MOST_DRAWN_STEPS, pair]
                axes.plot(*path.T, color=PURPLE, linewidth=0.4, label=each.kind.capitalize())
        for cycle in found.cycles:
            line: dict[str, Any] = {
                "color": BLUE,
                "linestyle": "-" if cycle.stable else "--",
                "linewidth": 1.8,
            }
            axes.plot(*cycle.states[:, pair].T, label=f"{cycle.stability.capitalize()} cycle", **line)
            _add_arrow(axes, cycle.states[:, pair], BLUE)
        for label in list(_POINTS)[:4]:
            _mark(
                axes, label, [each.state[[*pair]] for each in found.equilibria if _label(each.kind) == label]
            )
        axes.set(xlim=(low[pair[0]], high[pair[0]]), ylim=(low[pair[1]], high[pair[1]]))
    return with_legend(figure)


def input_output_figure(found: Findings, neurons: Sequence[int] | None = None) -> Figure:
    """Draw each neuron's steady output against its input from all but itself, with its orbit on top."""
    shown, orbit = _chosen(found, neurons, MOST_PANELS), _lasting_motion(found)
    figure, panels = new_grid(len(shown), sharey=True)
    for axes, i in zip(panels, shown, strict=True):
        curve = found.input_output(i + 1)
        _draw_branch(axes, curve.inputs, curve.outputs, curve.stable)
        bend = curve.inputs[np.abs(curve.outputs - 0.5) < 0.48]
        felt = _synaptic_inputs(found, orbit, i)[-_MOST_DRAWN_STEPS:]
        _draw_orbit(axes, orbit, felt, orbit.outputs[-_MOST_DRAWN_STEPS:, i], orbit is found.orbit)
        low, high = np.percentile([*felt, *bend[np.abs(bend) < 1e3]], [0, 100])
        margin = 0.08 * (high - low) + 0.1
        style_axes(axes, f"Input to neuron {i + 1}", "Output" if axes in panels[::3] else "")
        axes.set(xlim=(low - margin, high + margin), ylim=(-0.05, 1.05))
        axes.set_title(_role(found, i), fontsize=10)
    return with_legend(figure, {"Stable equilibria": "Steady output", "Unstable equilibria": "Unstable"})


def switching_figure(found: Findings, cycle: Cycle | None = None) -> Figure:
    """Draw each neuron's output through one cycle, and number the switches.

    Args:
        cycle: One of `cycles`. By default it is the cycle in the body or, without one, what else lasts.
    """
    orbit, n = cycle or _lasting_motion(found), found.network.neurons
    times, outputs, switches = orbit.times - orbit.times[0], orbit.outputs, orbit.switches
    zero, lead = orbit.times[0], 0.04 * (orbit.period or 0)
    if orbit.period:
        # From a little before the first switch.
        zero = switches[0].time if switches else zero
        times = (orbit.times[:-1] - zero + lead) % orbit.period - lead
        times, outputs = np.sort(times), outputs[:-1][np.argsort(times)]
    elif len(switches) > _MOST_SWITCHES:
        times, outputs = (each[orbit.times < switches[_MOST_SWITCHES].time] for each in (times, outputs))
    figure = new_figure(6, 4.6 if n <= 12 else min(0.3 * n, 12))
    source = "Euler steps in the body" if orbit is found.orbit else "Continuous equations"
    axes = style_axes(figure.add_subplot(), "Time", "Output of each neuron, from 0 to 1")
    motion = "at rest" if orbit.size < STILL else "no exact cycle"
    axes.set_title(f"{source}: {f'period {orbit.period:.4g}' if orbit.period else motion}", fontsize=10)
    bases = -1.35 * np.arange(n)
    for base, output in zip(bases, outputs.T, strict=True):
        axes.fill_between(
            times, base, base + output, output > 0.5, color=BLUE, alpha=0.2, linewidth=0, label="On"
        )
        axes.plot(times, base + output, color=BLUE, linewidth=1.3)
    disc = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": INK, "linewidth": 0.6}
    for number, each in enumerate(switches if orbit.period and len(switches) <= _MOST_SWITCHES else [], 1):
        place = (each.time - zero + lead) % (orbit.period or 1) - lead, bases[each.neuron - 1] + 0.5
        axes.text(*place, str(number), ha="center", va="center", fontsize=8, bbox=disc)
    names = [f"{i + 1}\n{fill(_role(found, i), 10)}".strip() if n <= 6 else str(i + 1) for i in range(n)]
    axes.set_yticks(bases + 0.5, names)
    axes.set(xlim=(times[0], max(times[-1], times[0] + 1e-9)), ylim=(bases[-1] - 0.15, 1.15))
    axes.grid(False, axis="y")
    return with_legend(figure, {"On": "On: above ½"})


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
    diagram, shown = shown_bifurcation(found, parameter, low, high), _chosen(found, neurons, 3)
    name, value = diagram.parameter, found.parameters[diagram.parameter]
    orbit = found.orbit if name in (*found.network.sensors, "modulation") else None
    felt = orbit.inputs.get(name) if orbit else None
    figure, panels = new_grid(len(shown))
    for axes, i in zip(panels, shown, strict=True):
        style_axes(axes, spoken(name, found), f"State of neuron {i + 1}")
        if diagram.branches:
            values, states, unstable = map(_chained, zip(*diagram.branches, strict=True))
            _draw_branch(axes, values, states[:, i], unstable == 0)
        if orbit and felt is not None:
            _draw_orbit(axes, orbit, felt[-_MOST_DRAWN_STEPS:], orbit.states[-_MOST_DRAWN_STEPS:, i], True)
        else:
            ends = [(at, end(cycle.states[:, i])) for at, cycle in diagram.cycles for end in (min, max)]
            if ends:
                axes.plot(*np.transpose(ends), ".", color=BLUE, markersize=4, label="Stable cycle's extremes")
            if diagram.low <= value <= diagram.high:
                axes.axvline(value, color=ORANGE, linewidth=1.2, label="This circuit", zorder=1.8)
        for label in list(_POINTS)[4:]:
            chosen = [each for each in diagram.points if label.lower().startswith(each.kind.lower())]
            _mark(axes, label, [(each.value, each.state[i]) for each in chosen])
        bottom, top = axes.get_ylim()
        margin = max(0.0, 1 - (top - bottom)) / 2  # Or a state that hardly moves would seem to.
        axes.set(xlim=(diagram.low, diagram.high), ylim=(bottom - margin, top + margin))
    return with_legend(figure)


def shown_bifurcation(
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


def spoken(parameter: str, found: Findings) -> str:
    """Return a parameter's name as an axis would have it."""
    if parameter not in found.network.places:
        other = "Factor of modulation" if parameter == "modulation" else f"Input to neuron {parameter[6:]}"
        return f"Reading of {sensor_name(parameter)}" if parameter in found.network.sensors else other
    (row, column), n = found.network.places[parameter], found.network.neurons
    if row < WEIGHTS:
        return f"{('Time constant', 'Bias', 'Gain')[row]} of neuron {column + 1}"
    source = row - WEIGHTS + 1 if row < WEIGHTS + n else sensor_name(found.network.sensors[row - WEIGHTS - n])
    return f"Weight from {source} to {column + 1}"


def new_grid(count: int, columns: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure with this many panels, in rows."""
    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = new_figure(6, 4.6) if count == 1 else new_figure(WIDE, 0.5 + 2.7 * rows)
    panels = list(figure.subplots(rows, columns, squeeze=False, **options).flat)
    for axes in panels[count:]:
        axes.remove()
    for axes in panels[:count]:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, panels[:count]


def with_legend(figure: Figure, renamed: dict[str, str] | None = None) -> Figure:
    """Add a legend that has each label once."""
    seen = set()
    for axes in figure.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handle.set_label(None if label in seen else (renamed or {}).get(label, label))
            seen.add(label)
    add_legend(figure)
    return figure


def _role(found: Findings, i: int) -> str:
    return "lesioned" if found.network.is_silenced(i) else "".join(found.network.roles[i : i + 1])


def _chosen(found: Findings, neurons: Sequence[int] | None, most: int) -> list[int]:
    if neurons is None:
        every = range(found.network.neurons)
        living = [i for i in every if not found.network.is_silenced(i)]
        return (living if len(living) > 1 else [*every])[:most]
    if not np.size(neurons):
        raise InputError("neurons", "give at least one, numbered from 1")
    return list(dict.fromkeys(map(found.checked_neuron, np.ravel(neurons).tolist())))


def _label(kind: str) -> str:
    return list(_POINTS)[["sta", "sad", "uns", "non"].index(kind[:3])]


def _lasting_motion(found: Findings) -> Orbit:
    """Return the orbit in the body, unless it is unknown, or at rest while the equations have a cycle."""
    if found.orbit and (found.orbit.size > STILL or not found.cycles):
        return found.orbit
    if found.cycles:
        return found.cycles[0]
    if isinstance(end := found.attractor, Irregular):
        return end.orbit
    states = np.tile(end.state, (2, 1))  # type: ignore[union-attr]
    return Orbit(np.arange(2.0), states, found.equations.outputs(states))


def _synaptic_inputs(found: Findings, orbit: Orbit, i: int) -> FloatArray:
    """Return what a neuron gets from all but itself. Modulation of its own connection counts as input."""
    network, outputs = found.network, orbit.outputs
    read = {
        name: orbit.inputs.get(name, np.full(len(outputs), value)) for name, value in found.inputs.items()
    }
    total = np.column_stack([outputs, *map(read.get, network.sensors)]) @ network.weights[:, i]  # type: ignore[list-item]
    total += 0 if orbit is found.orbit else read[f"input_{i + 1}"]
    return read["modulation"] * total - found.equations.weights[i, i] * outputs[:, i]


def _frame(states: FloatArray, found: Findings) -> tuple[FloatArray, FloatArray]:
    """Return limits around some states, which also show a part of where the flow can go."""
    reach = np.abs(found.equations.weights).sum(0)
    margin = np.maximum(0.15 * np.ptp(states, axis=0), 0.2 * reach - np.ptp(states, axis=0) / 2).clip(0.2)
    return states.min(0) - margin, states.max(0) + margin


def _chained(parts: Any) -> FloatArray:
    """Join paths with gaps between them, so that they are drawn as one line."""
    gap = np.full((1, *np.shape(parts[0])[1:]), np.nan)
    return np.concatenate([each for part in parts for each in (part, gap)])


def _mark(axes: Axes, label: str, places: list[Any]) -> None:
    if places:
        style: dict[str, Any] = {"markersize": 7 if len(places) < 40 else 4, "zorder": 4, **_POINTS[label]}
        axes.plot(*np.transpose(places), linestyle="", color=INK, label=label, **style)


def _draw_branch(axes: Axes, x: FloatArray, y: FloatArray, is_stable: Any) -> None:
    is_near_unstable = np.convolve(~is_stable & np.isfinite(x), [1, 1, 1], "same") > 0
    for (label, style), is_shown in zip(_BRANCHES.items(), (is_stable, is_near_unstable), strict=True):
        if is_shown.any():
            axes.plot(x, np.where(is_shown, y, np.nan), label=label, **style)


def _draw_orbit(axes: Axes, orbit: Orbit, x: FloatArray, y: FloatArray, is_in_body: bool) -> None:
    style = _IN_BODY if is_in_body else _IN_BODY | {"color": BLUE, "label": "Continuous equations"}
    is_still = max(np.ptp(x), np.ptp(y)) < 1e-3
    width = {} if orbit.period else {"linewidth": 0.6}
    axes.plot(x, y, marker="o" if is_still else "", markevery=[-1], **style | width)
    if not is_still:
        _add_arrow(axes, np.column_stack([x, y]), style["color"])


def _add_arrow(axes: Axes, path: FloatArray, colour: str) -> None:
    """Show a path's direction, where it moves fast but does not jump."""
    speeds = np.abs(np.diff(path, axis=0) / np.ptp(path, axis=0).clip(1e-9)).sum(1)
    k = np.argsort(speeds)[int(0.95 * (len(speeds) - 1))]
    head = {
        "arrowstyle": "-|>",
        "color": colour,
        "mutation_scale": 16,
        "shrinkA": 0,
        "shrinkB": 0,
        "linewidth": 0,
    }
    axes.annotate("", tuple(path[k + 1]), tuple(path[k]), arrowprops=head, zorder=3)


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
        axes.plot([], [], color=colour, linestyle=dashes, linewidth=1.2, label=f"Nullcline of neuron {i + 1}")


def _phase_line(found: Findings) -> Figure:
    figure, (axes,) = new_grid(1)
    low, high = _frame(np.array([each.state for each in found.equilibria]), found)
    states = np.linspace(low, high, 500)
    style_axes(axes, "State of neuron 1", "Its rate of change").axhline(0, color=GREY, linewidth=0.8)
    axes.plot(states, found.equations.slopes(states), color=BLUE)
    for label in list(_POINTS)[:4]:
        _mark(axes, label, [(each.state[0], 0) for each in found.equilibria if _label(each.kind) == label])
    return with_legend(figure)
