"""Finds a generation's best and median fitness, and whether two differ by more than rounding."""

import sys

import numpy as np

from ..core.arrays import FloatArray

EPSILON = sys.float_info.epsilon
# A change in fitness of fewer than this many rounding errors means nothing.
ROUNDING = 30.0


def is_flat(best: float, other: float) -> bool:
    """Return whether only rounding tells a fitness from the best, or both are failures."""
    return other >= best - ROUNDING * EPSILON * abs(best)


def best_and_median(fitness: FloatArray) -> tuple[float, float]:
    """Return those two levels of a generation."""
    levels = np.sort(fitness)
    return float(levels[-1]), float(levels[(len(levels) - 1) // 2])
