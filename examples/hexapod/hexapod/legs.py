"""Where the legs are. Legs 0 to 2 are on the left, from front to back, and 3 to 5 on the right."""

import math

LEGS = 6
NAMES = ("left front", "left middle", "left hind", "right front", "right middle", "right hind")
HIP_AHEAD, HIP_ASIDE = (12.5, 0.0, -12.5) * 2, 5.0
LENGTH, LIMIT = 15.0, math.pi / 6
# Pairs of legs, from and to.
OPPOSITE = [(leg, (leg + 3) % LEGS) for leg in range(LEGS)]
ADJACENT = [pair for leg in (0, 1, 3, 4) for pair in ((leg, leg + 1), (leg + 1, leg))]
