"""Gymnasium's CartPole, after Barto, Sutton and Anderson."""

import math
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Discrete

from ..models.functions import as_float32, sin_cos, where
from .base import EnvModel

GRAVITY, CART_MASS, POLE_MASS, HALF_LENGTH, FORCE, DT = 9.8, 1.0, 0.1, 0.5, 10.0, 0.02
MAX_X, MAX_ANGLE = 2.4, 12 * 2 * math.pi / 360
POLE_SHARE = POLE_MASS / (CART_MASS + POLE_MASS)
PUSH = FORCE / (CART_MASS + POLE_MASS)


class CartPole(EnvModel):
    """Keep a pole upright by pushing its cart to the left or to the right."""

    step_reward: float = 1.0
    last_reward: float = 1.0

    state = ("x", "velocity", "angle", "omega")
    actions = Discrete(2)
    initial_range = np.full(4, -0.05), np.full(4, 0.05)

    @classmethod
    def from_env(cls, env: Any) -> Self:
        return cls(step_reward=0, last_reward=-1) if env.spec.kwargs.get("sutton_barto_reward") else cls()

    def observe(self, s: Any) -> Any:
        return as_float32(s.x), as_float32(s.velocity), as_float32(s.angle), as_float32(s.omega)

    def step(self, s: Any, action: Any) -> Any:
        sin, cos = sin_cos(s.angle)
        pull = where(action == 1, PUSH, -PUSH) + POLE_SHARE * HALF_LENGTH * s.omega * s.omega * sin
        angular_acceleration = (GRAVITY * sin - cos * pull) / (HALF_LENGTH * (4 / 3 - POLE_SHARE * cos * cos))
        s.x += DT * s.velocity
        s.velocity += DT * (pull - POLE_SHARE * HALF_LENGTH * angular_acceleration * cos)
        s.angle += DT * s.omega
        s.omega += DT * angular_acceleration
        has_fallen = (abs(s.x) > MAX_X) | (abs(s.angle) > MAX_ANGLE)
        return where(has_fallen, self.last_reward, self.step_reward), has_fallen
