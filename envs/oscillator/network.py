"""One network at a time: its outputs over a run, and its use as a policy."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ..winner import genome_and_task
from .kernels import run_one
from .spec import OscillatorSpec

# The fields that decide which network a genome stands for.
_NETWORK_FIELDS = ("neurons", "initial_output")


class Rollout(NamedTuple):
    """A free run of a network.

    Attributes:
        outputs: `(steps,)`, in the target's own units.
        target: `(steps,)`, in its own units.
        activities: `(steps, neurons)`, every neuron's output in [0, 1].
        rmse: The root-mean-square error, in the target's own units.
        fitness: exp(−RMSE) on the output's scale.
    """

    outputs: FloatArray
    target: FloatArray
    activities: FloatArray
    rmse: float
    fitness: float


def rollout(genome: Any, spec: Any = None, steps: int | None = None) -> Rollout:
    """Run a result's winner or a genome, by default on its own task, for one episode or `steps` steps."""
    genome, spec = genome_and_task(genome, spec, OscillatorSpec, _NETWORK_FIELDS)
    if steps is not None and steps < 1:
        raise InputError("steps", f"give at least 1, not {steps}")
    steps = steps or spec.length
    activities = np.full((steps + 1, spec.neurons), spec.initial_output)
    run_one(_weights(genome, spec), activities)
    activities = activities[1:]
    offset, span = spec.target.units()
    rmse = float(np.sqrt(np.mean((activities[:, 0] - spec.target.scaled(steps)) ** 2)))
    outputs = offset + span * activities[:, 0]
    return Rollout(outputs, spec.target.sample(steps), activities, abs(span) * rmse, float(np.exp(-rmse)))


class OscillatorPolicy:
    """A network as a policy for `OscillationTarget-v0`. It is autonomous, and ignores the observation.

    Args:
        genome: A result, or the weights, flat or as `(neurons, neurons + 1)`.
        spec: The task; by default the one that they were evolved on.
    """

    def __init__(self, genome: Any, spec: Any = None) -> None:
        genome, self.spec = genome_and_task(genome, spec, OscillatorSpec, _NETWORK_FIELDS)
        self._weights = _weights(genome, self.spec)
        self._outputs = np.empty((2, self.spec.neurons))
        self.reset()

    def reset(self) -> None:
        """Go back to the state before the first step."""
        self._outputs[:] = self.spec.initial_output

    def __call__(self, observation: Any = None) -> FloatArray:
        """Take one step, and return the action."""
        self._outputs[0] = self._outputs[1]
        run_one(self._weights, self._outputs)
        return self._outputs[1, :1].copy()


def describe(spec: OscillatorSpec, genome: FloatArray) -> dict[str, Any]:
    """Return a genome's weights and connections, and its outputs and the target in the target's units."""
    run = rollout(genome, spec)
    return {
        "weights": np.reshape(genome, (spec.neurons, -1)).tolist(),
        "connections": int(np.count_nonzero(genome)),
        "outputs": run.outputs.tolist(),
        "target": run.target.tolist(),
        "rmse": run.rmse,
    }


def _weights(genome: ArrayLike, spec: OscillatorSpec) -> FloatArray:
    weights = as_floats(genome, "genome").flatten()
    if len(weights) != spec.genes:
        raise InputError("genome", f"{spec.neurons} neurons have {spec.genes} weights, not {len(weights)}")
    if not np.isfinite(weights).all():
        raise InputError("genome", "give finite numbers")
    return weights
