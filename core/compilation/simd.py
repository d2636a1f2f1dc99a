"""A vector of float64 lanes for numba kernels.

Arithmetic, comparisons, `abs`, `&`, `|`, `~` and the functions below take scalars, vectors or a mixture,
so one function serves both. Nothing is reassociated: a lane gets the very bits that a scalar would.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import binding, ir
from numba import config, extending, types
from numba.core import cgutils
from numba.extending import (
    lower_builtin,
    lower_cast,
    models,
    register_jitable,
    register_model,
    type_callable,
)

from ..arrays import FloatArray

# For annotations: a float or a vector of floats, a bool or a vector of bools, and an indexable run of Reals.
Real: TypeAlias = Any
Mask: TypeAlias = Any
Rows: TypeAlias = Any

# Callers do not pass an intrinsic's first argument, so its signature must not reach the type checker.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def processor_features() -> str:
    """Return the features for which numba compiles."""
    settings: Any = config  # Numba fills this module in from the environment.
    if settings.CPU_FEATURES is not None:
        return settings.CPU_FEATURES
    return "" if settings.CPU_NAME else binding.get_host_cpu_features().flatten()


LANES = 8 if "+avx512f" in processor_features() else 4
# On ARM, LLVM may split a loop's `fmuladd` in two. On an x86 that cannot fuse, `fma` is a slow library call.
FMA = "llvm.fmuladd" if binding.get_process_triple().startswith("x86") else "llvm.fma"


class _Vector(types.Type):
    def __init__(self, element: types.Type) -> None:
        self.element = element
        super().__init__(f"{element}x{LANES}")

    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        """A variable may start as a scalar, as a sum does."""
        return self if isinstance(other, types.Boolean if self == MASK else types.Number) else None


VECTOR, MASK = _Vector(types.float64), _Vector(types.boolean)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _shaped(element: types.Type, *operands: types.Type) -> types.Type:
    """Return the vector type of `element` if any operand is a vector, or else `element`."""
    return _Vector(element) if any(isinstance(operand, _Vector) for operand in operands) else element


@lower_cast(types.Number, _Vector)
@lower_cast(types.Boolean, _Vector)
@lower_cast(_Vector, _Vector)
def _cast(context: Any, builder: Any, source: types.Type, target: types.Type, value: Any) -> Any:
    return _convert(context, builder, value, source, target)


def _convert(context: Any, builder: Any, value: Any, source: types.Type, target: types.Type) -> Any:
    if source == target:
        return value
    if source == MASK:
        return builder.uitofp(value, context.get_value_type(target))
    if source == VECTOR:
        return builder.fcmp_unordered("!=", value, value.type(None))
    if not isinstance(target, _Vector):
        return context.cast(builder, value, source, target)
    scalar = context.cast(builder, value, source, target.element)
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _lanewise(emit: Callable[..., Any], *elements: types.Type) -> Callable[..., Any]:
    """Return a code generator that brings all arguments to one shape, then calls `emit(builder, *values)`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        targets = [_shaped(element, *signature.args) for element in elements]
        operands = zip(values, signature.args, targets, strict=True)
        return emit(builder, *(_convert(context, builder, *operand) for operand in operands))

    return generate


def _call(builder: Any, name: str, *values: Any) -> Any:
    kind = values[0].type
    suffix = f"v{LANES}f64" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
    signature = ir.FunctionType(kind, [kind] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), values)


def _define_unary(function: Any, element: types.Type, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda a: a if a == _Vector(element) else None)
    lower_builtin(function, _Vector)(_lanewise(emit, element))


def _define_binary(function: Any, element: types.Type, result: types.Type, emit: Callable[..., Any]) -> None:
    allowed = (_Vector, types.Number, types.Boolean)

    def typed(a: types.Type, b: types.Type) -> types.Type | None:
        fits = isinstance(a, allowed) and isinstance(b, allowed) and _shaped(element, a, b) != element
        return _Vector(result) if fits and (element == types.float64 or VECTOR not in (a, b)) else None

    type_callable(function)(lambda context: typed)
    for scalar in allowed:
        for operands in {(_Vector, scalar), (scalar, _Vector)}:
            lower_builtin(function, *operands)(_lanewise(emit, element, element))


def _define_operators() -> None:
    real, truth, build = types.float64, types.boolean, ir.IRBuilder
    for name, emit in {
        "add": build.fadd,
        "sub": build.fsub,
        "mul": build.fmul,
        "truediv": build.fdiv,
    }.items():
        _define_binary(getattr(operator, name), real, real, emit)
        _define_binary(getattr(operator, f"i{name}"), real, real, emit)
    for name, emit in {"and_": build.and_, "or_": build.or_, "xor": build.xor}.items():
        _define_binary(getattr(operator, name), truth, truth, emit)
        _define_binary(getattr(operator, "i" + name.rstrip("_")), truth, truth, emit)
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _define_binary(getattr(operator, name), real, truth, lambda b, x, y, s=sign: b.fcmp_ordered(s, x, y))
    _define_binary(operator.ne, real, truth, lambda builder, x, y: builder.fcmp_unordered("!=", x, y))
    _define_unary(operator.neg, real, build.fneg)
    _define_unary(operator.invert, truth, build.not_)
    _define_unary(abs, real, lambda builder, x: _call(builder, "llvm.fabs", x))


