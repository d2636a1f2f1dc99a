"""Runs one oscillator network: for a rollout, as a policy, to measure its period, or to export it."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ..export import Exportable
from ..standalone import OSCILLATOR_FORMAT
from ..winner import genome_and_task, winner_of
from .autocorrelation import measure_period
from .rhythm_kernels import run_one
from .spec import OscillatorSpec

# The fields that decide which network a genome stands for. A rhythm's target sets its time constants.
_NETWORK_FIELDS, _RHYTHM_FIELDS = ("neurons", "initial_output"), ("target", "rhythm")
# A rhythm's cycle lasts this many of its hidden neurons' time constants.
_TIME_CONSTANTS_PER_CYCLE = 10
# A rhythm runs for this many cycles before its first step, so that it starts on its limit cycle.
_WARM_UP_CYCLES = 2
# A period is measured over this many of the target's, if the outputs fit in memory.
_TIMED_CYCLES, _MAX_TIMED_OUTPUTS = 40, 5_000_000


class Dynamics(NamedTuple):
    """The settings with which a task runs any network.

    Attributes:
        rates: One over each neuron's time constant.
        initial: Every neuron's first output.
        warm_up: The steps that are run, unscored, before the first.
    """

    rates: FloatArray
    initial: float
    warm_up: int

    @classmethod
    def of(cls, spec: OscillatorSpec) -> Self:
        """Return a task's settings. Unless it is a rhythm, time constants are 1 and there is no warm-up."""
        rates, cycle = np.ones(spec.size), spec.target.cycle
        if not spec.is_rhythm:
            return cls(rates, spec.initial_output, 0)
        rates[spec.target.outputs :] = min(_TIME_CONSTANTS_PER_CYCLE / cycle, 1)
        return cls(rates, spec.initial_output, math.ceil(_WARM_UP_CYCLES * cycle))

    def run(self, genome: FloatArray, steps: int) -> FloatArray:
        """Return every neuron's output before the first step, and after each of `steps` steps."""
        activities = np.full((self.warm_up + 1 + steps, len(self.rates)), self.initial)
        run_one(genome, self.rates, activities)
        return activities[self.warm_up :]


class Rollout(NamedTuple):
    """A free run of a network.

    Attributes:
        outputs: `(steps,)` or, for several, `(steps, joints)`, in the target's own units.
        target: The same shape and units.
        activities: `(steps, neurons)`, every neuron's output in [0, 1].
        rmse: The root-mean-square error over all joints, in the target's own units.
        fitness: exp(−RMSE) on the output's scale.
    """

    outputs: FloatArray
    target: FloatArray
    activities: FloatArray
    rmse: float
    fitness: float


def rollout(genome: Any, spec: Any = None, steps: int | None = None) -> Rollout:
    """Run a result's winner or a genome, by default on its own task, for one episode or `steps` steps."""
    weights, spec = _weights_and_task(genome, spec)
    if steps is not None and steps < 1:
        raise InputError("steps", f"give at least 1, not {steps}")
    steps = steps or spec.length
    activities, scaled = Dynamics.of(spec).run(weights, steps)[1:], spec.target.scaled(steps)
    (offset, span), levels = spec.target.units(), activities[:, : spec.target.outputs].reshape(scaled.shape)
    errors = np.sqrt(np.mean((levels - scaled) ** 2, axis=0))
    rmse, error = (math.hypot(*np.ravel(each)) / math.sqrt(each.size) for each in (span * errors, errors))
    return Rollout(offset + span * levels, spec.target.sample(steps), activities, rmse, float(np.exp(-error)))


class OscillatorPolicy(Exportable):
    """A network as a policy for `OscillationTarget-v0`. It is autonomous, and ignores the observation.

    Args:
        genome: A result, or the weights, flat or as `(neurons, neurons + 1)`.
        spec: The task; by default the one that they were evolved on.
    """

    def __init__(self, genome: Any, spec: Any = None) -> None:
        self._weights, self.spec = _weights_and_task(genome, spec)
        self._dynamics, self._joints = Dynamics.of(self.spec), self.spec.target.outputs
        self._start = self._dynamics.run(self._weights, 0)[0].copy()
        self._outputs = np.empty((2, self.spec.size))
        self.reset()

    def reset(self) -> None:
        """Go back to the state before the first step."""
        self._outputs[:] = self._start

    def __call__(self, observation: Any = None) -> FloatArray:
        """Take one step, and return the action."""
        self._outputs[0] = self._outputs[1]
        run_one(self._weights, self._dynamics.rates, self._outputs)
        return self._outputs[1, : self._joints].copy()

    def export(self) -> dict[str, Any]:
        """Return all that is needed to run the network elsewhere, as JSON data."""
        target = self.spec.target
        offsets, spans = target.units()
        return {
            "format": OSCILLATOR_FORMAT,
            "version": 1,
            "joints": target.names,
            "target_period": target.cycle,
            "weights": self._weights.reshape(self.spec.size, -1).tolist(),
            "time_constants": (1 / self._dynamics.rates).tolist(),
            "start": self._start.tolist(),
            "offsets": np.ravel(offsets).tolist(),
            "spans": np.ravel(spans).tolist(),
        }


def describe(spec: OscillatorSpec, genome: FloatArray) -> dict[str, Any]:
    """Return a genome's weights and connections, and its outputs and the target in the target's units.

    For a rhythm, these cover one cycle, and the data of `OscillatorPolicy.export` is included.
    """
    run, shown = rollout(genome, spec), math.ceil(spec.target.cycle) if spec.is_rhythm else None
    return (OscillatorPolicy(genome, spec).export() if spec.is_rhythm else {}) | {
        "weights": np.reshape(genome, (spec.size, -1)).tolist(),
        "connections": int(np.count_nonzero(genome)),
        "outputs": run.outputs[:shown].tolist(),
        "target": run.target[:shown].tolist(),
        "rmse": run.rmse,
    }


def rhythm_measures(spec: OscillatorSpec, genome: FloatArray) -> dict[str, float]:
    """Return both periods, the fitness of a constant output, and the statistics of any recorded cycles."""
    target, scaled = spec.target, spec.target.scaled(spec.length)
    steps = int(min(_TIMED_CYCLES * target.cycle, _MAX_TIMED_OUTPUTS / spec.size))
    outputs = Dynamics.of(spec).run(np.ascontiguousarray(genome), steps)[steps // 4 :, : target.outputs]
    measures = {
        "period": measure_period(outputs),
        "target_period": target.cycle,
        "constant_fitness": math.exp(-math.sqrt(scaled.var(axis=0).mean())),
    }
    if target.recorded_cycles > 1:
        measures |= {name: getattr(target, name) for name in ("recorded_cycles", "recorded_period_sd")}
    return measures


def _weights_and_task(source: Any, given: Any) -> tuple[FloatArray, OscillatorSpec]:
    is_rhythm = getattr(winner_of(source)[1], "is_rhythm", False)
    genome, spec = genome_and_task(
        source, given, OscillatorSpec, _NETWORK_FIELDS + _RHYTHM_FIELDS * is_rhythm
    )
    return _weights(genome, spec), spec


def _weights(genome: ArrayLike, spec: OscillatorSpec) -> FloatArray:
    weights = as_floats(genome, "genome").flatten()
    if len(weights) != spec.genes:
        raise InputError("genome", f"{spec.size} neurons have {spec.genes} weights, not {len(weights)}")
    if not np.isfinite(weights).all():
        raise InputError("genome", "give finite numbers")
    return weights
