"""The walker's observations and actions: their spaces, and how they map onto the body."""

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box, Space

from ...core.arrays import FloatArray
from .body_spec import BodySpec

# An observation is this many of the first `Readings`, scaled.
OBSERVED = 7


class Readings(NamedTuple):
    """The body at one moment or, as arrays, over a walk. `foot_down` and `fallen` are 0 or 1."""

    velocity: Any
    angle: Any
    omega: Any
    foot_offset: Any
    hip_height: Any
    foot_down: Any
    fallen: Any
    x: Any


def spaces(body: BodySpec) -> tuple[Space[Any], Space[Any]]:
    """Return the observation space and the action space."""
    least = np.array([-1, -1, -1, -1, 0, 0, 0], np.float32)
    return Box(least, np.ones(OBSERVED, np.float32)), Box(-1.0, 1.0, (body.motors,), np.float32)


def as_effectors(actions: FloatArray) -> FloatArray:
    """Return the actions of the motors, along the last axis, as those of the three effectors."""
    motors = actions.shape[-1]
    if motors == 3:
        return actions
    foot = actions[..., 0]
    return np.stack([foot, foot, actions[..., 1] if motors == 2 else -foot], -1)


def effort_of(actions: FloatArray, body: BodySpec) -> Any:
    """Return what a step under the three effectors' actions costs."""
    held = actions.clip(-1, 1)
    return body.effort_cost * body.dt * ((held[..., 1] - held[..., 2]) / 2) ** 2


def observation_factors(body: BodySpec) -> tuple[float, ...]:
    """Return one over the greatest size that each observed reading can have."""
    least_height = body.leg_length * math.cos(body.max_angle)
    stance_omega = min(body.max_speed / least_height, math.pi / body.dt)
    reach = max(body.max_stretch, body.leg_length * math.tan(body.max_angle)) + body.dt * body.max_speed
    omega = max(body.max_angular_speed, stance_omega)
    sizes = body.max_speed, math.pi / 2, omega, reach, body.leg_length, 1, 1
    return tuple(1 / size for size in sizes)
