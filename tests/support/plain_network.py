"""A CTRNN written neuron by neuron, and a body to go with it. It shares no code with evowalk."""

import math

import numpy as np


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


class PlainCtrnn:
    """Row j of the weights is from neuron j, and the rows after the neurons' are from the inputs."""

    def __init__(self, time_constants, biases, gains, weights, dt=0.1, **tools):
        self.taus, self.biases, self.gains = (
            np.array(each, float) for each in (time_constants, biases, gains)
        )
        self.weights, self.dt, self.tools, self.time = np.array(weights, float), dt, tools, 0.0
        self.held = dict.fromkeys(tools.get("lesions", ()), 0) | dict(tools.get("clamps", ()))
        self.cut = [tuple(pair) for pair in tools.get("cut_connections", ())]
        self.states = np.array(tools.get("start_states", [0] * len(biases)), float)
        self.outputs = self.outputs_at(self.states)

    def outputs_at(self, states):
        return [
            self.held.get(i + 1, sigmoid(self.gains[i] * (y + self.biases[i]))) for i, y in enumerate(states)
        ]

    def slopes(self, states, outputs, inputs):
        phase = 2 * math.pi * self.time / self.tools.get("modulation_period", 1)
        factor, slopes = 1 + self.tools.get("modulation_amplitude", 0) * math.sin(phase), []
        for i, y in enumerate(states):
            signals = enumerate([*outputs, *inputs])
            total = sum(
                self.weights[j, i] * signal for j, signal in signals if (j + 1, i + 1) not in self.cut
            )
            slopes.append((factor * total - y) / self.taus[i])
        return np.array(slopes)

    def step(self, inputs):
        inputs = [0] * len(inputs) if self.tools.get("sensors_off") else inputs

        def after(time, slopes):
            states = self.states + time * slopes
            return self.slopes(states, self.outputs_at(states), inputs)

        slopes = self.slopes(self.states, self.outputs, inputs)
        if self.tools.get("ctrnn_method") == "rk4":
            second = after(self.dt / 2, slopes)
            third = after(self.dt / 2, second)
            slopes = (slopes + 2 * second + 2 * third + after(self.dt, third)) / 6
        self.states = self.states + self.dt * slopes
        self.outputs, self.time = self.outputs_at(self.states), self.time + self.dt
        return self.outputs


def slide(control, steps):
    """Return where a bead ends that senses its place twice, and is pushed by two motors."""
    x = 0.3
    for _ in range(steps):
        left, right = control([math.sin(3 * x), x])
        x += 0.1 * (left - 2 * right)
    return x


def final_x(network, shape, object_x):
    """Return where Beer's visual agent ends. Each ray is the line x = start + slope·y."""
    x, height = 0.0, 275.0
    while height > 15:
        inputs = []
        for ray in range(7):
            angle = (ray - 3) * math.pi / 36
            slope, heights = math.tan(angle), []
            if shape == "circle":
                apart = x - object_x
                roots = np.roots([1 + slope**2, 2 * (slope * apart - height), apart**2 + height**2 - 225])
                heights = sorted(roots[np.isreal(roots)].real)[: 1 if ray == 3 else 2]
            elif shape == "line":
                heights = [height] * (abs(x + slope * height - object_x) <= 15)
            else:
                for side, end in ((-1, -1), (1, -1), (-1, 1), (1, 1))[: 2 if ray == 3 else 4]:
                    y = (15 + end * height - side * (x - object_x)) / (side * slope + end)
                    heights += [y] * (0 <= end * (y - height) <= 15)
            length = min([220, *(abs(y / math.cos(angle) - 15) for y in heights)])
            inputs.append(10 * (1 - length / 220))
        outputs = network.step(inputs)
        x, height = min(max(x + 0.5 * (outputs[12] - outputs[13]), -200), 200), height - 0.1 * 3
    return x
