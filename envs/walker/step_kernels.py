"""Small kernels that make one step at a time, for the environments and the policy."""

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray
from ...core.compilation import lanes, simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.simd import LANES, Real, Rows, aligned, vectors
from ...core.compilation.vector_math import clip
from .. import neurons
from ..neurons import activate, row_offsets
from . import body, gait_cycles, general_kernel, observation
from .body import BODY_ROWS, Mechanics, effectors, read_body, step_body
from .general_kernel import (
    AMPLITUDE,
    NETWORK,
    Settings,
    clamp,
    mechanics_in,
    prepare,
    sense_leg,
    step_neurons,
    wave,
)
from .observation import OBSERVED, Readings

Constants = tuple[float, ...]

_READINGS = len(Readings._fields)
_kernel = kernel(
    simd,
    vector_math,
    lanes,
    body,
    neurons,
    gait_cycles,
    general_kernel,
    observation,
    variant=LANES,
    nogil=False,
)


@inlined
def _act(state: Rows, foot: Real, backward: Real, forward: Real, mechanics: Mechanics) -> None:
    """Step under actions in [-1, 1]. Any beyond count as the nearer end."""
    foot, backward, forward = clip(foot, 1.0), clip(backward, 1.0), clip(forward, 1.0)
    step_body(state, (foot + 1.0) * 0.5, (backward + 1.0) * 0.5, (forward + 1.0) * 0.5, mechanics)


@_kernel
def step_one(
    state: FloatArray,
    action: FloatArray,
    observed: NDArray[np.float32],
    constants: Constants,
    factors: Constants,
) -> tuple[float, ...]:
    """Step one body, unless `action` is empty. Fill `observed`, and return the `Readings`."""
    mechanics = Mechanics(*constants)
    if len(action):
        _act(state, action[0], action[1], action[2], mechanics)
    readings = read_body(state, mechanics)
    for place in range(OBSERVED):
        observed[place] = readings[place] * factors[place]
    return readings


@_kernel
def step_many(
    groups: FloatArray,
    actions: FloatArray,
    observed: NDArray[np.float32],
    readings: FloatArray,
    constants: Constants,
    factors: Constants,
) -> None:
    """Step bodies, unless `actions` is empty, and fill `observed` and `readings`.

    All but `actions` are padded to whole groups of `LANES` bodies. `groups` holds each group's rows, and
    `readings` a row for each of the `Readings`; both are aligned.
    """
    mechanics = Mechanics(*constants)
    scratch = aligned(np.zeros(4 * LANES))
    rows, flat_actions, flat_observed = vectors(scratch, 0), actions.ravel(), observed.ravel()
    # Two loops, so that the processor overlaps the latencies of successive groups.
    for first in range(0, len(actions), LANES):
        for lane in range(min(LANES, len(actions) - first)):
            for effector in range(3):
                scratch[effector * LANES + lane] = flat_actions[np.uintp((first + lane) * 3 + effector)]
        _act(vectors(groups, first * BODY_ROWS), rows[0], rows[1], rows[2], mechanics)
    for first in range(0, len(observed), LANES):
        values = read_body(vectors(groups, first * BODY_ROWS), mechanics)
        for place in range(_READINGS):
            vectors(readings, place * readings.shape[1] + first)[0] = values[place]
    for index in range(len(observed)):
        for place in range(OBSERVED):
            flat_observed[np.uintp(index * OBSERVED + place)] = readings[place, index] * factors[place]


@_kernel
def prepare_all(walkers: FloatArray, n: int, settings: Constants) -> None:
    """Make each walker's network ready for its first step."""
    for row in range(len(walkers)):
        prepare(walkers[row, NETWORK:], n, Settings(*settings), mechanics_in(walkers[row]))


@_kernel
def step_network(
    walker: FloatArray, n: int, settings: Constants, elapsed: int, angle: float, omega: float
) -> tuple[float, ...]:
    """Step a walker's network while its sensors read this leg, and return its effector values."""
    task, network = Settings(*settings), walker[NETWORK:]
    factor = 1.0 + walker[AMPLITUDE] * wave(task, elapsed)
    step_neurons(walker, network, n, task, factor)
    sense_leg(network, n, factor, angle, omega)
    activate(network, n)
    clamp(network, n, task)
    return effectors(network, row_offsets(n)[4], task.motors)
