"""Beer's (2003) visual agent, which watches a falling object with seven rays and catches only circles."""

from typing import Literal

import numpy as np
from gymnasium.spaces import Box
from PIL import Image, ImageDraw

import evowalk
from evowalk import Genes, Layer, Link, Network

RADIUS, SIGHT = 15, 220
RAYS = [(np.sin(angle), np.cos(angle)) for angle in np.pi / 36 * np.arange(-3, 4)]
TIME_CONSTANTS, WEIGHTS = Genes(1, 2), Genes(-5, 5)


class VisualAgent(evowalk.Model):
    shape: Literal["circle", "diamond", "line"] = "circle"
    object_x, last_height = 0.0, 30.0
    trials = [{"shape": s, "object_x": x} for s in ("circle", "diamond") for x in np.linspace(-50, 50, 12)]
    breakthrough_fitness = 0.6  # Standing still scores 0.5.
    state, actions = ("x", "object_y"), Box(0, 1, (2,))
    network = Network(
        Layer(
            "sensory",
            7,
            time_constants=Genes(1, 2, shared=True),
            biases=Genes(-4, -2, shared=True),
            gains=Genes(1, 5, shared=True),
        ),
        Layer("inter", 5, time_constants=TIME_CONSTANTS, biases=WEIGHTS),
        Layer("motor", 2, time_constants=TIME_CONSTANTS, biases=WEIGHTS),
        Link("observation", "sensory", 10, connections="one_to_one"),
        Link("sensory", "inter", WEIGHTS),
        Link("inter", "inter", WEIGHTS),
        Link("inter", "motor", WEIGHTS),
        mirrored=True,
    )

    def reset(self, s):
        s.object_y = 275

    def ray(self, s, dx, dy):
        """Return the length of a ray, from the agent's rim to the object's outline."""
        x, y = self.object_x - s.x - RADIUS * dx, s.object_y - RADIUS * dy
        if self.shape == "circle":
            half_chord = np.sqrt(RADIUS**2 - (x * dy - y * dx) ** 2)  # NaN if it misses.
            lower, upper = x * dx + y * dy - half_chord, x * dx + y * dy + half_chord
        elif self.shape == "diamond":
            lower = max((y + x - RADIUS) * (1 / (dy + dx)), (y - x - RADIUS) * (1 / (dy - dx)))
            upper = min((y + x + RADIUS) * (1 / (dy + dx)), (y - x + RADIUS) * (1 / (dy - dx)))
        else:
            lower = upper = y / dy if abs(y * dx / dy - x) <= RADIUS else SIGHT
        return min(abs(lower), abs(upper) if dx else SIGHT, SIGHT) if lower <= upper else SIGHT

    def observe(self, s):
        return [1 - self.ray(s, dx, dy) * (1 / SIGHT) for dx, dy in RAYS]

    def step(self, s, action):
        s.x = min(max(s.x + self.dt * 5 * (action[0] - action[1]), -200), 200)
        s.object_y -= self.dt * 3
        return 0, s.object_y <= self.last_height

    def fitness(self, s, total):
        distance = min(abs(s.x - self.object_x) / 45, 1)
        return 1 - distance if self.shape == "circle" else distance

    def measure(self, s):
        return {"final_x": s.x}

    def draw(self, s):
        pen = ImageDraw.Draw(image := Image.new("RGB", (880, 640), "white"))
        agent, centre = complex(s.x, 0), complex(self.object_x, s.object_y)

        def pixels(*points):
            return [(440 + 2 * point.real, 594 - 2 * point.imag) for point in points]

        for dx, dy in RAYS:
            pen.line(pixels(agent, agent + (RADIUS + self.ray(s, dx, dy)) * complex(dx, dy)), "#B8C0CA", 2)
        for at, shape, colour in (agent, "circle", "#0072B2"), (centre, self.shape, "#E69F00"):
            corners = {"circle": 60, "diamond": 4, "line": 2}[shape]
            outline = pixels(*at + RADIUS * np.exp(2j * np.pi * np.arange(corners) / corners))
            pen.polygon(outline, colour)
            pen.line(outline, colour, 4)
        return np.asarray(image.reduce(2))
