"""The walker on a slope. Run this file to evolve it for three slopes."""

import math

from gymnasium.spaces import Box

import evowalk
from evowalk import parts
from evowalk.parts import DOWN, FOOT, VELOCITY, X

BODY = parts.mechanics()


class Slope(evowalk.Model):
    """While the foot is down, gravity pulls the body back downhill."""

    slope = 0.1  # In radians.
    gravity = 0.1
    breakthrough_fitness = 0.13  # Just more than one step can give. It tells `auto` what the plateau is.
    steps, neurons, sensors = 2200, 3, False
    state, actions = {"body": parts.BODY_ROWS}, Box(0, 1, (3,))

    def reset(self, s):
        parts.reset_body(s.body, BODY)

    def observe(self, s):
        return parts.leg_angle(s.body, BODY) / BODY.max_angle

    def step(self, s, action):
        before = s.body[X]
        if s.body[FOOT] == DOWN:
            s.body[VELOCITY] -= BODY.dt * self.gravity * math.sin(self.slope)
        parts.step_body(s.body, action[0], action[1], action[2], BODY)
        return (s.body[X] - before) / (self.steps * BODY.dt)


if __name__ == "__main__":
    for slope in (-0.2, 0, 0.2):
        result = evowalk.search(Slope(slope=slope), seed=0)
        print(f"On a slope of {slope}, the best walker's velocity is {result.best_fitness:.3f}.")
