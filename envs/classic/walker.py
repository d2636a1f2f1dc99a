"""The compiled model of `SingleLegWalker-v0`, built on the walker's own physics."""

from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from ...core.arrays import FloatArray
from ..models.functions import as_float32
from ..models.walker_parts import read_body, reset_body, step_body
from ..walker.body import ANGLE, BODY_ROWS, Mechanics, X, mechanics_of
from ..walker.body_spec import BodySpec
from ..walker.observation import effort_of, observation_factors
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
        readings, factors = read_body(s.body, self.mechanics), observation_factors(self.body_spec)
        return [as_float32(reading * factor) for reading, factor in zip(readings, factors, strict=False)]

    def step(self, s: Any, action: Any) -> Any:
        action, before = as_float32(action), s.body[X]
        step_body(s.body, *(action + 1.0) * 0.5, self.mechanics)
        return s.body[X] - before - effort_of(action, self.body_spec)
