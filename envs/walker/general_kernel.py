"""The kernel that walks any task: with fewer motors, more sensors, modulation, other starts or noise.

It can also record a walk, and count what is needed to measure a gait.
It has no early exit, so `batch_kernel.py` is faster.

A walker is one row of a table, so that a walk can be continued at any time. The row holds its body, its
counters, its random state, its `Mechanics`, the amplitude of its modulation, its network, and then n each of
foot sensor weights, rate sensor weights, noise deviations, last states, anchored states and clamps' levels.
A network is one step ahead of its body.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from ...core.arrays import FloatArray
from ...core.compilation import lanes, simd, vector_math
from ...core.compilation.jit import inlined, kernel
from ...core.compilation.lanes import load, noise, store
from ...core.compilation.simd import LANES, Real, Rows, aligned, any_lane, fma, seldom, vectors, where
from ...core.compilation.vector_math import LOG2_E, sigmoid_base2
from .. import neurons, steady
from ..neurons import activate, integrate, network_rows, prepare_network, row_offsets, sense
from . import body, gait_cycles, observation
from .body import FOOT, UP, Mechanics, effectors, leg_angle, leg_omega, read_body, step_body
from .gait_cycles import COUNTERS_END, EFFORT, count_foot_change
from .observation import Readings

RANDOM, MECHANICS = COUNTERS_END, COUNTERS_END + 2
AMPLITUDE = MECHANICS + len(Mechanics._fields)
NETWORK = AMPLITUDE + 1
_READINGS, _TILE_FLOATS = len(Readings._fields), 3_000
# These sizes get a kernel of their own, with unrolled loops. All others share one.
_UNROLLED_SIZES = (2, 3, 4, 5)


class Settings(NamedTuple):
    """The settings that all walkers of a batch share. All are floats, and 0 switches a part off."""

    motors: float
    angle_sensor: float
    foot_sensor: float
    rate_sensor: float
    phase_step: float  # Of the modulation.
    noise: float
    outputs_start_at_zero: float
    clamping: float
    counting: float
    leeway: float = 1.0  # See `count_foot_change`.


@register_jitable
def extra_offsets(n: int) -> tuple[int, int, int, int, int, int, int]:
    """Return where each run of rows after the network starts, and the last ends, from the network's."""
    end = network_rows(n)
    return end, end + n, end + 2 * n, end + 3 * n, end + 4 * n, end + 5 * n, end + 6 * n


@inlined
def mechanics_in(walker: Rows) -> Mechanics:
    """Return a walker's own mechanics."""
    at = MECHANICS
    sizes = walker[at], walker[at + 1], walker[at + 2], walker[at + 3], walker[at + 4], walker[at + 5]
    return Mechanics(*sizes, walker[at + 6], walker[at + 7], walker[at + 8], walker[at + 9], walker[at + 10])


@inlined
def prepare(network: Rows, n: int, task: Settings, mechanics: Mechanics) -> None:
    """Do what `prepare_network` does, and start from the states y that stand in the rows of last states."""
    _, _, _, states, outputs = row_offsets(n)
    feet, rates, deviations, last, _, _, _ = extra_offsets(n)
    for i in range(n):
        gain = network[states + i] * LOG2_E
        network[feet + i] *= gain * mechanics.dt / network[i]
        network[rates + i] *= gain * mechanics.dt / network[i] / mechanics.max_angular_speed
        network[deviations + i] *= gain
        network[last + i] *= gain
    prepare_network(network, n, mechanics.dt, mechanics.max_angle, True)
    for i in range(n):
        network[states + i] += network[last + i]
        if not task.outputs_start_at_zero:
            network[outputs + i] = sigmoid_base2(network[states + i])
    clamp(network, n, task)


@inlined
def clamp(network: Rows, n: int, task: Settings) -> None:
    """Hold the outputs of the neurons whose level is not negative."""
    outputs, levels = row_offsets(n)[4], extra_offsets(n)[5]
    if task.clamping:
        for i in range(n):
            network[outputs + i] = where(network[levels + i] < 0.0, network[outputs + i], network[levels + i])


@inlined
def wave(task: Settings, elapsed: int) -> float:
    """Return the modulation's sine in the step that follows `elapsed` steps."""
    return math.sin(task.phase_step * elapsed) if task.phase_step else 0.0


@inlined
def step_neurons(walker: Rows, network: Rows, n: int, task: Settings, factor: Real) -> None:
    """Advance the states, but for the leg's sensors. Modulation overwrites the outputs."""
    _, _, _, states, outputs = row_offsets(n)
    feet, _, deviations, _, _, _, _ = extra_offsets(n)
    if task.phase_step:
        for i in range(n):
            network[outputs + i] *= factor
    integrate(network, n)
    if task.foot_sensor:
        _add(network, n, feet, where(walker[FOOT] == UP, 0.0, factor))
    if task.noise:
        for i in range(n):
            network[states + i] = fma(network[deviations + i], noise(walker, RANDOM), network[states + i])


