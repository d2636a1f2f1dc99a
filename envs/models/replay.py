"""One episode of a model, on record."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ..export import POLICY_FILES
from ..replay import Replay, numbered
from ..walker.circuit_file import CIRCUIT_FILE, write_circuit
from .genome import Genome
from .state import State


class ModelReplay(Replay):
    """The first episode of an evaluation with this seed. Row k is the state after k steps.

    A row's observation and action are those of the step that led to it, so row 0 has observed nothing.

    Attributes:
        states: The model's state, with a row for each of those: `states.x` is an array.
    """

    network_files: ClassVar = {".ns": CIRCUIT_FILE} | POLICY_FILES

    def __init__(self, task: Any, genome: FloatArray, seed: int) -> None:
        layout = Genome(task)
        self.task, self._genome, self._program = task, genome, layout.program
        self._trace = trace = self._program.record(layout.parameters(np.asarray(genome)), seed)
        self.states = states = State(self._program.places, trace)
        columns = {"step": np.arange(len(trace))}
        for name in states.__dir__():
            values = getattr(states, name)
            # Genes belong here only if they change during life.
            if name in self._program.declared.state or (values != values[0]).any():
                columns |= (
                    numbered(name, values.reshape(len(trace), -1)) if values.ndim > 1 else {name: values}
                )
        wiring = self._program.wiring
        for name, layer in wiring.network.layers.items() if wiring else ():
            # A declared layer's states stand above, under its own name.
            if layer.is_dynamic and name[0] == "_":
                columns |= numbered("neuron_state", getattr(states, f"{name}_states"))
        observations = states._observation.copy()
        observations[0] = np.nan
        columns |= numbered("neuron", states._neurons) | numbered("observation", observations)
        columns |= numbered("action", states._action)
        columns["total_reward"] = states._total
        draw = (lambda row: self._program.draw(trace[row])) if hasattr(task, "draw") else None
        super().__init__(states._fitness[-1], columns, draw=draw, fps=task.fps)

    def measures(self) -> dict[str, float]:
        """Return the model's measures of this episode."""
        return {name: float(values[0]) for name, values in self._program.measures(self._trace[-1:]).items()}

    def figure(self) -> Any:
        """Return the model's own figure of the episode, or else what changes over the steps."""
        if hasattr(self.task, "figure"):
            with self._program.explaining():
                return self.task.figure(self.states)
        # Each neuron is shown once: by its output, and under its layer's name if that has one.
        layers = self._program.wiring.network.layers if self._program.wiring else {}
        is_named = layers and all(name[0] != "_" for name in layers)
        hidden = {"neuron_state", *(f"{name}_states" for name in layers), *["neuron"] * bool(is_named)}
        shown = {name: each for name, each in self.table().items() if name.rpartition("_")[0] not in hidden}
        return self._table_figure(shown)

    def _write_network(self, path: Path) -> None:
        if path.suffix.lower() == ".ns":
            write_circuit(self.task.to_circuit(self._genome), path)
        else:
            self.task.make_policy(self._genome).save(path)
