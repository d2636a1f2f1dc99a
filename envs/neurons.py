"""The Euler step of a CTRNN, for kernels. It is written once, for numbers and for vectors.

A network of n neurons is stored as consecutive rows: n decays, n drifts, n × n weights and n sensor weights,
in the order of the genome, then n states and n outputs. A state is gain·(y + θ)·log₂e, the argument of the
base-2 sigmoid, and the parameters are scaled to match. An Euler step is then multiply-adds alone:

    state ← decay·state + drift + Σ weight·output + sensor weight·angle
"""

from numba.extending import register_jitable

from ..core.compilation.jit import inlined
from ..core.compilation.simd import Real, Rows, fma, spread, where
from ..core.compilation.vector_math import LARGEST_EXPONENT, LOG2_E, clip, sigmoid_base2, sigmoid_fraction


@inlined
def row_offsets(n: int) -> tuple[int, int, int, int, int]:
    """Return where the drifts, weights, sensor weights, states and outputs start. Decays start at 0."""
    return n, 2 * n, n * (n + 2), n * (n + 3), n * (n + 4)


@register_jitable
def network_rows(n: int) -> int:
    """Return the number of rows in a network of `n` neurons."""
    return n * (n + 5)


@inlined
def prepare_network(network: Rows, n: int, dt: float, max_angle: float, outputs_start_at_zero: bool) -> None:
    """Turn time constants, biases, weights, sensor weights and gains, in place, into a network at y = 0."""
    drifts, weights, sensors, states, outputs = row_offsets(n)
    for i in range(n):
        rate, gain = dt / network[i], network[states + i] * LOG2_E
        state = gain * network[drifts + i]
        network[i] = 1.0 - rate
        network[drifts + i] = rate * state
        for j in range(n):
            network[weights + j * n + i] *= rate * gain
        network[sensors + i] *= rate * gain / max_angle
        network[states + i] = state
        network[outputs + i] = spread(0.0, state) if outputs_start_at_zero else sigmoid_base2(state)


@inlined
def integrate(network: Rows, n: int) -> None:
    """Advance every state by one Euler step from the old outputs."""
    _, weights, _, states, outputs = row_offsets(n)
    # Four neurons at a time share each output's load, and hide one another's latency.
    for i in range(0, n - 3, 4):
        a, b = _decayed(network, n, i), _decayed(network, n, i + 1)
        c, d = _decayed(network, n, i + 2), _decayed(network, n, i + 3)
        for j in range(n):
            output, row = network[outputs + j], weights + j * n + i
            a, b = fma(network[row], output, a), fma(network[row + 1], output, b)
            c, d = fma(network[row + 2], output, c), fma(network[row + 3], output, d)
        network[states + i], network[states + i + 1] = a, b
        network[states + i + 2], network[states + i + 3] = c, d
    for i in range(n - n % 4, n):
        state = _decayed(network, n, i)
        for j in range(n):
            state = fma(network[weights + j * n + i], network[outputs + j], state)
        network[states + i] = state


@inlined
def _decayed(network: Rows, n: int, i: int) -> Real:
    drifts, _, _, states, _ = row_offsets(n)
    return fma(network[i], network[states + i], network[drifts + i])


@inlined
def sense(network: Rows, n: int, angle: Real) -> None:
    """Add the angle sensor's share to the step that `integrate` made."""
    _, _, sensors, states, _ = row_offsets(n)
    for i in range(n):
        network[states + i] = fma(network[sensors + i], angle, network[states + i])


@inlined
def activate(network: Rows, n: int) -> None:
    """Compute the outputs from the states."""
    _, _, _, states, outputs = row_offsets(n)
    for i in range(n):
        network[outputs + i] = sigmoid_base2(network[states + i])


@inlined
def begin_activating(network: Rows, n: int, guarded: bool) -> None:
    """Do all of `activate` but its divisions, in 2n rows that follow the network.

    `guarded` may be false if no state can pass ±`LARGEST_EXPONENT`.
    """
    states, end = row_offsets(n)[3], network_rows(n)
    for i in range(n):
        state = where(guarded, clip(network[states + i], LARGEST_EXPONENT), network[states + i])
        network[end + i], network[end + n + i] = sigmoid_fraction(state)


@inlined
def finish_activating(network: Rows, n: int) -> None:
    """Make the divisions that `begin_activating` left."""
    outputs, end = row_offsets(n)[4], network_rows(n)
    for i in range(n):
        network[outputs + i] = network[end + i] / network[end + n + i]