_define_operators()


def _real_function(emit: Callable[..., Any], *operands: types.Type) -> Any:
    result = _shaped(types.float64, *operands)
    return result(*operands), _lanewise(emit, *[types.float64] * len(operands))


@intrinsic
def fma(typing: Any, a: Real, b: Real, c: Real) -> Real:
    """Return a·b + c, rounded once on any processor that can."""
    return _real_function(lambda builder, *values: _call(builder, FMA, *values), a, b, c)


@intrinsic
def minimum(typing: Any, a: Real, b: Real) -> Real:
    """Return the lesser, or `b` if either is NaN."""
    return _real_function(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y), a, b)


@intrinsic
def maximum(typing: Any, a: Real, b: Real) -> Real:
    """Return the greater, or `b` if either is NaN."""
    return _real_function(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", x, y), x, y), a, b)


@intrinsic
def copysign(typing: Any, size: Real, sign: Real) -> Real:
    """Return the magnitude of `size` with the sign of `sign`."""
    return _real_function(lambda builder, *values: _call(builder, "llvm.copysign", *values), size, sign)


@intrinsic
def floor(typing: Any, a: Real) -> Real:
    """Return the greatest whole number that is not above `a`, as a float."""
    return _real_function(lambda builder, x: _call(builder, "llvm.floor", x), a)


@intrinsic
def spread(typing: Any, value: Real, like: Real) -> Real:
    """Return the scalar `value` in the shape of `like`."""
    return _real_function(lambda builder, x, _: x, value, like)


@intrinsic
def low_bits_as_exponent(typing: Any, a: Real) -> Real:
    """Return the float whose sign and exponent are the lowest 12 bits of `a`."""

    def emit(builder: Any, x: Any) -> Any:
        whole = ir.VectorType(ir.IntType(64), LANES) if isinstance(x.type, ir.VectorType) else ir.IntType(64)
        return builder.bitcast(builder.shl(builder.bitcast(x, whole), whole(52)), x.type)

    return _real_function(emit, a)


@intrinsic
def polynomial(typing: Any, x: Real, coefficients: tuple[float, ...]) -> Real:
    """Evaluate by Horner's rule. The constant term comes first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = cgutils.unpack_tuple(builder, values[1])
        *rest, total = (_convert(context, builder, term, types.float64, x) for term in terms)
        for term in reversed(rest):
            total = _call(builder, FMA, total, values[0], term)
        return total

    return x(x, coefficients), generate


@intrinsic
def where(typing: Any, mask: Mask, a: Real, b: Real) -> Real:
    """Return `a` where `mask` holds, and `b` elsewhere."""
    generate = _lanewise(ir.IRBuilder.select, types.boolean, types.float64, types.float64)
    return _shaped(types.float64, mask, a, b)(mask, a, b), generate


@intrinsic
def any_lane(typing: Any, mask: Mask) -> Any:
    """Return whether `mask` holds in at least one lane."""

    def emit(builder: Any, flags: Any) -> Any:
        bits = ir.IntType(LANES if isinstance(mask, _Vector) else 1)
        return builder.icmp_unsigned("!=", builder.bitcast(flags, bits), bits(0))

    return types.boolean(mask), _lanewise(emit, types.boolean)


@intrinsic
def seldom(typing: Any, condition: bool) -> Any:
    """Return `condition`, and tell the compiler to spend its registers on the path where it is false."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "llvm.expect", values[0], cgutils.false_bit)

    return types.boolean(types.boolean), generate


@intrinsic
def vectors(typing: Any, array: Any, start: Any) -> Rows:
    """View a C-ordered float64 array, from flat index `start`, as rows that are one vector each.

    The array must come from `aligned`, and `start` be a multiple of `LANES`. Bounds are not checked.
    """
    rows = types.CPointer(_Vector(types.float64))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(builder.gep(data, [values[1]]), context.get_value_type(rows))

    return rows(array, types.intp), generate


@register_jitable
def aligned(buffer: FloatArray) -> FloatArray:
    """Return the part of a flat array that starts on a vector's boundary. It is `LANES` items shorter."""
    skip = (LANES - np.intp(buffer.ctypes.data) // 8 % LANES) % LANES
    return buffer[skip : skip + len(buffer) - LANES]
