"""The step of a declared network. It is written once, to be traced with a body or run as plain NumPy."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.compilation.vector_math import LOG2_E
from .actions import Actions
from .functions import fma, maximum, sigmoid_base2, tanh_base2, weighted, where
from .network import OBSERVATION, OUTPUT_RANGES, Layer, Network
from .rng import unit_uniform
from .wiring import Wiring

# Each function, and the factor on its argument. That is folded into the gain, once for an episode.
_ACTIVATIONS = {
    "sigmoid": (sigmoid_base2, LOG2_E),
    "tanh": (tanh_base2, 2 * LOG2_E),
    "linear": (lambda x: x, 1.0),
    "relu": (lambda x: maximum(0.0, x), 1.0),
}
# The noise takes its numbers from the second half of those that an episode has.
_NOISE_DRAWS = 2.0**31


class Controller(NamedTuple):
    """A network, and how it is run. All of a CTRNN's layers advance at once, in the place of the first.

    Attributes:
        method: "euler" or "rk4".
        gated: See `Wiring`.
        substeps: Its steps for each of the body's.
        scaled: The parameters end with a centre and a factor for each observation, and `_sums` adds up the
            scaled observations and their squares.
    """

    network: Network
    method: str = "euler"
    gated: bool = False
    substeps: int = 1
    scaled: bool = False

    def wiring(self, inputs: int | None, actions: Actions) -> Wiring:
        """Lay it out for a body."""
        wiring, count = Wiring(self.network, inputs, actions, self.gated), inputs or 0
        if self.scaled:
            wiring.state["_sums"] = (2, count)
            wiring.parameters |= {"_centres": (count,), "_factors": (count,)}
        return wiring


class Neurons:
    """A controller's rows in a state `s`, and the experiments that a model makes on them."""

    def __init__(self, controller: Controller, wiring: Wiring, model: Any, s: Any) -> None:
        self._controller, self._wiring, self._model, self._s = controller, wiring, model, s
        self._network = controller.network

    def start(self) -> None:
        """Add the first states to any that the body has set, and compute the outputs."""
        s, states, spread = self._s, self._tool("start_states"), self._tool("start_state_spread")
        if spread or self._tool("noise"):
            s._noise_rng = s.rng.fork(_NOISE_DRAWS, s._noise_key if self._wiring.gated else 0.0)
        for layer in self._network.layers.values():
            numbers = self._wiring.neurons[layer.name]
            first = np.array(states)[numbers] if states else np.zeros(numbers.shape)
            if spread:
                first = first + spread * (2 * self._uniform(numbers.shape) - 1)
            if layer.is_dynamic:
                first = self._rows(layer, "states")[:] = self._rows(layer, "states") + first
            if not self._network.outputs_start_at_zero:
                self._respond(layer, first)
            elif self._wiring.gated:
                self._rows(layer, "outputs")[:] = self._held(layer, np.zeros(numbers.shape))

    def act(self, observation: Any, actions: Actions) -> Any:
        """Make a step, and return the action."""
        s, network = self._s, self._network
        if self._controller.scaled:
            observation = (observation - s._centres) * s._factors
            s._sums = s._sums[0] + observation, fma(observation, observation, s._sums[1])
        sensed = observation[: len(observation) // network.copies * network.copies].reshape(
            network.copies, -1
        )
        signals = {name: self._rows(layer, "outputs") for name, layer in network.layers.items()}
        signals[OBSERVATION] = np.zeros(sensed.shape) if self._tool("sensors_off") else sensed
        dynamic = [layer for layer in network.layers.values() if layer.is_dynamic]
        for layer in network.layers.values():
            if not layer.is_dynamic:
                self._respond(layer, self._with_noise(self._input(layer, signals, None), self._model.dt))
            elif layer is dynamic[0]:
                for _ in range(self._controller.substeps):
                    self._advance(dynamic, signals, self._model.dt / self._controller.substeps)
        outputs = signals[network.motors][:, : actions.outputs // network.copies].flatten()
        if actions.is_discrete:
            return actions.greatest(outputs)
        activation = network.layers[network.motors].activation
        offsets, spans = motor_scaling(activation, actions)
        action = outputs * spans + offsets
        return action if activation == "sigmoid" and not self._wiring.gated else actions.clipped(action)

    def _advance(self, layers: list[Layer], signals: dict[str, Any], dt: Any) -> None:
        states = [self._rows(layer, "states") for layer in layers]
        rates = [dt / self._parameter(layer, "time_constants") for layer in layers]

        def pulls_at(ys: list[Any], heard: dict[str, Any]) -> list[Any]:
            return [self._input(layer, heard, -y) for layer, y in zip(layers, ys, strict=True)]

        def pulls_after(share: float, pulls: list[Any]) -> list[Any]:
            ys = [fma(share * rate, pull, y) for rate, pull, y in zip(rates, pulls, states, strict=True)]
            outputs = {
                each.name: self._held(each, self._output(each, y)) for each, y in zip(layers, ys, strict=True)
            }
            return pulls_at(ys, signals | outputs)

        pulls = pulls_at(states, signals)
        if self._controller.method == "rk4":
            second = pulls_after(0.5, pulls)
            third = pulls_after(0.5, second)
            stages = zip(pulls, second, third, pulls_after(1.0, third), strict=True)
            pulls = [(a + 2 * (b + c) + d) / 6 for a, b, c, d in stages]
        for layer, rate, pull, y in zip(layers, rates, pulls, states, strict=True):
            y[:] = self._with_noise(fma(rate, pull, y), dt)
            self._respond(layer, y)

    def _input(self, layer: Layer, signals: dict[str, Any], start: Any) -> Any:
        """Return the weighted sum of what a layer's neurons hear, added to a start."""
        s, copies = self._s, self._network.copies
        totals = [0.0] * copies if start is None else list(start)
        factor, amplitude = 1.0, self._tool("modulation_amplitude")
        if amplitude:
            factor = 1 + amplitude * np.sin(
                math.tau * self._model.dt / self._tool("modulation_period") * s._age
            )
        for link in self._network.links:
            if link.target == layer.name:
                pairs, present = self._wiring.pairs[link.name], self._wiring.present[link.name]
                weights = getattr(s, link.name).reshape(len(pairs), *present.shape)
                if self._wiring.gated:
                    weights = weights * getattr(s, f"_gates_{link.name}").reshape(weights.shape)
                for at, (source, target) in enumerate(pairs):
                    totals[target] = _added(
                        totals[target], signals[link.source][source] * factor, weights[at], present
                    )
        return np.array([np.broadcast_to(total, layer.size) for total in totals])

    def _respond(self, layer: Layer, states: Any) -> None:
        self._rows(layer, "outputs")[:] = self._held(layer, self._output(layer, states))

    def _output(self, layer: Layer, states: Any) -> Any:
        function, factor = _ACTIVATIONS[layer.activation]
        gains = factor * self._parameter(layer, "gains")
        return function(fma(gains, states, gains * self._parameter(layer, "biases")))

    def _held(self, layer: Layer, outputs: Any) -> Any:
        if not self._wiring.gated:
            return outputs
        levels = getattr(self._s, f"_held_{layer.name}").reshape(outputs.shape)
        return where(np.isnan(levels), outputs, levels)

    def _with_noise(self, states: Any, dt: Any) -> Any:
        """As the walker's, each number is the sum of four uniform ones. They are the digits of one draw."""
        if not (noise := self._tool("noise")):
            return states
        total, rest = -2.0 + 3 * 2.0**-14, self._uniform(states.shape)
        for _ in range(3):
            digits = np.floor(rest * 2**13)
            total, rest = total + digits * 2.0**-13, rest * 2**13 - digits
        return states + noise * np.sqrt(3 * dt) * (total + rest)

    def _uniform(self, shape: tuple[int, ...]) -> Any:
        rng, count = self._s._noise_rng, math.prod(shape)
        drawn = unit_uniform(rng[0], rng[1] + np.arange(1.0, count + 1).reshape(shape))
        rng[1] += count
        return drawn

    def _rows(self, layer: Layer, kind: str) -> Any:
        return getattr(self._s, f"{layer.name}_{kind}").reshape(self._network.copies, layer.size)

    def _parameter(self, layer: Layer, kind: str) -> Any:
        has_rows = f"{layer.name}_{kind}" in self._wiring.parameters
        return self._rows(layer, kind) if has_rows else np.array(getattr(layer, kind))

    def _tool(self, name: str) -> Any:
        return getattr(self._model, name) if name in self._model.network_tools else 0


def motor_scaling(activation: str, actions: Actions) -> tuple[Any, Any]:
    """Return the offsets and the factors with which motors' outputs span the actions."""
    least, greatest = OUTPUT_RANGES[activation]
    spans = np.subtract(actions.high, actions.low) / (greatest - least)
    return actions.low - least * spans, spans


def _added(total: Any, signals: Any, weights: Any, present: Any) -> Any:
    """Return `total + signals @ weights`, with no work for the connections that are absent."""
    if present.all():
        return weighted(total, signals, weights)
    total = np.zeros(present.shape[1]) + total
    for source, row in enumerate(present.tolist()):
        targets = np.flatnonzero(row)
        total[targets] = fma(weights[source][targets], signals[source], total[targets])
    return total
