"""The compiled model of `SingleLegWalker-v0`, built on the walker's own physics."""

from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from ...core.arrays import FloatArray
from ..models.functions import as_float32, where
from ..models.walker_parts import foot_place, leg_angle, leg_omega, reset_body, step_body
from ..walker.body import ANGLE, BODY_ROWS, FALLEN, FOOT, UP, VELOCITY, Mechanics, X, mechanics_of
from ..walker.body_spec import BodySpec
from ..walker.observation import observation_factors
from .base import EnvModel


class Walker(EnvModel):
    """Walk as far as possible."""

    body_spec: BodySpec

    state = {"first_angle": (), "body": BODY_ROWS}  # noqa: RUF012
    actions = Box(-1.0, 1.0, (3,))

    @classmethod
    def from_env(cls, env: Any) -> Self:
        return cls(body_spec=env.body)

    @property
    def mechanics(self) -> Mechanics:
        return Mechanics(*mechanics_of(self.body_spec))

    @property
    def factors(self) -> tuple[float, ...]:
        return observation_factors(self.body_spec)

    @property
    def effort_price(self) -> float:
        return self.body_spec.effort_cost * self.body_spec.dt

    @property
    def is_deterministic(self) -> bool:
        return not self.body_spec.random_start_angle

    def initial_states(self, uniforms: FloatArray) -> FloatArray:
        spec = self.body_spec
        drawn = spec.max_angle * (2 * uniforms[:, :1] - 1)
        return drawn if spec.random_start_angle else np.full_like(drawn, spec.first_angle)

    def reset(self, s: Any) -> None:
        reset_body(s.body, self.mechanics)
        s.body[ANGLE] = s.first_angle

    def observe(self, s: Any) -> Any:
        angle = leg_angle(s.body, self.mechanics)
        offset, height = foot_place(s.body, angle, self.mechanics)
        return (
            as_float32(s.body[VELOCITY] * self.factors[0]),
            as_float32(angle * self.factors[1]),
            as_float32(leg_omega(s.body, angle, self.mechanics) * self.factors[2]),
            as_float32(offset * self.factors[3]),
            as_float32(height * self.factors[4]),
            where(s.body[FOOT] == UP, 0.0, 1.0),
            where(s.body[FOOT] == FALLEN, 1.0, 0.0),
        )

    def step(self, s: Any, action: Any) -> Any:
        foot = (as_float32(action[0]) + 1.0) * 0.5
        backward, forward = (as_float32(action[1]) + 1.0) * 0.5, (as_float32(action[2]) + 1.0) * 0.5
        before = s.body[X]
        step_body(s.body, foot, backward, forward, self.mechanics)
        return s.body[X] - before - self.effort_price * (backward - forward) ** 2
