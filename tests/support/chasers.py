"""Small models for the dashboard to show."""

import time

import numpy as np
from gymnasium.spaces import Box

import evowalk
from evowalk import Genes, Layer, Link, Network, parts

LEG = parts.mechanics(leg_length=10)


class Chaser(evowalk.Model):
    """It has trials, layers and pictures, each of which takes `nap` seconds."""

    goal, speed, nap = 0.0, 1.0, 0.0
    trials = [{"goal": goal} for goal in (-1.0, 0.5, 1.0)]
    steps, state, actions = 60, ("x",), Box(-1, 1, (1,))
    network = Network(
        Layer("inter", 2, time_constants=Genes(0.5, 2), biases=Genes(-2, 2)),
        Layer("motor", 1, biases=Genes(-2, 2)),
        Link("observation", "inter", Genes(-4, 4)),
        Link("inter", "motor", Genes(-4, 4)),
    )

    def observe(self, s):
        return [self.goal - s.x]

    def step(self, s, action):
        s.x += self.dt * self.speed * action[0]
        return -abs(self.goal - s.x) / self.steps

    def draw(self, s):
        time.sleep(self.nap)
        picture = np.zeros((20, 200, 3), np.uint8)
        picture[:, : int(np.clip(100 + 50 * s.x, 0, 200))] = 255
        return picture


class Hopper(evowalk.Model):
    """The second row of `legs` is the walker, with a shorter leg. The first only counts steps."""

    steps, neurons, sensors = 600, 3, False
    state, actions = {"spare": (), "legs": (2, parts.BODY_ROWS)}, Box(0, 1, (3,))

    def reset(self, s):
        parts.reset_body(s.legs[1], LEG)

    def observe(self, s):
        return [0]

    def step(self, s, action):
        s.legs[0] += 1
        parts.step_body(s.legs[1], *action, LEG)
        return 0

    def fitness(self, s, total):
        return s.legs[1][parts.X]
