"""Figures of a study: survival curves, distributions and sweeps, with a line for each group of searches."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from ...core.errors import InputError
from ...envs.rendering.style import INK, add_legend, line_style, new_axes, plain
from ...searches.studies.table import StudyTable, Value
from ..estimates import Estimate, mean
from ..statistics import Measure, chosen_measure, durations, median_of
from ..survival import Durations, log_rank_p_value

# One table, whose grid names the lines, or several tables by name.
Tables: TypeAlias = StudyTable | Mapping[str, StudyTable]

MAX_LINES = 24
DISTRIBUTION_BINS = 50
# An axis turns logarithmic when its greatest value is this many times its least.
LOG_SPAN = 20
_BEYOND = "median lies above this"


def survival_figure(tables: Tables, measure: Measure | str | None = None, *, fit: bool = False) -> Figure:
    """Plot the share of searches yet to arrive, with 95% bands. Two lines also get a log-rank test.

    Args:
        tables: A study's table, or several by name.
        measure: By default, generations to the target if there is one, or else to the breakthrough.
        fit: Add the paper's exponential fit to each line.
    """
    measure, groups = _timed_groups(tables, measure)
    figure, axes = new_axes(measure.label, "Searches yet to arrive")
    for index, (name, times) in enumerate(groups.items()):
        curve, style = times.curve, line_style(index)
        axes.step(curve.times, curve.waiting, where="post", label=_with_median(name, times), **style)
        axes.fill_between(
            curve.times, curve.low, curve.high, step="post", color=style["color"], alpha=0.18, linewidth=0
        )
        if fit and (found := times.exponential_fit()):
            span = np.linspace(0, found.until, 100)
            label = f"Fit: {found.initial:.3g} exp(−{found.rate:.3g} t), r² = {found.r_squared:.3f}"
            axes.plot(span, found(span), color=INK, linewidth=0.8, linestyle=style["linestyle"], label=label)
    if len(groups) == 2 and not math.isnan(p_value := log_rank_p_value(*groups.values())):
        text = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        axes.set_title(f"Log-rank test: {text}", loc="right", fontsize=9)
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure)
    return figure


def distribution_figure(tables: Tables, measure: Measure | str | None = None, *, fit: bool = False) -> Figure:
    """Plot the share of searches that arrive in each generation. The arguments are `survival_figure`'s.

    The shares come from the survival curve, so searches that stopped early do not bend them.
    """
    measure, groups = _timed_groups(tables, measure)
    unit = "evaluation" if measure is Measure.EVALUATIONS else "generation"
    figure, axes = new_axes(measure.label, f"Share of searches per {unit}")
    last = max(times.times[times.arrived].max(initial=1) for times in groups.values())
    bins = min(DISTRIBUTION_BINS, 2 * math.isqrt(min(map(len, groups.values()))) + 1)
    edges = np.unique(np.linspace(0, last + 1, bins + 1).round())
    for index, (name, times) in enumerate(groups.items()):
        waiting = times.curve.waiting[times.curve.index_at(edges - 1)]
        style = line_style(index)
        shares = -np.diff(waiting) / np.diff(edges)
        axes.stairs(shares, edges, linewidth=1.4, label=_with_median(name, times), **style)
        if fit and (found := times.exponential_fit()):
            span = np.linspace(0, last, 200)
            label = f"Exponential fit, p = {found.rate:.3g}"
            density = found.rate * found(span)
            axes.plot(span, density, color=INK, linewidth=0.8, linestyle=style["linestyle"], label=label)
    axes.set(xlim=(0, edges[-1]), ylim=(0, None))
    add_legend(figure)
    return figure


def sweep_figure(
    tables: Tables, measure: Measure | str | None = None, *, over: str | None = None, means: bool = False
) -> Figure:
    """Plot a median and its 95% interval against one field of the grid, with a line for each of the rest.

    Args:
        tables: A study's table, or several by name. One that lacks the field is drawn as a level line.
        measure: By default the most telling one: time to the target, to the breakthrough, or best fitness.
        over: The field. By default, the one with the most values.
        means: Plot means, not medians. Only the best fitness has them: a censored time has none.
    """
    named = _named(tables)
    measure = chosen_measure(next(iter(named.values())), measure)
    if means and measure is not Measure.BEST_FITNESS:
        raise InputError(
            "means", f"times may be censored, and then have no mean; use '{Measure.BEST_FITNESS}'"
        )
    over = _swept_field(list(named.values()), over)

    def estimate(cell: StudyTable) -> Estimate:
        return mean(cell["best_fitness"]) if means else median_of(cell, measure)

    figure, axes = new_axes(
        plain(_field_name(over).capitalize()),
        f"{measure.label}\n({'mean' if means else 'median'}, 95% interval)",
    )
    lines = _groups(named, but=over)
    values = [key[0] for cells in named.values() if over in cells.grid_columns for key in cells.groups(over)]
    places = _place_values(axes, list(dict.fromkeys(values)))
    joined, heights = _all_numbers(values), []
    for index, (name, cells) in enumerate(lines.items()):
        if over in cells.grid_columns:
            # Side by side within a category, so that one interval does not hide another.
            shift = 0 if joined else 0.5 * ((index + 0.5) / len(lines) - 0.5)
            points = {places[value] + shift: estimate(cell) for (value,), cell in cells.groups(over).items()}
            _draw_points(axes, dict(sorted(points.items())), name, index, joined=joined)
            heights += [min(point.value, point.limit) for point in points.values()]
        else:
            _draw_level(axes, estimate(cells), name, index)
    if measure is not Measure.BEST_FITNESS and _spans_decades(heights):
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter=FuncFormatter(lambda y, _: f"{y:,g}"), minor_formatter=NullFormatter())
    add_legend(figure)
    return figure


def _draw_points(axes: Axes, points: dict[float, Estimate], name: str, index: int, *, joined: bool) -> None:
    style = line_style(index)
    if not joined:
        style["linestyle"] = ""
    x = np.array(list(points))
    value, low, high, limit = np.array([(p.value, p.low, p.high, p.limit) for p in points.values()]).T
    axes.plot(x, value, marker="o", markersize=4, label=name or None, **style)
    # An interval that is open above runs up to where the searches stopped.
    reached = np.isfinite(value)
    axes.vlines(x[reached], low[reached], np.minimum(high, limit)[reached], color=style["color"], linewidth=1)
    if (beyond := value == math.inf).any():
        label = None if _BEYOND in axes.get_legend_handles_labels()[1] else _BEYOND
        axes.plot(x[beyond], limit[beyond], "^", color=style["color"], markerfacecolor="white", label=label)


def _draw_level(axes: Axes, level: Estimate, name: str, index: int) -> None:
    style = line_style(index)
    if math.isfinite(level.value):
        axes.axhline(level.value, label=name, **style)
    if math.isfinite(level.high - level.low):
        axes.axhspan(level.low, level.high, color=style["color"], alpha=0.15, linewidth=0)


def _place_values(axes: Axes, values: list[Value]) -> dict[Value, float]:
    """Return where each of a field's values lies on the x axis, and set that axis up."""
    if not _all_numbers(values):
        axes.set_xticks(range(len(values)), [plain(value) for value in values])
        axes.set_xlim(-0.5, len(values) - 0.5)
        return {value: place for place, value in enumerate(values)}
    places = {value: float(str(value)) for value in values}
    if _spans_decades(list(places.values())):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,g}"))
    return places


