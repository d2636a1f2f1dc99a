"""The walker's body, for use in models. It is an array of `BODY_ROWS` numbers in the state."""

from typing import Any

from ...core.tracing.scalars import uncompiled
from ..walker import body
from ..walker.body_spec import BodySpec

foot_place = uncompiled(body.foot_place)
leg_angle = uncompiled(body.leg_angle)
leg_omega = uncompiled(body.leg_omega)
read_body = uncompiled(body.read_body)
reset_body = uncompiled(body.reset_body)
step_body = uncompiled(body.step_body)


def mechanics(**fields: Any) -> body.Mechanics:
    """Return the constants that the body's functions take. The keywords are the walker's, such as `dt`."""
    return body.Mechanics(*body.mechanics_of(BodySpec.parse(fields)))
