"""Counts a walker's falls and strides inside the kernel, and detects the cycle of its gait.

The state at one lift of the foot is saved as the anchor. A later lift closes a cycle if the state has come
back to the anchor, to within what it moves in a step or two: a period is seldom a whole number of steps.
"""

from ...core.compilation.jit import inlined
from ...core.compilation.simd import Real, Rows, any_lane, fma, maximum, minimum, where
from .body import ANGLE, BODY_ROWS, FALLEN, FOOT, UP, Mechanics, X

# The counters' rows. First the sum of the drive squared, the falls, and the steps in stance so far.
EFFORT, FALLS, STANCE = range(BODY_ROWS, BODY_ROWS + 3)
# Zeroing all rows from here on drops the anchor.
FIRST_STEP, FIRST_X, FIRST_STANCE, FIRST_ANGLE = range(STANCE + 1, STANCE + 5)
LAST_STEP, LAST_X, LAST_STANCE, CYCLES, SHORTEST, LONGEST, COUNTERS_END = range(
    FIRST_ANGLE + 1, FIRST_ANGLE + 8
)

_STEPS_APART = 2.0
# Beyond that, as the body's steps fall differently, its angle may differ by this share of its limit. So may
# the states, by this much, which is more if a sensor lets them feel the body.
_ANGLE_SHARE, _STATES_APART, _SENSING_STATES_APART = 0.05, 0.003, 0.25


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
    is_first = lifted & (walker[FIRST_STEP] == 0.0)
    is_back = abs(walker[ANGLE] - walker[FIRST_ANGLE]) <= leeway * _ANGLE_SHARE * mechanics.max_angle
    tolerance = leeway * (_SENSING_STATES_APART if is_sensing else _STATES_APART)
    closes = lifted & ~is_first & is_back
    for i in range(n):
        state = network[states + i]
        closes &= abs(state - network[anchored + i]) <= fma(
            _STEPS_APART, abs(state - network[last + i]), tolerance
        )
        network[anchored + i] = where(is_first, state, network[anchored + i])
    length = now - walker[LAST_STEP]
    walker[SHORTEST] = where(
        is_first, 1e300, where(closes, minimum(length, walker[SHORTEST]), walker[SHORTEST])
    )
    walker[LONGEST] = where(closes, maximum(length, walker[LONGEST]), walker[LONGEST])
    walker[CYCLES] += where(closes, 1.0, 0.0)
    walker[FIRST_ANGLE] = where(is_first, walker[ANGLE], walker[FIRST_ANGLE])
    walker[FIRST_STEP] = where(is_first, now, walker[FIRST_STEP])
    walker[FIRST_X] = where(is_first, walker[X], walker[FIRST_X])
    walker[FIRST_STANCE] = where(is_first, walker[STANCE], walker[FIRST_STANCE])
    walker[LAST_STEP] = where(is_first | closes, now, walker[LAST_STEP])
    walker[LAST_X] = where(closes, walker[X], walker[LAST_X])
    walker[LAST_STANCE] = where(closes, walker[STANCE], walker[LAST_STANCE])
