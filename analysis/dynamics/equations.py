"""The continuous equations of a CTRNN under constant inputs, and their equilibria's stability."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from ...core.arrays import FloatArray
from ...envs.network_table import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS, NetworkTable


class Equations(NamedTuple):
    """τᵢ·dyᵢ/dt = −yᵢ + Σⱼ weights[j, i]·σ(gainⱼ·(yⱼ + biasⱼ)) + inputᵢ. Leading axes make a batch."""

    time_constants: FloatArray
    biases: FloatArray
    gains: FloatArray
    weights: FloatArray
    inputs: FloatArray

    @classmethod
    def of(cls, network: NetworkTable, values: Mapping[str, float]) -> Self:
        """Return a network's equations, with some of its parameters or inputs set to other values.

        A tanh is written as 2·σ(2·x) − 1, and a held output as a constant input to the others.
        """
        n, held = network.neurons, resting_inputs(network)
        table = network.table_of(network.values_with({k: v for k, v in values.items() if k not in held}))
        held |= values
        weights, least, is_held = (
            table[WEIGHTS : WEIGHTS + n],
            network.least_outputs,
            ~np.isnan(network.levels),
        )
        constants = [*np.where(is_held, network.levels, least), *(held[name] for name in network.sensors)]
        inputs = constants @ table[WEIGHTS:] + [held[f"input_{name}"] for name in network.names]
        holding = logit(scaled_outputs(network, network.levels).clip(0, 1)).clip(-100, 100)
        return cls(
            table[TIME_CONSTANTS],
            np.where(is_held, holding, table[BIASES]),
            np.where(is_held, 1, table[GAINS] * (1 - least)),
            held["modulation"] * weights * np.where(is_held, 0, 1 - least)[:, None],
            held["modulation"] * inputs,
        )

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


def resting_inputs(network: NetworkTable) -> dict[str, float]:
    """Return what reaches a network from outside, by name, when it is left alone."""
    return {**network.resting, **{f"input_{name}": 0.0 for name in network.names}, "modulation": 1.0}


def scaled_outputs(network: NetworkTable, outputs: FloatArray) -> FloatArray:
    """Return outputs from 0 to 1, as the equations have them."""
    return (outputs - network.least_outputs) / (1 - network.least_outputs)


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
    perturbed, at = matrices.copy(), np.arange(matrices.shape[-1])
    perturbed[..., at, at] += np.sqrt(at + 2) * 1e-14 * (1 + np.abs(matrices[..., at, at]))
    return perturbed


def solve_batch(matrices: FloatArray, vectors: FloatArray) -> FloatArray:
    """Solve each linear system."""
    return np.asarray(np.linalg.solve(regularized(matrices), vectors[..., None])[..., 0], np.float64)


def invert_batch(matrices: FloatArray) -> FloatArray:
    """Return approximate inverses."""
    return np.asarray(np.linalg.inv(regularized(matrices)), np.float64)
