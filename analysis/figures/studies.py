"""Figures of a study: survival curves, distributions, sweeps, and the points of each group of searches."""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...envs.rendering.style import (
    BLUE,
    INK,
    add_legend,
    line_style,
    new_axes,
    new_figure,
    plain,
    style_axes,
    whole_numbers,
)
from ...searches.studies.table import Value
from ..estimates import Estimate, mean
from ..groups import Group, Tables, find_field, heading, left_out, split_into_groups
from ..rank_tests import rank_test
from ..statistics import Measure

MAX_LINES = 24
MAX_GROUPS = 200
DISTRIBUTION_BINS = 50
# An axis turns logarithmic when its greatest value is this many times its least.
LOG_SPAN = 20
_BEYOND = "median lies above this"
_NAME_LETTERS = 40


def survival_figure(tables: Tables, measure: Measure | str | None = None, *, fit: bool = False) -> Figure:
    """Plot the share of searches yet to arrive, with 95% bands. Two lines also get a rank test.

    Args:
        tables: A study's table, or several by name.
        measure: By default, generations to the target if there is one, or else to the breakthrough.
        fit: Add the paper's exponential fit to each line.
    """
    groups = _timed_groups(tables, measure)
    figure, axes = new_axes(groups[0].quantity.label, "Searches yet to arrive")
    for index, group in enumerate(groups):
        times = group.durations
        curve, style = times.curve, line_style(index)
        axes.step(curve.times, curve.waiting, where="post", label=_with_median(group), **style)
        axes.fill_between(
            curve.times, curve.low, curve.high, step="post", color=style["color"], alpha=0.18, linewidth=0
        )
        if fit and (found := times.exponential_fit()):
            span = np.linspace(0, found.until, 100)
            label = f"Fit: {found.initial:.3g} exp(−{found.rate:.3g} t), r² = {found.r_squared:.3f}"
            axes.plot(span, found(span), color=INK, linewidth=0.8, linestyle=style["linestyle"], label=label)
    _add_test(axes, groups)
    whole_numbers(axes.xaxis)
    axes.set(xlim=(0, None), ylim=(0, 1.02))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    add_legend(figure)
    return figure


def distribution_figure(tables: Tables, measure: Measure | str | None = None, *, fit: bool = False) -> Figure:
    """Plot the share of searches that arrive in each generation. The arguments are `survival_figure`'s.

    The shares come from the survival curve, so searches that stopped early do not bend them.
    """
    groups = _timed_groups(tables, measure)
    unit = "evaluation" if groups[0].quantity.time is Measure.EVALUATIONS else "generation"
    figure, axes = new_axes(groups[0].quantity.label, f"Share of searches per {unit}")
    last = max(group.values[group.arrived].max(initial=1) for group in groups)
    bins = min(DISTRIBUTION_BINS, 2 * math.isqrt(min(len(group.values) for group in groups)) + 1)
    edges = np.unique(np.linspace(0, last + 1, bins + 1).round())
    for index, group in enumerate(groups):
        times = group.durations
        waiting = times.curve.waiting[times.curve.index_at(edges - 1)]
        style = line_style(index)
        shares = -np.diff(waiting) / np.diff(edges)
        axes.stairs(shares, edges, linewidth=1.4, label=_with_median(group), **style)
        if fit and (found := times.exponential_fit()):
            span = np.linspace(0, last, 200)
            label = f"Exponential fit, p = {found.rate:.3g}"
            density = found.rate * found(span)
            axes.plot(span, density, color=INK, linewidth=0.8, linestyle=style["linestyle"], label=label)
    axes.set(xlim=(0, edges[-1]), ylim=(0, None))
    whole_numbers(axes.xaxis)
    add_legend(figure)
    return figure


