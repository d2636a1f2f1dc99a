"""Figures of the Continual Evolution Algorithm: its probability functions, its population and its network."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...core.problem import task_from
from ...envs.rendering.style import (
    line_style,
    new_figure,
    style_axes,
    whole_numbers,
)
from ...envs.winner import winner_of
from ...optimizers.cea.spec import CeaSpec
from ...searches.result import Result
from ...searches.run import Algorithm, Task
from ...searches.spec import SearchSpec

SURFACE_POINTS = 41
# Each function's title, and the names of its two arguments.
_SURFACES = {
    "death": ("Raw death probability, DP*", "Age", "Fitness"),
    "reproduction": ("Raw reproduction probability, RP*", "Age", "Fitness"),
    "death_balance": ("Death probability, DP", "Relative population size", "DP*"),
    "reproduction_balance": ("Reproduction probability, RP", "Relative population size", "RP*"),
}


def surfaces_figure(algorithm: Result | Algorithm = "cea") -> Figure:
    """Map a CEA's four probability functions, given as its result, a name, a dict with `kind` or a spec."""
    algorithm = algorithm.spec.algorithm if isinstance(algorithm, Result) else algorithm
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
        probabilities = np.vectorize(function, otypes=[float])(x, y).clip(0, 1)
        surface = axes.contourf(
            x, y, probabilities, levels=np.linspace(0, probabilities.max() or 1, 21), cmap="viridis"
        )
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
    for counted in figure.axes[:2]:
        whole_numbers(counted.yaxis)
    axes.set_xlabel("Generation")
    whole_numbers(axes.xaxis)
    figure.align_ylabels()
    return figure


def network_figure(genome: Result | ArrayLike, task: Task | None = None) -> Figure:
    """Draw the network of a genome or a result's winner, if its task has a method `network_figure`."""
    genome, own = winner_of(genome)
    spec = task_from(task or own or "oscillator")
    if not hasattr(spec, "network_figure"):
        raise InputError(
            "task", f"'{spec.kind}' draws no networks; use a walker, an oscillator, a model or a gym task"
        )
    return spec.network_figure(genome)
