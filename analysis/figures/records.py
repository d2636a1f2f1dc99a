"""Figures of the Dataset that `evowalk.record` returns: its paths overlaid, and maps over its conditions."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize, to_rgba_array
from matplotlib.figure import Figure
from numpy.typing import NDArray
from pandas import DataFrame, Index, Series, factorize
from xarray import DataArray, Dataset

from ...core.errors import InputError
from ...envs.rendering.style import (
    BLUE,
    COLOURS,
    HOLLOW_MARKER,
    add_legend,
    new_figure,
    plain,
    style_axes,
    whole_numbers,
)
from ..record import record
from ..traces import Variable, by_episode, conditions, find, is_number, own_dims, signals

MAX_ROWS, MAX_COLUMNS, MAX_PANELS, MAX_PATHS = 16, 6, 24, 20_000
_DEFAULT_ROWS, _MAP_COLUMNS, _MAX_TICKS = 4, 3, 20
# With more trials, a report thins the time.
_FULL_PATHS = 100


def paths_figure(
    data: Dataset,
    variable: Variable | None = None,
    *,
    against: Variable = "time",
    color: Variable | None = None,
    panels: str | None = None,
) -> Figure:
    """Overlay a trace's path in every episode.

    Args:
        data: What `evowalk.record` returned.
        variable: A trace's name, or an array such as `data.x - data.offset`. Each of its signals, such as
            a neuron, gets a row. By default, the body's first four that differ between the episodes.
        against: The trace on the x axis.
        color: A condition, score or measure. By default, the condition with the fewest values.
        panels: A condition, each of whose values gets a column.
    """
    if variable is None:
        trace, rows = _default_rows(data)
    else:
        rows = _rows(trace := find(data, variable, "variable", trace=True))
    x = find(data, against, "against", trace=True)
    if own_dims(x) or not x.sizes.items() <= trace.sizes.items():
        raise InputError("against", f"give one signal, with the episodes and times of {trace.name}")
    xs = signals(x.broadcast_like(trace[dict.fromkeys(own_dims(trace), 0)]))[1][..., 0]
    columns = _columns(data, panels, trace)
    for field, count, most in (("variable", len(rows), MAX_ROWS), ("data", len(xs), MAX_PATHS)):
        if count > most:
            raise InputError(field, f"{count:,} are too many to draw; choose {most:,} or fewer with sel")

    figure = new_figure(3.4 + 2.6 * len(columns), max(3.8, 1 + 1.3 * len(rows)))
    grid = figure.subplots(len(rows), len(columns), sharex=True, sharey="row", squeeze=False)
    if color is None:
        choices = sorted(conditions(data), key=lambda name: len(_levels(data[name])))
        color = next((name for name in choices if name != panels), None)
    colours = _colours(figure, data, color, trace, len(xs))
    # In the data's own order, the last condition would cover the others.
    order = np.random.default_rng(0).permutation(len(xs))
    for row, (label, ys) in zip(grid, rows, strict=True):
        for axes, chosen in zip(row, columns.values(), strict=True):
            shown = order[chosen[order]]
            look = {"linewidths": np.clip(7 / len(shown) ** 0.5, 0.3, 1.3), "rasterized": len(shown) > 500}
            paths = list(np.stack([xs[shown], ys[shown]], axis=-1))
            axes.add_collection(LineCollection(paths, colors=colours[shown], alpha=0.85, **look))
            style_axes(axes, label_of(x.name), label).autoscale_view()
            axes.label_outer()
    for axes, title in zip(grid[0], columns, strict=True):
        axes.set_title(title, fontsize=10)
    figure.align_ylabels()
    return figure


def map_figure(
    data: Dataset,
    measure: Variable = "fitness",
    *,
    axes: Sequence[str] | None = None,
    panels: str | None = None,
) -> Figure:
    """Colour a score or a measure over two conditions, and mark those that the winner was trained on.

    Args:
        data: What `evowalk.record` returned.
        measure: The name of a score or a measure, or an array without time.
        axes: The conditions or other coordinates on the x and the y axis.
            By default, the two conditions with the most values. A cell is the mean over any others,
            and the colour bar says so.
        panels: A condition, each of whose values gets a map.
    """
    values = find(data, measure, "measure", trace=False)
    if not is_number(values) and values.dtype != bool:
        raise InputError("measure", f"give a score or a measure; {values.name} holds no numbers")
    names = dict.fromkeys([*conditions(data), *(axes or ()), *filter(None, [panels])])
    known = [name for name in names if name in values.coords and values[name].ndim]
    across, up = _map_axes(values, known, axes, panels)
    table = DataFrame({name: values[name].variable.set_dims(values.sizes).values.ravel() for name in known})
    numbers = Series(values.values.ravel(), dtype=float)
    xs, ys = _levels(values[across]), _levels(values[up])
    parts = {level: table[panels] == level for level in _levels(values[panels])} if panels else {}
    if len(parts) > MAX_PANELS:
        raise InputError("panels", f"{panels} has {len(parts)} values; choose {MAX_PANELS} or fewer with sel")
    places = [ys.get_indexer(table[up]), xs.get_indexer(table[across])]
    maps = {}
    for level, chosen in (parts or {None: slice(None)}).items():
        groups = numbers[chosen].groupby([each[chosen] for each in places])
        maps[level] = groups.mean().where(
            groups.count() == groups.size()
        )  # A missing value empties its cell.

    columns = min(len(maps), _MAP_COLUMNS)
    rows = -(-len(maps) // columns)
    figure = new_figure(3.2 + 2.6 * columns, 1.2 + rows * min(2.8, 0.4 + 0.45 * len(ys)))
    scale = Normalize()
    scale.autoscale(np.ma.masked_invalid(np.concatenate(list(maps.values()))))
    fixed = {str(name): each.item() for name, each in values.coords.items() if not each.ndim}
    for number, (level, cells) in enumerate(maps.items()):
        panel = style_axes(figure.add_subplot(rows, columns, number + 1), label_of(across), label_of(up))
        _colour_cells(panel, cells, xs, ys, scale)
        here = fixed | ({panels: level} if panels else {})
        _mark_trained(panel, data, {across: xs, up: ys}, here)
        panel.set_title(_title(panels, level), fontsize=10)
        panel.set_ylabel("" if number % columns else label_of(up))
    label = label_of(values.name)
    if table.duplicated([across, up, *filter(None, [panels])]).any():
        others = [name for name in known if name not in (across, up, panels)] or ["trials"]
        label += f",\nmean over {plain(', '.join(others))}"
    figure.colorbar(ScalarMappable(scale, "viridis"), ax=figure.axes, label=label).ax.tick_params(labelsize=9)
    marked = [line for each in figure.axes for line in each.lines]
    if marked:
        marked[0].set_label("trained on")
    add_legend(figure)
    return figure


def trial_figures(source: Any, /, **options: Any) -> dict[str, Figure]:
    """Return a report's figures of a winner in all its trials, by caption. It takes what `record` does."""
    scores = record(source, traces=False, **options)
    figures, trials = {}, scores.sizes.get("trial", 1)
    if 1 < trials <= MAX_PATHS:
        data = record(source, every=-(-trials // _FULL_PATHS), **options)
        figures[f"The body in each of the {trials:,} trials."] = paths_figure(data)
    if len(conditions(scores)) > 1:
        figures["The fitness in each trial."] = map_figure(scores.assign_attrs(trained="[]"))
    return figures


def label_of(name: object) -> str:
    """Return a variable's name as an axis's label."""
    return plain(name).replace("_", " ")


def _default_rows(data: Dataset) -> tuple[DataArray, list[tuple[str, NDArray[Any]]]]:
    """Return the first few signals that change, of the body if it was recorded, and one of their traces."""
    find(data, "time", "data", trace=True)
    traces = [each for each in data.data_vars.values() if "time" in each.dims]
    traces = [each for each in traces if each.attrs.get("role") == "body"] or traces[:1]
    rows = [row for trace in traces for row in _rows(trace)]
    moving = [row for row in rows if _differs(row[1], axis=1)]
    differing = [row for row in moving if _differs(row[1], axis=0)]
    return traces[0], (differing or moving or rows)[:_DEFAULT_ROWS]


def _differs(values: NDArray[Any], axis: int) -> bool:
    return bool((np.fmax.reduce(values, axis) > np.fmin.reduce(values, axis)).any())


def _rows(trace: DataArray) -> list[tuple[str, NDArray[Any]]]:
    names, values = signals(trace)
    heading = f"{label_of(trace.name)}\n" if own_dims(trace) else ""
    return [(heading + label_of(name), values[..., index]) for index, name in enumerate(names)]


def _columns(data: Dataset, panels: str | None, trace: DataArray) -> dict[str, NDArray[np.bool_]]:
    """Return which episodes each column shows, by its title."""
    condition = DataArray(0) if panels is None else find(data, panels, "panels", trace=False)
    values, levels = by_episode(condition, trace, "panels"), _levels(condition)
    if len(levels) > MAX_COLUMNS:
        raise InputError(
            "panels", f"{panels} has {len(levels)} values; choose {MAX_COLUMNS} or fewer with sel"
        )
    return {_title(panels, level): values == level for level in levels}


def _colours(figure: Figure, data: Dataset, color: Variable | None, trace: DataArray, count: int) -> Any:
    """Return each episode's colour, and give the figure their key."""
    if color is None:
        return to_rgba_array([BLUE] * count)
    condition = find(data, color, "color", trace=False)
    values, levels = by_episode(condition, trace, "color"), _levels(condition)
    if is_number(values) and (len(levels) > 3 or levels.hasnans):
        scale = ScalarMappable(cmap=colormaps["viridis"].with_extremes(bad="grey"))
        colours = scale.to_rgba(np.ma.masked_invalid(values))
        figure.colorbar(scale, ax=figure.axes, label=label_of(condition.name)).ax.tick_params(labelsize=9)
        return colours
    few = len(levels) <= len(COLOURS)
    palette = to_rgba_array(COLOURS) if few else colormaps["turbo"](np.linspace(0, 1, len(levels)))
    for level, colour in zip(levels, palette, strict=False):
        figure.axes[0].plot([], color=colour, label=_text(level))
    add_legend(figure, label_of(condition.name))
    return palette[levels.get_indexer(values)]


def _map_axes(
    values: DataArray, known: list[str], axes: Sequence[str] | None, panels: str | None
) -> list[str]:
    if panels is not None and panels not in known:
        raise InputError("panels", f"give one of the conditions {', '.join(known)}, not {panels!r}")
    free = [name for name in known if name != panels]
    if len(free) < 2:
        raise InputError(
            "data", f"a map needs two conditions, and {values.name} has {len(free)}; record over two"
        )
    if axes is None:
        return sorted(free, key=lambda name: (name == "winner", -len(_levels(values[name]))))[:2]
    if len(axes) != 2 or len(set(axes) & set(free)) != 2:
        raise InputError("axes", f"give two of {', '.join(free)}")
    return list(axes)


def _levels(condition: DataArray) -> Any:
    """Return a condition's distinct values: numbers in rising order, and categories as they come."""
    values = condition.values.ravel()
    return Index(np.unique(values) if is_number(values) else factorize(values)[1])


def _colour_cells(axes: Axes, cells: Any, xs: Any, ys: Any, scale: Normalize) -> None:
    """Colour the cells, which are indexed by row and column. Conditions that fill no grid are squares."""
    rows, columns = (cells.index.get_level_values(level) for level in (0, 1))
    edges = _edges(axes.xaxis, xs), _edges(axes.yaxis, ys)
    look: dict[str, Any] = {"norm": scale, "cmap": "viridis", "rasterized": True}
    axes.grid(False)
    if 2 * len(cells) > len(xs) * len(ys):
        image = np.full((len(ys), len(xs)), np.nan)
        image[rows, columns] = cells
        axes.pcolormesh(*edges, np.ma.masked_invalid(image), **look)
    else:
        x, y = (each[at] if is_number(each) else at for each, at in ((xs, columns), (ys, rows)))
        axes.scatter(x, y, np.clip(20_000 / len(cells), 4, 150), cells, marker="s", linewidths=0, **look)


def _edges(axis: Any, levels: Any) -> NDArray[Any]:
    """Return the borders of the cells along an axis, and name its categories."""
    if not is_number(levels):
        every = -(-len(levels) // _MAX_TICKS)
        slant = {"rotation": 30, "ha": "right"} if axis.axis_name == "x" and len(levels) > 3 else {}
        axis.set_ticks(range(0, len(levels), every), map(_text, levels[::every]), **slant)
        return np.arange(len(levels) + 1) - 0.5
    centres = levels.to_numpy(float)
    if not np.isfinite(centres).all():
        raise InputError("axes", "a condition on an axis must be finite; choose its values with sel")
    if len(centres) <= 4:
        axis.set_ticks(centres, map(_text, centres))
    else:
        whole_numbers(axis, centres)
    halves = np.diff(centres) / 2 if len(centres) > 1 else np.array([0.5])
    return np.append(centres - np.append(halves[0], halves)[: len(centres)], centres[-1] + halves[-1])


def _mark_trained(axes: Axes, data: Dataset, levels: dict[str, Any], fixed: dict[str, Any]) -> None:
    """Mark the trained conditions that lie on this map, which is cut at the values in `fixed`."""
    points = set()
    for trial in json.loads(data.attrs.get("trained", "[]")):
        if all(trial.get(name, value) == value for name, value in fixed.items()):
            points.add(tuple(_position(trial.get(name), each) for name, each in levels.items()))
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    if inside := sorted((x, y) for x, y in points if left <= x <= right and bottom <= y <= top):
        size = np.clip(40 / len(inside) ** 0.5, 1, 4.5)  # Many marks must not hide the map.
        axes.plot(*zip(*inside, strict=True), marker="o", markersize=size, mew=size / 5, **HOLLOW_MARKER)
        axes.set(xlim=(left, right), ylim=(bottom, top))


def _position(value: Any, levels: Any) -> float:
    if is_number(levels):
        return value if isinstance(value, int | float) else np.nan
    return levels.get_loc(value) if value in list(levels) else np.nan


def _title(name: str | None, level: Any) -> str:
    return f"{label_of(name)} = {_text(level)}" if name else ""


def _text(level: Any) -> str:
    return f"{level:zg}".replace("-", "−") if isinstance(level, float) else plain(level)
