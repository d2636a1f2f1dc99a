"""Gymnasium's Pendulum."""

import math
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from ..models.functions import as_float32, clip, sin_cos
from .base import EnvModel, wrap_angle

MAX_SPEED, DT = 8.0, 0.05
# Gymnasium works on a torque in the action's own precision.
TORQUE_COST = float(np.float32(0.001))


class Pendulum(EnvModel):
    """Swing a pendulum up with too weak a motor, and hold it there."""

    gravity: float = 10.0

    state = ("angle", "omega", "sine")
    actions = Box(-2.0, 2.0, (1,))
    initial_range = np.array([-math.pi, -1]), np.array([math.pi, 1])

    @classmethod
    def from_env(cls, env: Any) -> Self:
        return cls(gravity=env.g)

    def observe(self, s: Any) -> Any:
        s.sine, cosine = sin_cos(s.angle)
        return as_float32(cosine), as_float32(s.sine), as_float32(s.omega)

    def step(self, s: Any, action: Any) -> Any:
        torque = as_float32(action[0])
        tilt = wrap_angle(s.angle)
        effort = as_float32(TORQUE_COST * as_float32(torque * torque))
        cost = tilt * tilt + 0.1 * (s.omega * s.omega) + effort
        angular_acceleration = 1.5 * self.gravity * s.sine + as_float32(3.0 * torque)
        s.omega = clip(s.omega + angular_acceleration * DT, -MAX_SPEED, MAX_SPEED)
        s.angle += s.omega * DT
        return -cost
