"""Turns a model's parameters into a `NetworkTable`."""

import math
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ..network_table import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS, NetworkTable, Neuron, Parameters
from .genome import Genome
from .network import OBSERVATION
from .wiring import Wiring

_PARTS = ("time_constants", "biases", "weights")


def genome_table(layout: Genome, genome: FloatArray) -> NetworkTable:
    """Return a model's network or, if it has none, the CTRNN that the names of its own genes describe."""
    low, high = (layout.parameters(np.full(layout.size, end)) for end in (-1.0, 1.0))
    rows, columns = np.full((2, len(low)), -1)
    parameters = Parameters(layout.parameters(genome), low, high, layout.gene_of, rows, columns)
    if wiring := layout.program.wiring:
        model, motors = layout.model, layout.program.declared.bounds.outputs * bool(layout.controller)
        senses = not ("sensors_off" in model.network_tools and model.sensors_off)
        return wired_table(wiring, parameters, layout.own, motors, senses)
    shapes = [layout.places[name].shape if name in layout.places else () for name in _PARTS]
    if shapes != [(n := math.prod(shapes[0]),), (n,), (n, n)]:
        remedy = f"declare a `network` in place of `control`, or name its own genes {', '.join(_PARTS)}"
        raise InputError("task", f"'{layout.model.kind}' has no CTRNN to explain; {remedy}")
    for name, row in zip(_PARTS, (TIME_CONSTANTS, BIASES, WEIGHTS), strict=True):
        place = layout.places[name]
        within, columns[place.start : place.stop] = np.divmod(np.arange(place.stop - place.start), n)
        rows[place.start : place.stop] = row + within
    if parameters.values[rows == TIME_CONSTANTS].min() <= 0:
        raise InputError("task", "a CTRNN's time_constants must be above zero; raise their lower bound")
    return NetworkTable(parameters, tuple(Neuron(str(i + 1)) for i in range(n)), {})


def wired_table(
    wiring: Wiring, parameters: Parameters, first: int, motors: int, senses: bool
) -> NetworkTable:
    """Give a network's parameters, which start at `first`, their rows and columns."""
    network, values = wiring.network, parameters.values[first:]
    rows, columns = parameters.rows[first:], parameters.columns[first:]
    for row, kind in ((TIME_CONSTANTS, "time_constants"), (BIASES, "biases"), (GAINS, "gains")):
        places = wiring.neuron_rows(f"{{}}_{kind}")
        rows[places[places >= 0]], columns[places[places >= 0]] = row, np.flatnonzero(places >= 0)
    sources, targets, places, gates = wiring.connections()
    carries = ((gates < 0) | (values[gates] != 0)) & (senses | (sources < network.size))
    rows[places[carries]], columns[places[carries]] = WEIGHTS + sources[carries], targets[carries]

    held = wiring.neuron_rows("_held_{}")
    levels: list[Any] = [None if row < 0 or np.isnan(values[row]) else float(values[row]) for row in held]
    driving = wiring.neurons[network.motors][:, : motors // network.copies].ravel().tolist()
    roles, names = {i: f"action {place + 1}" for place, i in enumerate(driving)}, wiring.names
    is_plain = list(network.layers) == ["_neuron"]  # The walker's network, whose neurons go by number.
    units = [
        Neuron(str(i + 1), roles.get(i, ""), levels[i])
        if is_plain
        else Neuron(
            names[i],
            roles.get(i, ""),
            levels[i],
            name.lstrip("_"),
            copy * (network.copies > 1),
            layer.activation,
        )
        for name, layer in network.layers.items()
        for copy, numbers in enumerate(wiring.neurons[name].tolist(), 1)
        for i in numbers
    ]
    sensors = wiring.neurons[OBSERVATION].size if senses and (sources >= network.size).any() else 0
    return NetworkTable(parameters, tuple(units), {f"observation_{j + 1}": 0.0 for j in range(sensors)})
