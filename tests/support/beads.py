"""The bead of `plain_network.slide` as a model, under several networks."""

import math

import numpy as np
from gymnasium.spaces import Box

import evowalk
from evowalk import Genes, Layer, Link, Network

TAUS, WEIGHTS = Genes(1, 3), Genes(-4, 4)


class Bead(evowalk.Model):
    steps = 25
    state, actions = ("x",), Box(0, 1, (2,))

    def reset(self, s):
        s.x = 0.3

    def observe(self, s):
        return math.sin(3 * s.x), s.x

    def step(self, s, action):
        s.x += 0.1 * (action[0] - 2 * action[1])
        return 0

    def fitness(self, s, total):
        return s.x


class Layered(Bead):
    network = Network(
        Layer("inter", 2, time_constants=TAUS, biases=WEIGHTS, gains=Genes(1, 3, shared=True)),
        Layer("motor", 2, time_constants=2, biases=[0.5, -1]),
        Link("observation", "inter", [[2, 0], [1, -3]]),
        Link("inter", "inter", WEIGHTS),
        Link("inter", "motor", WEIGHTS),
    )


class Mirrored(Bead):
    network = Network(
        Layer("inter", 3, time_constants=TAUS, biases=Genes(-4, 4, mirrored=False)),
        Layer("motor", 2, time_constants=Genes(1, 3, name="both"), gains=Genes(1, 3, name="both")),
        Link("observation", "inter", WEIGHTS),
        Link("inter", "motor", WEIGHTS, connections=[[1, 0], [1, 1], [0, 1]]),
        mirrored=True,
    )


class Copied(Bead):
    network = Network(
        Layer("cell", 2, time_constants=TAUS, biases=WEIGHTS),
        Link("observation", "cell", [[2, -1]]),
        Link("cell", "cell", WEIGHTS),
        Link("cell", "cell", WEIGHTS, connections="one_to_one", between="next"),
        copies=2,
    )


class Mixed(Bead):
    network = Network(
        Layer("features", 2, biases=WEIGHTS, activation="relu"),
        Layer("memory", 1, time_constants=2, activation="tanh"),
        Layer("motor", 2, gains=0.5, activation="linear"),
        Link("observation", "features", WEIGHTS),
        Link("features", "memory", WEIGHTS),
        Link("memory", "motor", WEIGHTS),
    )


class Hebbian(Layered):
    def step(self, s, action):
        s.inter_to_motor += 0.05 * np.outer(s.inter_outputs, s.motor_outputs)
        s.motor_biases -= 0.02 * s.motor_outputs
        return super().step(s, action)


def genome_of(task, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, task.genes)
