"""A walker whose weights and biases change during life, to keep each neuron out of saturation.

Run this file to see how many random circuits walk with that rule and without it.
"""

import numpy as np
from gymnasium.spaces import Box

import evowalk
from evowalk import Genes, parts
from evowalk.parts import clip, sigmoid

BODY = parts.mechanics()


class Homeostasis(evowalk.Model):
    """A neuron whose output is too high lowers its bias and its excitation, and one too low raises them."""

    rate = 0.05  # Of learning, in a time unit.
    lowest, highest = 0.25, 0.75  # The outputs between which nothing is learnt.
    steps = 2200
    state = {"body": parts.BODY_ROWS, "states": 3, "outputs": 3}
    genome = {
        "time_constants": Genes(0.5, 10, 3),
        "biases": Genes(-16, 16, 3),
        "weights": Genes(-16, 16, (3, 3)),
    }
    actions = Box(0, 1, (3,))

    def reset(self, s):
        parts.reset_body(s.body, BODY)
        for i in range(3):
            s.outputs[i] = sigmoid(s.biases[i])

    def observe(self, s):
        return parts.leg_angle(s.body, BODY) / BODY.max_angle

    def control(self, s, observation):
        parts.step_ctrnn(s.states, s.outputs, (0, 0, 0), s.time_constants, s.biases, s.weights, BODY.dt)
        for i in range(3):
            change = BODY.dt * self.rate * (clip(s.outputs[i], self.lowest, self.highest) - s.outputs[i])
            s.biases[i] += 16 * change
            for j in range(3):
                s.weights[j, i] = clip(s.weights[j, i] + change * abs(s.weights[j, i]), -16, 16)
        return s.outputs

    def step(self, s, action):
        before = s.body[parts.X]
        parts.step_body(s.body, action[0], action[1], action[2], BODY)
        return (s.body[parts.X] - before) / (self.steps * BODY.dt)


if __name__ == "__main__":
    genomes = np.random.default_rng(0).uniform(-1, 1, (20_000, Homeostasis().genes))
    for rate in (0, 0.05, 0.2):
        walking = evowalk.evaluate(genomes, Homeostasis(rate=rate)) > 0.13
        print(f"At a rate of {rate}, {walking.sum()} of {len(genomes):,} random circuits walk.")
