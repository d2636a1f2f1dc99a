"""The base class of the compiled models that run in place of Gymnasium environments."""

import math
from typing import Any, ClassVar, Self

from ...core.arrays import FloatArray
from ..models.model import Model

# No modelled environment draws more in its `reset`.
RESET_RANDOM_NUMBERS = 4


class EnvModel(Model):
    """A model of an environment. For any seed, it starts in the same state as the environment does.

    Attributes:
        initial_range: The lower and upper bounds between which `reset` draws the state.
    """

    initial_range: ClassVar[Any]
    # A policy's time constants are in steps.
    dt: float = 1.0

    @classmethod
    def from_env(cls, env: Any) -> Self:
        """Return the model of an unwrapped environment."""
        return cls()

    @property
    def is_deterministic(self) -> bool:
        """Whether every seed gives the same episode."""
        return False

    def initial_states(self, uniforms: FloatArray) -> FloatArray:
        """Return the state after `reset`, for each row of the first uniform numbers that a seed gives."""
        low, high = self.initial_range
        return low + (high - low) * uniforms[:, : len(low)]


def wrap_angle(angle: Any) -> Any:
    """Return the same angle within ±π."""
    return angle - math.tau * math.floor(angle * (1 / math.tau) + 0.5)
