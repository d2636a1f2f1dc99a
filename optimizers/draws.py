"""Draws from a NumPy generator inside a kernel: the very numbers that it would give, several times as fast.

NumPy calls a function for each draw, and keeps the state in memory. Here a kernel takes the state out as a
`Cursor`, steps PCG64 in registers, and puts it back.
"""

import ctypes
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.experimental import structref
from numba.np.random._constants import ki_double, wi_double

from ..core.arrays import FloatArray
from ..core.jit import inlined, kernel
from ..core.simd import intrinsic

# The low and high words of the state, and then of the increment.
Cursor: TypeAlias = Any

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
# The ziggurat's layers, by a draw's lowest nine bits. The highest of those is the sign.
_WIDTHS, _LIMITS = np.append(wi_double, -wi_double), np.tile(ki_double.astype(np.int64), 2)


@structref.register
class _HeldGeneratorType(types.StructRef):
    pass


class HeldGenerator(structref.StructRefProxy):
    """A NumPy generator, unpacked once: passing the generator itself to a kernel costs 5 µs a call.

    Attributes:
        rng: The generator.
        words: The memory of its bit generator.
        places: Where each word of a `Cursor` lies in that.
    """

    # Its parent's property for this is slow to call.
    _numba_type_ = structref.StructRefProxy._type  # type: ignore[attr-defined]

    rng: np.random.Generator
    words: Any
    places: tuple[int, ...]


structref.define_proxy(HeldGenerator, _HeldGeneratorType, ["rng", "words", "places"])


def hold(rng: np.random.Generator) -> HeldGenerator:
    """Make a generator from `default_rng` cheap to pass to kernels."""
    source = rng.bit_generator
    memory = (ctypes.c_uint64 * (type(source).__basicsize__ // 8)).from_address(id(source))
    # Found by their values, since the layout differs between systems.
    state, words = source.state["state"], memory[:]
    places = [words.index(state[name] >> shift & 2**64 - 1) for name in ("state", "inc") for shift in (0, 64)]
    return _held(rng, np.asarray(memory), tuple(places))


@kernel(nogil=False)
def _held(rng: np.random.Generator, words: Any, places: tuple[int, ...]) -> HeldGenerator:
    return HeldGenerator(rng, words, places)


@inlined
def take_out(held: HeldGenerator) -> Cursor:
    """Return the generator's state. Until `put_back`, draw from that alone."""
    words, places = held.words, held.places
    return words[places[0]], words[places[1]], words[places[2]], words[places[3]]


@inlined
def put_back(held: HeldGenerator, cursor: Cursor) -> None:
    """Make the generator go on from `cursor`."""
    words, places = held.words, held.places
    words[places[0]], words[places[1]] = cursor[0], cursor[1]


@inlined
def uniform(cursor: Cursor) -> tuple[float, Cursor]:
    """Return what `rng.random()` would, and the state after it."""
    bits, cursor = _next(cursor)
    return _share(bits), cursor


@inlined
def fill_uniforms(cursor: Cursor, out: FloatArray) -> Cursor:
    """Do as `rng.random(out=out)`, and return the state after it."""
    # Both of a pair step from one state, so that neither waits for the other.
    for pair in range(len(out) // 2):
        (first, _), (second, cursor) = _next(cursor), _next_but_one(cursor)
        out[np.uintp(2 * pair)], out[np.uintp(2 * pair + 1)] = _share(first), _share(second)
    if len(out) % 2:
        out[-1], cursor = uniform(cursor)
    return cursor


@inlined
def _share(bits: int) -> float:
    return (bits >> 11 & 2**53 - 1) * 2.0**-53


@inlined
def plain_normal(cursor: Cursor) -> tuple[float, Cursor, bool]:
    """Return what `rng.standard_normal()` would, the state after it, and whether those are right.

    About once in seventy draws they are not, and `any_normal` must take the first state in its place.
    """
    bits, cursor = _next(cursor)
    layer, size = np.uintp(bits & 511), bits >> 9 & 2**52 - 1
    return size * _WIDTHS[layer], cursor, size < _LIMITS[layer]


@inlined
def any_normal(held: HeldGenerator, cursor: Cursor) -> tuple[float, Cursor]:
    """Return what `rng.standard_normal()` would, and the state after it."""
    put_back(held, cursor)
    return held.rng.standard_normal(), take_out(held)


@intrinsic
def _next(typing: Any, cursor: Cursor) -> Any:
    return _leap(cursor, _MULTIPLIER, 1)


@intrinsic
def _next_but_one(typing: Any, cursor: Cursor) -> Any:
    return _leap(cursor, _MULTIPLIER**2 % 2**128, _MULTIPLIER + 1)


def _leap(cursor: Cursor, multiplier: int, increments: int) -> Any:
    """Return the signature and the code of a step of O'Neill's PCG XSL RR 128/64, or of several at once."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, double = ir.IntType(64), ir.IntType(128)
        words = [builder.extract_value(values[0], place) for place in range(4)]
        state, increment = (
            builder.or_(builder.zext(low, double), builder.shl(builder.zext(high, double), double(64)))
            for low, high in (words[:2], words[2:])
        )
        state = builder.add(
            builder.mul(state, double(multiplier)), builder.mul(increment, double(increments))
        )
        low, high = builder.trunc(state, word), builder.trunc(builder.lshr(state, double(64)), word)
        rotate = builder.module.declare_intrinsic("llvm.fshr", [word], ir.FunctionType(word, [word] * 3))
        mixed = builder.xor(low, high)
        bits = builder.call(rotate, [mixed, mixed, builder.lshr(high, word(58))])
        after = context.make_tuple(builder, cursor, [low, high, *words[2:]])
        return context.make_tuple(builder, signature.return_type, [bits, after])

    return types.Tuple([types.int64, cursor])(cursor), generate
