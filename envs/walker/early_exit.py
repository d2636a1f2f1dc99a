"""Proves that a walker's fitness can no longer change, so that its walk may end early.

With dt ≤ τ, a neuron's next state is monotonic in its own state and in each input. So if the worst corners
of a box of states step to points inside it, no state in the box ever leaves. The test grows such a box
around the present state, and then asks what the body can still do under the box's outputs.
"""

import math

from ...core.compilation.jit import inlined
from ...core.compilation.simd import Mask, Real, Rows, any_lane, copysign, fma, maximum, minimum, where
from ...core.compilation.vector_math import LOG2_E, sigmoid_base2
from ..neurons import row_offsets
from .body import ANGLE, DOWN, FALLEN, FOOT, OFFSET, OMEGA, UP, VELOCITY, Mechanics, X, within_limits

# A box has these rows for each neuron: the bounds of its state, and of its output.
_LOW, _HIGH, _LEAST, _MOST = range(4)
BOX_ROWS = 4
_FOOT, _BACKWARD, _FORWARD = 0, BOX_ROWS, 2 * BOX_ROWS

_SWEEPS = 8
# A side that has to move goes further than it must, so that it seldom moves twice.
_OVERSHOOT, _SLACK = 1.1, 0.05
# Every inequality must hold by this relative margin, far above the rounding error of the largest network.
_MARGIN = 1e-12
_STEEPEST_SIGMOID = 1 / (4 * LOG2_E)


@inlined
def is_final(body: Rows, network: Rows, box: Rows, n: int, sensor: bool, mechanics: Mechanics) -> Mask:
    """Return the lanes whose max(0, x) is final. `box` is scratch space."""
    up, fallen = body[FOOT] == UP, body[FOOT] == FALLEN
    planted, stretched = body[FOOT] == DOWN, ~within_limits(body, mechanics)
    retreating = planted & (body[VELOCITY] <= 0.0) & (body[X] <= 0.0)
    halted = planted & (body[VELOCITY] == 0.0) & stretched & (body[OFFSET] < 0.0)
    candidates = up | fallen | retreating | halted
    if not any_lane(candidates):
        return candidates

    _, _, _, states, outputs = row_offsets(n)
    for i in range(n):
        candidates &= network[i] >= 0.0
        box[BOX_ROWS * i + _LOW] = box[BOX_ROWS * i + _HIGH] = network[states + i]
        box[BOX_ROWS * i + _LEAST] = box[BOX_ROWS * i + _MOST] = network[outputs + i]
    # What the sensor can read while the foot stays as it is, and a leg held against a limit stays there.
    limit = mechanics.max_angle
    held = up & (abs(body[ANGLE]) == limit) & (body[OMEGA] == 0.0) & sensor
    leaning_back = retreating & stretched & (body[OFFSET] > 0.0)
    fixed_angle = where(up, body[ANGLE], copysign(limit, body[OFFSET]))
    widest = where(up, limit, math.pi / 2)
    angles = (
        where(held | fallen | leaning_back, fixed_angle, -widest),
        where(held | fallen, fixed_angle, widest),
    )
    closed = candidates
    for _ in range(_SWEEPS):
        closed = _grow_box(box, network, n, sensor, angles)
        candidates &= (up & _below(box[_FOOT + _MOST], 0.5)) | (~up & _below(0.5, box[_FOOT + _LEAST]))
        if not any_lane(candidates & ~closed):
            break

    # The foot now stays as it is, and a lifted or fallen body does not move at all.
    never_pushes = _below(box[_BACKWARD + _MOST], box[_FORWARD + _LEAST])
    never_pulls = _below(box[_FORWARD + _MOST], box[_BACKWARD + _LEAST])
    backward = body[ANGLE] < 0.0
    stays_held = (backward & never_pulls) | (~backward & never_pushes)
    stays_put = (up & (~held | stays_held)) | fallen | (halted & never_pulls)
    stays_behind = (retreating & never_pushes) | (leaning_back & (mechanics.inward_threshold == math.inf))
    return candidates & closed & (stays_put | stays_behind)


@inlined
def _below(output: Real, other: Real) -> Mask:
    return output * (1.0 + _MARGIN) < other


@inlined
def _grow_box(box: Rows, network: Rows, n: int, sensor: bool, angles: tuple[Real, Real]) -> Mask:
    """Move out each side that a step could cross, and return the lanes in which none had to move."""
    closed = angles[0] <= angles[1]
    for i in range(n):
        low, high = box[BOX_ROWS * i + _LOW], box[BOX_ROWS * i + _HIGH]
        next_low, next_high = _bound_step(box, network, n, i, sensor, angles)
        low_holds, high_holds = next_low >= low, next_high <= high
        closed &= low_holds & high_holds
        # A step covers only a share, dt/τ, of the way to where the state is heading.
        reach = _OVERSHOOT / (1.0 - network[i])
        low = where(low_holds, low, fma(next_low - low, reach, low - _SLACK))
        high = where(high_holds, high, fma(next_high - high, reach, high + _SLACK))
        box[BOX_ROWS * i + _LOW], box[BOX_ROWS * i + _HIGH] = low, high
        box[BOX_ROWS * i + _LEAST], box[BOX_ROWS * i + _MOST] = sigmoid_base2(low), sigmoid_base2(high)
    return closed


@inlined
def _bound_step(
    box: Rows, network: Rows, n: int, i: int, sensor: bool, angles: tuple[Real, Real]
) -> tuple[Real, Real]:
    """Return bounds on neuron i's next state, from anywhere in the box."""
    drifts, weights, sensors, _, _ = row_offsets(n)
    decay, drift = network[i], network[drifts + i]
    low, high = box[BOX_ROWS * i + _LOW], box[BOX_ROWS * i + _HIGH]
    next_low, next_high = fma(decay, low, drift), fma(decay, high, drift)
    size = abs(low) + abs(high) + abs(drift)
    if sensor:
        one, other = network[sensors + i] * angles[0], network[sensors + i] * angles[1]
        next_low, next_high = next_low + minimum(one, other), next_high + maximum(one, other)
        size += abs(one) + abs(other)
    for j in range(n):
        weight, least, most = (
            network[weights + j * n + i],
            box[BOX_ROWS * j + _LEAST],
            box[BOX_ROWS * j + _MOST],
        )
        # Self-inhibition weaker than the decay leaves the step rising with the neuron's own state.
        rising = fma(weight, _STEEPEST_SIGMOID, decay) > 0.0 if i == j else weight > 0.0
        next_low = fma(weight, where(rising, least, most), next_low)
        next_high = fma(weight, where(rising, most, least), next_high)
        size += abs(weight)
    return next_low - size * _MARGIN, next_high + size * _MARGIN
