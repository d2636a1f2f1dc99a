"""A circuit as a policy for `SingleLegWalker-v0`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.problem import task_from
from .circuit import Circuit
from .observation import ANGLE_SCALE, READINGS
from .rollout import started_network
from .spec import WalkerSpec
from .stepping import step_network


class CTRNNPolicy:
    """Drives the environment step by step, and earns the distance that `evowalk.evaluate` scores.

    Args:
        circuit: A genome of `task`, or a `Circuit`.
        task: As for `evowalk.evaluate`. Give the environment the same body and `dt`.
    """

    def __init__(self, circuit: Any, task: str | Mapping[str, Any] | WalkerSpec = "walker") -> None:
        if not isinstance(spec := task_from(task), WalkerSpec):
            raise InputError("task", f"a CTRNNPolicy drives the walker, not '{spec.kind}'")
        self.task = spec
        self.circuit = circuit if isinstance(circuit, Circuit) else Circuit.from_genome(circuit, self.task)
        self.reset()

    def reset(self) -> None:
        """Return to the state in which an episode starts."""
        self._network = started_network(self.circuit, self.task)

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> FloatArray:
        """Return the next action. With the angle sensor pass `info` too: observations are rounded."""
        angle = float(observation[READINGS.index("angle")]) * ANGLE_SCALE if info is None else info["angle"]
        return 2 * np.array(step_network(self._network, self.circuit.neurons, angle)) - 1
