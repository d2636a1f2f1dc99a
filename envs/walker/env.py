"""The Gymnasium environment `SingleLegWalker-v0`, single and vectorised."""

import math
from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray, as_floats
from ...core.compilation.simd import LANES, aligned
from ...core.errors import InputError
from ..env_base import RENDER_MODES, Info, Observation, SingleEnv, Spaces, TimeLimitedEnv
from ..rendering import Frame, from_extra
from ..vector_base import NativeVectorEnv
from .body import ANGLE, BODY_ROWS, X, mechanics_of, starting_body
from .body_spec import BodySpec
from .observation import OBSERVED, Readings, as_effectors, effort_of, observation_factors, spaces
from .step_kernels import step_many, step_one

# The steps that a video shows in a second.
FPS = 50
# Given these, the kernels only observe.
_NO_ACTION, _NO_ACTIONS = np.empty(0), np.empty((0, 3))
_READINGS = len(Readings._fields)


def new_renderer(body: BodySpec) -> Any:
    """Return a `WalkerRenderer`, which needs the `box2d` extra."""
    return from_extra("evowalk.envs.walker.renderer:WalkerRenderer")(body)


class _WalkerSettings(TimeLimitedEnv):
    """What the single and the vector environment share."""

    metadata: Info = {"render_modes": RENDER_MODES, "render_fps": FPS}  # noqa: RUF012

    def _configure(self, max_episode_steps: int | None = None, **fields: Any) -> Spaces:
        self.body = BodySpec.parse(fields)
        self._set_limit(self.body.steps, "steps" in fields, max_episode_steps)
        self._constants, self._factors = mechanics_of(self.body), observation_factors(self.body)
        self._start = np.array(starting_body(self.body))
        return spaces(self.body)

    def _new_renderer(self) -> Any:
        return new_renderer(self.body)


class WalkerEnv(_WalkerSettings, SingleEnv):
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

    def __init__(self, render_mode: str | None = None, **fields: Any) -> None:
        super().__init__(self._configure(**fields), render_mode, "evowalk: walker")
        self._state, self._elapsed = self._start.copy(), 0
        self._advance(_NO_ACTION)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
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
        if self.render_mode == "human":
            self.render()
        return observation, info["x"] - before - cost, False, self._elapsed >= self.limit, info

    def _restart(self) -> tuple[Observation, Info]:
        self._state, self._elapsed = self._start.copy(), 0
        if self.body.random_start_angle:
            self._state[ANGLE] = self.body.draw_angle(self.np_random)
        return self._advance(_NO_ACTION)

    def _advance(self, action: FloatArray) -> tuple[Observation, Info]:
        observation = np.empty(OBSERVED, np.float32)
        self._readings = step_one(self._state, action, observation, self._constants, self._factors)
        return observation, _info(self._readings)

    def _frame(self) -> Frame:
        return self._renderer.draw(self._elapsed * self.body.dt, Readings(*self._readings))


class WalkerVectorEnv(_WalkerSettings, NativeVectorEnv):
    """Many `WalkerEnv`s in the processor's vector lanes. It is what `gym.make_vec` returns."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: Any = "NextStep",
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(num_envs, self._configure(**fields), autoreset_mode, render_mode)
        self._lay_out(self._start)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A copy of an array may lie anywhere, and another processor may have other lanes.
        self._lay_out(self._groups.swapaxes(1, 2))

    def _lay_out(self, bodies: FloatArray) -> None:
        """Put bodies, repeated as needed, side by side where vectors can be loaded from."""
        padded = np.resize(bodies, (-(-self.num_envs // LANES), LANES, BODY_ROWS))
        self._groups: FloatArray = aligned(np.empty(padded.size + LANES)).reshape(-1, BODY_ROWS, LANES)
        self._groups[:] = padded.swapaxes(1, 2)

    def _restart(self, mask: BoolArray) -> None:
        group, lane = np.divmod(np.flatnonzero(mask), LANES)
        self._groups[group, :, lane] = self._start
        if self.body.random_start_angle:
            angles = [self.body.draw_angle(self.rng(index)) for index in np.flatnonzero(mask).tolist()]
            self._groups[group, ANGLE, lane] = angles

    def _observe(self) -> tuple[Observation, Info]:
        return self._advance(_NO_ACTIONS)[:2]

    def _advance(self, actions: FloatArray) -> tuple[Observation, Info, FloatArray]:
        actions, before = as_effectors(actions), self._groups[:, X].flatten()[: self.num_envs]
        observations, readings = self._step(actions)
        info = _info(readings)
        rewards = np.subtract(info["x"], before, out=before)
        if self.body.effort_cost and len(actions):
            rewards -= effort_of(actions, self.body)
        return observations, info, rewards

    def _step(self, actions: FloatArray) -> tuple[Observation, FloatArray]:
        padded = len(self._groups) * LANES
        observations = np.empty((padded, OBSERVED), np.float32)
        # Longer still, since rows a power of two apart would compete for the same cache lines.
        readings = aligned(np.empty(_READINGS * (padded + LANES) + LANES)).reshape(_READINGS, -1)
        step_many(self._groups, actions, observations, readings, self._constants, self._factors)
        return observations[: self.num_envs], readings[:, : self.num_envs]

    def _frame(self, index: int) -> Frame:
        readings = Readings(*self._step(_NO_ACTIONS)[1][:, index])
        return self._renderer.draw(self.elapsed[index] * self.body.dt, readings)


def _info(readings: Any) -> Info:
    velocity, angle, omega, _, _, _, fallen, x = readings
    return {"x": x, "velocity": velocity, "angle": angle, "omega": omega, "fallen": fallen > 0}
