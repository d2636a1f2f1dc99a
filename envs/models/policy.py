"""A genome's network, for use with the model's environment."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from ...core.errors import InputError
from ..export import Exportable, exported
from .controller import motor_scaling
from .genome import Genome
from .state import State


class ModelPolicy(Exportable):
    """Maps observations to actions. Call `reset` before each episode."""

    def __init__(self, model: Any, genome: Any) -> None:
        layout = Genome(model)
        if layout.controller is None or layout.program.declared.genome:
            raise InputError("task", "this model's own genes live in its state, so use a replay instead")
        if _changes_network(layout.program):
            raise InputError("task", "this body changes its network during life, so use a replay instead")
        self._genome = layout.checked(genome)
        self._program, self._parameters = layout.program, layout.parameters(self._genome)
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

    def export(self) -> dict[str, Any]:
        """Return all that is needed to run the network elsewhere, as JSON data."""
        model, inputs = self._program.model, self._program.inputs
        tools = {name: getattr(model, name) for name in model.network_tools}
        for name in filter(tools.get, ("noise", "start_state_spread")):
            raise InputError(name, "an exported network draws no random numbers; set this to 0")
        # Gated, so that every parameter has rows.
        layout, start = Genome(model, gated=True), ModelPolicy(model, self._genome)._state
        wiring, rows = layout.program.wiring, layout.parameters(self._genome)
        n, (sources, targets, weight_rows, gate_rows) = wiring.network.size, wiring.connections()
        weights = np.zeros((n + inputs, n))
        np.add.at(weights, (sources, targets), rows[weight_rows] * rows[gate_rows])
        weights[n:] *= not tools.get("sensors_off")
        layers = [
            {"name": name.lstrip("_"), "activation": layer.activation}
            | {kind: rows[wiring.rows_of(f"{name}_{kind}")] for kind in layer.kinds}
            | {
                f"start_{kind}": getattr(start, f"{name}_{kind}").ravel()
                for kind in ["states"] * layer.is_dynamic + ["outputs"]
            }
            for name, layer in wiring.network.layers.items()
        ]
        levels = rows[wiring.neuron_rows("_held_{}")]
        return exported(
            dt=model.dt,
            method=model.ctrnn_method,
            layers=layers,
            weights=weights,
            input_centres=np.zeros(inputs),
            input_scales=np.ones(inputs),
            action=self._exported_action(),
            clamps=[(neuron, levels[neuron]) for neuron in np.flatnonzero(~np.isnan(levels))],
            **{name: tools[name] for name in ("modulation_amplitude", "modulation_period") if name in tools},
        )

    def _exported_action(self) -> dict[str, Any]:
        declared, wiring = self._program.declared, self._program.wiring
        network, bounds = wiring.network, declared.bounds
        neurons = wiring.neurons[network.motors][:, : bounds.outputs // network.copies].ravel()
        if bounds.is_discrete:
            return {"neurons": neurons, "first_choice": declared.actions.start}
        offsets, spans = motor_scaling(network.layers[network.motors].activation, bounds)
        box = {"low": bounds.low, "high": bounds.high, "shape": declared.actions.shape, "dtype": "float64"}
        return {"neurons": neurons, "offsets": offsets, "spans": spans} | box

    @property
    def _state(self) -> State:
        return State(self._program.places, self._table[0])


def _changes_network(program: Any) -> bool:
    """Return whether the body writes to its network. Plain Python that names a part of it may do so."""
    names = {name for name in program.wiring.state | program.wiring.parameters if name[0] != "_"}
    if not program.model.compiled:
        return bool(names & program.declared.names_read)
    return any(names & program.stage(stage).written for stage in ("reset", "step_environment") if names)
