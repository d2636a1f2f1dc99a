"""The networks between a model's observations and its actions. Row j of any weights holds those from unit j.

A controller says which rows it adds to the state. It gets them ready in `prepare`, and steps them in `act`.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.compilation.vector_math import LOG2_E
from .actions import Actions
from .functions import fma, sigmoid_base2, tanh, weighted
from .rng import unit_uniform
from .state import Shape


class Wiring(NamedTuple):
    """The rows that a controller adds to a model: those that a genome sets, and those that change."""

    parameters: dict[str, Shape]
    state: dict[str, Shape]


class Ctrnn(NamedTuple):
    """The walker's network, with a weight from each observation to each neuron. The first ones are motors.

    As in `envs/neurons.py`, a state is (y + θ)·log₂e, and the parameters are scaled to match.

    Attributes:
        probed: Whether it can be disturbed. Its parameters then end with the first states, the deviation
            that a step adds to each state, that noise's key and count, and its steps for each of the body's.
    """

    neurons: int
    sensors: bool
    method: str = "euler"
    probed: bool = False

    def wiring(self, inputs: int, actions: Actions) -> Wiring:
        each = (n := self.neurons,)
        parameters = {"_time_constants": each, "_biases": each, "_weights": (n, n)}
        parameters["_sensor_weights"] = (inputs * self.sensors, n)
        if self.probed:
            parameters |= {
                "_first_states": each,
                **dict.fromkeys(["_noise", "_key", "_count", "_substeps"], ()),
            }
        return Wiring(parameters, {"_neurons": each, "_states": each})

    def prepare(self, s: Any, dt: float) -> None:
        """Turn time constants into decays and biases into drifts, and start at y = 0."""
        rates = dt / s._time_constants
        s._states = LOG2_E * s._biases
        s._time_constants, s._biases = 1.0 - rates, rates * s._states
        for weights in (s._weights, s._sensor_weights):
            for source in range(len(weights)):
                weights[source] *= rates * LOG2_E
        if self.probed:
            s._states += s._first_states * LOG2_E
        s._neurons = sigmoid_base2(s._states)

    def act(self, s: Any, observation: Any, actions: Actions) -> Any:
        """Make a step, and return the action."""
        self._integrate(s, observation)
        if self.probed:
            for _ in range(1, int(s._substeps)):
                s._neurons = sigmoid_base2(s._states)
                self._integrate(s, observation)
            counts = s._count + 1.0 + np.arange(self.neurons)
            s._states += s._noise * LOG2_E * ((unit_uniform(s._key, counts) - 0.5) * 12**0.5)
            s._count += self.neurons
        s._neurons = sigmoid_base2(s._states)
        outputs = s._neurons[: actions.outputs]
        if actions.is_discrete:
            return actions.greatest(outputs)
        return outputs * np.subtract(actions.high, actions.low) + actions.low

    def _integrate(self, s: Any, observation: Any) -> None:
        def euler_step(states: Any, outputs: Any) -> Any:
            stepped = weighted(fma(s._time_constants, states, s._biases), outputs, s._weights)
            return weighted(stepped, observation, s._sensor_weights)

        def change_at(states: Any) -> Any:
            return euler_step(states, sigmoid_base2(states)) - states

        if self.method == "euler":
            s._states = euler_step(s._states, s._neurons)
            return
        first = euler_step(s._states, s._neurons) - s._states
        second = change_at(s._states + first / 2)
        third = change_at(s._states + second / 2)
        s._states += (first + 2 * (second + third) + change_at(s._states + third)) / 6


class Layers(NamedTuple):
    """Linear outputs, after a layer of `hidden` tanh neurons if there are any.

    Attributes:
        recurrent: A neuron hears the others too, and its state moves 1/τ of the way to its input in a step.
        scaled: The parameters end with a centre and a factor for each observation, and `_sums` adds up the
            scaled observations and their squares.
    """

    hidden: int
    recurrent: bool = False
    scaled: bool = False

    def wiring(self, inputs: int, actions: Actions) -> Wiring:
        n, scaled = self.hidden, inputs * self.scaled
        remembering = n * self.recurrent
        parameters: dict[str, Shape] = {
            "_input_weights": (inputs, n),
            "_hidden_biases": (n,),
            "_recurrent_weights": (remembering, n),
            "_time_constants": (remembering,),
            "_output_weights": (n or inputs, actions.outputs),
            "_output_biases": (actions.outputs,),
            "_centres": (scaled,),
            "_factors": (scaled,),
        }
        return Wiring(parameters, {"_neurons": (n,), "_states": (remembering,), "_sums": (2, scaled)})

    def prepare(self, s: Any, dt: float) -> None:
        """Turn time constants into rates."""
        s._time_constants = 1.0 / s._time_constants

    def act(self, s: Any, observation: Any, actions: Actions) -> Any:
        """Make a step, and return the action."""
        signals = observation
        if self.scaled:
            signals = (observation - s._centres) * s._factors
            s._sums = s._sums[0] + signals, fma(signals, signals, s._sums[1])
        if self.hidden and self.recurrent:
            pull = weighted(weighted(-s._states, s._neurons, s._recurrent_weights), signals, s._input_weights)
            s._states = fma(pull, s._time_constants, s._states)
            s._neurons = signals = tanh(s._states + s._hidden_biases)
        elif self.hidden:
            s._neurons = signals = tanh(weighted(s._hidden_biases, signals, s._input_weights))
        outputs = weighted(s._output_biases, signals, s._output_weights)
        if actions.is_discrete:
            return actions.greatest(outputs)
        low, high = np.array(actions.low), np.array(actions.high)
        return actions.clipped(fma(outputs, (high - low) / 2, (high + low) / 2))
