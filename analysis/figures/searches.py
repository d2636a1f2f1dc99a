"""Figures of single searches: best fitness, lineage, succession and the spread of fitness."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...envs.rendering.style import (
    BLUE,
    COLOURS,
    GREY,
    VERMILION,
    add_legend,
    line_style,
    new_axes,
    plain,
    whole_numbers,
)
from ...searches.curves import curves_figure
from ...searches.result import Result
from ..lineage import RELATIONS, Lineage, Succession, fitness_by_phase, succession
from ..rerun import Finished

Results: TypeAlias = Result | Iterable[Result]

# More links than this make a slow, solid blot.
MAX_LINKS = 1_000_000
HISTOGRAM_BINS = 60


def history_figure(results: Results | Mapping[str, Result]) -> Figure:
    """Plot best fitness by generation, with each breakthrough marked. A mapping names the lines."""
    if isinstance(results, Mapping):
        return curves_figure(list(zip(results, _listed(results.values()), strict=True)))
    return curves_figure([(f"Seed {each.seed}", each) for each in _listed(results)])


def lineage_figure(result: Result, generations: tuple[int, int] | None = None) -> Figure:
    """Draw a line from each parent's fitness to each child's, and trace the line that led to the winner.

    Args:
        result: A search. If it ran without `record_lineage`, it is run again.
        generations: The first and last generation to show. By default, all.
    """
    lineage = Lineage.of(result := _with_lineage(*_listed([result])))
    end = len(lineage.fitness) - 1
    first, last = generations or (0, end)
    last = min(last, end)
    if not 0 <= first < last:
        raise InputError("generations", f"give a first and a later last generation, from 0 to {end}")
    shown = range(first + 1, last + 1)
    links = sum(int((lineage.parents[generation] >= 0).sum()) for generation in shown)
    if not links:
        raise InputError("algorithm", f"'{result.spec.algorithm.kind}' has no parents to draw; try 'ga'")
    if links > MAX_LINKS:
        raise InputError("generations", f"{links:,} links are too many to see; choose fewer generations")

    figure, axes = new_axes("Generation", "Fitness")
    segments = np.concatenate([_links(lineage, generation) for generation in shown])
    # As a picture: tens of thousands of vector lines would choke a PDF viewer.
    axes.add_collection(
        LineCollection(list(segments), colors=BLUE, linewidths=0.35, alpha=0.4, rasterized=True)
    )
    axes.plot([], [], color=BLUE, linewidth=0.6, label="Parent to child")
    line = [(g, lineage.fitness[g][row]) for g, row in lineage.winning_line() if first <= g <= last]
    axes.plot(*np.reshape(line, (-1, 2)).T, color=VERMILION, linewidth=1.5, label="Winning line")
    if result.breakthrough_generation is not None and first <= result.breakthrough_generation <= last:
        axes.axvline(result.breakthrough_generation, color=GREY, linestyle="--", label="Breakthrough")
    axes.autoscale_view()
    axes.set_xlim(first, last)
    whole_numbers(axes.xaxis)
    add_legend(figure)
    return figure


def relatives_figure(successions: Results | Succession | Mapping[str, Results | Succession]) -> Figure:
    """Show how the individuals that replaced the elite were related to it. A mapping names the groups."""
    groups = successions if isinstance(successions, Mapping) else {"Searches": successions}
    named = {
        name: each if isinstance(each, Succession) else succession(map(_with_lineage, _listed(each)))
        for name, each in groups.items()
    }
    if not any(each.relations for each in named.values()):
        raise InputError("result", "no elite was replaced after a breakthrough; use longer or more searches")
    figure, axes = new_axes("Share of replacements of the elite", "")
    height = 0.8 / len(named)
    for index, (name, found) in enumerate(named.items()):
        total = found.relations.total()
        bars = axes.barh(
            np.arange(len(RELATIONS)) + (index + 0.5) * height - 0.4,
            [found.relations[relation] / max(total, 1) for relation in RELATIONS],
            height,
            color=COLOURS[index % len(COLOURS)],
            label=f"{plain(name)} ({total:,} replacements)",
        )
        axes.bar_label(bars, fmt="{:.0%}", padding=3, fontsize=8)
    axes.set_yticks(range(len(RELATIONS)), [relation.capitalize() for relation in RELATIONS])
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.grid(False, axis="y")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    add_legend(figure)
    return figure


def histogram_figure(samples: Results | Mapping[str, Result | ArrayLike]) -> Figure:
    """Plot the spread of individuals' fitness in each phase of searches, or in each named search or sample.

    Values that are not finite are left out.
    """
    if not isinstance(samples, Mapping):
        phases = fitness_by_phase(map(_with_lineage, _listed(samples)))
        names = {1: "Phase I" if 2 in phases else "All generations", 2: "Phase II"}
        samples = {names[phase]: fitness for phase, fitness in phases.items()}
    arrays = {name: _fitnesses(sample) for name, sample in samples.items()}
    finite = {name: values[np.isfinite(values)] for name, values in arrays.items()}
    if not finite or not all(len(values) for values in finite.values()):
        raise InputError("samples", "give at least one sample, each with a finite fitness")
    figure, axes = new_axes("Fitness", "Share of individuals")
    edges = np.histogram_bin_edges(np.concatenate(list(finite.values())), HISTOGRAM_BINS)
    for index, (name, values) in enumerate(finite.items()):
        shares = np.histogram(values, edges)[0] / len(values)
        label = f"{plain(name)} (n = {len(values):,})"
        axes.stairs(shares, edges, linewidth=1.4, label=label, **line_style(index))
    axes.set_yscale("log")
    add_legend(figure)
    return figure


def _listed(results: Any) -> list[Result]:
    listed = list(results) if isinstance(results, Iterable) else [results]
    if not listed or not all(isinstance(each, Result) for each in listed):
        raise InputError(
            "result", "give one or more of what search, Result.load or minimize(...).search returns"
        )
    return listed


def _with_lineage(result: Result) -> Result:
    """Return the search with its lineage. A function of the user's, which may be costly, is not run again."""
    if (
        (result.history and result.history[0].parents is not None)
        or result.spec.task.needs.caller
        or any(result.spec.python_only_fields())
    ):
        return result
    logging.getLogger("evowalk").warning("This search ran without record_lineage, so it is run again.")
    return Finished.of_result(result).result(lineage=True)


def _fitnesses(sample: Result | ArrayLike) -> np.ndarray:
    if isinstance(sample, Result):
        return np.concatenate(Lineage.of(_with_lineage(sample)).fitness)
    return np.asarray(sample, dtype=float).ravel()


def _links(lineage: Lineage, generation: int) -> np.ndarray:
    """Return `(links, 2, 2)`: the (generation, fitness) of each parent and of its child."""
    parents = lineage.parents[generation]
    born = parents >= 0
    fitness = np.c_[lineage.fitness[generation - 1][parents[born]], lineage.fitness[generation][born]]
    links = np.stack([np.broadcast_to((generation - 1, generation), fitness.shape), fitness], axis=-1)
    return links[np.isfinite(fitness).all(axis=1)]
