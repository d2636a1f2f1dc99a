"""Parts for models: functions of numbers and vectors alike, a CTRNN's step, and the walker's body."""

# ruff: noqa: F401
from .envs.models.functions import (
    any_lane,
    arctan2,
    as_float32,
    clip,
    copysign,
    cos,
    exp,
    floor,
    gather,
    log,
    maximum,
    minimum,
    sigmoid,
    sin,
    sin_cos,
    sqrt,
    step_ctrnn,
    tanh,
    where,
)
from .envs.models.walker_parts import foot_place, leg_angle, leg_omega, mechanics, reset_body, step_body
from .envs.walker.body import ANGLE, BODY_ROWS, DOWN, FALLEN, FOOT, UP, VELOCITY, X
