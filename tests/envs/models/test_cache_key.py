"""A compiled model is used again only while all that it reads is unchanged."""

from types import ModuleType

import numpy as np
from gymnasium.spaces import Box

import evowalk

body = ModuleType("body")
body.config = ModuleType("config")


class Falling(evowalk.Model):
    steps, episodes = 1, 1
    state, actions = ("x",), Box(-1, 1, (1,))
    genome = {"unused": evowalk.Genes(0, 1)}

    def observe(self, s):
        return (s.x,)

    def control(self, s, observation):
        return 0.0

    def step(self, s, action):
        return body.config.GRAVITY[0]


def test_a_constant_behind_two_modules_is_never_stale():
    body.config.GRAVITY = np.zeros(1)
    for gravity in (9.81, 3.7):
        body.config.GRAVITY[0] = gravity
        assert evowalk.evaluate([[0.0]], Falling()) == [gravity]
