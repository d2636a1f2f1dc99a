"""A chain of segments that swims, as a lamprey does, by a wave that runs from its head to its tail."""

import numpy as np
from gymnasium.spaces import Box
from matplotlib.figure import Figure

import evowalk
from evowalk import Genes, Layer, Link, Network


class Swimmer(evowalk.Model):
    """Each segment has a copy of one circuit, which feels its bend and hears its neighbours.

    The water resists sideways motion `drag_ratio` times as much as motion along a segment. The body is held
    on its course. Fitness is its average velocity, in segment lengths a time unit.
    """

    segments, drag_ratio, max_bend = 12, 10.0, 0.5

    @property
    def state(self):
        return {"x": (), "bends": self.segments, "sideways": self.segments}

    @property
    def actions(self):
        return Box(-1, 1, (self.segments,))

    @property
    def network(self):
        return Network(
            Layer("segment", 2, time_constants=Genes(1, 5), biases=Genes(-10, 10)),
            Link("observation", "segment", Genes(-5, 5)),
            Link("segment", "segment", Genes(-10, 10)),
            Link("segment", "segment", Genes(-5, 5), between="next"),
            Link("segment", "segment", Genes(-5, 5), between="previous"),
            copies=self.segments,
        )

    def observe(self, s):
        return s.bends / self.max_bend

    def step(self, s, muscles):
        s.bends += self.dt * (self.max_bend * muscles - s.bends)
        angles = np.cumsum(s.bends) - np.cumsum(s.bends).mean()
        sines, cosines = np.sin(angles), np.cos(angles)
        middles = np.cumsum(sines) - sines / 2
        speeds = (middles - middles.mean() - s.sideways) / self.dt
        s.sideways = middles - middles.mean()
        # The velocity at which thrust and drag balance.
        extra = self.drag_ratio - 1
        velocity = -extra * np.sum(speeds * sines * cosines) / np.sum(1 + extra * sines**2)
        s.x += self.dt * velocity
        return velocity / self.steps

    def figure(self, states):
        axes = Figure(figsize=(8, 3), layout="constrained").subplots()
        edges = 0, self.dt * len(states.x), self.segments + 0.5, 0.5
        image = axes.imshow(states.bends.T, "RdBu", aspect="auto", extent=edges, interpolation="nearest")
        axes.set(xlabel="time", ylabel="segment, from the head")
        axes.figure.colorbar(image, label="bend")
        return axes.figure
