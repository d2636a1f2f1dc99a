"""Gymnasium's Acrobot, with the dynamics of Sutton and Barto's book.

Both links have a mass, a length and a moment of inertia of 1, and their centre of mass in the middle.
"""

import math
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ...core.arrays import FloatArray
from ..models.functions import as_float32, clip, sin_cos, where
from .base import EnvModel, wrap_angle

GRAVITY, DT = 9.8, 0.2
MAX_HIP_SPEED, MAX_KNEE_SPEED = 4 * math.pi, 9 * math.pi


class Acrobot(EnvModel):
    """Swing the tip of two links above a line, with a motor at the joint between them."""

    # The last holds the cosine and sine of the hip's angle, and then those of the knee's.
    state = {"hip": (), "knee": (), "hip_speed": (), "knee_speed": (), "cos_sin": 4}  # noqa: RUF012
    actions = Discrete(3)
    initial_range = np.full(4, -0.1), np.full(4, 0.1)

    def initial_states(self, uniforms: FloatArray) -> FloatArray:
        return EnvModel.initial_states(self, uniforms).astype(np.float32).astype(np.float64)

    def reset(self, s: Any) -> None:
        s.cos_sin[0], s.cos_sin[1], s.cos_sin[2], s.cos_sin[3] = cos_sin_of(s.hip, s.knee)

    def observe(self, s: Any) -> Any:
        hip = as_float32(s.cos_sin[0]), as_float32(s.cos_sin[1])
        knee = as_float32(s.cos_sin[2]), as_float32(s.cos_sin[3])
        return (*hip, *knee, as_float32(s.hip_speed), as_float32(s.knee_speed))

    def step(self, s: Any, action: Any) -> Any:
        """Make one step of the classical Runge-Kutta method. Speeds are u and v, and their rates a and b."""
        torque, hip, knee, u1, v1 = action - 1.0, s.hip, s.knee, s.hip_speed, s.knee_speed
        a1, b1 = accelerations((s.cos_sin[0], s.cos_sin[1], s.cos_sin[2], s.cos_sin[3]), u1, v1, torque)
        u2, v2 = u1 + DT / 2 * a1, v1 + DT / 2 * b1
        a2, b2 = accelerations(cos_sin_of(hip + DT / 2 * u1, knee + DT / 2 * v1), u2, v2, torque)
        u3, v3 = u1 + DT / 2 * a2, v1 + DT / 2 * b2
        a3, b3 = accelerations(cos_sin_of(hip + DT / 2 * u2, knee + DT / 2 * v2), u3, v3, torque)
        u4, v4 = u1 + DT * a3, v1 + DT * b3
        a4, b4 = accelerations(cos_sin_of(hip + DT * u3, knee + DT * v3), u4, v4, torque)

        s.hip = wrap_angle(hip + DT / 6 * (u1 + 2.0 * u2 + 2.0 * u3 + u4))
        s.knee = wrap_angle(knee + DT / 6 * (v1 + 2.0 * v2 + 2.0 * v3 + v4))
        s.hip_speed = clip(u1 + DT / 6 * (a1 + 2.0 * a2 + 2.0 * a3 + a4), -MAX_HIP_SPEED, MAX_HIP_SPEED)
        s.knee_speed = clip(v1 + DT / 6 * (b1 + 2.0 * b2 + 2.0 * b3 + b4), -MAX_KNEE_SPEED, MAX_KNEE_SPEED)
        s.cos_sin[0], s.cos_sin[1], s.cos_sin[2], s.cos_sin[3] = cos_sin_of(s.hip, s.knee)
        is_up = s.cos_sin[1] * s.cos_sin[3] - s.cos_sin[0] * s.cos_sin[2] - s.cos_sin[0] > 1.0
        return where(is_up, 0.0, -1.0), is_up


def cos_sin_of(hip: Any, knee: Any) -> Any:
    """Return the cosine and the sine of each angle."""
    (hip_sin, hip_cos), (knee_sin, knee_cos) = sin_cos(hip), sin_cos(knee)
    return hip_cos, hip_sin, knee_cos, knee_sin


def accelerations(cos_sin: Any, hip_speed: Any, knee_speed: Any, torque: Any) -> Any:
    """Return the angular accelerations of the hip and of the knee."""
    hip_cos, hip_sin, knee_cos, knee_sin = cos_sin
    inertia, coupling = 3.5 + knee_cos, 1.25 + 0.5 * knee_cos
    lower_weight = GRAVITY / 2 * (hip_sin * knee_cos + hip_cos * knee_sin)
    at_hip = 1.5 * GRAVITY * hip_sin + lower_weight - knee_sin * knee_speed * (0.5 * knee_speed + hip_speed)
    at_knee = torque - lower_weight - 0.5 * knee_sin * hip_speed * hip_speed
    inverse = 1.0 / (1.25 * inertia - coupling * coupling)
    return -(1.25 * at_hip + coupling * at_knee) * inverse, (inertia * at_knee + coupling * at_hip) * inverse
