"""Lays out line charts for the templates. Places are percentages, so a chart fits any screen."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray

_LARGEST = 1e300


@dataclass(frozen=True)
class Chart:
    """What is drawn.

    Attributes:
        lines: The SVG path of each line, by its name.
        x_ticks: The place and the text of each tick, like `y_ticks`.
        marks: The place and the name of each upright line.
        span: The values at the left and right edges.
    """

    title: str
    x_label: str
    lines: dict[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[float, str]]
    span: tuple[float, float]

    def place(self, x: float) -> float:
        """Return how far from the left edge a value lies."""
        return float(_placed(x, self.span))


def chart(
    title: str,
    x_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    marks: Iterable[tuple[float, str]] = (),
    *,
    log: bool = False,
) -> Chart:
    """Lay out named `(x, y)` lines. A value that is not finite leaves a gap.

    Args:
        log: Use a logarithmic scale, if the values are positive and span several powers of ten.
    """
    points = {name: np.array(line, dtype=float) for name, line in lines.items()}
    for _, y in points.values():
        y[np.abs(y) >= _LARGEST] = np.nan
    xs, ys = np.concatenate([np.empty((2, 0)), *points.values()], axis=1)
    ys = ys[np.isfinite(ys)]
    log = bool(log and (ys >= 0).all() and ys.any() and ys.max() > 1000 * ys[ys > 0].min())
    if log:
        least = ys[ys > 0].min()
        ys = np.log10(ys.clip(least))
        points = {name: np.array([x, np.log10(y.clip(least))]) for name, (x, y) in points.items()}
    across, up = _range(xs, 0), _range(ys, 0.06)
    x_ticks = _ticks(across, 5, whole=bool((xs % 1 == 0).all()))
    y_ticks = _ticks(up, 4, whole=log)
    return Chart(
        title,
        x_label,
        {name: _path(_placed(x, across), 100 - _placed(y, up)) for name, (x, y) in points.items()},
        [(float(_placed(tick, across)), _text(tick)) for tick in x_ticks],
        [(100 - float(_placed(tick, up)), f"1e{tick:.0f}" if log else _text(tick)) for tick in y_ticks],
        [(float(_placed(x, across)), name) for x, name in marks],
        across,
    )


def _range(values: FloatArray, margin: float) -> tuple[float, float]:
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    if high - low <= max(1e-6 * abs(high), 1e-280):
        high = low + max(1, abs(low) / 10)
    return low - margin * (high - low), high + margin * (high - low)


def _placed(values: ArrayLike, span: tuple[float, float]) -> FloatArray:
    return np.round(100 * (np.asarray(values) - span[0]) / (span[1] - span[0]), 2)


def _ticks(span: tuple[float, float], most: int, *, whole: bool) -> list[float]:
    ticks = MaxNLocator(most + 1, steps=[1, 2, 5, 10], integer=whole).tick_values(*span)
    return [float(tick) for tick in ticks if span[0] <= tick <= span[1]]


def _text(tick: float) -> str:
    return f"{tick / 1000:g}k" if 1e3 <= abs(tick) < 1e7 else f"{tick:zg}".replace("e+0", "e")


def _path(xs: FloatArray, ys: FloatArray) -> str:
    """Each stretch starts with a step of no length, so that a lone point shows as a dot."""
    steps, is_drawing = [], False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if is_seen := not math.isnan(y):
            steps.append(f"L{x} {y}" if is_drawing else f"M{x} {y}h0")
        is_drawing = is_seen
    return "".join(steps)
