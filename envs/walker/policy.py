"""A circuit as a policy for `SingleLegWalker-v0`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ..winner import genome_and_task
from .circuit import CIRCUIT_FIELDS, Circuit
from .observation import ANGLE_SCALE, READINGS
from .rollout import note_unfit_dt, started_network
from .spec import WalkerSpec
from .stepping import step_network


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
        note_unfit_dt(self.circuit, self.task)
        self.reset()

    def reset(self) -> None:
        """Return to the state in which an episode starts."""
        self._network = started_network(self.circuit, self.task)

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> FloatArray:
        """Return the next action. With the angle sensor pass `info` too: observations are rounded."""
        angle = float(observation[READINGS.index("angle")]) * ANGLE_SCALE if info is None else info["angle"]
        return 2 * np.array(step_network(self._network, self.circuit.neurons, angle)) - 1
