"""What the figures of a circuit share: panels, legends, axis labels, curves and markers."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...core.arrays import FloatArray
from ...core.errors import InputError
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
)
from .findings import Findings
from .orbits import Orbit
from .sensitivity import sensor_name

WIDE = 9.6
MAX_DRAWN_STEPS = 20_000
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
# By the first word of a kind.
_LABELS = dict(zip(("stable", "saddle", "unstable", "non", "fold", "Hopf", "branch"), _POINTS, strict=True))
_BRANCHES: dict[str, dict[str, Any]] = {
    "Stable equilibria": {"color": INK, "linewidth": 1.6},
    "Unstable equilibria": {"color": GREY, "linewidth": 1.2, "linestyle": "--"},
}


def parameter_label(parameter: str, found: Findings) -> str:
    """Return a parameter's name in words, for an axis."""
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


def chosen_neurons(found: Findings, neurons: Sequence[int] | None, most: int) -> list[int]:
    """Return the indices of the neurons that the user has numbered or, by default, of the first few."""
    if neurons is None:
        every = range(found.network.neurons)
        living = [i for i in every if not found.network.is_silenced(i)]
        return (living if len(living) > 1 else [*every])[:most]
    if not np.size(neurons):
        raise InputError("neurons", "give at least one, numbered from 1")
    return list(dict.fromkeys(map(found.checked_neuron, np.ravel(neurons).tolist())))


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
