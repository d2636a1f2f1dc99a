"""A walker whose weights and biases change during life, to keep each neuron out of saturation.

Run this file to see how many random circuits walk with that rule and without it.
"""

import numpy as np
from gymnasium.spaces import Box

import evowalk
from evowalk import Genes, Layer, Link, Network, parts

BODY = parts.mechanics()


class Homeostasis(evowalk.Model):
    """A neuron whose output is too high lowers its bias and its excitation, and one too low raises them."""

    rate = 0.05  # Of learning, in a time unit.
    lowest, highest = 0.25, 0.75  # The outputs between which nothing is learnt.
    steps = 2200
    state, actions = {"body": parts.BODY_ROWS}, Box(0, 1, (3,))
    network = Network(
        Layer("neuron", 3, time_constants=Genes(0.5, 10), biases=Genes(-16, 16)),
        Link("neuron", "neuron", Genes(-16, 16), name="weights"),
    )

    def reset(self, s):
        parts.reset_body(s.body, BODY)

    def observe(self, s):
        return parts.leg_angle(s.body, BODY) / BODY.max_angle

    def step(self, s, action):
        change = BODY.dt * self.rate * (s.neuron_outputs.clip(self.lowest, self.highest) - s.neuron_outputs)
        s.neuron_biases += 16 * change
        s.weights = np.clip(s.weights + change * abs(s.weights), -16, 16)
        before = s.body[parts.X]
        parts.step_body(s.body, *action, BODY)
        return (s.body[parts.X] - before) / (self.steps * BODY.dt)


if __name__ == "__main__":
    genomes = np.random.default_rng(0).uniform(-1, 1, (20_000, Homeostasis().genes))
    for rate in (0, 0.05, 0.2):
        walking = evowalk.evaluate(genomes, Homeostasis(rate=rate)) > 0.13
        print(f"At a rate of {rate}, {walking.sum()} of {len(genomes):,} random circuits walk.")
