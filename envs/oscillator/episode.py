"""The observations, rewards and infos of `OscillationTarget-v0`, for one environment or many at once."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from ...core.arrays import FloatArray, IntArray
from .spec import SignalSpec
from .target import MAX_STEPS


class Episode:
    """Rewards, observations and infos, as functions of the steps taken and the last output.

    Both may be numbers or arrays. With several joints, an output has one more axis, the last.

    Attributes:
        initial_output: The output before the first step.
        steps: The episode's length or, if that has no limit, the task's.
        horizon: The number of steps that are tabulated.
        targets: The target at each step, on the output's scale.
        action_space: For a single environment.
        observation_space: For a single environment.
    """

    def __init__(self, spec: SignalSpec, limit: float) -> None:
        self.steps = int(limit) if limit <= MAX_STEPS else spec.length
        self.joints = joints = spec.target.outputs
        self.initial_output: Any = np.full(joints, spec.initial_output) if joints > 1 else spec.initial_output
        self._outputs_at = slice(joints) if joints > 1 else 0
        # Wider than the targets' [0, 1], because RL libraries expect symmetric actions.
        self.action_space = Box(-1.0, 1.0, (joints,), np.float32)
        self.observation_space = Box(-1.0, 1.0, (joints + 2,), np.float32)
        self._target = spec.target
        self._offset, self._span = spec.target.units()
        # A vector environment steps even those that it is about to reset.
        self.tabulate(self.steps + 1)

    def tabulate(self, steps: int) -> None:
        """Precompute the targets and observations of `steps` steps."""
        self.horizon = steps
        self.targets = self._target.scaled(steps + 1)
        self._in_units = self._target.sample(steps + 1)
        angles = 2 * np.pi * self._target.phases(steps + 1)
        self._observations = np.zeros((steps + 1, self.joints + 2), np.float32)
        self._observations[:, -2], self._observations[:, -1] = np.sin(angles), np.cos(angles)

    def reward(self, time: int | IntArray, output: float | FloatArray) -> Any:
        """Return the reward for the output of step number `time`, counted from 1."""
        error = output - self.targets[time - 1]
        return -(error * error).mean(axis=-1) if self.joints > 1 else -error * error

    def observe(self, time: int | IntArray, output: float | FloatArray) -> NDArray[np.float32]:
        """Return the last output, and the sine and cosine of the phase that the next one must match."""
        observation = self._observations.take(time, axis=0)
        observation[..., self._outputs_at] = output
        return observation

    def info(self, time: int | IntArray, output: float | FloatArray) -> dict[str, Any]:
        """Return the last output and its target, in the target's units. At time 0, give the first target."""
        target = self._in_units[time - (time > 0)]
        return {
            "output": self._offset + self._span * output,
            "target": target.copy() if self.joints > 1 else target,
        }
