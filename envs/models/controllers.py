"""The networks between a model's observations and its actions, written once for scalars and vectors.

A controller says which rows it adds to the state, and gives the methods that work on them. `_think` and then
`_act` lead from `_observation` to `_action`. Row j of any weights holds those from unit j.
"""

from typing import Any, NamedTuple

from ...core.compilation.jit import inlined
from ...core.compilation.simd import Real, Rows, any_lane, fma, maximum, minimum, where
from ...core.compilation.vector_math import LOG2_E, tanh
from ..neurons import activate, integrate, network_rows, prepare_network, row_offsets
from .rng import unit_noise
from .state import Shape


class Wiring(NamedTuple):
    """What a controller adds to a model.

    Attributes:
        parameters: The rows that a genome sets.
        shown: The rows that an episode's record includes.
        memory: All others.
        methods: Its compiled functions, by the names that kernels call.
    """

    parameters: dict[str, Shape]
    shown: dict[str, Shape]
    memory: dict[str, Shape]
    methods: dict[str, Any]


class Ctrnn(NamedTuple):
    """The walker's network, with a weight from each observation to each neuron. The first ones are motors."""

    neurons: int
    sensors: bool

    def wiring(self, inputs: int, outputs: int, is_discrete: bool) -> Wiring:
        n = self.neurons
        parameters = {"_time_constants": (n,), "_biases": (n,), "_weights": (n, n)}
        methods = {"_prepare": _prepare_ctrnn, "_think": _integrate, "_act": _drive, "_show": _show_outputs}
        return Wiring(
            parameters | {"_sensor_weights": (inputs * self.sensors, n)},
            {"_neurons": (n,)},
            {"_network": (network_rows(n),), "_outputs": (outputs,)},
            methods | {"_choose": _choose_greatest if is_discrete else _choose_share},
        )


class ProbedCtrnn(Ctrnn):
    """A CTRNN that shows its states, and can be disturbed.

    Its parameters end with the first states, the deviation that a step adds to each state, the key and the
    count of that noise, and the Euler steps that it makes for each of the body's, which a batch must share.
    """

    def wiring(self, inputs: int, outputs: int, is_discrete: bool) -> Wiring:
        usual, each = super().wiring(inputs, outputs, is_discrete), (self.neurons,)
        probes = {"_first_states": each, **dict.fromkeys(["_noise", "_key", "_count", "_substeps"], ())}
        methods = {"_prepare": _prepare_probed, "_think": _integrate_probed, "_show": _show_probed}
        return Wiring(
            usual.parameters | probes, usual.shown | {"_states": each}, usual.memory, usual.methods | methods
        )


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

    def wiring(self, inputs: int, outputs: int, is_discrete: bool) -> Wiring:
        n, scaled = self.hidden, inputs * self.scaled
        remembering = n * self.recurrent
        parameters: dict[str, Shape] = {
            "_input_weights": (inputs, n),
            "_hidden_biases": (n,),
            "_recurrent_weights": (remembering, n),
            "_time_constants": (remembering,),
            "_output_weights": (n or inputs, outputs),
            "_output_biases": (outputs,),
            "_centres": (scaled,),
            "_factors": (scaled,),
        }
        methods = {"_prepare": _prepare_layers, "_think": _feed_hidden, "_act": _feed_outputs}
        return Wiring(
            parameters,
            {"_neurons": (n,), "_sums": (2, scaled)},
            {"_inputs": (inputs,), "_states": (n,), "_outputs": (outputs,)},
            methods | {"_choose": _choose_greatest if is_discrete else _choose_about_centre},
        )


@inlined
def _prepare_ctrnn(model: Any, s: Any) -> None:
    network, n = s._network, len(s._biases)
    biases, weights, _, gains, _ = row_offsets(n)
    for i in range(n):
        network[i], network[biases + i], network[gains + i] = s._time_constants[i], s._biases[i], 1.0
        for j in range(n):
            network[weights + j * n + i] = s._weights[j, i]
        for j in range(len(s._sensor_weights)):
            s._sensor_weights[j, i] *= model.dt / s._time_constants[i] * LOG2_E
    prepare_network(network, n, model.dt, 1.0, False)


@inlined
def _integrate(model: Any, s: Any) -> None:
    n = len(s._biases)
    integrate(s._network, n)
    for i in range(n):
        state = row_offsets(n)[3] + i
        s._network[state] = _weighted(s._network[state], s._sensor_weights, s._observation, i)


