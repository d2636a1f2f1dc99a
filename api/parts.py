"""Parts for models: functions of numbers and arrays, a CTRNN's step, and the walker's body."""

# ruff: noqa: F401
from numpy import arctan2, copysign, cos, exp, floor, log, sin, sqrt, tanh

from .envs.models.functions import (
    any_lane,
    as_float32,
    clip,
    gather,
    maximum,
    minimum,
    sigmoid,
    sin_cos,
    step_ctrnn,
    where,
)
from .envs.models.walker_parts import foot_place, leg_angle, leg_omega, mechanics, reset_body, step_body
from .envs.walker.body import ANGLE, BODY_ROWS, DOWN, FALLEN, FOOT, UP, VELOCITY, X
