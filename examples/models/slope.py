"""The walker on a slope. Run this file to evolve it for three slopes."""

from gymnasium.spaces import Box

import evowalk
from evowalk import parts
from evowalk.parts import DOWN, FOOT, VELOCITY, X, sin, where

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
        s.body[VELOCITY] -= where(s.body[FOOT] == DOWN, BODY.dt * self.gravity * sin(self.slope), 0)
        parts.step_body(s.body, action[0], action[1], action[2], BODY)
        return (s.body[X] - before) / (self.steps * BODY.dt)


if __name__ == "__main__":
    for slope in (-0.2, 0, 0.2):
        result = evowalk.search(Slope(slope=slope), seed=0)
        print(f"On a slope of {slope}, the best walker's velocity is {result.best_fitness:.3f}.")
