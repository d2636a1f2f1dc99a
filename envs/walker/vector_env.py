"""What `gym.make_vec("SingleLegWalker-v0", n)` returns."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ...core.arrays import BoolArray, FloatArray
from ...core.simd import LANES, aligned
from ..rendering import WALKER_FPS, Frame, walker_view
from ..vector_base import Info, NativeVectorEnv, Observations
from .body import BODY_ROWS, X, mechanics_of
from .observation import OBSERVED, READINGS, observation_factors, pose_of, spaces
from .spec import BodySpec
from .stepping import starting_state, step_many

if TYPE_CHECKING:
    from ..rendering.walker import WalkerView

_NO_ACTIONS = np.empty((0, 3))


class WalkerVectorEnv(NativeVectorEnv):
    """Many `WalkerEnv`s in the processor's vector lanes. The other arguments are `BodySpec`'s fields."""

    metadata = {"render_fps": WALKER_FPS}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        self.body = BodySpec.parse(fields)
        super().__init__(num_envs, self.body.steps, spaces(), autoreset_mode, render_mode)
        self._constants, self._factors = mechanics_of(self.body), observation_factors(self.body)
        self._start = starting_state(self._constants)
        self._groups = np.tile(self._start[:, None], (-(-self.num_envs // LANES), 1, LANES))
        self._align()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._align()

    def _align(self) -> None:
        """Move the bodies to where vectors can be loaded from. A copy of an array may lie anywhere."""
        groups = aligned(np.empty(self._groups.size + LANES)).reshape(-1, BODY_ROWS, LANES)
        groups[:] = self._groups
        self._groups = groups

    def _restart(self, mask: BoolArray) -> None:
        group, lane = np.divmod(np.flatnonzero(mask), LANES)
        self._groups[group, :, lane] = self._start

    def _observe(self) -> tuple[Observations, Info]:
        return self._advance(_NO_ACTIONS)[:2]

    def _advance(self, actions: FloatArray) -> tuple[Observations, Info, FloatArray]:
        before = self._groups[:, X].flatten()[: self.num_envs]
        observations, (velocity, angle, omega, _, _, _, fallen, x) = self._step(actions)
        info = {"x": x, "velocity": velocity, "angle": angle, "omega": omega, "fallen": fallen > 0}
        return observations, info, np.subtract(x, before, out=before)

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

    @cached_property
    def _view(self) -> "WalkerView":
        return walker_view(self.body, "rgb_array")
