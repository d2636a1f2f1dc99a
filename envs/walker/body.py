"""The physics of the walker's body, written once for numbers and for vectors.

A body's state is `BODY_ROWS` rows. While the foot is down only its offset from the hip is kept, and while it
is up only the leg's angle, so that a step needs trigonometry only when a foot lands or lifts.
`leg_angle`, `leg_omega` and `foot_place` give what is not kept.
"""

import math
from typing import NamedTuple

from ...core.compilation.jit import inlined
from ...core.compilation.simd import Mask, Real, Rows, any_lane, copysign, fma, seldom, spread, where
from ...core.compilation.vector_math import arctan2, clip, sin_cos
from .body_spec import BodySpec, elementwise

X, VELOCITY, FOOT, ANGLE, OMEGA, OFFSET, LAST_OFFSET, HEIGHT = range(8)
BODY_ROWS = 8
# The values of the FOOT row.
UP, DOWN, FALLEN = 0.0, 1.0, 2.0

# A leg placed at its limit must count as within it, whatever the rounding.
_ANGLE_TOLERANCE = 1e-12


class Mechanics(NamedTuple):
    """A `BodySpec` in the form that a step uses."""

    dt: float
    leg_length: float
    max_angle: float
    max_slope: float
    max_stretch: float
    max_speed: float
    max_angular_speed: float
    push: float
    swing: float
    overstretched: float  # What an overstretched body becomes.
    inward_threshold: float  # A leg past its limits still pushes if offset × drive is above this.


def mechanics_of(spec: BodySpec) -> tuple[float, ...]:
    """Return the fields of `Mechanics` as a plain tuple, which numba takes in much faster."""
    classic = spec.rules == "classic"
    return tuple(
        Mechanics(
            dt=spec.dt,
            leg_length=spec.leg_length,
            max_angle=spec.max_angle,
            max_slope=elementwise(math.tan, spec.max_angle + _ANGLE_TOLERANCE),
            max_stretch=spec.max_stretch,
            max_speed=spec.max_speed,
            max_angular_speed=spec.max_angular_speed,
            push=spec.dt * spec.max_force,
            swing=spec.dt * spec.max_torque,
            overstretched=FALLEN if classic else DOWN,
            inward_threshold=math.inf if classic else 0.0,
        )
    )


def starting_body(spec: BodySpec) -> list[float]:
    """Return the rows of a body at rest at x = 0, with its leg at `spec.first_angle`."""
    rows = [0.0] * BODY_ROWS
    rows[ANGLE], rows[HEIGHT] = spec.first_angle, spec.leg_length
    return rows


def may_near_a_cap(spec: BodySpec) -> bool:
    """Return whether a classic body, moved by its effectors alone, might reach half of a cap on speed."""
    # Speed is gained over no more than the leg's range, and a swing starts at the rate of the stance.
    reach = spec.leg_length * math.tan(spec.max_angle)
    speed = math.sqrt(4 * reach * spec.max_force) + spec.dt * spec.max_force
    at_lift = speed / (spec.leg_length * math.cos(spec.max_angle))
    rate = at_lift + math.sqrt(4 * spec.max_angle * spec.max_torque) + 2 * spec.dt * spec.max_torque
    return 2 * speed >= spec.max_speed or 2 * rate >= spec.max_angular_speed


@inlined
def reset_body(body: Rows, mechanics: Mechanics) -> None:
    """Stand the body still at x = 0, with its leg fully forward."""
    for row in range(BODY_ROWS):
        body[row] = spread(0.0, body[row])
    body[ANGLE] = spread(mechanics.max_angle, body[X])
    body[HEIGHT] = spread(mechanics.leg_length, body[X])


@inlined
def leg_angle(body: Rows, mechanics: Mechanics) -> Real:
    """Return the leg's angle. Forward is positive."""
    standing = arctan2(body[OFFSET], body[HEIGHT])
    snapped = copysign(mechanics.max_angle, body[OFFSET])
    return where(body[FOOT] == UP, body[ANGLE], where(body[FOOT] == DOWN, standing, snapped))


@inlined
def leg_omega(body: Rows, angle: Real, mechanics: Mechanics) -> Real:
    """Return the rate of the leg's angle, given that angle."""
    turned = angle - arctan2(body[LAST_OFFSET], body[HEIGHT])
    return where(body[FOOT] == DOWN, turned / mechanics.dt, body[OMEGA])


@inlined
def foot_place(body: Rows, angle: Real, mechanics: Mechanics) -> tuple[Real, Real]:
    """Return how far the foot is ahead of the hip and below it, given the leg's angle."""
    sine, cosine = sin_cos(angle)
    planted = body[FOOT] == DOWN
    return (
        where(planted, body[OFFSET], mechanics.leg_length * sine),
        where(planted, body[HEIGHT], mechanics.leg_length * cosine),
    )


