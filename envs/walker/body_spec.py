"""The settings of the walker's body and episode, which are all that its environment needs."""

import math
from collections.abc import Callable
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.errors import InputError
from ...core.spec import Spec
from ..limits import MAX_STEPS, UNSTABLE_STEP

# Euler's error lets a walker gain about 1.5 steps a stride. At this many, that is 2% of its fitness.
_LEAST_STEPS_A_STRIDE = 80
_PAPER_DT = 0.1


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
    motors: int = Field(
        3,
        ge=1,
        le=3,
        description="3: foot, backward swing and forward swing. 2: the first works both the foot and the "
        "backward swing. 1: it works the foot, and the drive runs from −1 to 1 with it.",
    )
    start_angle: float | None = Field(None, description="The leg's first angle; by default fully forward.")
    random_start_angle: bool = Field(False, description="Draw the leg's first angle within its limits.")
    effort_cost: float = Field(
        0.0, ge=0, le=1e4, description="Subtracted from the score, times the mean of the drive squared."
    )

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.start_angle is not None and self.random_start_angle:
            raise InputError("start_angle", "random_start_angle draws it; give one of the two")
        if abs(self.first_angle) > self.max_angle:
            raise InputError("start_angle", f"give an angle within the leg's limits, ±{self.max_angle!r}")
        return self

    @property
    def first_angle(self) -> float:
        """The leg's angle at the start, unless that is drawn."""
        return self.max_angle if self.start_angle is None else self.start_angle

    def draw_angle(self, rng: np.random.Generator) -> float:
        """Return the leg's first angle. This takes one draw, whether or not the angle is random."""
        drawn = self.max_angle * (2 * rng.random() - 1)
        return drawn if self.random_start_angle else self.first_angle

    @property
    def duration(self) -> float:
        """The time units in one episode."""
        return self.steps * self.dt

    def dt_fault(self, time_constant: float) -> str | None:
        """Return why `dt` is too long for this body, or for a neuron this fast, and what would do."""
        neuron_limit = UNSTABLE_STEP * time_constant
        body_limit = max(_PAPER_DT, self.stride_time() / _LEAST_STEPS_A_STRIDE)
        if self.dt < neuron_limit and self.dt <= body_limit:
            return None
        if neuron_limit <= body_limit:
            fault = f"Euler's method is unstable for a time constant of {time_constant:g}"
        else:
            fault = "Euler's method is too coarse for this body, and gives scores that no walk earns"
        return f"at {self.dt:g}, {fault}; give less than {min(neuron_limit, body_limit):.3g}"

    @np.errstate(divide="ignore", invalid="ignore", over="ignore")
    def stride_time(self) -> Any:
        """Return about how long it takes to push, coast and swing the leg: 44 for the paper's body."""
        half_stride = self.leg_length * elementwise(math.sin, self.max_angle)
        speed = np.minimum(self.max_speed, np.sqrt(4 * self.max_force * half_stride))
        from_rest = np.sqrt(np.divide(4 * self.max_angle, self.max_torque))
        swing = np.maximum(from_rest, 2 * self.max_angle / self.max_angular_speed)
        time = speed / (2 * self.max_force) + (half_stride + self.max_stretch) / speed + swing
        return np.fmin(time, math.inf)  # Without force it is NaN.


def elementwise(function: Callable[[float], float], values: Any) -> Any:
    """Apply a function of `math` to a number or an array. NumPy's own may differ in the last bit."""
    return np.array(list(map(function, values.tolist()))) if np.ndim(values) else function(values)
