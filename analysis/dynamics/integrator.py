"""Integrates the continuous equations, with SciPy's RK45 scheme compiled for a neuron in each vector lane.

SciPy's own loop calls Python for each slope, and would take some hundred times as long.
"""

import math

import numpy as np
from scipy.integrate import RK45

from ...core.arrays import FloatArray
from ...core.compilation import simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.simd import LANES, Real, Rows, aligned, fma, maximum, minimum, spread, vectors
from ...core.compilation.vector_math import sigmoid
from .deadline import check_time
from .equations import Equations

LOOSE_TOLERANCE, TIGHT_TOLERANCE = 1e-6, 1e-10
# Row k gives the point of slope k from the slopes before it. The last two are the step, and its error.
_SCHEME = np.vstack([np.pad(RK45.A, ((0, 0), (0, 2))), np.append(RK45.B, 0), RK45.E])
# A stiff circuit takes tiny steps. One call stops short after about this many products of weights.
_MAX_WORK, _MAX_TRACED = 1e8, 50_000
# What a call and a step cost beside their products of weights.
_WORK_OF_A_CALL, _WORK_OF_A_STEP = 5e5, 150
# The rows of a circuit. A row of weights from each neuron follows them.
_DECAYS, _DRIFTS, _GAINS, _BIASES, _OUTPUTS, _STEEPNESS, _WEIGHTS = range(7)
# A state this large has escaped, as it may when time runs backward.
DIVERGED = 1e12


class Integrator:
    """Integrates one circuit's equations, with adaptive steps.

    Attributes:
        work: What it has done so far, in units that take about as long for any circuit.
    """

    def __init__(self, equations: Equations) -> None:
        self.equations, rates, n = equations, 1 / equations.time_constants, len(equations.biases)
        self._circuit, self.work = _padded(_WEIGHTS + n, n), 0.0
        self._circuit[:_OUTPUTS, :n] = -rates, rates * equations.inputs, equations.gains, equations.biases
        self._circuit[_WEIGHTS:, :n] = equations.weights * rates

    def advance(self, states: FloatArray, duration: float) -> FloatArray:
        """Return where each state is after some time."""
        points = states[:, None].copy()
        self._run(points, duration, LOOSE_TOLERANCE)
        return points[:, 0]

    def trace(
        self, state: FloatArray, duration: float, error: float = LOOSE_TOLERANCE
    ) -> tuple[FloatArray, FloatArray]:
        """Return the time and the state at each of the integrator's steps."""
        rows = np.empty((_MAX_TRACED, 1 + len(state)))
        steps = int(self._run(state[None, None].copy(), duration, error, rows)[0, 2])
        return rows[: steps + 1, 0].copy(), rows[: steps + 1, 1:].copy()

    def advance_with_tangents(
        self, state: FloatArray, tangents: FloatArray, duration: float, error: float
    ) -> tuple[FloatArray, FloatArray, float, float]:
        """Integrate a state together with tangent vectors, which are small offsets from it.

        Returns:
            The state, the offsets scaled to a norm of 1, the logarithm of that scale, and the time reached.
        """
        point = np.vstack([state, tangents])
        elapsed, growth, _ = self._run(point[None], duration, error)[0]
        return point[0], point[1:], growth, elapsed

    def _run(
        self, points: FloatArray, duration: float, error: float, rows: FloatArray | None = None
    ) -> FloatArray:
        check_time()
        count, copies, n = points.shape
        most = int(_MAX_WORK / (7 * max(count, 1) * copies * (n * n + 16)))
        ends, rows = np.zeros((count, 3)), np.empty((0, 0)) if rows is None else rows
        most = len(rows) - 1 if len(rows) else max(most, 2000)
        padded, scratch = _padded(count, copies, n), (_padded(8, copies, n), _padded(3 * LANES))
        padded[..., :n] = points
        _solve(self._circuit, _SCHEME, padded, *scratch, float(duration), error, most, rows, ends)
        points[:] = padded[..., :n]
        self.work += _WORK_OF_A_CALL + ends[:, 2].sum() * (1 + copies) * (n * n + _WORK_OF_A_STEP)
        return ends


