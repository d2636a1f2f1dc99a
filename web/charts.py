"""Lays out line charts for the templates. Places are percentages, so a chart fits any screen."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray

Span: TypeAlias = tuple[float, float]

_LARGEST = 1e300


class Axis(NamedTuple):
    """Maps values to places, as `chart.js` maps places back.

    Attributes:
        low: Where it starts, as `high` is where it ends. On a log axis they are powers of ten.
        shift: Added to a value before its logarithm is taken, so that generation 0 has a place.
    """

    low: float
    high: float
    is_log: bool = False
    shift: float = 0

    @classmethod
    def around(cls, values: ArrayLike, margin: float, *, is_log: bool, shift: float = 0) -> Self:
        """Return the axis that holds these values, with a share of their range to spare at each end."""
        scaled = np.log10(np.add(values, shift)) if is_log else np.asarray(values)
        low, high = (float(scaled.min()), float(scaled.max())) if len(scaled) else (0.0, 1.0)
        if high - low <= max(1e-9 * abs(high), 1e-280):
            high = low + max(1, abs(low) / 10)
        return cls(low - margin * (high - low), high + margin * (high - low), is_log, shift)

    def place(self, values: ArrayLike) -> FloatArray:
        """Return how far along values lie."""
        scaled = np.log10(np.add(values, self.shift)) if self.is_log else np.asarray(values)
        return np.round(100 * (scaled - self.low) / (self.high - self.low), 2)

    def ticks(self, most: int, *, whole: bool = False) -> list[tuple[float, str]]:
        """Return the place and the text of each tick."""
        ends = np.array([self.low, self.high])
        if self.is_log and self.high - self.low > 2:
            powers = np.array(_round_numbers(ends, most + 1, whole=True))
            values = [0] * bool(self.shift) + (10 ** powers[powers < 308]).tolist()
        else:
            values = _round_numbers(10**ends - self.shift if self.is_log else ends, most, whole=whole)
        placed = (
            (float(self.place(value)), value) for value in values if not self.is_log or value > -self.shift
        )
        return [(place, _text(value)) for place, value in placed if 0 <= place <= 100]


class Line(NamedTuple):
    """An SVG path, and its values as text."""

    path: str
    xs: str
    ys: str


@dataclass(frozen=True)
class Chart:
    """What is drawn.

    Attributes:
        marks: The place and the name of each upright line.
    """

    title: str
    x_label: str
    lines: dict[str, Line]
    x: Axis
    y: Axis
    has_whole_xs: bool
    marks: list[tuple[float, str]]


def chart(
    title: str,
    x_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    marks: Iterable[tuple[float, str]] = (),
    *,
    span: Span | None = None,
    log_x: bool = False,
    log_y: bool | None = False,
) -> Chart:
    """Lay out named `(x, y)` lines. A value that is not finite, or not on a log axis, leaves a gap.

    Args:
        span: The least and the greatest x to show. By default, all.
        log_y: With `None`, it is used if the values are positive and span several powers of ten.
    """
    points = {name: np.array(line, dtype=float) for name, line in lines.items()}
    for name, line in points.items():
        line[1, np.abs(line[1]) >= _LARGEST] = np.nan
        points[name] = line[:, (span[0] <= line[0]) & (line[0] <= span[1])] if span else line
    xs, ys = np.concatenate([np.empty((2, 0)), *points.values()], axis=1)
    ys = ys[np.isfinite(ys)]
    least = ys[ys > 0].min(initial=np.inf)
    if log_y is None:
        log_y = bool((ys >= 0).all() and ys.max(initial=0) / 1000 > least)
    log_y = log_y and math.isfinite(least)
    across = Axis.around(span or xs, 0, is_log=log_x, shift=1)
    up = Axis.around(ys[ys > 0] if log_y else ys, 0.06, is_log=log_y)
    drawn = {}
    for name, (x, y) in points.items():
        shown = np.where(y < 0, np.nan, y.clip(least)) if log_y else y
        drawn[name] = Line(_path(across.place(x), 100 - up.place(shown)), _listed(x, 12), _listed(y, 5))
    placed = [(float(across.place(x)), name) for x, name in marks]
    inside = [(place, name) for place, name in placed if 0 <= place <= 100]
    return Chart(title, x_label, drawn, across, up, bool((xs % 1 == 0).all()), inside)


def _round_numbers(ends: FloatArray, most: int, *, whole: bool) -> list[float]:
    return list(MaxNLocator(most + 1, steps=[1, 2, 5, 10], integer=whole).tick_values(*ends))


def _text(tick: float) -> str:
    return f"{tick / 1000:.9g}k" if 1e3 <= abs(tick) < 1e7 else f"{tick:z.7g}".replace("e+0", "e")


def _listed(values: FloatArray, digits: int) -> str:
    return (f"%.{digits}g " * len(values) % tuple(values.tolist())).rstrip()


def _path(xs: FloatArray, ys: FloatArray) -> str:
    """Each stretch starts with a step of no length, so that a lone point shows as a dot."""
    steps, is_drawing = [], False
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if is_seen := not math.isnan(y):
            steps.append(f"L{x} {y}" if is_drawing else f"M{x} {y}h0")
        is_drawing = is_seen
    return "".join(steps)
