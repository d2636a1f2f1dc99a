"""Initial networks that already have a rhythm's period, and roughly its shape.

The last two neurons are a pacemaker with the target's period. Each other hidden neuron is on for a random
part of its cycle. The output weights come from a ridge regression on all the hidden neurons.
"""

import math

import numpy as np

from ...core.arrays import FloatArray
from ...core.least_squares import fill_solutions, products
from .network import Dynamics
from .spec import OscillatorSpec

# A small oscillation grows by about e to this power in a cycle, so it soon reaches its limit cycle.
_GROWTH = 5.0
# Keeps the pacemaker's resting point away from outputs of one half, where it starts.
_BIAS_OFFSET = 0.3
_TUNING_CYCLES, _BISECTIONS = 12, 24
_GAINS, _MAX_THRESHOLD = (6.0, 14.0), 0.3
_MARGIN, _REGRESSED_STEPS = 0.03, 200
# The smallest penalty that keeps the weights within their limit is used, since clipping would spoil the fit.
_RIDGES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 1e-1)


class Initialiser:
    """Samples initial networks for one task."""

    def __init__(self, spec: OscillatorSpec) -> None:
        self._spec, self._dynamics, cycle = spec, Dynamics.of(spec), spec.target.cycle
        self._pacemaker = _pacemaker(cycle, self._dynamics)
        self._steps = math.ceil(2 * cycle)
        self._rows = slice(None, None, max(1, self._steps // _REGRESSED_STEPS))
        wanted = (
            spec.target.scaled(self._steps).reshape(self._steps, -1)[self._rows].clip(_MARGIN, 1 - _MARGIN)
        )
        # The last bit of NumPy's own logarithm depends on the processor.
        self._inputs = np.vectorize(math.log)(wanted / (1 - wanted))

    def sample(self, rng: np.random.Generator) -> FloatArray:
        """Return one genome."""
        size, outputs, limit = self._spec.size, self._spec.target.outputs, self._spec.max_weight
        weights = np.zeros((size, size + 1))
        if size < outputs + 2:
            return weights.ravel()
        weights[-2:, -3:] = self._pacemaker
        for row in weights[outputs:-2]:
            gain, angle = rng.uniform(*_GAINS), rng.uniform(0, math.tau)
            row[-3:-1] = gain * math.cos(angle), gain * math.sin(angle)
            row[-1] = -row.sum() / 2 - gain * rng.uniform(0, _MAX_THRESHOLD)
        weights = weights.clip(-limit, limit)
        hidden = self._dynamics.run(weights.ravel(), self._steps)[:-1][self._rows, outputs:]
        terms = np.column_stack([hidden - 0.5, np.ones(len(hidden))])
        matrix, ridges = products(terms, terms), np.outer(_RIDGES, np.full(terms.shape[1], len(terms)))
        solutions = np.empty(ridges.shape)
        for row, sums in zip(weights, products(self._inputs, terms), strict=False):
            fill_solutions(matrix, ridges, sums, solutions)
            solutions[:, -1] -= solutions[:, :-1].sum(axis=1) / 2
            row[outputs:] = next((each for each in solutions if abs(each).max() <= limit), solutions[-1])
        return weights.clip(-limit, limit).ravel()


def _pacemaker(period: float, dynamics: Dynamics) -> FloatArray:
    """Return the weights of two neurons that oscillate with the given period."""
    rate, growth = dynamics.rates[-1], 1 + min(_GROWTH / period, 0.5)
    # Bisect on the angle per step of a small oscillation. A full one is slower, and may stop.
    low, high = 0.0, min(math.pi, 3 * math.tau / period)
    for _ in range(_BISECTIONS):
        turn = (low + high) / 2
        own, cross = 4 * (growth * math.cos(turn) - 1 + rate) / rate, 4 * growth * math.sin(turn) / rate
        weights = np.array(
            [[own, -cross, (cross - own) / 2 + _BIAS_OFFSET], [cross, own, -(own + cross) / 2]]
        )
        run = dynamics._replace(rates=np.full(2, rate)).run(
            weights.ravel(), int(max(_TUNING_CYCLES * period, 400))
        )
        low, high = (low, turn) if _crossing_period(run[:, 0]) < period else (turn, high)
    return weights


def _crossing_period(output: FloatArray) -> float:
    """Return the mean steps between upward crossings. Unlike an FFT, this rounds alike on any processor."""
    levels = output - output.mean()
    at = np.flatnonzero((levels[:-1] < 0) & (levels[1:] >= 0))
    if len(at) < 3 or np.ptp(levels) < 0.01:
        return math.inf
    rises = at + levels[at] / (levels[at] - levels[at + 1])
    return float(rises[-1] - rises[0]) / (len(at) - 1)
