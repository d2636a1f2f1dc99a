"""Charts where a circuit oscillates over two parameters, by integrating from a few starts at each point."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from .attractors import AttractorSearch
from .equations import Equations, Equilibrium

RANDOM_STARTS = 6


class OscillationChart(NamedTuple):
    """What the continuous equations settle into. Arrays have a row for each of `y_values`.

    Attributes:
        x: The name of a parameter.
        periods: That of the first stable cycle reached, or NaN.
        equilibria: How many stable equilibria were reached.
        is_unsettled: No cycle was found, and some start never came to rest: it is chaotic, or very slow.
    """

    x: str
    y: str
    x_values: FloatArray
    y_values: FloatArray
    periods: FloatArray
    equilibria: IntArray
    is_unsettled: BoolArray

    @property
    def oscillates(self) -> BoolArray:
        """Marks the points with a stable cycle."""
        return np.isfinite(self.periods)


def oscillation_chart(
    equations_at: Callable[[dict[str, float]], Equations],
    axes: dict[str, FloatArray],
    start: FloatArray,
    effort: float,
    most_work: float,
) -> tuple[OscillationChart, float]:
    """Integrate from the circuit's own start, from random ones, and from where the points before ended.

    Returns:
        The chart, and the integrator's work on it. If that is over `most_work`, the chart is unfinished.
    """
    ((x, xs), (y, ys)), rng = axes.items(), np.random.default_rng(0)
    shape, count = (len(ys), len(xs)), math.ceil(RANDOM_STARTS * effort)
    chart = OscillationChart(
        x, y, xs, ys, np.full(shape, np.nan), np.zeros(shape, int), np.zeros(shape, bool)
    )
    work = 0.0
    ends: dict[tuple[int, int], list[FloatArray]] = {}
    for row, column in np.ndindex(shape):
        equations = equations_at({x: float(xs[column]), y: float(ys[row])})
        beside = [*ends.pop((row - 1, column), ()), *ends.get((row, column - 1), ())]
        starts = np.vstack([*beside, start, equations.random_states(rng, count)])
        # A start on a line of symmetry could end at a saddle.
        search = AttractorSearch(equations, starts + rng.normal(0, 1e-8, starts.shape))
        if cycles := search.cycles:
            chart.periods[row, column] = cycles[0].period
        points = [each.state for each in search.reached if isinstance(each, Equilibrium)]
        ends[row, column] = [*(each.states[0] for each in cycles[:1]), *points[:2]]
        chart.equilibria[row, column] = len(points)
        chart.is_unsettled[row, column] = not (cycles or search.has_settled)
        if (work := work + search.integrator.work) > most_work:
            break
    return chart, work
