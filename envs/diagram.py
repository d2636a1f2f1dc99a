"""The Matplotlib diagram of a network: its neurons on a ring or in layers, and arrows for its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from ..core.arrays import FloatArray, IntArray, as_floats
from ..core.errors import InputError
from .network_table import BIASES, GAINS, TIME_CONSTANTS, NetworkTable
from .rendering.style import BLUE, INK, VERMILION, add_legend, new_figure, whole_numbers

# With more nodes than these, the weights go unwritten, and then arrows give way to a matrix.
_MOST_NUMBERED, _MOST_ON_RING = 4, 10
_BEND = 0.14
# In layers: the widest that has its parameters written, that shows one more copy, and that is shown whole.
_MOST_WITH_VALUES, _MOST_WITH_COPIES, _MOST_IN_ROW = 8, 12, 32
_MOST_ARROWS, _ROW_INCHES = 250, 1.35


def genome_figure(task: Any, genome: Any) -> Figure:
    """Draw the circuit of a task's genome."""
    genes = as_floats(genome, "genome")
    if genes.shape != (task.genes,):
        raise InputError("genome", f"give {task.genes} numbers, not shape {genes.shape}")
    return network_figure(task.embodied(genes, 0).network)


def network_figure(network: NetworkTable) -> Figure:
    """Draw a network's neurons with their parameters, its sensors, and its connections."""
    if len({(each.layer, each.copy) for each in network.units}) > 1:
        return _layers_figure(network)
    return _ring_figure(network) if len(network.weights) <= _MOST_ON_RING else _matrix_figure(network)


def _rows_of(network: NetworkTable) -> dict[str, IntArray]:
    """Return the nodes of the sensors and of each layer, with a row for each copy."""
    layers, copies = np.array([each.layer for each in network.units]), max(network.units[-1].copy, 1)
    rows = {"observation": np.arange(network.neurons, len(network.weights))} if network.sensors else {}
    rows |= {name: np.flatnonzero(layers == name) for name in dict.fromkeys(layers.tolist())}
    return {name: nodes.reshape(copies, -1) for name, nodes in rows.items()}


def _values(network: NetworkTable, i: int) -> list[str]:
    time_constant, bias, gain = network.table[[TIME_CONSTANTS, BIASES, GAINS], i]
    values = [f"τ {time_constant:.3g}"] * bool(time_constant) + [f"θ {bias:.3g}"]
    values += [f"gain {gain:.3g}"] * bool(gain != 1)
    return [network.units[i].treatment] if network.is_silenced(i) else [*map(_signed, values)]


def _ring_figure(network: NetworkTable) -> Figure:
    figure = new_figure(6, 4.6)
    axes, sensors = figure.add_subplot(), [name.replace("observation_", "obs. ") for name in network.sensors]
    places = draw_connections(axes, network.weights, sensors, numbered=len(network.weights) <= _MOST_NUMBERED)
    for i, (x, y) in enumerate(places[: network.neurons]):
        text = f"{network.roles[i]}\n{', '.join(_values(network, i))}".strip()
        side = "left" if x > 0.35 else "right" if x < -0.35 else "center"
        level = "center" if abs(y) < 0.6 else "bottom" if y > 0 else "top"
        axes.text(1.52 * x, 1.52 * y, text, ha=side, va=level, fontsize=9)
    low, high = 1.5 * places.min(0), 1.5 * places.max(0)
    axes.set(xlim=(min(low[0], -1) - 1, max(high[0], 1) + 1), ylim=(min(low[1], 0) - 0.35, high[1] + 0.35))
    add_legend(figure)
    return figure


def _matrix_figure(network: NetworkTable) -> Figure:
    figure, n, nodes = new_figure(6, 4.6), network.neurons, len(network.weights)
    axes, colours = figure.add_subplot(), LinearSegmentedColormap.from_list("", [VERMILION, "white", BLUE])
    extent = (0.5, n + 0.5, nodes + 0.5, 0.5)
    image = axes.imshow(network.weights, cmap=colours, norm=CenteredNorm(), extent=extent, aspect="auto")
    figure.colorbar(image, label="Weight")
    axes.set(xlabel="To neuron", ylabel="From neuron" + ", and below the line from sensor" * (nodes > n))
    axes.axhline(n + 0.5, color=INK, linewidth=1)
    whole_numbers(axes.xaxis)
    whole_numbers(axes.yaxis)
    axes.yaxis.set_major_formatter(lambda row, _: f"{row - n * (row > n):.0f}")
    return figure


