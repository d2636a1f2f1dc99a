"""Finds the walker's body in a model that is built on its parts, so that it gets the walker's picture."""

import sys
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.spec import given_fields
from ..envs.models import walker_parts
from ..envs.models.env import ModelEnv
from ..envs.models.replay import ModelReplay
from ..envs.walker.observation import Readings


def leg_columns(replay: Any, rows: IntArray) -> tuple[dict[str, FloatArray], int]:
    """Return some rows of the walker's own table for a model's first leg, if any, and the number of legs."""
    if not isinstance(replay, ModelReplay):
        return {}, 0
    fields: dict[str, Any] = given_fields(replay.task) | {"compiled": False}
    env = ModelEnv(type(replay.task), **fields)
    legs = _stepped_legs(env)
    for body, mechanics in legs[:1]:
        for name in dir(env.state):
            if np.shares_memory(body, numbers := getattr(env.state, name)):
                numbers.flat = np.arange(numbers.size)  # The body, as a view, now shows where it lies.
                states = getattr(replay.states, name)[rows].reshape(len(rows), -1)[:, body.astype(int)]
                read = Readings(*np.array([walker_parts.read_body(each, mechanics) for each in states]).T)
                return read._asdict() | {"foot_x": read.x + read.foot_offset}, len(legs)
    return {}, 0


def _stepped_legs(env: ModelEnv) -> list[tuple[Any, Any]]:
    """Make one step as plain Python, and return each body that `step_body` is given, with its mechanics."""
    legs, before = {}, sys.getprofile()

    def note(frame: Any, event: str, _: Any) -> None:
        if event == "call" and frame.f_code is walker_parts.step_body.__code__:
            body = np.asarray(frame.f_locals["body"])
            legs[body.ctypes.data] = body, frame.f_locals["mechanics"]

    env.reset(seed=0)
    env.action_space.seed(0)
    action = env.action_space.sample()
    sys.setprofile(note)
    try:
        env.step(action)
    finally:
        sys.setprofile(before)
    return list(legs.values())
