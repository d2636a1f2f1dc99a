"""What `gym.make_vec("SingleLegWalker-v0", n)` returns."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ...core.arrays import BoolArray, FloatArray
from ...core.simd import LANES, aligned
from ..rendering import Frame, from_extra
from ..vector_base import Info, NativeVectorEnv, Observations
from .body import ANGLE, BODY_ROWS, X, mechanics_of
from .body_spec import BodySpec
from .observation import (
    FPS,
    OBSERVED,
    READINGS,
    VIEW,
    as_effectors,
    effort_of,
    observation_factors,
    pose_of,
    spaces,
)
from .stepping import starting_state, step_many

_NO_ACTIONS = np.empty((0, 3))


class WalkerVectorEnv(NativeVectorEnv):
    """Many `WalkerEnv`s in the processor's vector lanes. The other arguments are `BodySpec`'s fields."""

    metadata = {"render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **fields: Any,
    ) -> None:
        self.body = BodySpec.parse(fields)
        self._set_limit(self.body.steps, "steps" in fields, max_episode_steps)
        super().__init__(num_envs, spaces(self.body), autoreset_mode, render_mode)
        self._constants, self._factors = mechanics_of(self.body), observation_factors(self.body)
        self._start = starting_state(self._constants)
        self._start[ANGLE] = self.body.first_angle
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
            angles = [self.body.draw_angle(self.generator(index)) for index in np.flatnonzero(mask).tolist()]
            self._groups[group, ANGLE, lane] = angles

    def _observe(self) -> tuple[Observations, Info]:
        return self._advance(_NO_ACTIONS)[:2]

    def _advance(self, actions: FloatArray) -> tuple[Observations, Info, FloatArray]:
        actions, before = as_effectors(actions), self._groups[:, X].flatten()[: self.num_envs]
        observations, (velocity, angle, omega, _, _, _, fallen, x) = self._step(actions)
        info = {"x": x, "velocity": velocity, "angle": angle, "omega": omega, "fallen": fallen > 0}
        rewards = np.subtract(x, before, out=before)
        if self.body.effort_cost and len(actions):
            rewards -= effort_of(actions, self.body)
        return observations, info, rewards

    def _step(self, actions: FloatArray) -> tuple[Observations, FloatArray]:
        padded = len(self._groups) * LANES
        observations = np.empty((padded, OBSERVED), np.float32)
        # Longer still, since rows a power of two apart would compete for the same cache lines.
        readings = aligned(np.empty(len(READINGS) * (padded + LANES) + LANES)).reshape(len(READINGS), -1)
        step_many(self._groups, actions, observations, readings, self._constants, self._factors)
        return observations[: self.num_envs], readings[:, : self.num_envs]

    def _frame(self, index: int) -> Frame:
        readings = tuple(self._step(_NO_ACTIONS)[1][:, index])
        return self._view.frame(pose_of(self.elapsed[index] * self.body.dt, readings))

    def _new_view(self) -> Any:
        return from_extra(VIEW)(self.body, "rgb_array")