@inlined
def within_limits(body: Rows, mechanics: Mechanics) -> Mask:
    """Return whether a planted leg is within its angle limits."""
    return abs(body[OFFSET]) <= body[HEIGHT] * mechanics.max_slope


@inlined
def effectors(outputs: Rows, first: int, motors: float) -> tuple[Real, Real, Real]:
    """Return the foot, the backward swing and the forward swing, from the motors' rows from `first` on."""
    foot = outputs[first]
    if motors == 3:
        return foot, outputs[first + 1], outputs[first + 2]
    return foot, foot, outputs[first + 1] if motors == 2 else 1.0 - foot


@inlined
def read_body(body: Rows, mechanics: Mechanics) -> tuple[Real, ...]:
    """Return the `Readings` of `observation.py`."""
    angle = leg_angle(body, mechanics)
    offset, height = foot_place(body, angle, mechanics)
    down, fallen = where(body[FOOT] == UP, 0.0, 1.0), where(body[FOOT] == FALLEN, 1.0, 0.0)
    return body[VELOCITY], angle, leg_omega(body, angle, mechanics), offset, height, down, fallen, body[X]


@inlined
def step_body(body: Rows, foot: Real, backward: Real, forward: Real, mechanics: Mechanics) -> None:
    """Advance the body by one step, under effector values in [0, 1]."""
    drive_body(body, foot, backward - forward, mechanics, True)


@inlined
def drive_body(body: Rows, foot: Real, drive: Real, mechanics: Mechanics, guarded: bool) -> None:
    """Do what `step_body` does. `guarded` may be false under the classic rules, unless `may_near_a_cap`."""
    down = foot > 0.5
    if seldom(any_lane(down ^ (body[FOOT] > UP))):
        landing, lifting = down & (body[FOOT] == UP), ~(down | (body[FOOT] == UP))
        # The leg rests for the step in which a fallen body gets up.
        drive = where(body[FOOT] == FALLEN, 0.0, drive)
        if any_lane(landing):
            _land(body, landing, mechanics)
        if any_lane(lifting):
            _lift(body, lifting, mechanics)
    # These two are independent. In this order the processor gets through them a sixth faster.
    _swing(body, down, drive, mechanics, guarded)
    _stand(body, drive, mechanics, guarded)


@inlined
def _land(body: Rows, landing: Mask, mechanics: Mechanics) -> None:
    offset, height = foot_place(body, body[ANGLE], mechanics)
    body[OFFSET] = where(landing, offset, body[OFFSET])
    body[HEIGHT] = where(landing, height, body[HEIGHT])
    body[FOOT] = where(landing, DOWN, body[FOOT])


@inlined
def _lift(body: Rows, lifting: Mask, mechanics: Mechanics) -> None:
    """Hand the leg's motion over to the swing. The body moves one last time, and stops."""
    angle = leg_angle(body, mechanics)
    body[ANGLE], body[OMEGA] = angle, leg_omega(body, angle, mechanics)
    body[X] = where(lifting, fma(mechanics.dt, body[VELOCITY], body[X]), body[X])
    body[VELOCITY] = where(lifting, 0.0, body[VELOCITY])
    body[FOOT] = where(lifting, UP, body[FOOT])


@inlined
def _stand(body: Rows, drive: Real, mechanics: Mechanics, guarded: bool) -> None:
    """Move the body over a planted foot. Any other body has no velocity, and stays where it is."""
    planted, offset, velocity = body[FOOT] == DOWN, body[OFFSET], body[VELOCITY]
    pushing = within_limits(body, mechanics) | ((offset * drive > mechanics.inward_threshold) & guarded)
    velocity = fma(mechanics.push, where(planted & pushing, drive, 0.0), velocity)
    velocity = where(guarded, clip(velocity, mechanics.max_speed), velocity)
    body[VELOCITY] = velocity
    body[X] = fma(mechanics.dt, velocity, body[X])
    body[LAST_OFFSET], body[OFFSET] = offset, fma(mechanics.dt, -velocity, offset)
    overstretched = planted & (abs(body[OFFSET]) > mechanics.max_stretch)
    if seldom(any_lane(overstretched)):
        body[VELOCITY] = where(overstretched, 0.0, velocity)
        body[FOOT] = where(overstretched, mechanics.overstretched, body[FOOT])


@inlined
def _swing(body: Rows, resting: Mask, drive: Real, mechanics: Mechanics, guarded: bool) -> None:
    """Turn a lifted leg, and stop it at its limits."""
    omega = fma(mechanics.swing, -drive, body[OMEGA])
    omega = where(resting, 0.0, where(guarded, clip(omega, mechanics.max_angular_speed), omega))
    angle = fma(mechanics.dt, omega, body[ANGLE])
    body[ANGLE] = clip(angle, mechanics.max_angle)
    body[OMEGA] = where(angle == body[ANGLE], omega, 0.0)
