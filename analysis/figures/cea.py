"""Figures of the Continual Evolution Algorithm: its probability functions, its population and its network."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ...envs.oscillator.spec import OscillatorSpec
from ...optimizers.cea.spec import CeaSpec
from ...searches.result import Result
from ...searches.run import Algorithm, Task
from ...searches.spec import SearchSpec
from .style import BLUE, GREY, INK, VERMILION, add_legend, line_style, new_figure, style_axes, whole_numbers

SURFACE_POINTS = 41
MAX_DRAWN_NEURONS = 40
# Each function's title, and the names of its two arguments.
_SURFACES = {
    "death": ("Raw death probability, DP*", "Age", "Fitness"),
    "reproduction": ("Raw reproduction probability, RP*", "Age", "Fitness"),
    "death_balance": ("Death probability, DP", "Relative population size", "DP*"),
    "reproduction_balance": ("Reproduction probability, RP", "Relative population size", "RP*"),
}


def surfaces_figure(algorithm: Algorithm = "cea") -> Figure:
    """Map the four probability functions of a CEA, given as a name, a dict with `kind` or a spec."""
    spec = SearchSpec.parse({"algorithm": algorithm}).algorithm
    if not isinstance(spec, CeaSpec):
        raise InputError("algorithm", f"'{spec.kind}' has no probability functions; use a 'cea' search")
    figure = new_figure(7.0, 5.4)
    x, y = np.meshgrid(*2 * [np.linspace(0, 1, SURFACE_POINTS)])
    for axes, (name, function) in zip(
        figure.subplots(2, 2).flat, spec.functions()._asdict().items(), strict=True
    ):
        title, xlabel, ylabel = _SURFACES[name]
        # Point by point, because the user's own functions take single numbers.
        chances = np.vectorize(function, otypes=[float])(x, y).clip(0, 1)
        surface = axes.contourf(x, y, chances, levels=np.linspace(0, chances.max() or 1, 21), cmap="viridis")
        style_axes(axes, xlabel, ylabel).set_title(title, fontsize=10)
        axes.grid(False)
        figure.colorbar(surface, ticks=MaxNLocator(5)).ax.tick_params(labelsize=9)
    return figure


def population_figure(result: Result) -> Figure:
    """Plot a CEA search's population size, births and deaths, ages and fitness by generation."""
    history = result.history
    if not history or "births" not in history[0].details:
        raise InputError("algorithm", "this search has no births and deaths to draw; use a 'cea' search")

    def detail(name: str) -> list[float]:
        return [each.details.get(name, np.nan) for each in history]

    panels: dict[str, dict[str, ArrayLike]] = {
        "Individuals": {
            "Population": [each.population_size for each in history],
            "Births": detail("births"),
            "Deaths": detail("deaths"),
        },
        "Age (generations)": {"Oldest": detail("max_age"), "Mean": detail("mean_age")},
        "Fitness": {
            "Best so far": [each.best_fitness for each in history],
            "Mean": [each.mean_fitness for each in history],
        },
    }
    figure = new_figure(6.4, 5.6)
    for axes, (ylabel, lines) in zip(figure.subplots(len(panels), sharex=True), panels.items(), strict=True):
        for index, (label, values) in enumerate(lines.items()):
            axes.plot([each.index for each in history], values, label=label, **line_style(index))
        style_axes(axes, ylabel=ylabel).legend(
            loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9
        )
    axes.set_xlabel("Generation")
    whole_numbers(axes.xaxis)
    figure.align_ylabels()
    return figure


def network_figure(genome: ArrayLike, task: Task = "oscillator") -> Figure:
    """Draw an oscillator genome's connections, beside its output and the target."""
    spec = SearchSpec.parse({"task": task}).task
    if not isinstance(spec, OscillatorSpec):
        raise InputError("task", f"this draws the oscillator's networks, not those of '{spec.kind}'")
    if spec.neurons > MAX_DRAWN_NEURONS:
        raise InputError(
            "task.neurons", f"more than {MAX_DRAWN_NEURONS} cannot be read; draw a smaller network"
        )
    genes = as_floats(genome, "genome")
    if genes.shape != (spec.genes,) or not np.isfinite(genes).all():
        raise InputError("genome", f"give {spec.genes} finite numbers, for {spec.neurons} neurons")
    figure = new_figure(7.2, 4.0)
    diagram, trace = figure.subplots(1, 2, width_ratios=(5, 4))
    _draw_connections(diagram, genes.reshape(spec.neurons, -1))

    run = spec.describe(genes)
    steps = np.arange(1, len(run["target"]) + 1)
    trace.step(steps, run["target"], where="mid", color=GREY, label="Target")
    trace.plot(steps, run["outputs"], color=INK, marker="." if len(steps) < 60 else "", label="Output")
    style_axes(trace, "Step", "Output of neuron 1").set_title(f"RMSE {run['rmse']:.3g}", fontsize=10)
    whole_numbers(trace.xaxis)
    add_legend(figure)
    return figure


def _draw_connections(axes: Axes, weights: FloatArray) -> None:
    """Draw the neurons and the constant input on a ring. A connection's width shows its strength."""
    neurons, nodes = weights.shape
    angles = np.pi / 2 - 2 * np.pi * np.arange(nodes) / nodes
    places = np.c_[np.cos(angles), np.sin(angles)]
    radius = min(0.16, 1.6 / nodes)
    discs = [
        Circle(place, radius, facecolor="#E8E8E8" if node == neurons else "white", edgecolor=INK, zorder=3)
        for node, place in enumerate(places)
    ]
    discs[0].set_linewidth(2.5)
    for node, disc in enumerate(discs):
        axes.add_patch(disc)
        name = "bias" if node == neurons else str(node + 1)
        axes.annotate(name, places[node], ha="center", va="center", fontsize=max(4, 50 * radius), zorder=4)
    for target, source in zip(*weights.nonzero(), strict=True):
        weight = weights[target, source]
        style = {
            "color": BLUE if weight > 0 else VERMILION,
            "linewidth": 0.4 + 2.2 * abs(weight) / np.abs(weights).max(),
        }
        if source == target:
            axes.add_patch(Circle(places[source] * (1 + 1.3 * radius), 0.7 * radius, fill=False, **style))
        else:
            ends = {"patchA": discs[source], "patchB": discs[target], "connectionstyle": "arc3,rad=0.12"}
            axes.add_patch(
                FancyArrowPatch(
                    places[source], places[target], arrowstyle="-|>", mutation_scale=9, **ends, **style
                )
            )
    axes.plot([], [], color=BLUE, label="Positive weight")
    axes.plot([], [], color=VERMILION, label="Negative weight")
    axes.set(xlim=(-1.4, 1.4), ylim=(-1.35, 1.4), aspect="equal")
    axes.set_title(f"{np.count_nonzero(weights)} of {weights.size} connections", fontsize=10)
    axes.set_axis_off()
