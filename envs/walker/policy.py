"""A circuit as a policy for `SingleLegWalker-v0`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ..winner import genome_and_task
from .body import DOWN, FOOT, UP
from .circuit import CIRCUIT_FIELDS, Circuit
from .observation import READINGS, observation_factors
from .rollout import note_unfit_dt, walks_of
from .spec import WalkerSpec
from .stepping import step_network

_ANGLE, _OMEGA, _FOOT_DOWN = map(READINGS.index, ("angle", "omega", "foot_down"))


class CTRNNPolicy:
    """Drives the environment step by step, and earns the distance that `evowalk.evaluate` scores.

    Args:
        circuit: A result, a genome or a `Circuit`.
        task: As for `evowalk.evaluate`; by default the winner's own. Give the environment the same body.
    """

    def __init__(self, circuit: Any, task: Any = None) -> None:
        is_circuit = isinstance(circuit, Circuit)
        task = task or ("walker" if is_circuit else None)
        genome, self.task = genome_and_task(circuit, task, WalkerSpec, CIRCUIT_FIELDS)
        self.circuit = circuit if is_circuit else Circuit.from_genome(genome, self.task)
        self._feels_foot = self.circuit.foot_weights.any()
        note_unfit_dt(self.circuit, self.task)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        """Return to the state in which an episode starts. `seed` decides any chance in the task."""
        walks = walks_of(self.circuit, self.task, seed)
        self._walker, self._settings, self._elapsed = walks.rows[0], walks.settings, 0
        self._factors = observation_factors(self.task)

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> FloatArray:
        """Return the three effectors' action. With a sensor pass `info` too: observations are rounded."""
        if info is None:
            angle = float(observation[_ANGLE]) / self._factors[_ANGLE]
            omega = float(observation[_OMEGA]) / self._factors[_OMEGA]
        else:
            angle, omega = info["angle"], info["omega"]
        if self._feels_foot:
            self._walker[FOOT] = DOWN if observation[_FOOT_DOWN] else UP
        values = step_network(self._walker, self.circuit.neurons, self._settings, self._elapsed, angle, omega)
        self._elapsed += 1
        return 2 * np.array(values) - 1
