"""Six legs under one circuit, after Beer and Gallagher (1992).

The constants are those of Izquierdo's teaching version, and the order of a step is simplified.
"""

import math

from gymnasium.spaces import Box
from pydantic import Field

import evowalk
from evowalk import Genes
from evowalk.parts import any_lane, arctan2, clip, maximum, minimum, sigmoid, sin_cos, step_ctrnn, where

from . import pictures
from .legs import HIP_AHEAD, HIP_ASIDE, LEGS, LENGTH, LIMIT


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
    actions = Box(0, 1, (3 * LEGS,))
    fps = 100

    @property
    def state(self):
        legs = dict.fromkeys(["angle", "omega", "down", "ahead", "aside"], LEGS)
        circuits = dict.fromkeys(["states", "outputs", "inputs"], (LEGS, self.neurons))
        body = dict.fromkeys(["x", "velocity", "swing_steps", "tripod_steps"], ())
        return body | legs | circuits | {"motors": 3 * LEGS}

    @property
    def genome(self):
        n, weight = self.neurons, self.max_weight
        return {
            "time_constants": Genes(self.min_time_constant, self.max_time_constant, n),
            "biases": Genes(-self.max_bias, self.max_bias, n),
            "weights": Genes(-weight, weight, (n, n)),
            **dict.fromkeys(["sensor", "opposite", "adjacent"], Genes(-weight, weight, n)),
        }

    def hint(self, genes):
        """Centre-crossing circuits. A leg has one opposite leg, and on average 4/3 adjacent ones."""
        genes.biases = -(genes.weights.sum(axis=1) + genes.opposite + genes.adjacent * 4 / 3) / 2

    def reset(self, s):
        for leg in range(LEGS):
            s.angle[leg] = s.rng.uniform(-LIMIT, LIMIT)
            for j in range(len(s.biases)):
                s.outputs[leg, j] = sigmoid(s.biases[j])

    def observe(self, s):
        return s.angle

    def control(self, s, angles):
        for leg in range(LEGS):
            for j in range(len(s.biases)):
                before = s.outputs[leg - 1, j] if leg % 3 > 0 else 0.0
                behind = s.outputs[leg + 1, j] if leg % 3 < 2 else 0.0
                heard = s.opposite[j] * s.outputs[leg - 3, j] + s.adjacent[j] * (before + behind)
                s.inputs[leg, j] = heard + s.sensor[j] * angles[leg] * (1 / LIMIT)
        for leg in range(LEGS):
            step_ctrnn(
                s.states[leg], s.outputs[leg], s.inputs[leg], s.time_constants, s.biases, s.weights, self.dt
            )
            for motor in range(3):
                s.motors[3 * leg + motor] = s.outputs[leg, motor]
        return s.motors

    def step(self, s, action):
        force = 0.0
        for leg in range(LEGS):
            force += self.work_leg(s, leg, action[3 * leg] > 0.5, action[3 * leg + 1] - action[3 * leg + 2])
        s.velocity = where(self.is_supported(s), clip(self.damping * s.velocity + self.dt * force, -1, 1), 0)
        s.x += self.dt * s.velocity
        for leg in range(LEGS):
            s.ahead[leg] -= self.dt * s.velocity
            s.angle[leg] = where(s.down[leg] > 0, arctan2(s.ahead[leg], s.aside[leg]), s.angle[leg])
        first, second = s.down[0] + s.down[2] + s.down[4], s.down[1] + s.down[3] + s.down[5]
        s.swing_steps += first + second < LEGS
        s.tripod_steps += abs(first - second) == 3
        return s.velocity / self.steps

    def work_leg(self, s, leg, down, drive):
        """Plant or swing a leg, and return its force. `ahead` and `aside` lead from hip to planted foot."""
        landing = down & (s.down[leg] == 0)
        if any_lane(landing):
            sine, cosine = sin_cos(s.angle[leg])
            s.ahead[leg] = where(landing, LENGTH * sine, s.ahead[leg])
            s.aside[leg] = where(landing, LENGTH * cosine, s.aside[leg])
        omega = clip(s.omega[leg] - self.dt * self.max_torque * drive, -1, 1)
        swung = s.angle[leg] + self.dt * omega
        s.omega[leg] = where(down | (abs(swung) > LIMIT), 0, omega)
        s.angle[leg] = where(down, s.angle[leg], clip(swung, -LIMIT, LIMIT))
        s.down[leg] = down
        return where(down & (abs(s.angle[leg]) <= LIMIT + 1e-12), self.max_force * drive, 0)

    def is_supported(self, s):
        """Of the lines from a left to a right planted foot, one must pass ahead of the centre, one behind."""
        foremost, hindmost, trailing = 0.0, 0.0, 0.0
        for side in (0, 3):
            most, least = -math.inf, math.inf
            for leg in range(side, side + 3):
                down, bearing = s.down[leg] > 0, (HIP_AHEAD[leg] + s.ahead[leg]) / (HIP_ASIDE + s.aside[leg])
                most, least = (
                    where(down, maximum(bearing, most), most),
                    where(down, minimum(bearing, least), least),
                )
                trailing = where(down, maximum(-s.ahead[leg], trailing), trailing)
            foremost, hindmost = foremost + most, hindmost + least
        return (foremost > 0) & (hindmost < 0) & (trailing <= self.max_stretch)

    def measure(self, s):
        """Of the steps with any foot lifted, the share in which the lifted feet are exactly a tripod."""
        return {"tripod": s.tripod_steps / max(s.swing_steps, 1)}

    def draw(self, s):
        return pictures.from_above(s)

    def figure(self, states):
        return pictures.gait_diagram(states, self.dt)
