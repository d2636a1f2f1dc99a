"""One network that swings up a pendulum, balances a pole and walks, after Candadai and Izquierdo (2020).

Run this file to evolve one.
"""

import math
from typing import Literal

from gymnasium.spaces import Box

import evowalk
from evowalk import Genes, Layer, Link, Network, parts

LEG, BEST_VELOCITY = parts.mechanics(), 0.627
STARTS = {"pendulum": (-3, -1.5, 1.5, 3), "cart": (-0.05, 0.05), "walker": (0,)}


class ThreeBodies(evowalk.Model):
    """Each body has its own sensors and motors, and scores up to about 1. They share all interneurons.

    Fitness is the product of the bodies' means, so a network that neglects one of them scores nothing.
    """

    body: Literal["pendulum", "cart", "walker"] = "pendulum"
    start_angle = 0.0
    trials = [{"body": body, "start_angle": angle} for body, angles in STARTS.items() for angle in angles]
    group_by, combine = ("body",), "product"
    state = {"angle": (), "omega": (), "x": (), "velocity": (), "leg": parts.BODY_ROWS}
    actions = Box(0, 1, (5,))
    network = Network(
        Layer("inter", 6, time_constants=Genes(0.2, 3), biases=Genes(-4, 4), activation="tanh"),
        Layer("motor", 5, biases=Genes(-4, 4)),
        Link("observation", "inter", Genes(-4, 4)),
        Link("inter", "inter", Genes(-2, 2)),
        Link("inter", "motor", Genes(-8, 8)),
    )

    def reset(self, s):
        s.angle = self.start_angle
        parts.reset_body(s.leg, LEG)

    def observe(self, s):
        if self.body == "pendulum":
            return math.cos(s.angle), math.sin(s.angle), s.omega / 4, *[0] * 6
        if self.body == "cart":
            return *[0] * 3, s.angle / 0.2, s.omega, s.x / 2.4, s.velocity, 0, 0
        return *[0] * 7, parts.leg_angle(s.leg, LEG) / LEG.max_angle, s.leg[parts.FOOT] == parts.DOWN

    def step(self, s, action):
        if self.body == "pendulum":
            return self.swing(s, 4 * action[0] - 2) / self.steps
        if self.body == "cart":
            return 1 / self.steps, self.push(s, 20 * action[1] - 10)
        before = s.leg[parts.X]
        parts.step_body(s.leg, *action[2:], LEG)
        return (s.leg[parts.X] - before) / (self.steps * LEG.dt * BEST_VELOCITY)

    def swing(self, s, torque, dt=0.02):
        """Move the pendulum, and return its height from 0 to 1."""
        s.omega = min(max(s.omega + dt * (15 * math.sin(s.angle) + 3 * torque), -8), 8)
        s.angle += dt * s.omega
        return (1 + math.cos(s.angle)) / 2

    def push(self, s, force, dt=0.02):
        """Move a cart of mass 1 under a pole of mass 0.1 and length 1. Return whether it has failed."""
        sine, cosine = math.sin(s.angle), math.cos(s.angle)
        thrust = (force + 0.05 * s.omega**2 * sine) / 1.1
        turning = (9.8 * sine - cosine * thrust) / (2 / 3 - cosine**2 / 22)
        s.velocity += dt * (thrust - turning * cosine / 22)
        s.omega += dt * turning
        s.x, s.angle = s.x + dt * s.velocity, s.angle + dt * s.omega
        return abs(s.angle) > 0.2 or abs(s.x) > 2.4

    def fitness(self, s, total):
        return max(total, 0)


if __name__ == "__main__":
    result = evowalk.search(ThreeBodies(), seed=0)
    print(evowalk.record(result, traces=False).to_dataframe())
