"""Runs a network that evowalk has exported. It needs only NumPy."""

from typing import Any

import numpy as np

FORMAT, OSCILLATOR_FORMAT, VERSION = "evowalk-network", "evowalk-oscillator", 1
ACTIVATIONS: dict[str, Any] = {
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "tanh": np.tanh,
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
}


class Policy:
    """Maps an observation to an action. Call `reset` before each episode.

    Neurons are counted from 0, layer by layer. Row j of the weights holds those from neuron j, and the last
    rows those from the inputs. Layers step in their order, but all that have time constants do so at once,
    in the place of the first.

    Args:
        network: The data of an exported network, as `json.load` returns it.
    """

    def __init__(self, network: dict[str, Any]) -> None:
        if network.get("format") not in (FORMAT, OSCILLATOR_FORMAT) or network.get("version") != VERSION:
            raise ValueError(f"give the data of a network that evowalk exported in version {VERSION}")
        self._data = data = _from_oscillator(network) if network["format"] == OSCILLATOR_FORMAT else network
        self._weights = np.array(data["weights"])
        self._layers, first = [], 0
        for layer in data["layers"]:
            arrays = {key: np.array(value) for key, value in layer.items() if isinstance(value, list)}
            self._layers.append(
                layer | arrays | {"at": np.arange(first, first := first + len(layer["biases"]))}
            )
        self._dynamic = [layer for layer in self._layers if "time_constants" in layer]
        self.reset()

    def reset(self) -> None:
        """Go back to the state before the first step."""
        self._states = np.array([y for layer in self._dynamic for y in layer["start_states"]], float)
        self._signals, self._steps = np.zeros(len(self._weights)), 0
        for layer in self._layers:
            self._signals[layer["at"]] = layer["start_outputs"]

    def __call__(self, observation: Any = ()) -> Any:
        """Take one step, and return the action."""
        data, count = self._data, len(self._data["input_centres"])
        if count:
            if np.size(observation) != count:
                raise ValueError(f"give an observation of {count} numbers, not {np.size(observation)}")
            self._signals[-count:] = (np.ravel(observation) - data["input_centres"]) / data["input_scales"]
        phase = 2 * np.pi * data["dt"] * self._steps / data.get("modulation_period", 1)
        factor = 1 + data.get("modulation_amplitude", 0) * np.sin(phase)
        for layer in self._layers:
            if "time_constants" not in layer:
                self._respond(layer, factor * self._signals @ self._weights[:, layer["at"]])
            elif layer is self._dynamic[0]:
                self._advance(factor)
        self._steps += 1
        return _action(data["action"], self._signals[data["action"]["neurons"]])

    def _advance(self, factor: float) -> None:
        at, taus = (np.hstack([each[key] for each in self._dynamic]) for key in ("at", "time_constants"))

        def change() -> Any:
            return self._data["dt"] / taus * (factor * self._signals @ self._weights[:, at] - self._states)

        def move_to(states: Any) -> None:
            self._states = states
            for layer in self._dynamic:
                self._respond(layer, states[np.searchsorted(at, layer["at"])])

        start, changes = self._states, [change()]
        if self._data["method"] == "rk4":
            for share in (0.5, 0.5, 1):
                move_to(start + share * changes[-1])
                changes.append(change())
            changes = [np.average(changes, axis=0, weights=[1, 2, 2, 1])]
        move_to(start + changes[0])

    def _respond(self, layer: dict[str, Any], states: Any) -> None:
        self._signals[layer["at"]] = ACTIVATIONS[layer["activation"]](
            layer["gains"] * (states + layer["biases"])
        )
        for neuron, level in self._data.get("clamps", ()):
            self._signals[neuron] = level


def _action(action: dict[str, Any], outputs: Any) -> Any:
    if "first_choice" in action:
        return action["first_choice"] + int(np.argmax(outputs))
    values = action["offsets"] + outputs * action["spans"]
    values = np.clip(values, action.get("low", -np.inf), action.get("high", np.inf)).reshape(action["shape"])
    return (values if np.dtype(action["dtype"]).kind == "f" else values.round()).astype(action["dtype"])


def _from_oscillator(data: dict[str, Any]) -> dict[str, Any]:
    """Each of an oscillator's neurons is a sigmoid, followed by a leaky integrator."""
    weights, start, joints = np.array(data["weights"]), data["start"], len(data["spans"])
    n = len(start)
    both = {"gains": [1] * n, "start_states": start, "start_outputs": start}
    integrators = {"activation": "linear", "biases": [0] * n, "time_constants": data["time_constants"]}
    action = {"neurons": list(range(n, n + joints)), "shape": [joints], "dtype": "float64"}
    return {
        "dt": 1,
        "method": "euler",
        "layers": [both | {"activation": "sigmoid", "biases": weights[:, -1]}, both | integrators],
        "weights": np.block([[np.zeros((n, n)), np.eye(n)], [weights[:, :-1].T, np.zeros((n, n))]]),
        "input_centres": [],
        "action": action | {"offsets": data["offsets"], "spans": data["spans"]},
    }
