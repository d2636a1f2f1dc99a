"""Integrates the continuous equations, with SciPy's RK45 scheme compiled around the one CTRNN step.

SciPy's own loop calls Python for each slope, and would take some hundred times as long.
"""

import math

import numpy as np
from scipy.integrate import RK45

from ...core.arrays import FloatArray
from ...core.compilation import simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.vector_math import sigmoid
from ...envs import neurons
from ...envs.neurons import integrate, row_offsets
from .equations import Equations

LOOSE_TOLERANCE, TIGHT_TOLERANCE = 1e-6, 1e-10
# Row k gives the point of slope k from the slopes before it. The last two are the step, and its error.
_SCHEME = np.vstack([np.pad(RK45.A, ((0, 0), (0, 2))), np.append(RK45.B, 0), RK45.E])
# A stiff circuit takes tiny steps. One call stops short after about this many products of weights.
_MAX_WORK, _MAX_TRACED = 1e8, 50_000
# A state this large has escaped, as it may when time runs backward.
DIVERGED = 1e12


class Integrator:
    """Integrates one circuit's equations, with adaptive steps."""

    def __init__(self, equations: Equations) -> None:
        self.equations, rates, n = equations, 1 / equations.time_constants, len(equations.biases)
        # With these for its decays, drifts and weights, a step of the network gives dy/dt.
        parts = [-rates, rates * equations.inputs, (equations.weights * rates).ravel(), np.zeros(3 * n)]
        self._circuit = np.concatenate(parts), np.array([equations.gains, equations.biases])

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
        count, copies, n = points.shape
        most = int(_MAX_WORK / (7 * max(count, 1) * copies * (n * n + 16)))
        ends, rows = np.zeros((count, 3)), np.empty((0, 0)) if rows is None else rows
        most = len(rows) - 1 if len(rows) else max(most, 2000)
        _solve(
            *self._circuit,
            _SCHEME,
            points.reshape(count, copies * n),
            float(duration),
            error,
            most,
            rows,
            ends,
        )
        return ends


@inlined
def _slopes(
    network: FloatArray, shapes: FloatArray, point: FloatArray, slopes: FloatArray, stage: int
) -> None:
    """Write the slopes of a state, and of the offsets that follow it, which obey the step's linear part."""
    n = shapes.shape[1]
    drifts, _, steepness, states, outputs = row_offsets(n)
    for first in range(0, len(point), n):
        for i in range(n):
            network[states + i] = point[first + i]
            if first:
                network[outputs + i] = network[steepness + i] * point[first + i]
            else:
                output = network[outputs + i] = sigmoid(shapes[0, i] * (point[i] + shapes[1, i]))
                network[steepness + i] = shapes[0, i] * output * (1 - output)
        integrate(network, n)
        for i in range(n):
            slopes[stage, first + i] = network[states + i] - (network[drifts + i] if first else 0.0)


@kernel(simd, vector_math, neurons)
def _solve(
    network: FloatArray,
    shapes: FloatArray,
    scheme: FloatArray,
    points: FloatArray,
    duration: float,
    tolerance: float,
    most_steps: int,
    rows: FloatArray,
    ends: FloatArray,
) -> None:
    """Move each point. `ends` gets its time, its offsets' growth and its steps, and `rows` its path."""
    n, size = shapes.shape[1], points.shape[1]
    slopes, trial = np.zeros((7, size)), np.zeros(size)
    for k in range(len(points)):
        time, length, growth, steps, tries, reach = 0.0, 1e-4 * duration, 0.0, 0, 0, 0.0
        while True:
            if len(rows):
                rows[steps, 0] = time
                for i in range(n):
                    rows[steps, 1 + i] = points[k, i]
            if time >= duration or tries >= most_steps or reach > DIVERGED:
                break
            length = min(length, duration - time)
            # The first slope is the last one of the step before.
            for stage in range(1 if tries else 0, 7):
                for i in range(size):
                    total = 0.0
                    for earlier in range(stage):
                        total += scheme[stage, earlier] * slopes[earlier, i]
                    trial[i] = points[k, i] + length * total
                _slopes(network, shapes, trial, slopes, stage)
            error, norm, tries = 1e-10, 0.0, tries + 1
            for i in range(size):
                total = 0.0
                for stage in range(7):
                    total += scheme[7, stage] * slopes[stage, i]
                error = max(error, abs(length * total) / (tolerance * (1 + 0.1 * abs(trial[i]))))
                norm += trial[i] ** 2 if i >= n else 0.0
            if error <= 1:
                time, steps, norm = time + length, steps + 1, math.sqrt(norm)
                growth += math.log(norm) if size > n else 0.0
                for i in range(size):
                    scale = 1 / norm if i >= n else 1.0
                    points[k, i], slopes[0, i] = trial[i] * scale, slopes[6, i] * scale
                    reach = max(reach, abs(trial[i]))
            length *= min(5.0, max(0.2, 0.9 * error**-0.2))
        ends[k, 0], ends[k, 1], ends[k, 2] = time, growth, steps
