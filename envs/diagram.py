"""The Matplotlib diagram of a network: its neurons on a ring, and arrows for its weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch

from ..core.arrays import FloatArray, as_floats
from ..core.errors import InputError
from .embodied import BIASES, GAINS, TIME_CONSTANTS, Network
from .rendering.style import BLUE, INK, VERMILION, add_legend, new_figure, whole_numbers

# With more nodes than these, the weights go unwritten, and then arrows give way to a matrix.
_MOST_NUMBERED, _MOST_ON_RING = 4, 10
_BEND = 0.14


def genome_figure(task: Any, genome: Any) -> Figure:
    """Draw the circuit of a task's genome."""
    genes = as_floats(genome, "genome")
    if genes.shape != (task.genes,):
        raise InputError("genome", f"give {task.genes} numbers, not shape {genes.shape}")
    return network_figure(task.embodied(genes, 0).network)


def network_figure(network: Network) -> Figure:
    """Draw a circuit's neurons with their parameters, its sensors, and its connections."""
    figure, n = new_figure(6, 4.6), network.neurons
    axes, sensors = figure.add_subplot(), [name.replace("observation_", "obs. ") for name in network.sensors]
    if len(network.weights) > _MOST_ON_RING:
        colours = LinearSegmentedColormap.from_list("weights", [VERMILION, "white", BLUE])
        extent = (0.5, n + 0.5, len(network.weights) + 0.5, 0.5)
        image = axes.imshow(network.weights, cmap=colours, norm=CenteredNorm(), extent=extent, aspect="auto")
        figure.colorbar(image, label="Weight")
        axes.set(
            xlabel="To neuron", ylabel="From neuron" + ", and below the line from sensor" * bool(sensors)
        )
        axes.axhline(n + 0.5, color=INK, linewidth=1)
        whole_numbers(axes.xaxis)
        whole_numbers(axes.yaxis)
        axes.yaxis.set_major_formatter(lambda row, _: f"{row - n * (row > n):.0f}")
        return figure
    places = draw_connections(axes, network.weights, sensors, numbered=len(network.weights) <= _MOST_NUMBERED)
    for i, (x, y) in enumerate(places[:n]):
        time_constant, bias, gain = network.table[[TIME_CONSTANTS, BIASES, GAINS], i]
        values = f"τ {time_constant:.3g}, θ {bias:.3g}" + f", gain {gain:.3g}" * bool(gain != 1)
        lines = [*network.roles[i : i + 1], "lesioned" if network.is_silenced(i) else _signed(values)]
        side = "left" if x > 0.35 else "right" if x < -0.35 else "center"
        level = "center" if abs(y) < 0.6 else "bottom" if y > 0 else "top"
        axes.text(1.52 * x, 1.52 * y, "\n".join(lines), ha=side, va=level, fontsize=9)
    low, high = 1.5 * places.min(0), 1.5 * places.max(0)
    axes.set(xlim=(min(low[0], -1) - 1, max(high[0], 1) + 1), ylim=(min(low[1], 0) - 0.35, high[1] + 0.35))
    add_legend(figure)
    return figure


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
    axes.plot([], [], color=BLUE, label="Positive weight")
    axes.plot([], [], color=VERMILION, label="Negative weight")
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
    axes.set_axis_off()
    return places


def _signed(text: str) -> str:
    return text.replace("-", "−")
