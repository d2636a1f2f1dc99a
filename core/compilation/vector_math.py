"""Elementary functions for scalars and vectors alike, good to a few units in the last place.

They stand in for libm, whose calls take one lane at a time.
"""

import math

import numpy as np

from .jit import inlined
from .simd import Real, copysign, floor, fma, low_bits_as_exponent, maximum, minimum, polynomial, where

LOG2_E = 1 / math.log(2)

# The [5/5] Padé approximant of 2^r is (even + r·odd) / (even − r·odd), both polynomials in r².
_PADE = [term * math.log(2) ** power for power, term in enumerate([30240, 15120, 3360, 420, 30, 1])]
_EVEN, _ODD = (tuple(term / _PADE[4] for term in _PADE[first::2]) for first in (0, 1))
# Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits.
_ROUNDER = 1.5 * 2.0**52 + 1023
# Far past saturation, and far from where products of outputs would be subnormal and slow.
LARGEST_EXPONENT = 300.0

_SINE = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(11))
_COSINE = tuple((-1) ** k / math.factorial(2 * k) for k in range(11))
_EXPONENTIAL = tuple(1 / math.factorial(k) for k in range(14))
# What the nearest floats leave out of π and of ln 2.
_REST_OF_PI, _REST_OF_LN_2 = 1.2246467991473532e-16, 2.3190468138462996e-17
_LN_2 = math.log(2)


def _arctangent_fraction(levels: int) -> tuple[tuple[float, ...], ...]:
    """Expand atan(t)/t = 1/(1 + t²/(3 + 4t²/(5 + …))) into a numerator and a denominator in t²."""
    numerator, denominator = np.zeros(1), np.ones(1)
    for k in range(levels, 0, -1):
        tail = np.convolve(numerator, [0, k * k])
        tail[: len(denominator)] += (2 * k - 1) * denominator
        numerator, denominator = denominator, tail
    return tuple(tuple(np.trim_zeros(terms, "b").tolist()) for terms in (numerator, denominator))


_ATAN_NUMERATOR, _ATAN_DENOMINATOR = _arctangent_fraction(12)
_TAN_PI_8 = math.tan(math.pi / 8)


@inlined
def clip(x: Real, limit: Real) -> Real:
    """Return `x` held within ±`limit`. NaN becomes `limit`."""
    return maximum(minimum(x, limit), -limit)


@inlined
def sigmoid_base2(x: Real) -> Real:
    """Return 1 / (1 + 2^−x), with one division. The result is in (0, 1] whatever `x` is."""
    numerator, denominator = sigmoid_fraction(clip(x, LARGEST_EXPONENT))
    return numerator / denominator


@inlined
def sigmoid_fraction(x: Real) -> tuple[Real, Real]:
    """Return the numerator and the denominator of `sigmoid_base2`, for `x` within ±`LARGEST_EXPONENT`."""
    rounded = _ROUNDER - x
    rest = (_ROUNDER - rounded) - x
    square = rest * rest
    even, odd = polynomial(square, _EVEN), polynomial(square, _ODD)
    below = fma(-rest, odd, even)
    return below, fma(fma(rest, odd, even), low_bits_as_exponent(rounded), below)


@inlined
def sigmoid(x: Real) -> Real:
    """Return the logistic function, 1 / (1 + e^−x)."""
    return sigmoid_base2(x * LOG2_E)


@inlined
def tanh(x: Real) -> Real:
    """Return the hyperbolic tangent, with one division."""
    x = clip(x * (2 * LOG2_E), LARGEST_EXPONENT)
    rounded = _ROUNDER - x
    rest = x - (_ROUNDER - rounded)
    square, power = rest * rest, low_bits_as_exponent(rounded)
    even, odd = polynomial(square, _EVEN), rest * polynomial(square, _ODD)
    less, more = 1.0 - power, 1.0 + power
    return fma(even, less, odd * more) / fma(even, more, odd * less)


@inlined
def tanh_base2(x: Real) -> Real:
    """Return tanh(x·ln 2 / 2) more cheaply, within a few times 10⁻¹⁶ however small it is."""
    numerator, denominator = sigmoid_fraction(clip(x, LARGEST_EXPONENT))
    return fma(2.0, numerator, -denominator) / denominator


@inlined
def exp(x: Real) -> Real:
    """Return e to the power of `x`."""
    x = maximum(-746.0, minimum(710.0, x))
    twos = floor(fma(x, LOG2_E, 0.5))
    rest = fma(twos, -_REST_OF_LN_2, fma(twos, -_LN_2, x))
    # In two factors, since one could not reach the greatest and the least floats.
    half = floor(twos * 0.5)
    first, second = low_bits_as_exponent(_ROUNDER + half), low_bits_as_exponent(_ROUNDER + (twos - half))
    return polynomial(rest, _EXPONENTIAL) * first * second


@inlined
def sin_cos(angle: Real) -> tuple[Real, Real]:
    """Return the sine and cosine of an angle within ±π/2."""
    square = angle * angle
    return angle * polynomial(square, _SINE), polynomial(square, _COSINE)


@inlined
def any_sin_cos(angle: Real) -> tuple[Real, Real]:
    """Return the sine and cosine of any angle."""
    half_turns = floor(fma(angle, 1 / math.pi, 0.5))
    sine, cosine = sin_cos(fma(half_turns, -_REST_OF_PI, fma(half_turns, -math.pi, angle)))
    sign = where(floor(half_turns * 0.5) == half_turns * 0.5, 1.0, -1.0)
    return sign * sine, sign * cosine


@inlined
def arctan2(y: Real, x: Real) -> Real:
    """Return the angle of the point (x, y), for x > 0."""
    rise = abs(y)
    # Turn by 0, π/4 or π/2, whichever leaves less than π/8.
    flat, steep = rise <= x * _TAN_PI_8, x < rise * _TAN_PI_8
    turn = where(flat, 0.0, where(steep, math.pi / 2, math.pi / 4))
    slope = where(flat, rise, where(steep, -x, rise - x)) / where(flat, x, where(steep, rise, rise + x))
    square = slope * slope
    ratio = polynomial(square, _ATAN_NUMERATOR) / polynomial(square, _ATAN_DENOMINATOR)
    return copysign(fma(slope, ratio, turn), y)
