"""The walker and its circuit in plain Python, sharing no code with the kernels."""

import math
from dataclasses import dataclass
from itertools import compress
from operator import mul

import numpy as np


def clip(value, limit):
    return max(-limit, min(limit, value))


def logistic(value):
    return 1 / (1 + math.exp(-value)) if value > -700 else 0.0


@dataclass
class PlainBody:
    """A body that follows the fields of a `BodySpec`."""

    spec: object
    x: float = 0.0
    velocity: float = 0.0
    omega: float = 0.0
    fallen: bool = False
    down: bool = False
    landings: int = 0
    falls: int = 0
    effort: float = 0.0
    angle: float | None = None

    def __post_init__(self):
        if self.angle is None:
            self.angle = self.spec.max_angle if self.spec.start_angle is None else self.spec.start_angle
        self.place_foot()

    def place_foot(self):
        self.foot_x = self.x + self.spec.leg_length * math.sin(self.angle)
        self.height = self.spec.leg_length * math.cos(self.angle)

    def step(self, foot, backward, forward):
        self.landings += foot > 0.5 and not self.down
        self.down = foot > 0.5
        self.effort += (backward - forward) ** 2
        if self.fallen:
            self.fallen = self.down
        elif self.down:
            self.stand(backward - forward)
        else:
            self.swing(backward - forward)

    def stand(self, drive):
        spec = self.spec
        if abs(self.angle) <= spec.max_angle + 1e-12 or (spec.rules == "one_way" and self.angle * drive > 0):
            self.velocity = clip(self.velocity + spec.dt * spec.max_force * drive, spec.max_speed)
        self.x += spec.dt * self.velocity
        before, self.angle = self.angle, math.atan2(self.foot_x - self.x, self.height)
        self.omega = (self.angle - before) / spec.dt
        if abs(self.foot_x - self.x) > spec.max_stretch:
            self.velocity = 0.0
            if spec.rules == "classic":
                self.fallen, self.omega, self.angle = True, 0.0, math.copysign(spec.max_angle, self.angle)
                self.falls += 1
                self.place_foot()

    def swing(self, drive):
        spec = self.spec
        self.x += spec.dt * self.velocity
        self.velocity = 0.0
        self.omega = clip(self.omega - spec.dt * spec.max_torque * drive, spec.max_angular_speed)
        self.angle += spec.dt * self.omega
        if abs(self.angle) > spec.max_angle:
            self.angle, self.omega = clip(self.angle, spec.max_angle), 0.0
        self.place_foot()


def noise_from(a, b):
    """Sums of the four 16-bit parts of xoroshiro128+'s words, scaled to mean 0 and variance 1."""

    def rotated(word, by):
        return (word << by | word >> 64 - by) % 2**64

    while True:
        total = sum((a + b) >> shift & 0xFFFF for shift in (0, 16, 32, 48))
        yield (total - 4 * 32767.5) / math.sqrt(4 * (65536**2 - 1) / 12)
        b ^= a
        a, b = rotated(a, 24) ^ b ^ (b << 16) % 2**64, rotated(b, 37)


def plain_walk(genome, spec, seed=0):
    """The body at the end of one genome's walk under a `WalkerSpec`."""
    n, genes, rng = spec.neurons, np.asarray(genome), np.random.default_rng(seed)
    taus = np.interp(genes[:n], [-1, 1], [spec.min_time_constant, spec.max_time_constant]).tolist()
    biases = (genes[n : 2 * n] * spec.max_bias).tolist()
    incoming = (genes[2 * n : n * (n + 2)].reshape(n, n).T * spec.max_weight).tolist()
    for source, target in spec.cut_connections:
        incoming[target - 1][source - 1] = 0.0
    sensors = (genes[n * (n + 2) :] * spec.max_sensor_weight).reshape(-1, n).T.tolist()
    present = [spec.angle_sensor, spec.foot_sensor, spec.rate_sensor]

    angle = rng.uniform(-spec.max_angle, spec.max_angle)
    body = PlainBody(spec, angle=angle if spec.random_start_angle else None)
    states = (np.array(spec.start_states or 0.0) + rng.uniform(-1, 1, n) * spec.start_state_spread).tolist()
    noise = noise_from(*rng.bit_generator.random_raw(2).tolist())

    held = dict.fromkeys(spec.lesions, 0.0) | dict(spec.clamps)

    def outputs_now():
        return [held.get(i + 1, logistic(states[i] + biases[i])) for i in range(n)]

    outputs = [held.get(i + 1, 0.0) for i in range(n)] if spec.outputs_start_at_zero else outputs_now()
    for step in range(spec.steps):
        felt = [body.angle / spec.max_angle, float(body.down), body.omega / spec.max_angular_speed]
        readings = [] if spec.sensors_off else list(compress(felt, present))
        factor = 1 + spec.modulation_amplitude * math.sin(
            2 * math.pi * step * spec.dt / spec.modulation_period
        )
        for i in range(n):
            total = sum(map(mul, incoming[i], outputs)) + sum(map(mul, sensors[i], readings))
            states[i] += spec.dt / taus[i] * (factor * total - states[i])
            if spec.noise:
                states[i] += spec.noise * math.sqrt(spec.dt) * next(noise)
        outputs = outputs_now()
        if spec.motors == 3:
            body.step(*outputs[:3])
        else:
            body.step(outputs[0], outputs[0], outputs[1] if spec.motors == 2 else 1 - outputs[0])
    return body


def plain_fitness(genome, spec, seed=0):
    body = plain_walk(genome, spec, seed)
    return max(0.0, body.x) / (spec.steps * spec.dt) - spec.effort_cost * body.effort / spec.steps
