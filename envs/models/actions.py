"""A model's action space, as controllers use it."""

from typing import Any, NamedTuple

import numpy as np


class Actions(NamedTuple):
    """A model's action space, with flat bounds."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    is_discrete: bool

    @property
    def outputs(self) -> int:
        """How many outputs a network needs to choose an action."""
        return int(self.high[0] - self.low[0]) + 1 if self.is_discrete else len(self.low)

    def clipped(self, action: Any) -> Any:
        """Return an action as a flat array within the bounds. NaN becomes the lower one."""
        return np.fmin(np.fmax(np.ravel(action), self.low), self.high)

    def greatest(self, outputs: Any) -> Any:
        """Return the discrete action of the greatest output."""
        return np.array([self.low[0] + np.argmax(outputs)])
