"""The walker as a user would write it, two ways. Each takes the walker's own genomes."""

import math

from gymnasium.spaces import Box

import evowalk
from evowalk import parts

LEG, LIMIT, FORCE, TORQUE, STRETCH, SPEED, ANGULAR_SPEED = 15.0, math.pi / 6, 0.05, 0.025, 20.0, 6.0, 1.0
BODY = parts.mechanics()


class WithIf(evowalk.Model):
    """walker.c, line for line."""

    steps, neurons, sensors = 2200, 3, False
    state, actions = ("x", "velocity", "angle", "omega", "foot", "height", "fallen"), Box(0, 1, (3,))

    def reset(self, s):
        s.angle = LIMIT
        self.place_foot(s)

    def observe(self, s):
        return s.angle / LIMIT

    def place_foot(self, s):
        s.foot, s.height = s.x + LEG * math.sin(s.angle), LEG * math.cos(s.angle)

    def step(self, s, action):
        down, drive, before = action[0] > 0.5, action[1] - action[2], s.x
        if s.fallen:
            s.fallen = down
        elif down:
            if abs(s.angle) <= LIMIT + 1e-12:
                s.velocity = min(max(s.velocity + self.dt * FORCE * drive, -SPEED), SPEED)
            s.x += self.dt * s.velocity
            angle = math.atan2(s.foot - s.x, s.height)
            s.omega, s.angle = (angle - s.angle) / self.dt, angle
            if abs(s.foot - s.x) > STRETCH:
                s.fallen, s.velocity, s.omega, s.angle = 1, 0, 0, math.copysign(LIMIT, angle)
                self.place_foot(s)
        else:
            s.x += self.dt * s.velocity
            s.velocity = 0
            s.omega = min(max(s.omega - self.dt * TORQUE * drive, -ANGULAR_SPEED), ANGULAR_SPEED)
            s.angle += self.dt * s.omega
            if abs(s.angle) > LIMIT:
                s.angle, s.omega = math.copysign(LIMIT, s.angle), 0
            self.place_foot(s)
        return s.x - before

    def fitness(self, s, total):
        return max(s.x, 0) / (self.steps * self.dt)


class WithParts(evowalk.Model):
    """With the walker's own step."""

    steps, neurons, sensors = 2200, 3, False
    state, actions = {"body": parts.BODY_ROWS}, Box(0, 1, (3,))

    def reset(self, s):
        parts.reset_body(s.body, BODY)

    def observe(self, s):
        return parts.leg_angle(s.body, BODY) / LIMIT

    def step(self, s, action):
        before = s.body[parts.X]
        parts.step_body(s.body, action[0], action[1], action[2], BODY)
        return s.body[parts.X] - before

    def fitness(self, s, total):
        return max(s.body[parts.X], 0) / (self.steps * self.dt)
