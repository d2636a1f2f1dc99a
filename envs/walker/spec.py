"""The settings of the `walker` task: its circuit, the experiments on it, and its score."""

from itertools import compress
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError
from ...core.lazy import deferred
from ...core.problem import Gene, TaskSpec
from ..limits import MAX_NEURONS, check_network
from ..network_tools import NetworkTools
from .body_spec import BodySpec

# The neurons that work the body, for each number of motors.
MOTOR_NAMES = {
    3: ("foot", "backward swing", "forward swing"),
    2: ("foot and backward swing", "forward swing"),
    1: ("motor",),
}
# Each sensor's field, and the name of its weights in a circuit.
SENSORS = {"angle_sensor": "sensor_weights", "foot_sensor": "foot_weights", "rate_sensor": "rate_weights"}
# Holds an output at 0, for all that a double can tell.
_SILENCING_BIAS = -1e9


class WalkerSpec(NetworkTools, BodySpec, TaskSpec):
    """The single-leg walker, driven by a CTRNN. Fitness is the mean forward speed.

    A genome lies in [−1, 1]: time constants, biases, weights (row j holds those from neuron j) and then
    the weights of each sensor.
    """

    kind: Literal["walker"] = "walker"
    layout_fields = ("neurons", *SENSORS)

    neurons: int = Field(3, ge=1, le=MAX_NEURONS, description="Neurons. The first ones are the motors.")
    angle_sensor: bool = Field(False, description="Feed the leg's angle to every neuron.")
    foot_sensor: bool = Field(False, description="Feed every neuron 1 while the foot is down, and else 0.")
    rate_sensor: bool = Field(False, description="Feed every neuron the leg's rate over max_angular_speed.")
    min_time_constant: float = Field(0.5, ge=1e-3, le=1e4, description="Time constant for a gene of −1.")
    max_time_constant: float = Field(10.0, ge=1e-3, le=1e4, description="Time constant for a gene of 1.")
    max_bias: float = Field(16.0, ge=0, le=1e4, description="Bias for a gene of 1.")
    max_weight: float = Field(16.0, ge=0, le=1e4, description="Weight between neurons for a gene of 1.")
    max_sensor_weight: float = Field(16.0, ge=0, le=1e4, description="Sensor weight for a gene of 1.")
    outputs_start_at_zero: bool = Field(
        False, description="Take the outputs as 0 in the first step, as the paper says, and not as σ(bias)."
    )
    score: Literal["average", "steady"] = Field(
        "average",
        description="'average': the velocity over the walk, as in the paper. "
        "'steady': that of the gait which the walker settles into, or 0.",
    )

    problem: ClassVar[Any] = deferred("evowalk.envs.walker.problem:WalkerProblem")
    describe: ClassVar[Any] = deferred("evowalk.envs.walker.circuit:describe")
    replay: ClassVar[Any] = deferred("evowalk.envs.walker.replay:replay_genome")
    record_episodes = deferred("evowalk.envs.walker.traces:record_episodes")
    embodied: ClassVar[Any] = deferred("evowalk.envs.walker.embodied:embodied_genome")
    network_figure: ClassVar[Any] = deferred("evowalk.envs.diagram:genome_figure")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        check_network(self)
        n = self.neurons
        if n < self.motors:
            raise InputError(
                "neurons", f"give at least {self.motors}, one for each motor, or set motors to {n}"
            )
        self.check_neurons(n)
        if not all(0 <= level <= 1 for _, level in self.clamps):
            raise InputError("clamps", "a neuron's output lies from 0 to 1; give such a level")
        self.check_score(self.score)
        return self

    @property
    def sensors(self) -> tuple[bool, bool, bool]:
        """Whether it has each of the `SENSORS`."""
        return self.angle_sensor, self.foot_sensor, self.rate_sensor

    @property
    def is_random(self) -> bool:
        """Whether a walk depends on its seed."""
        return bool(self.random_start_angle or self.start_state_spread or self.noise)

    @property
    def is_lesioned(self) -> bool:
        """Whether `lesion_map` changes anything."""
        return bool(self.lesions or self.cut_connections or self.sensors_off)

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return self.neurons * (self.neurons + 2 + sum(self.sensors))

    @property
    def slice_genes(self) -> tuple[int, int]:
        """The paper's: the biases of the first two neurons. One neuron has its bias and its weight."""
        return self.neurons, self.neurons + 1

    @property
    def gene_map(self) -> FloatArray:
        """`(scales, offsets)`, shape `(2, genes)`: a parameter is its gene × scale + offset."""
        n = self.neurons
        return self._gene_ranges.repeat([n, n, n * n, n * sum(self.sensors)], axis=1)

    @property
    def _gene_ranges(self) -> FloatArray:
        """The `gene_map` of a time constant, a bias, a weight and a sensor's weight."""
        half = (self.max_time_constant - self.min_time_constant) / 2
        scales = half, self.max_bias, self.max_weight, self.max_sensor_weight
        return np.array([scales, (self.min_time_constant + half, *[0 * half] * 3)])

    @property
    def batch_fields(self) -> set[str]:
        """The numbers that each lane of the general kernel has for itself."""
        kinds = {name: field.annotation for name, field in WalkerSpec.model_fields.items()}
        return {name for name, kind in kinds.items() if kind in (float, float | None)} - {"modulation_period"}

    @property
    def has_gene(self) -> BoolArray:
        """Marks the `parameters` that the genome sets."""
        n = self.neurons
        return np.repeat([True, *self.sensors], [n * (n + 2), n, n, n])

    def parameters(self, genomes: FloatArray) -> FloatArray:
        """Return each genome's time constants, biases, weights and all three sensors' weights, as a row."""
        rows, (scales, offsets) = np.zeros((len(genomes), self.neurons * (self.neurons + 5))), self.gene_map
        rows[:, self.has_gene] = genomes * scales.T + offsets.T
        return rows

    @property
    def lesion_map(self) -> FloatArray:
        """`(factors, shifts)` that take what is lesioned, cut or switched off out of `parameters`."""
        n, lesioned = self.neurons, [number - 1 for number in self.lesions]
        factors, shifts = both = np.stack([np.ones((n + 5, n)), np.zeros((n + 5, n))])
        factors[1:, lesioned] = factors[[2 + neuron for neuron in lesioned]] = 0
        shifts[1, lesioned] = _SILENCING_BIAS
        for source, target in self.cut_connections:
            factors[1 + source, target - 1] = 0
        factors[n + 2 :] *= not self.sensors_off
        return both.reshape(2, -1)

    def gene(self, index: int) -> Gene:
        """Return the name and the units of a gene."""
        motors = [f"the {name} neuron" for name in MOTOR_NAMES[self.motors]]
        names = [*motors, *(f"neuron {number}" for number in range(self.motors + 1, self.neurons + 1))]
        weights = (f"Weight from {name}\nto" for name in names)
        sensors = compress(
            ("Sensor weight of", "Foot sensor weight of", "Rate sensor weight of"), self.sensors
        )
        parts = ["Time constant of", "Bias of", *weights, *sensors]
        part, neuron = divmod(index, self.neurons)
        kind = min(part, 2) + (part >= self.neurons + 2)
        return Gene(f"{parts[part]} {names[neuron]}", *self._gene_ranges[:, kind].tolist())

    def for_replay(self, **changes: Any) -> Self:
        """Return a changed task. Under another `dt` the walk lasts as long, unless `steps` is given too."""
        task = self.replace(**changes)
        if "steps" in changes:
            return task
        steps = max(1, round(self.duration / task.dt))
        try:
            return task.replace(steps=steps)
        except InputError:
            reason = f"the walk would take {steps:,} steps, which is too many; give more, or fewer steps"
            raise InputError("dt", reason) from None

    def check(self) -> None:
        """Refuse a `dt` at which a search would exploit the errors of integration."""
        if fault := self.dt_fault(self.min_time_constant):
            raise InputError("dt", fault)

    def idle_settings(self) -> dict[str, str]:
        """Return the reason for each field that can have no effect."""
        idle = {} if self.modulation_amplitude else {"modulation_period": "modulation_amplitude is 0"}
        if not any(self.sensors):
            idle |= dict.fromkeys(["max_sensor_weight", "sensors_off"], "there is no sensor")
        return idle
