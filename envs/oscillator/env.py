"""`OscillationTarget-v0`."""

import math
from typing import Any

import numpy as np

from ...core.arrays import as_floats
from ...core.errors import InputError
from ..env_base import RENDER_MODES, Observation, ViewedEnv, check_options
from ..rendering import from_extra
from .episode import FPS, VIEW, Episode
from .spec import SignalSpec


class OscillatorEnv(ViewedEnv):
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

    metadata = {"render_modes": RENDER_MODES, "render_fps": FPS}  # noqa: RUF012

    def __init__(
        self, render_mode: str | None = None, max_episode_steps: int | None = None, **fields: Any
    ) -> None:
        super().__init__(render_mode)
        self.signal = SignalSpec.parse(fields)
        self._set_limit(self.signal.length, self.signal.steps is not None, max_episode_steps)
        self._episode = Episode(self.signal, self.limit)
        self.action_space = self._episode.action_space
        self.observation_space = self._episode.observation_space
        self._outputs: list[Any] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start an episode."""
        check_options(options)
        super().reset(seed=seed)
        self._outputs = []
        if self.render_mode == "human":
            self.render()
        output = self._episode.initial_output
        return self._episode.observe(0, output), self._episode.info(0, output)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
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

    def _new_view(self) -> Any:
        return from_extra(VIEW)(self._episode.rendered_targets, self.render_mode, self.signal.target.cycle)

    def _shown(self) -> list[Any]:
        return self._outputs
