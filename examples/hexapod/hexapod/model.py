"""Six legs under one circuit, after Beer and Gallagher (1992).

The constants are those of Izquierdo's teaching version, and the order of a step is simplified.
"""

import math

import numpy as np
from gymnasium.spaces import Box
from pydantic import Field

import evowalk
from evowalk import Genes, Layer, Link, Network

from . import pictures
from .legs import ADJACENT, HIP_AHEAD, HIP_ASIDE, LEGS, LENGTH, LIMIT, OPPOSITE


class Hexapod(evowalk.Model):
    """Each leg has a copy of one CTRNN, whose neurons hear their twins in the neighbouring legs.

    An action is each leg's foot, backward swing and forward swing. Fitness is the average velocity.
    """

    max_force = 0.05
    max_torque = 0.025
    max_stretch = 25.0
    damping = 0.985
    neurons: int = Field(3, ge=3, le=20, description="Neurons in each leg. The first three are its motors.")
    steps, episodes = 2200, 2
    evaluation_budget = 20_000
    state = dict.fromkeys(["x", "velocity", "swing_steps", "tripod_steps"], ())
    state |= dict.fromkeys(["angle", "omega", "down", "ahead", "aside"], LEGS)
    actions = Box(0, 1, (3 * LEGS,))
    fps = 100

    @property
    def network(self):
        weights, biases = Genes(-self.max_weight, self.max_weight), Genes(-self.max_bias, self.max_bias)
        time_constants = Genes(self.min_time_constant, self.max_time_constant)
        return Network(
            Layer("leg", self.neurons, time_constants=time_constants, biases=biases),
            Link("leg", "leg", weights, name="weights"),
            Link("observation", "leg", Genes(weights.low / LIMIT, weights.high / LIMIT), name="sensor"),
            Link("leg", "leg", weights, connections="one_to_one", between=OPPOSITE, name="opposite"),
            Link("leg", "leg", weights, connections="one_to_one", between=ADJACENT, name="adjacent"),
            copies=LEGS,
        )

    def reset(self, s):
        s.angle = s.rng.uniform(-LIMIT, LIMIT, LEGS)

    def observe(self, s):
        return s.angle

    def step(self, s, action):
        force = 0.0
        for leg, (foot, backward, forward) in enumerate(action.reshape(LEGS, 3)):
            force += self.work_leg(s, leg, foot > 0.5, backward - forward)
        s.velocity = (
            np.clip(self.damping * s.velocity + self.dt * force, -1, 1) if self.is_supported(s) else 0
        )
        s.x += self.dt * s.velocity
        s.ahead -= self.dt * s.velocity
        s.angle = np.where(s.down, np.arctan2(s.ahead, s.aside), s.angle)
        s.swing_steps += s.down.sum() < LEGS
        s.tripod_steps += abs(s.down[::2].sum() - s.down[1::2].sum()) == 3
        return s.velocity / self.steps

    def work_leg(self, s, leg, down, drive):
        """Plant or swing a leg, and return its force. `ahead` and `aside` lead from hip to planted foot."""
        if down and not s.down[leg]:
            s.ahead[leg], s.aside[leg] = LENGTH * math.sin(s.angle[leg]), LENGTH * math.cos(s.angle[leg])
        s.down[leg] = down
        if down:
            s.omega[leg] = 0
            return self.max_force * drive if abs(s.angle[leg]) <= LIMIT + 1e-12 else 0
        s.omega[leg] = np.clip(s.omega[leg] - self.dt * self.max_torque * drive, -1, 1)
        s.angle[leg] += self.dt * s.omega[leg]
        if abs(s.angle[leg]) > LIMIT:
            s.angle[leg], s.omega[leg] = math.copysign(LIMIT, s.angle[leg]), 0
        return 0

    def is_supported(self, s):
        """Of the lines from a left to a right planted foot, one must pass ahead of the centre, one behind."""
        bearings = (s.ahead + HIP_AHEAD) / (s.aside + HIP_ASIDE)
        foremost = np.where(s.down, bearings, -np.inf).reshape(2, 3).max(axis=1).sum()
        hindmost = np.where(s.down, bearings, np.inf).reshape(2, 3).min(axis=1).sum()
        return hindmost < 0 < foremost and (-s.ahead * s.down).max() <= self.max_stretch

    def measure(self, s):
        """Of the steps with any foot lifted, the share in which the lifted feet are exactly a tripod."""
        return {"tripod": s.tripod_steps / max(s.swing_steps, 1)}

    def draw(self, s):
        return pictures.from_above(s)

    def figure(self, states):
        return pictures.gait_diagram(states, self.dt)