@inlined
def _drive(model: Any, s: Any) -> None:
    n = len(s._biases)
    activate(s._network, n)
    for i in range(len(s._outputs)):
        s._outputs[i] = s._network[row_offsets(n)[4] + i]
    model._choose(s)


@inlined
def _show_outputs(model: Any, s: Any) -> None:
    n = len(s._biases)
    for i in range(n):
        s._neurons[i] = s._network[row_offsets(n)[4] + i]


@inlined
def _prepare_probed(model: Any, s: Any) -> None:
    _prepare_ctrnn(model, s)
    n = len(s._biases)
    for i in range(n):
        s._network[row_offsets(n)[3] + i] += s._first_states[i] * LOG2_E
    activate(s._network, n)


@inlined
def _integrate_probed(model: Any, s: Any) -> None:
    n, done = len(s._biases), 1.0
    _integrate(model, s)
    while any_lane(s._substeps > done):
        activate(s._network, n)
        _integrate(model, s)
        done += 1.0
    for i in range(n):
        s._count += 1.0
        s._network[row_offsets(n)[3] + i] += s._noise * LOG2_E * unit_noise(s._key, s._count)


@inlined
def _show_probed(model: Any, s: Any) -> None:
    _show_outputs(model, s)
    n = len(s._biases)
    for i in range(n):
        s._states[i] = s._network[row_offsets(n)[3] + i] / LOG2_E - s._biases[i]


@inlined
def _prepare_layers(model: Any, s: Any) -> None:
    for i in range(len(s._time_constants)):
        s._time_constants[i] = 1.0 / s._time_constants[i]


@inlined
def _feed_hidden(model: Any, s: Any) -> None:
    for j in range(len(s._inputs)):
        seen = s._observation[j]
        if len(s._centres):
            seen = (seen - s._centres[j]) * s._factors[j]
            s._sums[0, j] += seen
            s._sums[1, j] = fma(seen, seen, s._sums[1, j])
        s._inputs[j] = seen
    for i in range(len(s._states)):
        if len(s._time_constants):
            pull = _weighted(-s._states[i], s._recurrent_weights, s._neurons, i)
            pull = _weighted(pull, s._input_weights, s._inputs, i)
            s._states[i] = fma(pull, s._time_constants[i], s._states[i])
        else:
            s._states[i] = _weighted(s._hidden_biases[i], s._input_weights, s._inputs, i)


@inlined
def _feed_outputs(model: Any, s: Any) -> None:
    for i in range(len(s._states)):
        s._neurons[i] = tanh(s._states[i] + s._hidden_biases[i] if len(s._time_constants) else s._states[i])
    for i in range(len(s._outputs)):
        if len(s._states):
            s._outputs[i] = _weighted(s._output_biases[i], s._output_weights, s._neurons, i)
        else:
            s._outputs[i] = _weighted(s._output_biases[i], s._output_weights, s._inputs, i)
    model._choose(s)


@inlined
def _weighted(total: Real, weights: Rows, signals: Rows, i: int) -> Real:
    """Return `total` plus the weighted signals that reach unit `i`."""
    for j in range(len(weights)):
        total = fma(weights[j, i], signals[j], total)
    return total


@inlined
def _choose_greatest(model: Any, s: Any) -> None:
    greatest, choice = s._outputs[0], model._low[0]
    for i in range(1, len(s._outputs)):
        choice = where(s._outputs[i] > greatest, model._low[0] + i, choice)
        greatest = maximum(s._outputs[i], greatest)
    s._action[0] = choice


@inlined
def _choose_share(model: Any, s: Any) -> None:
    for i in range(len(s._action)):
        s._action[i] = fma(s._outputs[i], model._high[i] - model._low[i], model._low[i])


@inlined
def _choose_about_centre(model: Any, s: Any) -> None:
    for i in range(len(s._action)):
        low, high = model._low[i], model._high[i]
        s._action[i] = fma(s._outputs[i], (high - low) / 2, (high + low) / 2)
    clip_action(model, s)


@inlined
def clip_action(model: Any, s: Any) -> None:
    """Hold the action within its bounds."""
    for i in range(len(s._action)):
        s._action[i] = minimum(maximum(s._action[i], model._low[i]), model._high[i])
