"""A circuit as a policy for `SingleLegWalker-v0`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ..export import Exportable, exported
from ..winner import genome_and_task
from .body import DOWN, FOOT, UP
from .circuit import CIRCUIT_FIELDS, Circuit
from .observation import OBSERVED, Readings, observation_factors
from .simulation import Simulation, warn_of_long_step
from .spec import WalkerSpec
from .step_kernels import step_network

_ANGLE, _OMEGA, _FOOT_DOWN = map(Readings._fields.index, ("angle", "omega", "foot_down"))


class CTRNNPolicy(Exportable):
    """Drives the environment step by step, and earns the distance that `evowalk.evaluate` scores.

    Args:
        circuit: A result, a genome or a `Circuit`.
        task: As for `evowalk.evaluate`; by default the winner's own. Give the environment the same body.
    """

    def __init__(self, circuit: Any, task: Any = None) -> None:
        if isinstance(circuit, Circuit):
            _, task = genome_and_task(circuit, task or "walker", WalkerSpec, ())
            self.circuit, self.task = circuit, task.replace(**circuit.task_fields(task))
        else:
            genome, self.task = genome_and_task(circuit, task, WalkerSpec, CIRCUIT_FIELDS)
            self.circuit = Circuit.from_genome(genome, self.task)
        self._senses_foot = self.circuit.foot_weights.any()
        warn_of_long_step(self.circuit, self.task)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Return to the state in which an episode starts. `seed` decides whatever is random in the task."""
        start = Simulation.of(self.circuit, self.task, seed)
        self._walker, self._settings, self._elapsed = start.rows[0], start.settings, 0
        self._factors = observation_factors(self.task)

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> FloatArray:
        """Return the three effectors' action. With a sensor pass `info` too: observations are rounded."""
        if info is None:
            angle = float(observation[_ANGLE]) / self._factors[_ANGLE]
            omega = float(observation[_OMEGA]) / self._factors[_OMEGA]
        else:
            angle, omega = info["angle"], info["omega"]
        if self._senses_foot:
            self._walker[FOOT] = DOWN if observation[_FOOT_DOWN] else UP
        values = step_network(self._walker, self.circuit.neurons, self._settings, self._elapsed, angle, omega)
        self._elapsed += 1
        return 2 * np.array(values) - 1

    def export(self) -> dict[str, Any]:
        """Return all that is needed to run the network elsewhere, as JSON data. It acts for the `motors`."""
        circuit, task, n = self.circuit, self.task, self.circuit.neurons
        for name in task.changed("noise", "start_state_spread"):
            raise InputError(name, "an exported network draws no random numbers; set this to 0")
        rows = (circuit.parameters() * task.lesion_map[0]).reshape(-1, n)
        sensors, scales = np.zeros((OBSERVED, n)), np.array(self._factors)
        sensors[[_ANGLE, _FOOT_DOWN, _OMEGA]] = rows[-3:]
        scales[[_ANGLE, _OMEGA]] *= task.max_angle, task.max_angular_speed
        layer: dict[str, Any] = {"name": "neuron", "activation": "sigmoid"}
        layer |= {kind: getattr(circuit, kind) for kind in ("time_constants", "biases", "gains")}
        layer["start_states"] = task.start_states or np.zeros(n)
        layer["start_outputs"] = Simulation.of(circuit, task, 0).record(0)[1][0]
        motors = {"neurons": np.arange(task.motors), "shape": [task.motors], "dtype": "float64"}
        return exported(
            dt=task.dt,
            method="euler",
            layers=[layer],
            weights=np.vstack([rows[2:-3], sensors]),
            input_centres=np.zeros(OBSERVED),
            input_scales=scales,
            action=motors | {"offsets": [-1.0] * task.motors, "spans": [2.0] * task.motors},
            clamps=[(neuron - 1, level) for neuron, level in task.levels.items()],
            modulation_amplitude=task.modulation_amplitude,
            modulation_period=task.modulation_period,
        )
