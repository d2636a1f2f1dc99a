"""The continuous equations of a CTRNN under constant inputs, and their equilibria's stability."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ...core.arrays import FloatArray
from ...envs.embodied import WEIGHTS, Network


class Equations(NamedTuple):
    """τᵢ·dyᵢ/dt = −yᵢ + Σⱼ weights[j, i]·σ(gainⱼ·(yⱼ + biasⱼ)) + inputᵢ. Leading axes make a batch."""

    time_constants: FloatArray
    biases: FloatArray
    gains: FloatArray
    weights: FloatArray
    inputs: FloatArray

    @classmethod
    def of(cls, network: Network, values: Mapping[str, float]) -> Self:
        """Return a network's equations, with some of its parameters or inputs set to other values."""
        n, values, table = network.neurons, resting_inputs(network) | dict(values), network.table.copy()
        for name in values.keys() & network.places.keys():
            table[network.places[name]] = values[name]
        sensed = np.array([values[name] for name in network.sensors]) @ table[WEIGHTS + n :]
        inputs = sensed + [values[f"input_{i + 1}"] for i in range(n)]
        factor = values["modulation"]
        return cls(table[0], table[1], table[2], factor * table[WEIGHTS : WEIGHTS + n], factor * inputs)

    def at(self, index: Any) -> Self:
        """Return some of a batch. `None` makes a batch of one."""
        return type(self)(*(part[index] for part in self))

    def outputs(self, states: FloatArray) -> FloatArray:
        """Return the neurons' outputs."""
        return expit(self.gains * (states + self.biases))

    def steady_states(self, outputs: FloatArray) -> FloatArray:
        """Return the states that these outputs would hold still."""
        return self.inputs + matvec(self.weights.mT, outputs)

    def slopes(self, states: FloatArray) -> FloatArray:
        """Return dy/dt."""
        return (self.steady_states(self.outputs(states)) - states) / self.time_constants

    def jacobians(self, states: FloatArray) -> FloatArray:
        """Return the derivatives of `slopes`."""
        steepness = self.gains * sigmoid_slope(self.gains * (states + self.biases))
        pulls = self.weights.mT * steepness[..., None, :] - np.eye(states.shape[-1])
        return pulls / self.time_constants[..., None]

    def fixed_point_form(self) -> tuple[FloatArray, FloatArray]:
        """Return b and A such that x = b + A·σ(x) at an equilibrium, x being each sigmoid's argument."""
        return self.gains * (self.biases + self.inputs), self.gains[..., None] * self.weights.mT

    def random_states(self, rng: np.random.Generator, count: int) -> FloatArray:
        """Sample the region that holds all attractors. Saturated outputs are likelier than others."""
        return self.steady_states(rng.beta(0.5, 0.5, (count, len(self.biases))))


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """A state at which the circuit rests. It does so under Euler steps too, but may differ in stability.

    Attributes:
        state: y.
        outputs: The neurons' outputs there.
        eigenvalues: Of the continuous equations, with the greatest real part first.
        kind: "stable node", "stable focus", "saddle", "saddle-focus", "unstable node", "unstable focus" or,
            if an eigenvalue's real part cannot be told from 0, "non-hyperbolic".
    """

    state: FloatArray
    outputs: FloatArray
    eigenvalues: NDArray[np.complex128]
    kind: str

    @property
    def stable(self) -> bool:
        """Whether every eigenvalue has a negative real part."""
        return self.kind.startswith("stable")

    def is_stable_in_steps(self, dt: float) -> bool:
        """Return whether it is stable under Euler steps of this length."""
        return bool(np.abs(1 + dt * self.eigenvalues).max() < 1)


def classify_equilibria(
    equations: Equations, states: FloatArray, is_degenerate: Any = False
) -> list[Equilibrium]:
    """Return the equilibria at these states."""
    values = np.sort_complex(np.linalg.eigvals(equations.jacobians(states)))[:, ::-1]
    is_flat = is_degenerate | (np.abs(values.real).min(1) * equations.time_constants.max(-1) < 1e-9)
    # Rounding splits a repeated eigenvalue by about the root of the precision.
    turns = (np.abs(values.imag) > 1e-6 * np.abs(values)).any(1)
    growth = (values.real > 0).any(1).astype(int) + (values.real > 0).all(1)
    names = ("stable node", "stable focus", "saddle", "saddle-focus", "unstable node", "unstable focus")
    kinds = np.where(is_flat, "non-hyperbolic", np.take(names, 2 * growth + turns)).tolist()
    return list(map(Equilibrium, states, equations.outputs(states), values, kinds))


def resting_inputs(network: Network) -> dict[str, float]:
    """Return what reaches a network from outside, by name, when it is left alone."""
    names = [*network.sensors, *(f"input_{i + 1}" for i in range(network.neurons))]
    return dict.fromkeys(names, 0.0) | {"modulation": 1.0}


def sigmoid_slope(x: FloatArray) -> FloatArray:
    """Return σ′(x), accurately on both sides."""
    return expit(x) * expit(-x)


def inverse_sigmoid_slope(slopes: FloatArray) -> FloatArray:
    """Return the x ≥ 0 at which σ′(±x) is each slope, or comes nearest to it."""
    return 2 * np.arccosh(0.5 / np.sqrt(np.clip(slopes, 1e-300, 0.25)))


def matvec(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Return each matrix times its vector."""
    return np.einsum("...ij,...j->...i", matrices, vectors)


def regularized(matrices: FloatArray) -> FloatArray:
    """Perturb each diagonal slightly, so that one singular matrix cannot fail a whole batch."""
    size = matrices.shape[-1]
    return matrices + np.diag(np.sqrt(np.arange(2, size + 2)) * 1e-14) * (1 + np.abs(matrices))


def solve_batch(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Solve each linear system."""
    return np.asarray(np.linalg.solve(regularized(matrices), vectors[..., None])[..., 0], np.float64)


def invert_batch(matrices: FloatArray) -> FloatArray:
    """Return approximate inverses."""
    return np.asarray(np.linalg.inv(regularized(matrices)), np.float64)