def _padded(*shape: int) -> FloatArray:
    """Return zeros whose rows are lengthened to whole vectors."""
    shape = (*shape[:-1], -(-shape[-1] // LANES) * LANES)
    return aligned(np.zeros(math.prod(shape) + LANES)).reshape(shape)


@inlined
def _slopes(circuit: FloatArray, point: Rows, size: int, slopes: Rows) -> None:
    """Write the slopes of a state, and of the offsets that follow it, which obey the linearised equations."""
    own, m = vectors(circuit, 0), circuit.shape[1] // LANES
    for first in range(0, size, m):
        for i in range(m):
            if first:
                own[_OUTPUTS * m + i] = own[_STEEPNESS * m + i] * point[first + i]
            else:
                gain = own[_GAINS * m + i]
                output = own[_OUTPUTS * m + i] = sigmoid(gain * (point[i] + own[_BIASES * m + i]))
                own[_STEEPNESS * m + i] = gain * output * (1 - output)
        for i in range(m):
            slope = fma(own[_DECAYS * m + i], point[first + i], own[_DRIFTS * m + i] * (first == 0))
            for j in range(circuit.shape[0] - _WEIGHTS):
                slope = fma(own[(_WEIGHTS + j) * m + i], circuit[_OUTPUTS, j], slope)
            slopes[first + i] = slope


@kernel(simd, vector_math, variant=LANES)
def _solve(
    circuit: FloatArray,
    scheme: FloatArray,
    points: FloatArray,
    scratch: FloatArray,
    lanes: FloatArray,
    duration: float,
    tolerance: float,
    most_steps: int,
    rows: FloatArray,
    ends: FloatArray,
) -> None:
    """Move each point. `ends` gets its time, its offsets' growth and its steps, and `rows` its path."""
    m = circuit.shape[1] // LANES
    size = points.shape[1] * m
    slopes, trial, tallies = vectors(scratch, 0), vectors(scratch, 7 * size * LANES), vectors(lanes, 0)
    for k in range(points.shape[0]):
        point = vectors(points, k * size * LANES)
        time, length, growth, steps, tries, reach = 0.0, 1e-4 * duration, 0.0, 0, 0, 0.0
        while True:
            if rows.shape[0]:
                rows[steps, 0] = time
                for i in range(rows.shape[1] - 1):
                    rows[steps, 1 + i] = points[k, 0, i]
            if time >= duration or tries >= most_steps or reach > DIVERGED:
                break
            length = minimum(length, duration - time)
            # The first slope is the last one of the step before.
            for stage in range(1 if tries else 0, 7):
                for i in range(size):
                    trial[i] = fma(length, _weighted(scheme, stage, slopes, size, i), point[i])
                _slopes(circuit, trial, size, vectors(scratch, stage * size * LANES))
            errors = squares = largest = spread(0.0, trial[0])
            for i in range(size):
                errors = maximum(
                    abs(_weighted(scheme, 7, slopes, size, i)) / (1 + 0.1 * abs(trial[i])), errors
                )
                squares += trial[i] * trial[i] * (i >= m)
                largest = maximum(abs(trial[i]), largest)
            tallies[0], tallies[1], tallies[2] = errors, squares, largest
            error = norm = furthest = 0.0
            for lane in range(LANES):
                error, furthest = maximum(lanes[lane], error), maximum(lanes[2 * LANES + lane], furthest)
                norm += lanes[LANES + lane]
            error, tries = maximum(length * error / tolerance, 1e-10), tries + 1
            if error <= 1:
                time, steps, reach = time + length, steps + 1, furthest
                norm = math.sqrt(norm) if size > m else 1.0
                growth += math.log(norm)
                for i in range(size):
                    scale = 1 / norm if i >= m else 1.0
                    point[i], slopes[i] = trial[i] * scale, slopes[6 * size + i] * scale
            length *= minimum(5.0, maximum(0.2, 0.9 * error**-0.2))
        ends[k, 0], ends[k, 1], ends[k, 2] = time, growth, steps


@inlined
def _weighted(scheme: FloatArray, stage: int, slopes: Rows, size: int, i: int) -> Real:
    """Return the sum of the slopes before a stage, each times its weight there."""
    total = spread(0.0, slopes[i])
    for earlier in range(stage):
        total = fma(scheme[stage, earlier], slopes[earlier * size + i], total)
    return total
