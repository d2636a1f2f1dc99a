"""Networks that start near a rhythm.

The last two neurons are a clock with the target's period. Each other hidden neuron is on for a random part of
the clock's cycle, and the outputs are regressed on them all.
"""

import math

import numpy as np

from ...core.arrays import FloatArray
from ...core.least_squares import fill_solutions, products
from .network import Pace
from .spec import OscillatorSpec

# A small swing of the clock grows by about e to this power in a cycle, so it soon recovers from a knock.
_GROWTH = 5.0
# Keeps the clock's resting point away from outputs of one half, where it starts.
_LEAN = 0.3
_CLOCK_CYCLES, _BISECTIONS = 12, 24
_GAINS, _MOST_THRESHOLD = (6.0, 14.0), 0.3
_MARGIN, _REGRESSED_STEPS = 0.03, 200
# The least that keeps the weights within their limit is used, since clipping them would spoil the fit.
_RIDGES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1)


class Starts:
    """Draws such networks for one task."""

    def __init__(self, spec: OscillatorSpec) -> None:
        self._spec, self._pace, cycle = spec, Pace.of(spec), spec.target.cycle
        self._clock = _clock(cycle, self._pace)
        self._steps = math.ceil(2 * cycle)
        self._rows = slice(None, None, max(1, self._steps // _REGRESSED_STEPS))
        wanted = (
            spec.target.scaled(self._steps).reshape(self._steps, -1)[self._rows].clip(_MARGIN, 1 - _MARGIN)
        )
        # The last bit of NumPy's own logarithm depends on the processor.
        self._inputs = np.vectorize(math.log)(wanted / (1 - wanted))

    def draw(self, rng: np.random.Generator) -> FloatArray:
        """Return one genome."""
        size, outputs, limit = self._spec.size, self._spec.target.outputs, self._spec.max_weight
        weights = np.zeros((size, size + 1))
        if size < outputs + 2:
            return weights.ravel()
        weights[-2:, -3:] = self._clock
        for row in weights[outputs:-2]:
            gain, angle = rng.uniform(*_GAINS), rng.uniform(0, math.tau)
            row[-3:-1] = gain * math.cos(angle), gain * math.sin(angle)
            row[-1] = -row.sum() / 2 - gain * rng.uniform(0, _MOST_THRESHOLD)
        weights = weights.clip(-limit, limit)
        hidden = self._pace.run(weights.ravel(), self._steps)[:-1][self._rows, outputs:]
        terms = np.column_stack([hidden - 0.5, np.ones(len(hidden))])
        matrix, ridges = products(terms, terms), np.outer(_RIDGES, np.full(terms.shape[1], len(terms)))
        solutions = np.empty(ridges.shape)
        for row, sums in zip(weights, products(self._inputs, terms), strict=False):
            fill_solutions(matrix, ridges, sums, solutions)
            solutions[:, -1] -= solutions[:, :-1].sum(axis=1) / 2
            row[outputs:] = next((each for each in solutions if abs(each).max() <= limit), solutions[-1])
        return weights.clip(-limit, limit).ravel()


def _clock(period: float, pace: Pace) -> FloatArray:
    """Return the weights of two neurons that turn about each other once in `period` steps."""
    rate, growth = pace.rates[-1], 1 + min(_GROWTH / period, 0.5)
    # The turn in one step of a small swing. A full swing is slower, and stops if this is too little.
    low, high = 0.0, min(math.pi, 3 * math.tau / period)
    for _ in range(_BISECTIONS):
        turn = (low + high) / 2
        own, cross = 4 * (growth * math.cos(turn) - 1 + rate) / rate, 4 * growth * math.sin(turn) / rate
        weights = np.array([[own, -cross, (cross - own) / 2 + _LEAN], [cross, own, -(own + cross) / 2]])
        run = pace._replace(rates=np.full(2, rate)).run(
            weights.ravel(), int(max(_CLOCK_CYCLES * period, 400))
        )
        low, high = (low, turn) if _turn_steps(run[:, 0]) < period else (turn, high)
    return weights


def _turn_steps(output: FloatArray) -> float:
    """Return the steps from one rise to the next. Unlike `period_of`, this rounds alike everywhere."""
    levels = output - output.mean()
    at = np.flatnonzero((levels[:-1] < 0) & (levels[1:] >= 0))
    if len(at) < 3 or np.ptp(levels) < 0.01:
        return math.inf
    rises = at + levels[at] / (levels[at] - levels[at + 1])
    return float(rises[-1] - rises[0]) / (len(at) - 1)
