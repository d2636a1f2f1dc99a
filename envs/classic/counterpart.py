"""What a model adds in order to stand in for an environment."""

import math
from typing import Any, ClassVar, Self

from ...core.arrays import FloatArray
from ...core.jit import inlined
from ..models.functions import floor
from ..models.model import Model
from ..models.translation import Part

DRAWS = 4


class Counterpart(Model):
    """Its starts are drawn outside the kernel, so that a seed means the environment's own episode.

    Attributes:
        start_range: The least and the greatest value of each number in the state, at the start.
    """

    start_range: ClassVar[Any]

    @classmethod
    def of(cls, env: Any) -> Self:
        """Return the model of an unwrapped environment."""
        return cls()

    @property
    def starts_alike(self) -> bool:
        """Whether every seed gives the same episode."""
        return False

    def starts(self, draws: FloatArray) -> FloatArray:
        """Return the states that `reset` makes, from rows of the first `DRAWS` of its generator."""
        low, high = self.start_range
        return low + (high - low) * draws[:, : len(low)]


@Part
@inlined
def wrapped(angle: Any) -> Any:
    """Return the same angle within ±π."""
    return angle - math.tau * floor(angle * (1 / math.tau) + 0.5)
