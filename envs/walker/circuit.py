"""`Circuit`: the parameters of a walker's CTRNN in their own units, as decoded from a genome."""

from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ...core.problem import TRIAL_FIELDS, TaskSpec
from ..limits import MAX_NEURONS
from ..winner import genome_and_task, winner_of
from .spec import SENSORS, BodySpec, WalkerSpec

# The fields that decide which circuit a genome stands for.
CIRCUIT_FIELDS = WalkerSpec.model_fields.keys() - {
    "kind",
    *TRIAL_FIELDS,
    "score",
    *BodySpec.model_fields,
} | {"motors"}


@dataclass(init=False, eq=False)
class Circuit:
    """The parameters of a CTRNN of N neurons. They may lie outside a genome's ranges.

    Neuron i follows τᵢ·dyᵢ/dt = −yᵢ + Σⱼ weights[j, i]·oⱼ + its weight for each sensor × the reading,
    and its output is oᵢ = σ(gains[i]·(yᵢ + biases[i])).

    Args:
        time_constants: `(N,)`, above zero.
        biases: `(N,)`.
        weights: `(N, N)`. Row j holds the weights from neuron j.
        gains: `(N,)`; ones by default.
        sensor_weights: `(N,)`, for the angle sensor; zeros by default, like the next two.
        foot_weights: For the foot sensor.
        rate_weights: For the rate sensor.
        outputs_start_at_zero: Take the outputs as 0 in the first step.

    Raises:
        InputError: A parameter has the wrong shape or is not finite.
    """

    time_constants: FloatArray
    biases: FloatArray
    weights: FloatArray
    gains: FloatArray
    sensor_weights: FloatArray
    foot_weights: FloatArray
    rate_weights: FloatArray
    outputs_start_at_zero: bool

    def __init__(
        self,
        time_constants: ArrayLike,
        biases: ArrayLike,
        weights: ArrayLike,
        *,
        gains: ArrayLike | None = None,
        sensor_weights: ArrayLike | None = None,
        foot_weights: ArrayLike | None = None,
        rate_weights: ArrayLike | None = None,
        outputs_start_at_zero: bool = False,
    ) -> None:
        n = as_floats(time_constants, "time_constants").size
        if not 1 <= n <= MAX_NEURONS:
            raise InputError("time_constants", f"a walker needs 1 to {MAX_NEURONS} neurons, not {n}")
        self.time_constants = _finite(time_constants, "time_constants", (n,))
        if self.time_constants.min() <= 0:
            raise InputError("time_constants", f"give numbers above zero, not {self.time_constants.min():g}")
        self.biases = _finite(biases, "biases", (n,))
        self.weights = _finite(weights, "weights", (n, n))
        self.gains = np.ones(n) if gains is None else _finite(gains, "gains", (n,))
        for name, given in zip(SENSORS.values(), (sensor_weights, foot_weights, rate_weights), strict=True):
            setattr(self, name, np.zeros(n) if given is None else _finite(given, name, (n,)))
        self.outputs_start_at_zero = outputs_start_at_zero

    @classmethod
    def from_genome(cls, genome: Any, task: Any = None) -> Self:
        """Return the circuit of a result's winner, or of a genome.

        Args:
            genome: A result, a stored search or a genome.
            task: As for `evowalk.evaluate`. Only a result, and the very array that a search gave, need none.
        """
        if task is None and winner_of(genome)[1] is None:
            raise InputError("task", "genes mean nothing without it; give it, or 'walker' for the default")
        own: Any = task or winner_of(genome)[1]
        if isinstance(own, TaskSpec) and hasattr(own := own.loaded(), "to_circuit"):
            return own.to_circuit(winner_of(genome)[0])
        genome, spec = genome_and_task(genome, task, WalkerSpec, CIRCUIT_FIELDS)
        genes = _finite(genome, "genome", (spec.genes,))
        if np.abs(genes).max() > 1:
            raise InputError("genome", "give genes from -1 to 1")
        time_constants, biases, *rows = spec.parameters(genes[None]).reshape(-1, spec.neurons)
        sensors = dict(zip(SENSORS.values(), rows[-3:], strict=True))
        return cls(
            time_constants, biases, rows[:-3], **sensors, outputs_start_at_zero=spec.outputs_start_at_zero
        )

    def parameters(self) -> FloatArray:
        """Return all but its gains in one row, as `WalkerSpec.parameters` does."""
        sensors = (getattr(self, name) for name in SENSORS.values())
        return np.concatenate([self.time_constants, self.biases, self.weights.ravel(), *sensors])

    def task_fields(self, task: WalkerSpec) -> dict[str, Any]:
        """Return the fields that `task` needs in order to walk this circuit."""
        if self.neurons == 2 and task.motors == 3:
            raise InputError(
                "motors", "two neurons may have 1 motor or 2, and a circuit does not say; set it"
            )
        sensors = {
            field: getattr(task, field) or getattr(self, name).any().item() for field, name in SENSORS.items()
        }
        start = task if "outputs_start_at_zero" in task.model_fields_set else self
        return sensors | {
            "neurons": self.neurons,
            "motors": min(task.motors, self.neurons),
            "outputs_start_at_zero": start.outputs_start_at_zero,
        }

    @property
    def neurons(self) -> int:
        """The number of neurons."""
        return len(self.biases)

    @property
    def has_sensor(self) -> bool:
        """Whether any sensor weight differs from 0."""
        return any(getattr(self, name).any() for name in SENSORS.values())


def describe(spec: WalkerSpec, genome: FloatArray) -> dict[str, Any]:
    """Return a genome's time constants, biases, weights and, with the sensor, sensor weights."""
    circuit = Circuit.from_genome(genome, spec)
    names = ["time_constants", "biases", "weights", *compress(SENSORS.values(), spec.sensors)]
    return {name: getattr(circuit, name).tolist() for name in names}


def _finite(values: ArrayLike, field: str, shape: tuple[int, ...]) -> FloatArray:
    array = as_floats(values, field).copy()
    if array.shape != shape:
        raise InputError(field, f"give shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(field, "give finite numbers")
    return array
