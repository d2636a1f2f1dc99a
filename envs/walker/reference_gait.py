"""The reference gait: a fixed rule for walking, with which evolved walkers are compared."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .body_spec import BodySpec
from .env import WalkerEnv

_MOST_REFERENCE_STEPS = 200_000
_PUSH, _SWING = np.array([1.0, 1.0, -1.0]), np.array([-1.0, -1.0, 1.0])


def reference_gait(body: BodySpec) -> dict[str, NDArray[Any]]:
    """Return the walk that pushes until the body stops, swings the leg fully forward, and repeats."""
    env = WalkerEnv(**body.model_dump(include=BodySpec.model_fields.keys() - {"random_start_angle"}))
    _, info = env.reset()
    rows = [(info["x"], info["velocity"], info["angle"], False)]
    pushing = True
    for _ in range(body.steps):
        *_, info = env.step(_PUSH if pushing else _SWING)
        rows.append((info["x"], info["velocity"], info["angle"], pushing))
        pushing = info["velocity"] > 0 if pushing else info["angle"] >= body.max_angle
    columns = dict(zip(("x", "velocity", "angle", "foot_down"), np.transpose(rows), strict=True))
    return {"time": np.arange(len(rows)) * body.dt, **columns}


def reference_velocity(body: BodySpec) -> float:
    """Return the steady velocity of the reference gait: that of its last whole stride in a long walk."""
    steps = math.ceil(min(4 * body.stride_time() / body.dt, _MOST_REFERENCE_STEPS))
    walk = reference_gait(body.model_copy(update={"steps": steps}))
    lifts = np.flatnonzero(np.diff(walk["foot_down"]) < 0)[-2:]
    if len(lifts) < 2:
        return math.nan
    return float(np.diff(walk["x"][lifts])[0] / np.diff(walk["time"][lifts])[0])
