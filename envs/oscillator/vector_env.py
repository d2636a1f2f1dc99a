"""What `gym.make_vec("OscillationTarget-v0", n)` returns."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ...core.arrays import BoolArray, FloatArray
from ..rendering import Frame, from_extra
from ..vector_base import Info, NativeVectorEnv, Observations
from .episode import FPS, VIEW, Episode
from .spec import SignalSpec


class OscillatorVectorEnv(NativeVectorEnv):
    """Many `OscillatorEnv`s as arrays. The other arguments are `SignalSpec`'s fields."""

    metadata = {"render_fps": FPS}  # noqa: RUF012

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
        max_episode_steps: int | None = None,
        **fields: Any,
    ) -> None:
        self.signal = SignalSpec.parse(fields)
        self._set_limit(self.signal.length, self.signal.steps is not None, max_episode_steps)
        self._episode = episode = Episode(self.signal, self.limit)
        spaces = (episode.observation_space, episode.action_space)
        super().__init__(num_envs, spaces, autoreset_mode, render_mode)
        shape = np.shape(episode.initial_output)
        self._outputs = np.full((self.num_envs, *shape), self.signal.initial_output)
        # Only pictures need the outputs before the last.
        self._traces = np.empty((self.num_envs, episode.horizon, *shape)) if render_mode else None

    def _restart(self, mask: BoolArray) -> None:
        self._outputs[mask] = self.signal.initial_output

    def _observe(self) -> tuple[Observations, Info]:
        state = (self.elapsed, self._outputs)
        return self._episode.observe(*state), self._episode.info(*state)

    def _advance(self, actions: FloatArray) -> tuple[Observations, Info, FloatArray]:
        self._outputs = actions.reshape(self._outputs.shape).clip(-1.0, 1.0)
        if self.limit >= self._episode.horizon and self.elapsed.max() > self._episode.horizon:
            self._episode.tabulate(2 * self._episode.horizon)
        if self._traces is not None:
            steps = np.minimum(self.elapsed, self._traces.shape[1])  # The last is never shown.
            self._traces[np.arange(self.num_envs), steps - 1] = self._outputs
        return *self._observe(), self._episode.reward(self.elapsed, self._outputs)

    def _frame(self, index: int) -> Frame:
        assert self._traces is not None
        return self._view.frame(self._traces[index, : self.elapsed[index]])

    def _new_view(self) -> Any:
        return from_extra(VIEW)(self._episode.rendered_targets, "rgb_array", self.signal.target.cycle)
