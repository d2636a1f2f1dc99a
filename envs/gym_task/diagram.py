"""The diagram of a policy's network."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .. import diagram
from ..network_table import NetworkTable, Neuron, Parameters, as_table


def network_figure(task: Any, genome: Any) -> Figure:
    """Draw a policy's layers. Its weights act on scaled observations, and its time constants are in steps."""
    parts = task.make_policy(genome).weights
    hidden, outputs = len(parts.get("hidden_biases", ())), len(parts["output_biases"])
    inputs = len(parts["input_weights" if hidden else "output_weights"])
    n = hidden + outputs
    weights, time_constants = np.zeros((n + inputs, n)), np.zeros(n)
    weights[:hidden, :hidden] = parts.get("recurrent_weights", 0)
    weights[n:, :hidden] = parts.get("input_weights", 0)
    weights[slice(hidden) if hidden else slice(n, None), hidden:] = parts["output_weights"]
    time_constants[:hidden] = parts.get("time_constants", 0)
    table = as_table(time_constants, [*parts.get("hidden_biases", ()), *parts["output_biases"]], weights)
    values, (rows, columns) = table.ravel(), np.indices(table.shape).reshape(2, -1)
    units = [Neuron(f"hidden_{i + 1}", layer="hidden", activation="tanh") for i in range(hidden)]
    units += [Neuron(f"output_{i + 1}", layer="output", activation="linear") for i in range(outputs)]
    parameters = Parameters(values, values, values, np.full(len(values), -1), rows, columns)
    sensors = {f"observation_{j + 1}": 0.0 for j in range(inputs)}
    return diagram.network_figure(NetworkTable(parameters, tuple(units), sensors))
