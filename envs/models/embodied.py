"""A model's CTRNN in its body, ready to be explained."""

import math
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...core.execution.workers import Workers
from ..embodied import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS, Embodied, Network, Recording, as_table
from ..winner import finite_measures
from .genome import Genome
from .problem import NO_CONSTANTS, episode_means
from .state import State

_PARTS = ("time_constants", "biases", "weights")
_SUBSTEPS = (32, 16, 8, 4, 2, 1)


class EmbodiedModel(Embodied):
    """The model's CTRNN or, if it has a controller of its own, its genes that are named as a CTRNN's are.

    Raises:
        InputError: It has neither.
    """

    def __init__(self, model: Any, genome: FloatArray, seed: int) -> None:
        self._model, self._seed = model, seed
        self._layout = layout = Genome(model, gated=True)
        self._parameters, self.is_open = layout.parameters(genome), layout.controller is not None
        self._places = self._network_places() if self.is_open else self._gene_places()
        table, n = self._table(self._parameters), self._places.shape[1]
        if table[TIME_CONSTANTS].min() <= 0:
            raise InputError("task", "a CTRNN's time_constants must be above zero; raise their lower bound")
        sensors = tuple(f"observation_{j + 1}" for j in range(len(table) - WEIGHTS - n))
        motors = layout.program.declared.bounds.outputs * self.is_open
        self.network = Network(table, sensors, tuple(f"action {i + 1}" for i in range(motors)))
        self.ranges = np.stack([self._table(layout.parameters(np.full(layout.size, end))) for end in (-1, 1)])
        self.start, self.dt = np.zeros(n), model.dt

    def scores(self, tables: FloatArray) -> FloatArray:
        return self._means(self._layout, self._rows(tables))["fitness"]

    def disturbed(self, seeds: IntArray, noise: float = 0.0, spread: float = 0.0) -> FloatArray:
        layout = Genome(self._model.replace(noise=noise, start_state_spread=spread), gated=True)
        rows = np.tile(self._parameters, (len(seeds), 1))
        rows[:, layout.own + layout.program.wiring.rows_of("_noise_key")[0]] = seeds % 2**52
        return self._means(layout, rows)["fitness"]

    def by_dt(self) -> dict[float, float]:
        layouts = {count: Genome(self._model, gated=True, substeps=count) for count in _SUBSTEPS}
        return {
            self.dt / count: self._means(each, self._parameters[None])["fitness"].item()
            for count, each in layouts.items()
        }

    def record(self) -> Recording | None:
        program, n = self._layout.program, self.network.neurons
        rows = program.record(self._parameters, self._seed)
        trace = State(program.places, rows)
        if self.is_open:
            # A row holds the observation that led to it.
            inputs = dict(zip(self.network.sensors, trace._observation[1:].T, strict=False))
            states = [
                getattr(trace, f"{name}_states").reshape(len(rows), -1)
                for name in program.wiring.network.layers
            ]
            return Recording(np.hstack(states)[:-1], trace._neurons[:-1], inputs)
        if all(program.declared.state.get(name, ())[-1:] == (n,) for name in ("states", "outputs")):
            own, outputs = (each.reshape(len(rows), -1)[:, :n] for each in (trace.states, trace.outputs))
            return Recording(own, outputs, {})
        return None

    def measures(self) -> dict[str, float]:
        return finite_measures(self._means(self._layout, self._parameters[None], "measures"))

    def notes(self) -> list[str]:
        if self.is_open:
            return ["At a shorter dt, the network makes several steps for each of the body's."]
        return [
            "This model steps its circuit itself. The continuous equations are those of its genes "
            "time_constants, biases and weights, without what its code adds, such as sensors or learning. "
            "Noise in the neurons, other starts and other lengths of step are out of reach."
        ]

    def _network_places(self) -> IntArray:
        """Return the parameter's row for each place in the table, or −1."""
        program = self._layout.program
        wiring, (sources, targets, rows, _) = program.wiring, program.wiring.connections()
        if not all(
            each.is_dynamic and each.activation == "sigmoid" for each in wiring.network.layers.values()
        ):
            raise self._refusal()
        places = np.full(
            (WEIGHTS + max(wiring.network.size, sources.max(initial=0) + 1), wiring.network.size), -1
        )
        places[:WEIGHTS] = [
            wiring.neuron_rows(f"{{}}_{kind}") for kind in ("time_constants", "biases", "gains")
        ]
        places[WEIGHTS + sources, targets] = rows
        return np.where(places < 0, -1, places + self._layout.own)

    def _gene_places(self) -> IntArray:
        genes = State(self._layout.places, np.arange(self._layout.size, dtype=float))
        shapes = [getattr(genes, name).shape if name in self._layout.places else () for name in _PARTS]
        if shapes != [(n := math.prod(shapes[0]),), (n,), (n, n)]:
            raise self._refusal()
        return as_table(genes.time_constants, genes.biases, genes.weights, gains=-1).astype(int)

    def _refusal(self) -> InputError:
        remedy = f"use controller='ctrnn', or name its own genes {', '.join(_PARTS)}"
        return InputError("task", f"'{self._model.kind}' has no CTRNN to explain; {remedy}")

    def _table(self, parameters: FloatArray) -> FloatArray:
        table = np.where(self._places < 0, 0.0, parameters[self._places])
        table[GAINS, self._places[GAINS] < 0] = 1
        return table

    def _rows(self, tables: FloatArray) -> FloatArray:
        rows, has_row = np.tile(self._parameters, (len(tables), 1)), self._places >= 0
        if not self.is_open:  # A gain is folded into its neuron's bias and incoming weights.
            tables = np.concatenate([tables[:, :BIASES], tables[:, BIASES:] * tables[:, GAINS, None]], axis=1)
        rows[:, self._places[has_row]] = tables[:, has_row]
        return rows

    def _means(self, layout: Genome, rows: FloatArray, read: str = "fitness") -> dict[str, FloatArray]:
        seeds = np.full((len(rows), 1), self._seed)
        means = episode_means(layout.program, read, rows, seeds, NO_CONSTANTS, Workers())
        return {name: values[:, 0] for name, values in means.items()}
