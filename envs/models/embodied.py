"""A model's network in its body, ready to be explained."""

import copy
import math
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...core.execution.workers import Workers
from ...core.trials import combination_of, trial_seeds
from ...core.variants import Batch, Variants
from ..embodied import Embodied, Part, Recording
from ..network_table import TIME_CONSTANTS
from ..winner import finite_measures
from .gait import gait_of
from .genome import Genome
from .problem import NO_CONSTANTS, batch_problems, episode_means
from .state import State
from .table import genome_table

_SUBSTEPS = (8, 4, 2, 1)


class EmbodiedModel(Embodied):
    """The model's network or, if it has a controller of its own, its genes that are named as a CTRNN's are.

    Raises:
        InputError: It has neither.
    """

    may_learn = True

    def __init__(self, model: Any, genome: FloatArray, seed: int) -> None:
        self._model, self._genome, self._seed, self.dt = model, genome, seed, model.dt
        self._variants, self._batches = Variants([model]), [Batch(model, np.zeros(1, int), {})]
        self._combined: Any = lambda scores: scores[:, 0]
        self._layout = layout = Genome(model, gated=True)
        self.network, self.is_open = genome_table(layout, genome), layout.controller is not None
        is_dynamic = self.network.table[TIME_CONSTANTS].any()
        # A model may have taken a tool's name for a constant of its own.
        can_vary = {
            "neurons": "noise" in model.network_tools,
            "start": is_dynamic and "start_state_spread" in model.network_tools,
            "dt": is_dynamic,
        }
        self.disturbances = tuple(name for name, can in can_vary.items() if can and self.is_open)

    def over_trials(self, task: Any) -> Self:
        whole, variants, own = copy.copy(self), Variants(task.variants()), self.network.parameters
        whole.trials, whole._variants, whole._combined = len(variants), variants, combination_of(task)
        whole._batches = [
            Batch(
                variants[places[0]],
                places,
                dict(zip(each.program.lane_fields, each.constants.T, strict=True)),
            )
            for places, each in batch_problems(variants, Workers())
        ]
        for layout in (Genome(each.task, tuple(each.numbers), gated=True) for each in whole._batches):
            values = layout.parameters(self._genome)
            if not (
                np.array_equal(layout.gene_of, own.genes) and (values == own.values)[own.genes >= 0].all()
            ):
                raise InputError("trial", "its trials make different networks of the genes; choose one")
        return whole

    @property
    def start(self) -> FloatArray:
        recording = self.record() if self.is_open else None
        return recording.states[0] if recording else np.zeros(self.network.neurons)

    def scores(self, values: FloatArray) -> FloatArray:
        return self._scores(values)

    def without(self, part: Part) -> FloatArray:
        (source, target), values = part, self.network.parameters.values.copy()
        rows, (sources, targets, _, gates) = values[self._layout.own :], self._connections
        if target is None and source < self.network.neurons:
            rows[self._layout.program.wiring.neuron_rows("_held_{}")[source]] = 0.0
        else:
            rows[gates[(sources == source) & (target is None or targets == target)]] = 0.0
        return values

    def disturbed(self, seeds: IntArray, noise: float = 0.0, spread: float = 0.0) -> FloatArray:
        values = np.tile(self.network.parameters.values, (len(seeds), 1))
        values[:, self._layout.own + self._layout.program.wiring.rows_of("_noise_key")[0]] = seeds % 2**52
        if noise:
            return self._scores(values, "noise", np.hypot(self._variants.column("noise"), noise))
        return self._scores(
            values, "start_state_spread", self._variants.column("start_state_spread") + spread
        )

    def by_dt(self) -> dict[float, float]:
        values = self.network.parameters.values[None]
        return {self.dt / count: self._scores(values, substeps=count).item() for count in _SUBSTEPS}

    def record(self) -> Recording | None:
        program, n, rows = self._layout.program, self.network.neurons, self._trace
        trace = State(program.places, rows)
        if not self.is_open:
            if any(program.declared.state.get(name, ())[-1:] != (n,) for name in ("states", "outputs")):
                return None
            own, outputs = (each.reshape(len(rows), -1)[:, :n] for each in (trace.states, trace.outputs))
            return Recording(own, outputs, {}, is_episode=True)
        states, outputs = np.zeros((len(rows), n)), trace._neurons[:-1].copy()
        # A row holds the observation that led to it, and so too the outputs of the layers before the CTRNN.
        inputs, is_before = dict(zip(self.network.sensors, trace._observation[1:].T, strict=False)), True
        for name, layer in program.wiring.network.layers.items():
            neurons = program.wiring.neurons[name].ravel()
            if layer.is_dynamic:
                states[:, neurons], is_before = getattr(trace, f"{name}_states").reshape(len(rows), -1), False
            elif is_before:
                outputs[:, neurons] = trace._neurons[1:, neurons]
        if amplitude := self._tool("modulation_amplitude"):
            phases = math.tau * self.dt / self._tool("modulation_period") * np.arange(len(outputs))
            inputs["modulation"] = 1 + amplitude * np.sin(phases)
        return Recording(states[:-1], outputs, inputs, is_episode=True)

    def measures(self) -> dict[str, float]:
        values, seeds = self.network.parameters.values[None], np.array([[self._seed]])
        means = episode_means(self._layout.program, "measures", values, seeds, NO_CONSTANTS, Workers())
        return finite_measures({name: each[0] for name, each in means.items()})

    def notes(self) -> list[str]:
        if not self.is_open:
            return [
                "This model steps its circuit itself. The continuous equations are those of its genes, "
                "without what its code adds, such as sensors or learning. Lesions, cuts, noise in the "
                "neurons, other starts and other lengths of step are left out, since only its code can "
                "reach the signals. A model that declares its network, and has no `control`, gets them all."
            ]
        notes = []
        if changing := self._changing_parameters():
            notes.append(
                f"The body changes {', '.join(changing)}. The diagram and the equations have the values that "
                "the genes give, and sweeps vary those. Lesions and cuts hold throughout."
            )
        if self._tool("modulation_amplitude"):
            notes.append("The task modulates every input. The continuous equations hold that factor still.")
        if gait_of(self._model) and self._model.score == "steady":
            notes.append(
                "No gait is steady under noise in the neurons, so there the velocity is the average."
            )
        if "dt" in self.disturbances and self._model.ctrnn_method != "euler":
            notes.append("Its steps are by Runge-Kutta 4, so what is said of Euler steps does not bind it.")
        if "dt" in self.disturbances:
            notes.append("At a shorter dt, the network makes several steps for each of the body's.")
        return notes

    @cached_property
    def _trace(self) -> FloatArray:
        return self._layout.program.record(self.network.parameters.values, self._seed)

    @cached_property
    def _connections(self) -> Any:
        return self._layout.program.wiring.connections()

    def _changing_parameters(self) -> list[str]:
        program, born = self._layout.program, self.network.parameters.values[self._layout.own :]
        trace, wiring = State(program.places, self._trace), program.wiring
        lives = {name: getattr(trace, name) for name in wiring.parameters if name[0] != "_"}
        return [
            name
            for name, life in lives.items()
            if (life.reshape(len(life), -1) != born[wiring.rows_of(name)]).any()
        ]

    def _tool(self, name: str) -> Any:
        return getattr(self._model, name) if name in self._model.network_tools else 0

    def _scores(
        self, values: FloatArray, field: str = "", levels: Any = None, **controller: Any
    ) -> FloatArray:
        """Return the fitness for each row of values, with one `field` at each trial's own level."""
        scores = np.empty((len(values), self.trials))
        is_changed = (values != self.network.parameters.values) & ~np.isnan(values)
        for task, places, numbers in self._batches:
            # In a lane, one program serves all levels. Plain Python has no lanes.
            if field and self._layout.program.stage("step").cost:
                numbers = numbers | {field: levels[places]}
            elif field:
                task = task.model_copy(update={field: levels[places[0]].item()})
            layout = Genome(task, tuple(numbers), gated=True, **controller)
            constants = np.column_stack([*numbers.values()]) if numbers else NO_CONSTANTS
            # A trial keeps its own lesions, and whatever else it fixes.
            rows = np.where(is_changed, values, layout.parameters(self._genome))
            seeds = trial_seeds(np.full((len(rows), 1), self._seed), places)
            means = episode_means(layout.program, "fitness", rows, seeds, constants, Workers())
            scores[:, places] = means["fitness"]
        return self._combined(scores)
