"""Counts a walker's falls, stances and strides inside the kernel. A stride starts when the foot lifts."""

from ...core.compilation.jit import inlined
from ...core.compilation.simd import Real, Rows, any_lane, where
from ..steady import COUNTERS, SENSING_STATES_APART, STATES_APART, count_stride, has_returned
from .body import ANGLE, BODY_ROWS, FALLEN, FOOT, UP, Mechanics, X

# The sum of the drive squared, the falls, and the steps in stance so far; then what the cycles need.
EFFORT, FALLS, STANCE, FIRST_STANCE, LAST_STANCE, FIRST_ANGLE, COUNTS = range(BODY_ROWS, BODY_ROWS + 7)
COUNTERS_END = COUNTS + COUNTERS

# As the body's steps fall differently, its angle may differ by this share of its limit.
_ANGLE_SHARE = 0.05


@inlined
def count_foot_change(
    walker: Rows,
    before: Real,
    step: int,
    network: Rows,
    n: int,
    offsets: tuple[int, int, int],
    is_sensing: bool,
    leeway: float,
    mechanics: Mechanics,
) -> None:
    """Update the counters after a step that changed the foot from `before`, in some lane.

    Args:
        offsets: Where the network's states, last states and anchored states start.
        leeway: Multiplies how far apart two states may lie and count as one.
    """
    (states, last, anchored), now, foot = offsets, float(step), walker[FOOT]
    lifted, landed = (foot == UP) & (before > UP), (foot > UP) & (before == UP)
    walker[FALLS] += where((foot == FALLEN) & (before < FALLEN), 1.0, 0.0)
    walker[STANCE] += where(lifted, now, where(landed, -now, 0.0))
    if not any_lane(lifted):
        return
    is_back = abs(walker[ANGLE] - walker[FIRST_ANGLE]) <= leeway * _ANGLE_SHARE * mechanics.max_angle
    tolerance = leeway * (SENSING_STATES_APART if is_sensing else STATES_APART)
    for i in range(n):
        state = network[states + i]
        is_back &= has_returned(state, state - network[last + i], network[anchored + i], tolerance)
    is_first, closes = count_stride(walker, COUNTS, lifted, is_back, now, walker[X])
    for i in range(n):
        network[anchored + i] = where(is_first, network[states + i], network[anchored + i])
    walker[FIRST_ANGLE] = where(is_first, walker[ANGLE], walker[FIRST_ANGLE])
    walker[FIRST_STANCE] = where(is_first, walker[STANCE], walker[FIRST_STANCE])
    walker[LAST_STANCE] = where(closes, walker[STANCE], walker[LAST_STANCE])
