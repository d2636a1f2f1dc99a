"""A small model for tests of trials and records, and its episodes in plain Python."""

import math

import numpy as np
from gymnasium.spaces import Box

import evowalk


class Seeker(evowalk.Model):
    """Moves along a line until it is near its goal, or its time is up."""

    goal, speed, patience, side = 2.0, 1.0, 30, "right"
    steps, neurons = 40, 2
    state = {"x": (), "age": (), "trail": 2}
    actions = Box(0, 1, (1,))

    def observe(self, s):
        return self.goal - s.x

    def step(self, s, action):
        s.trail = s.trail[1], s.x
        s.x += self.dt * self.speed * (0.5 + action[0]) * (1 if self.side == "right" else -1)
        s.age += 1
        return -abs(self.goal - s.x), abs(self.goal - s.x) < 0.2 or s.age >= self.patience

    def fitness(self, s, total):
        return 1 / (1 - total / s.age)

    def measure(self, s):
        return {"miss": abs(self.goal - s.x)}


class Shaky(Seeker):
    episodes = 3

    def reset(self, s):
        s.x = s.rng.uniform(-1, 1)


GENOME = np.random.default_rng(0).uniform(-0.2, 0.2, 10)


def plain_episode(task, genome=GENOME):
    """Return the columns of an episode, by Euler's method and from the genome's description alone."""
    parts = {name: np.array(values) for name, values in task.describe(genome).items()}
    held = [neuron - 1 for neuron in task.lesions]

    def outputs_of(states):
        outputs = 1 / (1 + np.exp(-states - parts["biases"]))
        outputs[held] = 0
        return outputs

    x, states, rows = 0.0, np.zeros(2), []
    while len(rows) < min(task.patience, task.steps) and not (rows and abs(task.goal - x) < 0.2):
        drive = outputs_of(states) @ parts["weights"] + (task.goal - x) * parts["sensor_weights"][0]
        following = states + task.dt * (drive - states) / parts["time_constants"]
        action = outputs_of(following)[0]
        rows.append((x, states, outputs_of(states), [task.goal - x], [action]))
        x += task.dt * task.speed * (0.5 + action) * (1 if task.side == "right" else -1)
        states = following
    rows.append((x, states, outputs_of(states), [math.nan], [math.nan]))
    names = ("x", "neuron_state", "neuron_output", "observation", "action")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


TRIALS = [{"side": side, "goal": goal} for side in ("right", "left") for goal in (1.0, -2.0, 9.0)]


def record(task, over=None, **options):
    return evowalk.record(GENOME, over, task=task, **options)


def assert_is_episode(cell, task, every=1):
    for name, values in plain_episode(task).items():
        wanted = values[::every]
        np.testing.assert_allclose(cell[name][: len(wanted)], wanted, atol=1e-9)
        assert np.isnan(cell[name][len(wanted) :]).all()
