"""Models as users would write them."""

import math

import numpy as np
from gymnasium.spaces import Box, Discrete

import evowalk
from evowalk.parts import clip, sin, where


def friction(velocity):
    return 0.1 * velocity


class Drift(evowalk.Model):
    """Branches, noise, a discrete action, and episodes of many lengths."""

    push = 1.0
    steps, episodes, controller, neurons = 30, 2, "mlp", 3
    state, actions = ("x", "velocity"), Discrete(3, start=-1)

    def reset(self, s):
        s.x = s.rng.uniform(-0.9, 0.9)

    def observe(self, s):
        return s.x, math.tanh(s.velocity)

    def force(self, s, action):
        return self.push * action - friction(s.velocity) + s.rng.normal(0, 2)

    def step(self, s, action):
        s.velocity += self.dt * self.force(s, action)
        s.x += self.dt * s.velocity
        if abs(s.x) > 1:
            return -1, True
        return 1 - s.x**2, False

    def measure(self, s):
        return {"distance": abs(s.x)}

    def draw(self, s):
        frame = np.zeros((16, 32, 3), np.uint8)
        frame[:, int(np.clip(16 + 15 * s.x, 0, 31))] = 255
        return frame


class Swing(evowalk.Model):
    """Runs in vectors, under a CTRNN, and has a gene of its own."""

    steps, neurons = 40, 2
    state, actions = {"angle": (), "rates": 2}, Box(-2, 2, (1,))
    genome = {"length": evowalk.Genes(0.5, 2)}

    def reset(self, s):
        s.angle = s.rng.uniform(-3, 3)

    def observe(self, s):
        return sin(s.angle), s.rates[0]

    def step(self, s, action):
        torque = 0
        for each in action:
            torque += each
        s.rates[-1] = s.rates[0]
        s.rates[0] = clip(
            s.rates[0] + self.dt * (torque - sin(s.angle) / s.length) + s.rng.normal(0, 0.1), -4, 4
        )
        s.angle += self.dt * s.rates[0]
        return where(s.angle != 0, s.angle**3, 1) - (s.rates[1] > 0), abs(s.angle) > 3.2

    def fitness(self, s, total):
        return total if total > 0 else total / 2
