"""Gymnasium's two MountainCars, after Moore."""

from typing import Any, ClassVar, Self

import numpy as np
from gymnasium.spaces import Box, Discrete

from ..models.functions import as_float32, clip, where
from .base import EnvModel

LEFT, RIGHT, MAX_SPEED, GRAVITY = -1.2, 0.6, 0.07, 0.0025


class MountainCar(EnvModel):
    """Rock a weak car out of a valley, as soon as possible."""

    goal: float = 0.5
    goal_velocity: float = 0.0

    state = ("x", "velocity")
    actions: ClassVar[Any] = Discrete(3)
    initial_range = np.array([-0.6]), np.array([-0.4])

    @classmethod
    def from_env(cls, env: Any) -> Self:
        return cls(goal=env.goal_position, goal_velocity=env.goal_velocity)

    def observe(self, s: Any) -> Any:
        return as_float32(s.x), as_float32(s.velocity)

    def step(self, s: Any, action: Any) -> Any:
        return -1.0, self.drive(s, 0.001 * (action - 1.0))

    def drive(self, s: Any, push: Any) -> Any:
        """Move the car, and return whether it has arrived."""
        velocity = clip(s.velocity + (push - GRAVITY * np.cos(3.0 * s.x)), -MAX_SPEED, MAX_SPEED)
        s.x = clip(s.x + velocity, LEFT, RIGHT)
        s.velocity = where((s.x == LEFT) & (velocity < 0.0), 0.0, velocity)
        return (s.x >= self.goal) & (s.velocity >= self.goal_velocity)


class ContinuousMountainCar(MountainCar):
    """The same with a throttle, and with as little effort as possible. Gymnasium steps it in float32."""

    actions = Box(-1.0, 1.0, (1,))

    def step(self, s: Any, action: Any) -> Any:
        has_arrived = self.drive(s, 0.0015 * action[0])
        return where(has_arrived, 100.0, 0.0) - 0.1 * action[0] * action[0], has_arrived
