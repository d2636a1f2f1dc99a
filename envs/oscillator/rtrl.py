"""Real-time recurrent learning (Williams and Zipser, 1989): the gradient, carried forwards in time."""

from collections.abc import Callable

import numpy as np

from ...core.arrays import FloatArray
from ...core.compilation.jit import kernel
from .rhythm_kernels import run_one


@kernel()
def _propagated(weights: FloatArray, rows: FloatArray) -> FloatArray:
    """Return `weights[:, :-1] @ rows`. NumPy's own products round differently from processor to processor."""
    product = np.zeros_like(rows)
    for neuron in range(len(rows)):
        for source in range(len(rows)):
            weight = weights[neuron, source]
            for column in range(rows.shape[1]):
                product[neuron, column] += weight * rows[source, column]
    return product


def rtrl_gradient(
    weights: FloatArray, target: FloatArray, initial: float, forced: bool, pause: Callable[[], None]
) -> FloatArray:
    """Return the gradient of ½ Σ error² for one network's `(n, n + 1)` weights, calling `pause` each step."""
    n = len(weights)
    neurons, rates = np.arange(n), np.ones(n)
    outputs = np.full((2, n), initial)
    before, after = outputs
    # sensitivity[k, i, j] is the derivative of neuron k's output by weights[i, j].
    sensitivity, gradient = np.zeros((n, n, n + 1)), np.zeros((n, n + 1))
    with np.errstate(over="ignore", invalid="ignore"):
        for wanted in target:
            pause()
            run_one(weights.reshape(-1), rates, outputs)
            sensitivity = _propagated(weights, sensitivity.reshape(n, -1)).reshape(n, n, n + 1)
            sensitivity[neurons, neurons] += np.append(before, 1.0)
            sensitivity *= (after * (1 - after))[:, None, None]
            gradient += (after[0] - wanted) * sensitivity[0]
            before[:] = after
            if forced:
                before[0], sensitivity[0] = wanted, 0
    return gradient
