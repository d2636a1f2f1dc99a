"""The walker's body, for use in models. It is an array of `BODY_ROWS` numbers in the state."""

from typing import Any

from ..walker import body
from ..walker.body_spec import BodySpec
from .translation import Part

foot_place = Part(body.foot_place)
leg_angle = Part(body.leg_angle)
leg_omega = Part(body.leg_omega)
reset_body = Part(body.reset_body)
step_body = Part(body.step_body)


def mechanics(**fields: Any) -> body.Mechanics:
    """Return the constants that the body's functions take. The keywords are the walker's, such as `dt`."""
    return body.Mechanics(*body.mechanics_of(BodySpec.parse(fields)))
