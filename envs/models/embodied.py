"""A model's CTRNN in its body, ready to be explained."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.vector_math import LOG2_E
from ...core.errors import InputError
from ...core.execution.workers import Workers
from ..embodied import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS, Embodied, Network, Recording, as_table
from ..winner import finite_measures
from .controllers import Ctrnn
from .genome import Genome
from .problem import episode_means
from .program import Program, program_of
from .state import State

_PARTS = ("time_constants", "biases", "weights")
_SUBSTEPS = (32, 16, 8, 4, 2, 1)


class EmbodiedModel(Embodied):
    """The model's CTRNN or, if it has a controller of its own, its genes that are named as a CTRNN's are.

    Raises:
        InputError: It has neither.
    """

    def __init__(self, model: Any, genome: FloatArray, seed: int) -> None:
        self._model, self._layout, self._seed = model, (layout := Genome(model)), seed
        self._parameters, self.is_open = layout.parameters(genome), isinstance(layout.controller, Ctrnn)
        shapes = [layout.places[name].shape if name in layout.places else () for name in _PARTS]
        n = math.prod(shapes[0])
        if shapes != [(n,), (n,), (n, n)]:
            remedy = f"use controller='ctrnn', or name its own genes {', '.join(_PARTS)}"
            raise InputError("task", f"'{model.kind}' has no CTRNN to explain; {remedy}")
        self._weights = ["weights", *(["sensor_weights"] * (self.is_open and model.sensors))]
        table = self._table(self._parameters)
        if table[TIME_CONSTANTS].min() <= 0:
            raise InputError("task", "a CTRNN's time_constants must be above zero; raise their lower bound")
        sensors = tuple(f"observation_{j + 1}" for j in range(len(table) - WEIGHTS - n))
        self.network = Network(table, sensors, tuple(f"action {i + 1}" for i in range(self._motors)))
        self.ranges = np.stack([self._table(layout.parameters(np.full(layout.size, end))) for end in (-1, 1)])
        self.start, self.dt = np.zeros(n), model.dt

    def scores(self, tables: FloatArray) -> FloatArray:
        return self._fitness(self._rows(tables), np.full(len(tables), self._seed))

    def disturbed(self, seeds: IntArray, noise: float = 0.0, spread: float = 0.0) -> FloatArray:
        rows, n = self._rows(np.repeat(self.network.table[None], len(seeds), axis=0)), self.network.neurons
        rows[:, -4 - n : -4] = np.random.default_rng(seeds).uniform(-spread, spread, (len(seeds), n))
        rows[:, -4], rows[:, -3] = noise * math.sqrt(self.dt), seeds % 2**52
        return self._fitness(rows, np.full(len(seeds), self._seed))

    def by_dt(self) -> dict[float, float]:
        found = {}
        for count in _SUBSTEPS:
            table = self.network.table.copy()
            table[TIME_CONSTANTS] *= count
            rows = self._rows(table[None])
            rows[:, -1] = count
            found[self.dt / count] = self._fitness(rows, np.array([self._seed])).item()
        return found

    def record(self) -> Recording | None:
        program, n = self._program, self.network.neurons
        rows = program.record(self._rows(self.network.table[None])[0], self._seed)
        trace = State(program.places, rows)
        if self.is_open:
            # A row holds the observation that led to it.
            inputs = dict(zip(self.network.sensors, trace._observation[1:].T, strict=False))
            states = trace._states[:-1] / LOG2_E - self.network.table[BIASES]
            return Recording(states, trace._neurons[:-1], inputs)
        if all(program.declared.state.get(name, ())[-1:] == (n,) for name in ("states", "outputs")):
            states, outputs = (each.reshape(len(rows), -1)[:, :n] for each in (trace.states, trace.outputs))
            return Recording(states, outputs, {})
        return None

    def measures(self) -> dict[str, float]:
        rows, seeds = self._rows(self.network.table[None]), np.array([self._seed])
        return finite_measures(self._means("measures", rows, seeds))

    def notes(self) -> list[str]:
        if self.is_open:
            return ["At a shorter dt, the network makes several steps for each of the body's."]
        return [
            "This model steps its circuit itself. The continuous equations are those of its genes "
            "time_constants, biases and weights, without what its code adds, such as sensors or learning. "
            "Noise in the neurons, other starts and other lengths of step are out of reach."
        ]

    @cached_property
    def _program(self) -> Program:
        if not isinstance(controller := self._layout.controller, Ctrnn):
            return self._layout.program
        return program_of(self._model, controller._replace(probed=True))

    @property
    def _motors(self) -> int:
        return self._layout.program.declared.bounds.outputs if self.is_open else 0

    def _table(self, parameters: FloatArray) -> FloatArray:
        genes = State(self._layout.places, parameters)
        return as_table(genes.time_constants, genes.biases, *(getattr(genes, name) for name in self._weights))

    def _rows(self, tables: FloatArray) -> FloatArray:
        """Return the program's parameters. A gain is folded into its neuron's bias and incoming weights."""
        n, probes = self.network.neurons, (self.network.neurons + 4) * self.is_open
        rows = np.tile(np.append(self._parameters, np.zeros(probes)), (len(tables), 1))
        genes, scaled = State(self._layout.places, rows), tables * tables[:, GAINS, None]
        genes.time_constants, genes.biases = tables[:, TIME_CONSTANTS], scaled[:, BIASES]
        for name, weights in zip(self._weights, np.split(scaled[:, WEIGHTS:], [n], axis=1), strict=False):
            setattr(genes, name, weights)
        return rows

    def _fitness(self, rows: FloatArray, seeds: IntArray) -> FloatArray:
        return self._means("fitness", rows, seeds)["fitness"]

    def _means(self, read: str, rows: FloatArray, seeds: IntArray) -> dict[str, FloatArray]:
        return episode_means(self._program, read, rows, seeds[:, None], [self._model], Workers())[0]
