"""The Gymnasium environment `OscillationTarget-v0`, single and vectorised."""

import math
from typing import Any

import numpy as np

from ...core.arrays import BoolArray, FloatArray, as_floats
from ...core.errors import InputError
from ..env_base import RENDER_MODES, Info, Observation, SingleEnv, Spaces, TimeLimitedEnv
from ..rendering import Frame, from_extra
from ..vector_base import NativeVectorEnv
from .episode import Episode
from .spec import SignalSpec

# The steps that a video shows in a second.
FPS = 10


def new_renderer(signal: SignalSpec, steps: int) -> Any:
    """Return an `OscillatorRenderer` for an episode of `steps` steps. It needs the `box2d` extra."""
    renderer = from_extra("evowalk.envs.oscillator.renderer:OscillatorRenderer")
    return renderer(signal.target.scaled(steps), signal.target.cycle)


class _OscillatorSettings(TimeLimitedEnv):
    """What the single and the vector environment share."""

    metadata: Info = {"render_modes": RENDER_MODES, "render_fps": FPS}  # noqa: RUF012

    def _configure(self, max_episode_steps: int | None = None, **fields: Any) -> Spaces:
        self.signal = SignalSpec.parse(fields)
        self._set_limit(self.signal.length, self.signal.steps is not None, max_episode_steps)
        self._episode = Episode(self.signal, self.limit)
        return self._episode.observation_space, self._episode.action_space

    def _new_renderer(self) -> Any:
        return new_renderer(self.signal, self._episode.steps)


class OscillatorEnv(_OscillatorSettings, SingleEnv):
    """Follow a periodic target, one output a step for each joint.

    ## Action Space
    The outputs, shape `(joints,)`, clipped to [−1, 1]. A target that leaves [0, 1] is scaled to [0.1, 0.9].

    ## Observation Space
    The last outputs, then the sine and cosine of the target's phase at the coming step.

    ## Rewards
    Minus the joints' mean squared error, so a network's fitness is exp(−√(−return / steps)).

    ## Starting State
    Always the same: the target's first step comes next, and the last output is `initial_output`.

    ## Episode End
    It is truncated after `steps` steps, and never terminates.

    ## Arguments
    The fields of `SignalSpec`. `info` has `output` and `target` in the target's own units.
    """

    def __init__(self, render_mode: str | None = None, **fields: Any) -> None:
        super().__init__(self._configure(**fields), render_mode, "evowalk: oscillator")
        self._outputs: list[Any] = []

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """Give one output for each joint."""
        given, joints = as_floats(action, "action"), self._episode.joints
        output: Any
        if joints == given.size == 1 and math.isfinite(output := given.item()):
            output = min(max(output, -1.0), 1.0)
        elif given.size == joints and np.isfinite(given).all():
            output = given.ravel().clip(-1.0, 1.0)
        else:
            raise InputError("action", f"give finite numbers in shape ({joints},), not {given}")
        self._outputs.append(output)
        episode, time = self._episode, len(self._outputs)
        if time > episode.horizon:
            episode.tabulate(2 * time)
        if self.render_mode == "human":
            self.render()
        reward = float(episode.reward(time, output))
        return episode.observe(time, output), reward, False, time >= self.limit, episode.info(time, output)

    def _restart(self) -> tuple[Observation, Info]:
        self._outputs, output = [], self._episode.initial_output
        return self._episode.observe(0, output), self._episode.info(0, output)

    def _frame(self) -> Frame:
        return self._renderer.draw(self._outputs)


class OscillatorVectorEnv(_OscillatorSettings, NativeVectorEnv):
    """Many `OscillatorEnv`s as arrays. It is what `gym.make_vec` returns."""

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: Any = "NextStep",
        render_mode: str | None = None,
        **fields: Any,
    ) -> None:
        super().__init__(num_envs, self._configure(**fields), autoreset_mode, render_mode)
        shape = np.shape(self._episode.initial_output)
        self._outputs = np.full((self.num_envs, *shape), self.signal.initial_output)
        # Only pictures need the outputs before the last.
        self._traces = np.empty((self.num_envs, self._episode.horizon, *shape)) if render_mode else None

    def _restart(self, mask: BoolArray) -> None:
        self._outputs[mask] = self.signal.initial_output

    def _observe(self) -> tuple[Observation, Info]:
        state = (self.elapsed, self._outputs)
        return self._episode.observe(*state), self._episode.info(*state)

    def _advance(self, actions: FloatArray) -> tuple[Observation, Info, FloatArray]:
        self._outputs = actions.reshape(self._outputs.shape).clip(-1.0, 1.0)
        if self.limit >= self._episode.horizon and self.elapsed.max() > self._episode.horizon:
            self._episode.tabulate(2 * self._episode.horizon)
        if self._traces is not None:
            steps = np.minimum(self.elapsed, self._traces.shape[1])  # The last is never shown.
            self._traces[np.arange(self.num_envs), steps - 1] = self._outputs
        return *self._observe(), self._episode.reward(self.elapsed, self._outputs)

    def _frame(self, index: int) -> Frame:
        assert self._traces is not None
        return self._renderer.draw(self._traces[index, : self.elapsed[index]])
