"""`SingleLegWalker-v0`."""

import math
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from ..env_base import RENDER_MODES, Observation, ViewedEnv, check_options
from ..rendering import from_extra
from .body import ANGLE, mechanics_of
from .body_spec import BodySpec
from .observation import (
    FPS,
    OBSERVED,
    VIEW,
    Pose,
    as_effectors,
    effort_of,
    observation_factors,
    pose_of,
    spaces,
)
from .stepping import starting_state, step_one

_NO_ACTION = np.empty(0)


class WalkerEnv(ViewedEnv):
    """The single-leg walker of Seys and Beer: push the body forward, lift the foot, swing the leg, repeat.

    ## Action Space
    Foot, backward swing and forward swing, each in [−1, 1] and clipped to it. An effector's value is
    (action + 1) / 2, so the foot is down when its action is above 0. Float64 actions are not rounded.
    With fewer `motors`, an action has that many numbers.

    ## Observation Space
    Velocity, leg angle, its rate, the foot's offset ahead of the hip and the hip's height over the foot, each
    over the greatest size that it can have; then whether the foot is down and whether the body has fallen.

    ## Rewards
    The step's change in x, so the return is the distance walked, less any `effort_cost`.

    ## Starting State
    At rest at x = 0, with the leg fully forward, at `start_angle` or at a random angle.

    ## Episode End
    It is truncated after `steps` steps, and never terminates: a fallen body gets up when its foot is lifted.

    ## Arguments
    The fields of `BodySpec`. `info` has the unscaled `x`, `velocity`, `angle`, `omega` and `fallen`.
    """

    metadata = {"render_modes": RENDER_MODES, "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self, render_mode: str | None = None, max_episode_steps: int | None = None, **fields: Any
    ) -> None:
        super().__init__(render_mode)
        self.body = BodySpec.parse(fields)
        self._set_limit(self.body.steps, "steps" in fields, max_episode_steps)
        self.observation_space, self.action_space = spaces(self.body)
        self._constants, self._factors = mechanics_of(self.body), observation_factors(self.body)
        self._state, self._elapsed = starting_state(self._constants), 0
        self._readings = step_one(
            self._state, _NO_ACTION, np.empty(OBSERVED, np.float32), self._constants, self._factors
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode."""
        check_options(options)
        super().reset(seed=seed)
        self._state, self._elapsed = starting_state(self._constants), 0
        self._state[ANGLE] = (
            self.body.draw_angle(self.np_random) if self.body.random_start_angle else self.body.first_angle
        )
        return self._advance(_NO_ACTION)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Advance by `dt`."""
        action = as_floats(action, "action")
        if action.shape not in ((3,), self.action_space.shape) or not math.isfinite(sum(action.tolist())):
            wanted = (
                "three finite numbers (foot, backward, forward)"
                if self.body.motors == 3
                else "a finite number for each motor"
            )
            raise InputError("action", f"give {wanted}, not {action}")
        action = as_effectors(action)
        cost = float(effort_of(action, self.body)) if self.body.effort_cost else 0.0
        before = self._readings[-1]
        self._elapsed += 1
        observation, info = self._advance(action)
        return observation, info["x"] - before - cost, False, self._elapsed >= self.limit, info

    def _new_view(self) -> Any:
        return from_extra(VIEW)(self.body, self.render_mode)

    def _shown(self) -> Pose:
        return pose_of(self._elapsed * self.body.dt, self._readings)

    def _advance(self, action: FloatArray) -> tuple[Observation, dict[str, Any]]:
        observation = np.empty(OBSERVED, np.float32)
        self._readings = step_one(self._state, action, observation, self._constants, self._factors)
        if self.render_mode == "human":
            self.render()
        velocity, angle, omega, _, _, _, fallen, x = self._readings
        return observation, {
            "x": x,
            "velocity": velocity,
            "angle": angle,
            "omega": omega,
            "fallen": fallen > 0,
        }
