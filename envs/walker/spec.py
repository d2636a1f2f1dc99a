"""Every constant of the walker's body and circuit."""

import math
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.lazy import deferred
from ...core.problem import Gene, TaskSpec
from ...core.spec import Spec

MAX_NEURONS = 200
MAX_STEPS = 2_000_000
# Neurons² × steps. One walk is the smallest piece of work, and a search can be cancelled only between pieces.
MAX_WALK_WORK = 200_000_000
# Euler's error lets a walker gain about 1.5 steps a stride. At this many, that is 2% of its fitness.
_LEAST_STEPS_A_STRIDE = 80
_PAPER_DT = 0.1
_MOTOR_NEURONS = ("the foot neuron", "the backward swing neuron", "the forward swing neuron")


class BodySpec(Spec):
    """The body and the episode. These fields are the keyword arguments of `SingleLegWalker-v0`."""

    rules: Literal["classic", "one_way"] = Field(
        "classic",
        description="'classic': a leg past its limits gives no force, and an overstretched body falls. "
        "'one_way': such a leg may still push towards its range, and an overstretched body only stops.",
    )
    dt: float = Field(_PAPER_DT, ge=1e-6, le=10, description="Time units in one Euler step.")
    steps: int = Field(2200, ge=1, le=MAX_STEPS, description="Steps in one episode.")
    leg_length: float = Field(15.0, ge=1e-3, le=1e4, description="Length of the leg when the foot is placed.")
    max_angle: float = Field(
        math.pi / 6, ge=1e-3, le=1.5, description="How far the leg swings each way, in radians."
    )
    max_force: float = Field(0.05, ge=0, le=1e4, description="Acceleration of the body under a full push.")
    max_torque: float = Field(
        0.025, ge=0, le=1e4, description="Angular acceleration of the lifted leg under a full swing."
    )
    max_stretch: float = Field(
        20.0, ge=1e-3, le=1e6, description="Distance along the ground from foot to hip at which support ends."
    )
    max_speed: float = Field(6.0, ge=1e-3, le=1e4, description="Cap on the speed of the body.")
    max_angular_speed: float = Field(
        1.0, ge=1e-3, le=1e4, description="Cap on the speed of the lifted leg, in radians a time unit."
    )

    @property
    def duration(self) -> float:
        """The time units in one episode."""
        return self.steps * self.dt

    def dt_fault(self, time_constant: float) -> str | None:
        """Return why `dt` is too long for this body, or for a neuron this fast, and what would do."""
        neuron_limit = 2 * time_constant
        body_limit = max(_PAPER_DT, self._stride_time() / _LEAST_STEPS_A_STRIDE)
        if self.dt < neuron_limit and self.dt <= body_limit:
            return None
        if neuron_limit <= body_limit:
            fault = f"Euler's method is unstable for a time constant of {time_constant:g}"
        else:
            fault = "Euler's method is too coarse for this body, and gives scores that no walk earns"
        return f"at {self.dt:g}, {fault}; give less than {min(neuron_limit, body_limit):.3g}"

    def _stride_time(self) -> float:
        """Return about how long it takes to push, coast and swing the leg: 44 for the paper's body."""
        if not (self.max_force and self.max_torque):
            return math.inf
        half_stride = self.leg_length * math.sin(self.max_angle)
        speed = min(self.max_speed, math.sqrt(4 * self.max_force * half_stride))
        swing = max(
            math.sqrt(4 * self.max_angle / self.max_torque), 2 * self.max_angle / self.max_angular_speed
        )
        return speed / (2 * self.max_force) + (half_stride + self.max_stretch) / speed + swing


class WalkerSpec(BodySpec, TaskSpec):
    """The single-leg walker, driven by a CTRNN. Fitness is the mean forward speed.

    A genome lies in [−1, 1]: time constants, biases, weights (row j holds those from neuron j) and,
    with the sensor, sensor weights.
    """

    kind: Literal["walker"] = "walker"
    neurons: int = Field(
        3,
        ge=3,
        le=MAX_NEURONS,
        description="Neurons. The first three drive foot, backward and forward swing.",
    )
    angle_sensor: bool = Field(False, description="Feed the leg's angle to every neuron.")
    min_time_constant: float = Field(0.5, ge=1e-3, le=1e4, description="Time constant for a gene of −1.")
    max_time_constant: float = Field(10.0, ge=1e-3, le=1e4, description="Time constant for a gene of 1.")
    max_bias: float = Field(16.0, ge=0, le=1e4, description="Bias for a gene of 1.")
    max_weight: float = Field(16.0, ge=0, le=1e4, description="Weight between neurons for a gene of 1.")
    max_sensor_weight: float = Field(16.0, ge=0, le=1e4, description="Sensor weight for a gene of 1.")
    outputs_start_at_zero: bool = Field(
        False, description="Take the outputs as 0 in the first step, as the paper says, and not as σ(bias)."
    )

    problem: ClassVar[Any] = deferred("evowalk.envs.walker.problem:WalkerProblem")
    describe: ClassVar[Any] = deferred("evowalk.envs.walker.circuit:describe")
    replay: ClassVar[Any] = deferred("evowalk.envs.walker.replay:replay_genome")

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.max_time_constant < self.min_time_constant:
            raise InputError(
                "max_time_constant", f"give at least min_time_constant, {self.min_time_constant:g}"
            )
        most_steps = MAX_WALK_WORK // self.neurons**2
        if self.steps > most_steps:
            raise InputError(
                "steps", f"{self.neurons} neurons allow at most {most_steps:,} steps; use fewer of either"
            )
        return self

    @property
    def genes(self) -> int:
        """The length of a genome."""
        return self.neurons * (self.neurons + 2 + self.angle_sensor)

    @property
    def slice_genes(self) -> tuple[int, int]:
        """The paper's: the biases of the foot and backward swing neurons."""
        return self.neurons, self.neurons + 1

    @property
    def gene_map(self) -> FloatArray:
        """`(scales, offsets)`, shape `(2, genes)`: a parameter is its gene × scale + offset."""
        half_range = (self.max_time_constant - self.min_time_constant) / 2
        scales = (half_range, self.max_bias, self.max_weight, self.max_sensor_weight)
        return _gene_map(self.neurons, self.angle_sensor, scales, self.min_time_constant + half_range)

    def gene(self, index: int) -> Gene:
        """Return the name and the units of a gene."""
        names = [*_MOTOR_NEURONS, *(f"neuron {number}" for number in range(4, self.neurons + 1))]
        weights = (f"Weight from {name}\nto" for name in names)
        parts = ["Time constant of", "Bias of", *weights, "Sensor weight of"]
        part, neuron = divmod(index, self.neurons)
        return Gene(f"{parts[part]} {names[neuron]}", *self.gene_map[:, index].tolist())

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
        return {} if self.angle_sensor else {"max_sensor_weight": "angle_sensor is off"}


@lru_cache(maxsize=16)
def _gene_map(n: int, sensor: bool, scales: tuple[float, ...], middle_time_constant: float) -> FloatArray:
    return np.repeat([scales, (middle_time_constant, 0, 0, 0)], [n, n, n * n, n * sensor], axis=1)
