"""Circuits whose dynamics are known, random ones, and plain methods to check an analysis against."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.special import expit

from evowalk import Circuit

OSCILLATOR = Circuit([1, 1], [-2.75, -1.75], [[4.5, -1], [1, 4.5]])
NINE_EQUILIBRIA = Circuit([1, 1], [-3.75, -3.75], [[6.5, 1], [1, 6.5]])
# Beer (1995), figure 9D.
CHAOS = Circuit(
    [1, 2.5, 1], [-4.108, -2.787, -1.114], [[5.422, -0.24, 0.535], [-0.018, 4.59, -2.25], [2.75, 1.21, 3.885]]
)
KINDS = ("uniform", "centre-crossing", "bistable", "steep", "saturated")


def random_circuit(rng, n, kind):
    weights, gains = rng.uniform(-16, 16, (n, n)), np.ones(n)
    if kind == "bistable":
        weights = weights / 8 + np.diag(rng.uniform(5, 16, n))
    if kind == "steep":
        gains = 10 ** rng.uniform(0, 3, n) * rng.choice([-1, 1, 1], n)
    if kind == "saturated":
        weights *= 10 ** rng.uniform(0, 3)
    biases = rng.uniform(-16, 16, n) if kind == "uniform" else rng.normal(-weights.sum(0) / 2, 0.3)
    return Circuit(rng.uniform(0.5, 10, n), biases, weights, gains=gains)


def folds(weight):
    """Return the sums of bias and input between which a neuron with this self-weight is bistable."""
    s, q = np.sqrt(weight * (weight - 4)), 2 * np.log((np.sqrt(weight) + np.sqrt(weight - 4)) / 2)
    return q - (weight + s) / 2, -q - (weight - s) / 2


def slopes(circuit, states):
    return (
        expit(circuit.gains * (states + circuit.biases)) @ circuit.weights - states
    ) / circuit.time_constants


def solved(circuit, start, duration):
    """Return the state that SciPy reaches."""
    path = solve_ivp(lambda _, y: slopes(circuit, y), (0, duration), start, "DOP853", rtol=1e-10, atol=1e-10)
    return path.y[:, -1]


def multi_start(circuit, rng, starts):
    """Return the equilibria that Newton's method reaches from many starts."""
    gains, weights, n = circuit.gains, circuit.weights, circuit.neurons
    states = np.vstack([rng.beta(0.3, 0.3, (starts, n)) @ weights, rng.normal(0, 4, (starts, n)) / gains])
    states[starts:] -= circuit.biases
    for _ in range(60):
        x = gains * (states + circuit.biases)
        jacobians = weights.T * (gains * expit(x) * expit(-x))[:, None] - np.eye(n)
        steps = np.linalg.solve(jacobians, (expit(x) @ weights - states)[..., None])[..., 0]
        limits = rng.choice([1, 3, 1e9], (len(x), 1)) * (1 + np.abs(x) / 3) / np.abs(gains)
        states = states - steps.clip(-limits, limits)
    return states[np.abs(slopes(circuit, states)).max(1) < 1e-9]


def missed(circuit, analysis, rng, starts):
    """Return the states of a multi-start search that are none of an analysis's equilibria."""
    ours = np.array([each.state for each in analysis.equilibria])
    theirs = np.unique(multi_start(circuit, rng, starts).round(6), axis=0)
    assert len(theirs)
    return [state for state in theirs if np.abs(ours - state).max(1).min() > 1e-5 * (1 + np.abs(state).max())]
