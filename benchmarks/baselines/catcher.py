"""Beer's agent that catches circles and avoids diamonds, with a network written by hand. See catcher.c."""

import math

import numpy as np
from gymnasium.spaces import Box

import evowalk
from evowalk import Genes
from evowalk.parts import sigmoid

RADIUS, REACH = 15.0, 220.0


def mirrored(half, *shape):
    return np.append(half, half[: math.prod(shape) // 2][::-1]).reshape(shape)


class Catcher(evowalk.Model):
    is_circle, start = True, 0.0
    trials = tuple(
        {"is_circle": is_circle, "start": x} for is_circle in (True, False) for x in np.linspace(-50, 50, 12)
    )
    state = {"x": (), "height": (), "sensory": 7, "inner": 5, "motor": 2}  # noqa: RUF012
    genome = {  # noqa: RUF012
        "inward": Genes(-5, 5, 18),
        "recurrent": Genes(-5, 5, 13),
        "outward": Genes(-5, 5, 5),
        "biases": Genes(-5, 5, 3),
        "taus": Genes(1, 2, 3),
        "gain": Genes(1, 5),
        "sensory_bias": Genes(-4, -2),
        "sensory_tau": Genes(1, 2),
        "motor_bias": Genes(-5, 5),
        "motor_tau": Genes(1, 2),
    }
    actions = Box(-1, 1, (1,))

    def reset(self, s):
        s.height = 275.0

    def distance(self, aside, above, sine, cosine):
        if self.is_circle:
            along = aside * sine + above * cosine
            square = RADIUS**2 - (aside**2 + above**2 - along**2)
            return math.inf if square < 0 else along - math.sqrt(square)
        near = max((above + aside - RADIUS) / (cosine + sine), (above - aside - RADIUS) / (cosine - sine))
        far = min((above + aside + RADIUS) / (cosine + sine), (above - aside + RADIUS) / (cosine - sine))
        return near if near <= far else math.inf

    def observe(self, s):
        angles = np.linspace(-math.pi / 12, math.pi / 12, 7)
        rays = [self.distance(self.start - s.x, s.height, math.sin(each), math.cos(each)) for each in angles]
        return 10 * (1 - np.clip(np.array(rays) - RADIUS, 0, REACH) / REACH)

    def control(self, s, inputs):
        sensory, inner = (
            sigmoid(s.gain * (s.sensory + s.sensory_bias)),
            sigmoid(s.inner + mirrored(s.biases, 5)),
        )
        drive = sensory @ mirrored(s.inward, 7, 5) + inner @ mirrored(s.recurrent, 5, 5)
        s.sensory += self.dt * (inputs - s.sensory) / s.sensory_tau
        s.inner += self.dt * (drive - s.inner) / mirrored(s.taus, 5)
        s.motor += self.dt * (inner @ mirrored(s.outward, 5, 2) - s.motor) / s.motor_tau
        left, right = sigmoid(s.motor + s.motor_bias)
        return right - left

    def step(self, s, action):
        s.x += self.dt * 5 * action[0]
        s.height -= self.dt * 3
        return 0.0, s.height <= 30

    def fitness(self, s, total):
        miss = min(abs(s.x - self.start), 45) / 45
        return 1 - miss if self.is_circle else miss
