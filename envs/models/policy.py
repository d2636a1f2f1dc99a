"""A genome's network, for use with the model's environment."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ...core.arrays import as_floats
from ...core.errors import InputError
from .genome import Genome
from .state import State


class ModelPolicy:
    """Maps observations to actions. Call `reset` before each episode."""

    def __init__(self, model: Any, genome: Any) -> None:
        layout, genes = Genome(model), as_floats(genome, "genome")
        if layout.controller is None or layout.program.declared.genome:
            raise InputError("task", "this model's own genes live in its state, so use a replay instead")
        if any(
            layout.program.stage(name).written & {*layout.program.wiring.parameters}
            for name in ("begin", "step")
        ):
            raise InputError("task", "this body changes its network during life, so use a replay instead")
        if genes.shape != (layout.size,) or not (np.abs(genes) <= 1).all():
            raise InputError("genome", f"give {layout.size} numbers from -1 to 1")
        self._program, self._parameters = layout.program, layout.parameters(genes)
        self.reset()

    def reset(self) -> None:
        """Forget the previous episode."""
        self._table = np.zeros((1, self._program.rows))
        self._state._parameters = self._parameters
        self._program.run("prepare", self._table)

    def __call__(self, observation: Any) -> Any:
        """Return the action for the episode's next observation."""
        self._state._observation = observation
        self._program.run("decide", self._table)
        space, action = self._program.declared.actions, self._state._action
        return int(action[0]) if isinstance(space, Discrete) else action.reshape(space.shape).copy()

    @property
    def _state(self) -> State:
        return State(self._program.places, self._table[0])
