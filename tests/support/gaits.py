"""Made-up joint angles in degrees, as functions of the share of a stride, and recordings of them."""

import numpy as np


def _hump(phase, middle, width):
    return np.exp(-0.5 * (((phase - middle + 0.5) % 1 - 0.5) / width) ** 2)


def leg(phase):
    """Return columns for a hip, a knee with two humps, and an ankle with a sharp push-off."""
    turn = 2 * np.pi * phase
    hip = 10 + 20 * np.cos(turn + 0.2) - 4 * np.cos(2 * turn - 0.5) + 1.5 * np.sin(3 * turn)
    knee = 4 + 16 * _hump(phase, 0.15, 0.075) + 58 * _hump(phase, 0.72, 0.105)
    ankle = 11 * _hump(phase, 0.42, 0.11) - 6 * _hump(phase, 0.07, 0.035) - 22 * _hump(phase, 0.64, 0.055)
    return np.column_stack([hip, knee, ankle])


def stride(samples):
    return leg(np.arange(samples) / samples)


def uneven_phases(rng, period, strides, unevenness):
    """Return each sample's phase, counting whole strides, in a walk that starts at phase 0."""
    ends = np.append(0, np.cumsum(period * (1 + unevenness * rng.normal(size=strides + 5).clip(-2, 2))))
    return np.interp(np.arange(int(period * (strides + 0.4))), ends, np.arange(len(ends)))