def _layers_figure(network: NetworkTable) -> Figure:
    """Draw a row for each layer and a column for each copy. A unit of the axes is an inch."""
    rows = {
        name + f"\n{_MOST_IN_ROW} of {nodes.shape[1]:,}" * (nodes.shape[1] > _MOST_IN_ROW): nodes[
            :, :_MOST_IN_ROW
        ]
        for name, nodes in _rows_of(network).items()
    }
    copies, widest = len(next(iter(rows.values()))), max(each.shape[1] for each in rows.values())
    shown = min(copies, max(2, _MOST_WITH_COPIES // widest))
    slots = shown * widest + 0.6 * (shown - 1)
    pitch, has_values = min(1.05, 8 / slots), slots <= _MOST_WITH_VALUES
    places, radius = np.full((len(network.weights), 2), np.nan), min(0.15, 0.3 * pitch)
    left, right, top, bottom = (
        -1.35 - pitch / 2,
        max(slots * pitch, 3.6),
        0.75,
        0.55 - _ROW_INCHES * len(rows),
    )
    figure = new_figure(right - left, top - bottom + 0.5)
    axes = figure.add_subplot(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()
    for depth, (name, nodes) in enumerate(rows.items()):
        across = np.arange(size := nodes.shape[1]) - (size - 1) / 2
        across = (
            across * min(widest / size, max(1.6, 0.8 / pitch))
            + (widest - 1) / 2
            + (widest + 0.6) * np.c_[:shown]
        )
        places[nodes[:shown], 0], places[nodes[:shown], 1] = pitch * across, -_ROW_INCHES * depth
        _draw_layer(axes, network, name, nodes[:shown], places, radius, has_values)
    for copy in range(shown * (copies > 1)):
        name = f"copy {copy + 1}" + f" of {copies}" * (copy == shown - 1)
        axes.text(
            pitch * ((widest + 0.6) * copy + (widest - 1) / 2), top, name, ha="center", va="top", fontsize=9
        )
    _draw_between_layers(axes, network.weights, places, radius)
    add_legend(figure)
    return figure


def _draw_layer(
    axes: Axes,
    network: NetworkTable,
    name: str,
    nodes: IntArray,
    places: FloatArray,
    radius: float,
    has_values: bool,
) -> None:
    """Draw a row's nodes. Parameters that all of them share are written once, under the row's name."""
    neurons = [node for node in nodes.ravel().tolist() if node < network.neurons]
    values = {node: _values(network, node) for node in neurons}
    lines, shared = [name], []
    if neurons:
        shared = [each for each in values[neurons[0]] if all(each in own for own in values.values())]
        is_dynamic, activation = (
            network.table[TIME_CONSTANTS, neurons[0]],
            network.units[neurons[0]].activation,
        )
        lines += [f"CTRNN, {activation}" if is_dynamic else activation, *shared]
    axes.text(axes.get_xlim()[0], places[nodes[0, 0], 1], "\n".join(lines), va="center", fontsize=8.5)
    for place, node in enumerate(nodes.ravel().tolist()):
        (x, y), colour = (
            places[node],
            "white" if node in values and not network.is_silenced(node) else "#E8E8E8",
        )
        axes.add_patch(Circle((x, y), radius, facecolor=colour, edgecolor=INK, linewidth=0.8, zorder=3))
        if radius > 0.07:
            number = str(place % nodes.shape[1] + 1)
            axes.text(x, y, number, ha="center", va="center_baseline", fontsize=60 * radius)
        if has_values and node in values:
            own = [each.replace(" at ", "\nat ") for each in values[node] if each not in shared]
            text = "\n".join([network.roles[node], *own])
            ground = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.8}
            axes.text(x + 1.7 * radius, y, text.strip(), va="center", fontsize=6.5, bbox=ground)


def _draw_between_layers(axes: Axes, weights: FloatArray, places: FloatArray, radius: float) -> None:
    """Draw straight arrows to the next row, and bent ones elsewhere. Too many become faint, plain lines."""
    pairs = np.argwhere(weights)
    pairs = pairs[np.isfinite(places[pairs]).all((1, 2))]
    strengths = np.abs(weights) / (np.abs(weights).max() or 1)
    is_crowded, lines = len(pairs) > _MOST_ARROWS, []
    for source, target in sorted(pairs.tolist(), key=lambda pair: strengths[*pair]):
        start, end, strength = places[source], places[target], strengths[source, target]
        colour, (across, up) = BLUE if weights[source, target] > 0 else VERMILION, end - start
        style: dict[str, Any] = {"color": colour, "linewidth": (0.3 + 2 * strength) * min(1, 9 * radius)}
        is_straight = np.isclose(up, -_ROW_INCHES)
        if source == target:
            axes.add_patch(Circle(start - (1.3 * radius, 0), 0.8 * radius, fill=False, **style))
        elif is_crowded and is_straight:
            lines.append(((start, end), (colour, 0.15 + 0.6 * strength), style["linewidth"]))
        else:
            bend = (
                0 if is_straight else -0.12 if up else -min(0.55, 0.3 + 0.4 / abs(across), 1.1 / abs(across))
            )
            head = "-|>" if colour == BLUE else "-[,widthB=0.3,lengthB=0"
            ends: dict[str, Any] = {
                "shrinkA": 72 * radius,
                "shrinkB": 72 * radius + 1.5,
                "connectionstyle": f"arc3,rad={bend}",
            }
            arrow = FancyArrowPatch(
                start, end, arrowstyle=head, mutation_scale=3 + 40 * radius, **ends, **style
            )
            axes.add_artist(arrow)
    if lines:
        segments, colours, widths = zip(*lines, strict=True)
        axes.add_collection(LineCollection(segments, colors=colours, linewidths=widths))
    _explain_signs(axes)


def _explain_signs(axes: Axes) -> None:
    axes.plot([], [], color=BLUE, label="Positive weight")
    axes.plot([], [], color=VERMILION, label="Negative weight")


def draw_connections(
    axes: Axes, weights: FloatArray, inputs: Sequence[str], *, numbered: bool = False
) -> FloatArray:
    """Draw neurons and then inputs on a ring, and return their places. A line's width shows its strength.

    Args:
        weights: A row from each neuron, and then from each input.
        numbered: Write each weight on its line.
    """
    nodes, neurons = weights.shape
    angles = (np.pi if nodes == 2 else np.pi / 2) - 2 * np.pi * np.arange(nodes) / nodes
    places, radius = np.c_[np.cos(angles), np.sin(angles)], min(0.19, 1.6 / nodes)
    discs = [
        Circle(place, radius, facecolor="#E8E8E8" if node >= neurons else "white", edgecolor=INK, zorder=3)
        for node, place in enumerate(places)
    ]
    for node, name in enumerate([*map(str, range(1, neurons + 1)), *inputs]):
        axes.add_patch(discs[node])
        size = max(4, 55 * radius) * (1 if node < neurons else 0.7)
        axes.annotate(name, tuple(places[node]), ha="center", va="center", fontsize=size, zorder=4)
    for source, target in np.argwhere(weights):
        weight, start, end = weights[source, target], places[source], places[target]
        style: dict[str, Any] = {"linewidth": 0.4 + 2.2 * abs(weight) / np.abs(weights).max()}
        style |= {"color": BLUE} if weight > 0 else {"color": VERMILION}
        if source == target:
            axes.add_patch(Circle(start * (1 + 1.45 * radius), 0.95 * radius, fill=False, **style))
            spot = start * (1 + 1.65 * radius)
        else:
            ends = {"patchA": discs[source], "patchB": discs[target], "connectionstyle": f"arc3,rad={_BEND}"}
            head = "-|>" if weight > 0 else "-[,widthB=0.35,lengthB=0"
            axes.add_patch(FancyArrowPatch(start, end, arrowstyle=head, mutation_scale=12, **ends, **style))
            # A third of the way, since chords cross in the middle.
            spot = (2 * start + end) / 3 + 4 / 9 * _BEND * (end - start)[::-1] * (1, -1)
        if numbered:
            ground = {"facecolor": "white", "linewidth": 0, "pad": 0.6} if source != target else None
            text = _signed(f"{weight:.1f}" if 0.1 <= abs(weight) < 100 else f"{weight:.2g}")
            axes.annotate(text, tuple(spot), ha="center", va="center", fontsize=7.5, bbox=ground, zorder=2.5)
    _explain_signs(axes)
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
    axes.set_axis_off()
    return places


def _signed(text: str) -> str:
    return text.replace("-", "−")
