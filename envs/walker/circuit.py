"""A CTRNN in physical units, and the map from genomes to it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ..winner import genome_and_task, winner_of
from .spec import MAX_NEURONS, BodySpec, WalkerSpec

# The fields that decide which circuit a genome stands for.
CIRCUIT_FIELDS = WalkerSpec.model_fields.keys() - {"kind", *BodySpec.model_fields}


@dataclass(init=False, eq=False)
class Circuit:
    """The parameters of a CTRNN of N ≥ 3 neurons. They may lie outside a genome's ranges.

    Neuron i follows τᵢ·dyᵢ/dt = −yᵢ + Σⱼ weights[j, i]·oⱼ + sensor_weights[i]·angle/max_angle,
    and its output is oᵢ = σ(gains[i]·(yᵢ + biases[i])).

    Args:
        time_constants: `(N,)`, above zero.
        biases: `(N,)`.
        weights: `(N, N)`. Row j holds the weights from neuron j.
        gains: `(N,)`; ones by default.
        sensor_weights: `(N,)`; zeros by default.
        outputs_start_at_zero: Take the outputs as 0 in the first step.

    Raises:
        InputError: A parameter has the wrong shape or is not finite.
    """

    time_constants: FloatArray
    biases: FloatArray
    weights: FloatArray
    gains: FloatArray
    sensor_weights: FloatArray
    outputs_start_at_zero: bool

    def __init__(
        self,
        time_constants: ArrayLike,
        biases: ArrayLike,
        weights: ArrayLike,
        *,
        gains: ArrayLike | None = None,
        sensor_weights: ArrayLike | None = None,
        outputs_start_at_zero: bool = False,
    ) -> None:
        n = as_floats(time_constants, "time_constants").size
        if not 3 <= n <= MAX_NEURONS:
            raise InputError("time_constants", f"a walker needs 3 to {MAX_NEURONS} neurons, not {n}")
        self.time_constants = _finite(time_constants, "time_constants", (n,))
        if self.time_constants.min() <= 0:
            raise InputError("time_constants", f"give numbers above zero, not {self.time_constants.min():g}")
        self.biases = _finite(biases, "biases", (n,))
        self.weights = _finite(weights, "weights", (n, n))
        self.gains = np.ones(n) if gains is None else _finite(gains, "gains", (n,))
        self.sensor_weights = (
            np.zeros(n) if sensor_weights is None else _finite(sensor_weights, "sensor_weights", (n,))
        )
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
        genome, spec = genome_and_task(genome, task, WalkerSpec, CIRCUIT_FIELDS)
        genes = _finite(genome, "genome", (spec.genes,))
        if np.abs(genes).max() > 1:
            raise InputError("genome", "give genes from -1 to 1")
        scales, offsets = spec.gene_map
        n = spec.neurons
        time_constants, biases, weights, sensor = np.split(genes * scales + offsets, [n, 2 * n, n * (n + 2)])
        return cls(
            time_constants,
            biases,
            weights.reshape(n, n),
            sensor_weights=sensor if spec.angle_sensor else None,
            outputs_start_at_zero=spec.outputs_start_at_zero,
        )

    @property
    def neurons(self) -> int:
        """The number of neurons."""
        return len(self.biases)

    @property
    def angle_sensor(self) -> bool:
        """Whether any neuron feels the leg's angle."""
        return bool(self.sensor_weights.any())


def describe(spec: WalkerSpec, genome: FloatArray) -> dict[str, Any]:
    """Return a genome's time constants, biases, weights and, with the sensor, sensor weights."""
    circuit = Circuit.from_genome(genome, spec)
    names = ["time_constants", "biases", "weights"] + ["sensor_weights"] * spec.angle_sensor
    return {name: getattr(circuit, name).tolist() for name in names}


def _finite(values: ArrayLike, field: str, shape: tuple[int, ...]) -> FloatArray:
    array = as_floats(values, field).copy()
    if array.shape != shape:
        raise InputError(field, f"give shape {shape}, not {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(field, "give finite numbers")
    return array
