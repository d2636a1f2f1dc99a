"""What the figures of a circuit share: panels, legends, axis labels, curves and markers."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...envs.network_table import WEIGHTS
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
)
from .findings import Findings
from .orbits import Orbit
from .sensitivity import sensor_name

Neurons: TypeAlias = Sequence[int | str] | None

WIDE = 9.6
MAX_DRAWN_STEPS = 20_000
_IN_BODY: dict[str, Any] = {
    "color": ORANGE,
    "linewidth": 1.8,
    "label": "In the body",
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
# By the first word of a kind.
_LABELS = dict(zip(("stable", "saddle", "unstable", "non", "fold", "Hopf", "branch"), _POINTS, strict=True))
_BRANCHES: dict[str, dict[str, Any]] = {
    "Stable equilibria": {"color": INK, "linewidth": 1.6},
    "Unstable equilibria": {"color": GREY, "linewidth": 1.2, "linestyle": "--"},
}


def parameter_label(parameter: str, found: Findings) -> str:
    """Return a parameter's name in words, for an axis."""
    network = found.body.network
    labels = {each.name: each.label for each in network.units}
    if parameter in labels:
        return f"Output of {labels[parameter]}"
    if parameter in network.sensors:
        return f"Reading of {sensor_name(parameter)}"
    if parameter not in network.places:
        return "Factor of modulation" if parameter == "modulation" else f"Input to {labels[parameter[6:]]}"
    row, column = (each[network.places[parameter]] for each in network.parameters[-2:])
    count, target = len(network.tied(parameter)), network.units[column]
    tied = f" [{count} tied]" * (count > 1)
    if row < WEIGHTS:
        return f"{('Time constant', 'Bias', 'Gain')[row]} of {target.label}{tied}"
    source = [*network.names, *map(sensor_name, network.sensors)][row - WEIGHTS]
    link = parameter.rpartition(f"_{target.name}_link_")[2] * (f"_{target.name}_link_" in parameter)
    return f"Weight from {source} to {target.name}{f', link {link}' * bool(link)}{tied}".replace("_", " ")


def state_label(found: Findings, neuron: int) -> str:
    """Return the label of an axis that shows a neuron's state."""
    return f"State of {found.network.units[neuron].label}"


def new_grid(count: int, columns: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure with this many panels, in rows."""
    columns = 2 if (count, columns) == (4, 3) else columns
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


def chosen_neurons(found: Findings, neurons: Neurons, most: int) -> list[int]:
    """Return the indices of the neurons that the user has given or, by default, of a few recurrent ones."""
    if neurons is None:
        every = found.recurrent_first
        living = [i for i in every if not found.network.is_silenced(i)]
        return sorted((living if len(living) > 1 else every)[:most])
    if not np.size(neurons):
        raise InputError("neurons", "give at least one, by its name or its number from 1")
    return list(dict.fromkeys(map(found.checked_neuron, np.array(neurons, object).ravel())))


def joined_with_gaps(parts: Any) -> FloatArray:
    """Join paths with gaps between them, so that they are drawn as one line."""
    gap = np.full((1, *np.shape(parts[0])[1:]), np.nan)
    return np.concatenate([each for part in parts for each in (part, gap)])


def mark_points(axes: Axes, points: Iterable[tuple[str, Any]]) -> None:
    """Mark equilibria or bifurcations, each given as its kind and its place."""
    places: dict[str, list[Any]] = {label: [] for label in _POINTS}
    for kind, place in points:
        places[_LABELS[re.split("[ -]", kind)[0]]].append(place)
    for label, at in places.items():
        if at:
            style: dict[str, Any] = {"markersize": 7 if len(at) < 40 else 4, "zorder": 4, **_POINTS[label]}
            axes.plot(*np.transpose(at), linestyle="", color=INK, label=label, **style)


def draw_branch(axes: Axes, x: FloatArray, y: FloatArray, is_stable: Any) -> None:
    """Draw a curve of equilibria, dashed where they are unstable."""
    is_near_unstable = np.convolve(~is_stable & np.isfinite(x), [1, 1, 1], "same") > 0
    for (label, style), is_shown in zip(_BRANCHES.items(), (is_stable, is_near_unstable), strict=True):
        if is_shown.any():
            axes.plot(x, np.where(is_shown, y, np.nan), label=label, **style)


def draw_orbit(axes: Axes, orbit: Orbit, x: FloatArray, y: FloatArray, is_in_body: bool) -> None:
    """Draw a view of an orbit with its direction, or a dot if it is at rest."""
    style = _IN_BODY if is_in_body else _IN_BODY | {"color": BLUE, "label": "Continuous equations"}
    is_still = max(np.ptp(x), np.ptp(y)) < 1e-3
    width = {} if orbit.period else {"linewidth": 0.6}
    axes.plot(x, y, marker="o" if is_still else "", markevery=[-1], **style | width)
    if not is_still:
        add_arrow(axes, np.column_stack([x, y]), style["color"])


def add_arrow(axes: Axes, path: FloatArray, colour: str) -> None:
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