@inlined
def sense_leg(network: Rows, n: int, factor: Real, angle: Real, omega: Real) -> None:
    """Add the share of the leg's angle and of its rate to the step that `step_neurons` made."""
    sense(network, n, factor * angle)
    _add(network, n, extra_offsets(n)[1], factor * omega)


@inlined
def _add(network: Rows, n: int, weights: int, reading: Real) -> None:
    states = row_offsets(n)[3]
    for i in range(n):
        network[states + i] = fma(network[weights + i], reading, network[states + i])


@inlined
def _move(walker: Rows, network: Rows, n: int, task: Settings, step: int) -> None:
    mechanics = mechanics_in(walker)
    foot, backward, forward = effectors(network, row_offsets(n)[4], task.motors)
    before = walker[FOOT]
    step_body(walker, foot, backward, forward, mechanics)
    if task.counting:
        states, last, anchored = row_offsets(n)[3], extra_offsets(n)[3], extra_offsets(n)[4]
        walker[EFFORT] = fma(backward - forward, backward - forward, walker[EFFORT])
        if seldom(any_lane(~(before == walker[FOOT]))):
            is_sensing = task.angle_sensor + task.foot_sensor + task.rate_sensor > 0
            count_foot_change(
                walker, before, step, network, n, (states, last, anchored), is_sensing, task.leeway, mechanics
            )
        for i in range(n):
            network[last + i] = network[states + i]


@inlined
def _record(memory: FloatArray, spare: int, n: int, trace: FloatArray, step: int) -> None:
    walker = vectors(memory, 0)
    readings = read_body(walker, mechanics_in(walker))
    for place in range(_READINGS):
        vectors(memory, spare)[place] = readings[place]
        trace[step, place] = memory[spare + place * LANES]
    for row in range(2 * n):
        trace[step, _READINGS + row] = memory[(NETWORK + row_offsets(n)[3] + row) * LANES]


def general_kernel(n: int) -> Callable[..., None]:
    """Return the kernel for networks of `n` neurons."""
    return _compile(n if n in _UNROLLED_SIZES else 0)


@cache
def _compile(fixed_size: int) -> Callable[..., None]:
    @kernel(
        simd, vector_math, lanes, body, neurons, steady, gait_cycles, observation, variant=(fixed_size, LANES)
    )
    def walk(
        walkers: FloatArray, size: int, first: int, last: int, settings: tuple[float, ...], trace: FloatArray
    ) -> None:
        """Make the steps from `first` to `last`. Step 0 moves only the network, which must be prepared.

        If `trace` has rows, each step's gets a lone walker's `Readings`, and its next states and outputs.
        """
        n, task = fixed_size or size, Settings(*settings)
        rows = NETWORK + extra_offsets(n)[6]
        stride, groups = rows * LANES, -(-len(walkers) // LANES)
        tiles = min(groups, 1 + groups * stride // _TILE_FLOATS)
        memory = aligned(np.empty(-(-groups // tiles) * stride + (_READINGS + 1) * LANES))
        for tile in range(tiles):
            start, stop = tile * groups // tiles, (tile + 1) * groups // tiles
            end = (stop - start) * stride
            for group in range(start, stop):
                load(walkers, group * LANES, memory, (group - start) * stride, rows)
            # Each stage waits for the one before, so each has a loop of its own.
            for step in range(first, last + 1):
                sine = wave(task, step)
                for at in range(0, end, stride):
                    walker, network = vectors(memory, at), vectors(memory, at + NETWORK * LANES)
                    if step:
                        _move(walker, network, n, task, step)
                    step_neurons(walker, network, n, task, 1.0 + walker[AMPLITUDE] * sine)
                if task.angle_sensor or task.rate_sensor:
                    for at in range(0, end, stride):
                        walker = vectors(memory, at)
                        mechanics, factor = mechanics_in(walker), 1.0 + walker[AMPLITUDE] * sine
                        angle = leg_angle(walker, mechanics)
                        omega = leg_omega(walker, angle, mechanics) if task.rate_sensor else angle
                        sense_leg(vectors(memory, at + NETWORK * LANES), n, factor, angle, omega)
                for at in range(0, end, stride):
                    network = vectors(memory, at + NETWORK * LANES)
                    activate(network, n)
                    clamp(network, n, task)
                if seldom(trace.shape[0] > 0):
                    _record(memory, end, n, trace, step)
            for group in range(start, stop):
                store(walkers, group * LANES, memory, (group - start) * stride, rows)

    return walk
