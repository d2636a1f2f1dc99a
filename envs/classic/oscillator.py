"""`OscillationTarget-v0`."""

from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box

from ...core.arrays import FloatArray
from ..models.functions import as_float32, gather
from ..oscillator.episode import Episode
from ..oscillator.spec import SignalSpec
from .counterpart import Counterpart


class Oscillator(Counterpart):
    """Follow a periodic target."""

    signal: SignalSpec
    limit: int

    state = ("output", "time")
    actions = Box(-1.0, 1.0, (1,))

    @classmethod
    def of(cls, env: Any) -> Self:
        return cls(signal=env.signal, limit=env.limit)

    @property
    def tables(self) -> tuple[FloatArray, ...]:
        """The target at each step, and the sine and cosine of its phase."""
        episode = Episode(self.signal, self.limit)
        episode.tabulate(self.limit)
        _, sines, cosines = episode.observe(np.arange(self.limit + 1), 0.0).T.astype(np.float64, order="C")
        return episode.wanted.copy(), sines, cosines

    @property
    def starts_alike(self) -> bool:
        return True

    def starts(self, draws: FloatArray) -> FloatArray:
        return np.full((len(draws), 1), self.signal.initial_output)

    def observe(self, s: Any) -> Any:
        return as_float32(s.output), gather(self.tables[1], s.time), gather(self.tables[2], s.time)

    def step(self, s: Any, action: Any) -> Any:
        s.output = as_float32(action[0])
        error = s.output - gather(self.tables[0], s.time)
        s.time += 1.0
        return -error * error
