"""What users write to give a body the steady score."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic.fields import FieldInfo

SCORE = FieldInfo(
    annotation=Literal["average", "steady"],
    default="average",
    description="'average': the model's own fitness. "
    "'steady': the velocity of the gait that the body settles into, or 0.",
)


@dataclass(frozen=True)
class Gait:
    """As a model's `gait`, it adds the field `score`, and the measures of the gait that it settles into.

    Each attribute names a number in the state, or a method that takes the state and returns one.

    Attributes:
        distance: How far forward the body is.
        stride: A stride starts whenever this turns true, or rises above 0.
    """

    distance: str
    stride: str


def gait_of(model: Any) -> Gait | None:
    """Return the gait that a model declares. It may use that name for something else."""
    gait = getattr(type(model), "gait", None)
    return gait if isinstance(gait, Gait) else None