def sweep_figure(
    tables: Tables,
    measure: Measure | str | None = None,
    *,
    over: str | None = None,
    means: bool = False,
    by: str | Iterable[str] | None = None,
) -> Figure:
    """Plot a median and its 95% interval against one field of the grid, with a line for each of the rest.

    Args:
        tables: A study's table, or several by name. One that lacks the field is drawn as a level line.
        measure: Any column of numbers, or a `Measure`. By default, the first that the study has of
            time to the target, to the breakthrough, or best fitness.
        over: The field. By default, the one with the most values.
        means: Plot means, not medians. A time has none, since it may be censored.
        by: The columns whose values make a point, `over` among them. By default, all the grid's.
    """
    groups = split_into_groups(tables, measure, by)
    quantity = groups[0].quantity
    if means and quantity.time:
        raise InputError(
            "means", f"times may be censored, and then have no mean; use '{Measure.BEST_FITNESS}'"
        )
    over = _swept_field(groups, over)
    means = means and not groups[0].is_share

    def estimate(group: Group) -> Estimate:
        return mean(group.values) if means else group.estimate

    figure, axes = new_axes(
        plain(heading(over.rpartition(".")[2])),
        f"{plain(quantity.label)}\n({'mean' if means else _middle(groups)}, 95% interval)",
    )
    lines: dict[str, list[Group]] = {}
    for group in groups:
        lines.setdefault(plain(group.name_without(over)), []).append(group)
    _check_lines(len(lines))
    values = list(dict.fromkeys(group.settings[over] for group in groups if over in group.settings))
    places = _place_values(axes, values)
    every_value = np.concatenate([group.values for group in groups])
    joined, heights = _all_numbers(values), []
    for index, (name, line) in enumerate(lines.items()):
        if over in line[0].settings:
            # Side by side within a category, so that one interval does not hide another.
            shift = 0 if joined else 0.5 * ((index + 0.5) / len(lines) - 0.5)
            points = {places[group.settings[over]] + shift: estimate(group) for group in line}
            _draw_points(axes, dict(sorted(points.items())), every_value, name, index, joined=joined)
            heights += [min(point.value, point.limit) for point in points.values()]
        else:
            _draw_level(axes, estimate(line[0]), name, index)
    if quantity.time and _spans_decades(heights):
        axes.set_yscale("log")
        axes.yaxis.set(major_formatter=FuncFormatter(_in_full), minor_formatter=NullFormatter())
    else:
        _set_ticks(axes.yaxis, groups)
    infeasible, gaps = sum(group.infeasible for group in groups), left_out(groups)
    notes = [
        f"Ranked last: {infeasible:,} infeasible" if infeasible else "",
        gaps and f"Searches left out: {gaps}",
    ]
    axes.set_title(". ".join(filter(None, notes)), loc="right", fontsize=9)
    add_legend(figure)
    return figure


def groups_figure(
    tables: Tables, measure: str | None = None, *, by: str | Iterable[str] | None = None
) -> Figure:
    """Plot each search as a point, beside its group's median and 95% interval. Two groups also get a test.

    The arguments are those of `evowalk.compare`.
    """
    groups = split_into_groups(tables, measure, by)
    if len(groups) > MAX_GROUPS:
        raise InputError("by", f"{len(groups):,} groups are too many to read; group by fewer fields")
    names = [f"{_wrapped(group.name or 'All searches', _NAME_LETTERS)}\n{_counts(group)}" for group in groups]
    figure = new_figure(6.4, 1.3 + len(groups) * (0.3 + 0.14 * max(name.count("\n") for name in names)))
    axes = style_axes(figure.add_subplot(), plain(groups[0].quantity.label))
    values = np.concatenate([group.values for group in groups])
    arrived = np.concatenate([group.arrived for group in groups])
    places = np.repeat(np.arange(len(groups)), [len(group.values) for group in groups])
    rows = places + np.random.default_rng(0).uniform(-0.3, 0.06, len(places))
    dots: dict[str, Any] = {"ls": "", "color": BLUE, "ms": 4, "rasterized": len(values) > 10_000}
    axes.plot(values[arrived], rows[arrived], marker="o", alpha=0.55, mew=0, label="One search", **dots)
    if not arrived.all():
        axes.plot(values[~arrived], rows[~arrived], marker=">", mfc="none", label="Stopped short", **dots)
    _mark_at_edge(axes, values, rows, "Infeasible", axis="x", marker="x", color=BLUE, ms=4)
    middle, low, high, limit = np.array([astuple(group.estimate) for group in groups]).T
    below = np.arange(len(groups), dtype=float) + 0.22
    axes.hlines(below, *_interval_ends(low, high, limit, values), color=INK, linewidth=1.2)
    label = f"{_middle(groups).capitalize()}, with 95% interval"
    axes.plot(middle, below, "D", color=INK, markersize=4, label=label)
    _mark_at_edge(
        axes, np.where(np.isinf(limit), middle, 0), below, None, axis="x", marker="D", color=INK, ms=4
    )
    if (beyond := (middle == math.inf) & np.isfinite(limit)).any():
        axes.plot(limit[beyond], below[beyond], ">", color=INK, markersize=5, label="Median lies beyond")
    axes.set_yticks(range(len(groups)), map(plain, names), fontsize=8)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.grid(False, axis="y")
    _set_ticks(axes.xaxis, groups)
    _add_test(axes, groups)
    add_legend(figure)
    return figure


def _add_test(axes: Axes, groups: list[Group]) -> None:
    if len(groups) == 2:
        test, p_value = rank_test(*groups)
        name, comma, pairs = test.partition(",")
        text = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
        if not math.isnan(p_value):
            axes.set_title(f"{name[0].upper()}{name[1:]} test{comma}{pairs}: {text}", loc="right", fontsize=9)


def _set_ticks(axis: Axis, groups: list[Group]) -> None:
    if groups[0].is_share:
        axis.set_major_formatter(PercentFormatter(1))
    else:
        whole_numbers(axis, np.concatenate([group.values for group in groups]))