def _all_numbers(values: Sequence[Value]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _spans_decades(values: Sequence[float]) -> bool:
    return 0 < LOG_SPAN * min(values) <= max(values)


def _swept_field(tables: list[StudyTable], over: str | None) -> str:
    sizes = {name: len(table.groups(name)) for table in tables for name in table.grid_columns}
    if not sizes:
        raise InputError("table", "a sweep needs a study with a grid; try a survival curve")
    if over is None:
        return max(sizes, key=sizes.__getitem__)
    matches = [name for name in sizes if over in (name, name.rpartition(".")[2])]
    if len(matches) != 1:
        raise InputError("over", f"give a field of the grid, not {over!r}; choose from {', '.join(sizes)}")
    return matches[0]


def _named(tables: Tables) -> Mapping[str, StudyTable]:
    named = {"": tables} if isinstance(tables, StudyTable) else tables
    if not named or any(len(table) == len(table.failed) for table in named.values()):
        raise InputError("table", "it holds no search that ran to its end; run the study first")
    return named


def _groups(named: Mapping[str, StudyTable], but: str = "") -> dict[str, StudyTable]:
    """Split the tables by every grid field but one, and name each part for a legend."""
    groups = {}
    for name, table in named.items():
        fields = [field for field in table.grid_columns if field != but]
        for values, cells in (table.groups(*fields) if fields else {(): table}).items():
            words = [_setting_name(*setting) for setting in zip(fields, values, strict=True)]
            groups[plain(", ".join(filter(None, [name, *words])))] = cells
    if len(groups) > MAX_LINES:
        raise InputError("table", f"{len(groups)} lines are too many to read; plot a sweep, or fewer cells")
    return groups


def _timed_groups(tables: Tables, measure: Measure | str | None) -> tuple[Measure, dict[str, Durations]]:
    named = _named(tables)
    for table in named.values():
        measure = chosen_measure(table, measure)
    if measure is None or measure == Measure.BEST_FITNESS:
        raise InputError("measure", "this figure needs a time; set a target_fitness, or plot a sweep")
    return Measure(measure), {name: durations(cell, measure) for name, cell in _groups(named).items()}


def _with_median(name: str, times: Durations) -> str:
    return f"{name or 'All searches'}: median {times.median()}, n = {len(times):,}"


def _field_name(field: str) -> str:
    return field.rpartition(".")[2].replace("_", " ")


def _setting_name(field: str, value: Value) -> str:
    return str(value) if field in ("task", "algorithm") else f"{_field_name(field)} {value}"
