"""The compiled model of `OscillationTarget-v0`."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from ...core.arrays import FloatArray
from ..models.functions import as_float32, gather
from ..oscillator.episode import Episode
from ..oscillator.spec import SignalSpec
from .base import EnvModel


class Oscillator(EnvModel):
    """Follow a periodic target."""

    signal: SignalSpec
    limit: int

    @classmethod
    def from_env(cls, env: Any) -> Self:
        return cls(signal=env.signal, limit=env.limit)

    @property
    def joints(self) -> int:
        return self.signal.target.outputs

    @property
    def state(self) -> dict[str, Any]:
        return {"observation": self.joints + 2, "time": ()}

    @property
    def actions(self) -> Box:
        return Box(-1.0, 1.0, (self.joints,))

    @property
    def tables(self) -> tuple[FloatArray, ...]:
        """The joints' targets at each step, and the sine and cosine of the phase."""
        episode = Episode(self.signal, self.limit)
        episode.tabulate(self.limit)
        sines, cosines = episode.observe(np.arange(self.limit + 1), 0.0).T[-2:].astype(np.float64, order="C")
        return episode.targets.flatten(), sines, cosines

    @property
    def is_deterministic(self) -> bool:
        return True

    def initial_states(self, uniforms: FloatArray) -> FloatArray:
        return np.tile(_first_observation(self.signal), (len(uniforms), 1))

    def observe(self, s: Any) -> Any:
        return s.observation

    def step(self, s: Any, action: Any) -> Any:
        squares = 0.0
        for joint in range(self.joints):
            s.observation[joint] = as_float32(action[joint])
            error = s.observation[joint] - gather(self.tables[0], s.time * self.joints + joint)
            squares += error * error
        s.time += 1.0
        s.observation[self.joints] = gather(self.tables[1], s.time)
        s.observation[self.joints + 1] = gather(self.tables[2], s.time)
        return -squares / self.joints


@lru_cache(maxsize=4)
def _first_observation(signal: SignalSpec) -> FloatArray:
    return Episode(signal, 1).observe(0, signal.initial_output).astype(np.float64)