def _draw_points(
    axes: Axes, points: dict[float, Estimate], values: FloatArray, name: str, index: int, *, joined: bool
) -> None:
    style = line_style(index)
    if not joined:
        style["linestyle"] = ""
    x = np.array(list(points))
    value, low, high, limit = np.array([astuple(point) for point in points.values()]).T
    axes.plot(x, value, marker="o", markersize=4, label=name or None, **style)
    reached = np.isfinite(value)
    ends = _interval_ends(low, high, limit, values)[:, reached]
    axes.vlines(x[reached], *ends, color=style["color"], linewidth=1)
    # The caps tell apart intervals that overlap.
    axes.scatter(np.tile(x[reached], 2), ends.ravel(), marker="_", color=style["color"], linewidth=1)
    unlimited = np.where(np.isinf(limit), value, 0)
    _mark_at_edge(axes, unlimited, x, "infeasible", axis="y", marker="x", color=style["color"])
    if (beyond := (value == math.inf) & np.isfinite(limit)).any():
        label = None if _BEYOND in axes.get_legend_handles_labels()[1] else _BEYOND
        axes.plot(x[beyond], limit[beyond], "^", color=style["color"], markerfacecolor="white", label=label)


def _interval_ends(low: FloatArray, high: FloatArray, limit: FloatArray, values: FloatArray) -> FloatArray:
    """An interval that is open on one side runs to where the searches stopped, or to the farthest value."""
    ends, finite = np.array([low, np.minimum(high, limit)]), values[np.isfinite(values)]
    if np.isinf(values).any() and finite.size:
        return np.where(
            np.isinf(ends).all(axis=0), np.nan, np.nan_to_num(ends, posinf=finite.max(), neginf=finite.min())
        )
    return ends


def _mark_at_edge(
    axes: Axes, values: FloatArray, places: FloatArray, label: str | None, axis: str, **style: Any
) -> None:
    """Mark each infinite value at that end of its axis."""
    if (is_infinite := np.isinf(values)).any():
        label = None if label in axes.get_legend_handles_labels()[1] else label
        edges, places = (values[is_infinite] > 0).astype(float), places[is_infinite]
        points = (edges, places) if axis == "x" else (places, edges)
        transform = axes.get_yaxis_transform() if axis == "x" else axes.get_xaxis_transform()
        axes.plot(*points, ls="", transform=transform, clip_on=False, label=label, **style)


def _draw_level(axes: Axes, level: Estimate, name: str, index: int) -> None:
    style = line_style(index)
    if math.isfinite(level.value):
        axes.axhline(level.value, label=name, **style)
    elif math.isinf(level.value):
        axes.plot([], [], label=f"{name}: {level}", **style)
    if math.isfinite(level.high - level.low):
        axes.axhspan(level.low, level.high, color=style["color"], alpha=0.15, linewidth=0)


def _place_values(axes: Axes, values: list[Value]) -> dict[Value, float]:
    """Return where each of a field's values lies on the x axis, and set that axis up."""
    if not _all_numbers(values):
        letters = max(8, 66 // len(values))
        axes.set_xticks(range(len(values)), [plain(_wrapped(value, letters)) for value in values])
        axes.set_xlim(-0.5, len(values) - 0.5)
        return {value: place for place, value in enumerate(values)}
    places = {value: float(str(value)) for value in values}
    if _spans_decades(list(places.values())):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter(FuncFormatter(_in_full))
    else:
        whole_numbers(axes.xaxis, list(places.values()))
    return places


def _wrapped(name: Value, letters: int) -> str:
    """Break a name such as `ga(elites=2)` between its parts."""
    return textwrap.fill(re.sub(r"(?<=\w)\(", " (", str(name)), letters, break_long_words=False)


def _in_full(tick: float, _: object) -> str:
    return f"{tick:,.12g}"


def _all_numbers(values: Sequence[Value]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _spans_decades(values: Sequence[float]) -> bool:
    return 0 < LOG_SPAN * min(values) <= max(values)


def _swept_field(groups: list[Group], over: str | None) -> str:
    values: dict[str, set[Value]] = {}
    for group in groups:
        for field, value in group.settings.items():
            values.setdefault(field, set()).add(value)
    if not values:
        raise InputError("table", "a sweep needs a study with a grid; try a survival curve")
    return (
        max(values, key=lambda field: len(values[field]))
        if over is None
        else find_field(over, values, "over")
    )


def _check_lines(count: int) -> None:
    if count > MAX_LINES:
        raise InputError("table", f"{count} lines are too many to read; plot groups, or fewer cells")


def _timed_groups(tables: Tables, measure: Measure | str | None) -> list[Group]:
    groups = split_into_groups(tables, measure)
    if not groups[0].quantity.time:
        raise InputError("measure", "this figure needs a time; set a target_fitness, or plot a sweep")
    _check_lines(len(groups))
    return groups


def _middle(groups: list[Group]) -> str:
    return "share" if groups[0].is_share else "median"


def _with_median(group: Group) -> str:
    return f"{plain(group.name) or 'All searches'}: median {group.estimate}, {_counts(group)}"


def _counts(group: Group) -> str:
    gaps = left_out([group])
    infeasible = f", {group.infeasible:,} infeasible" if group.infeasible else ""
    return f"n = {len(group.values):,}{infeasible}" + (f" (and {gaps})" if gaps else "")
