"""Functions that take numbers and vectors alike, in a compiled model and in plain Python."""

import math

from ...core.compilation import simd, vector_math
from ...core.compilation.jit import inlined
from ...core.compilation.simd import Real, Rows
from .translation import Part

any_lane = Part(simd.any_lane)
as_float32 = Part(simd.as_float32)
copysign = Part(simd.copysign)
floor = Part(simd.floor)
gather = Part(simd.gather)
log = Part(simd.log)
maximum = Part(simd.maximum)
minimum = Part(simd.minimum)
sqrt = Part(simd.sqrt)
where = Part(simd.where)
exp = Part(vector_math.exp)
sigmoid = Part(vector_math.sigmoid)
tanh = Part(vector_math.tanh)

_sin_cos, _arctan2 = vector_math.any_sin_cos, vector_math.arctan2


@Part
@inlined
def clip(x: Real, low: Real, high: Real) -> Real:
    """Return `x` held between `low` and `high`."""
    return minimum(high, maximum(low, x))


@Part
@inlined
def sin_cos(angle: Real) -> tuple[Real, Real]:
    """Return the sine and the cosine, for little more than the cost of one."""
    return _sin_cos(angle)


@Part
@inlined
def sin(angle: Real) -> Real:
    """Return the sine."""
    return _sin_cos(angle)[0]


@Part
@inlined
def cos(angle: Real) -> Real:
    """Return the cosine."""
    return _sin_cos(angle)[1]


@Part
@inlined
def arctan2(y: Real, x: Real) -> Real:
    """Return the angle of the point (x, y), within ±π."""
    angle = _arctan2(y, where((x == 0) & (y == 0), 1.0, abs(x)))
    return where(x < 0, copysign(math.pi, y) - angle, angle)


@Part
@inlined
def step_ctrnn(
    states: Rows, outputs: Rows, inputs: Rows, time_constants: Rows, biases: Rows, weights: Rows, dt: Real
) -> None:
    """Make one Euler step of τ·y′ = −y + Σ w·σ(y + θ) + input. Row j of the weights is from neuron j."""
    for i in range(len(states)):
        total = inputs[i] - states[i]
        for j in range(len(states)):
            total += weights[j, i] * outputs[j]
        states[i] += dt / time_constants[i] * total
    for i in range(len(states)):
        outputs[i] = sigmoid(states[i] + biases[i])
