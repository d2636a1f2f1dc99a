"""Moves the rows of a table into vector lanes and back, and gives each lane a stream of random numbers."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..arrays import FloatArray
from .jit import inlined
from .simd import LANES, Real, Rows, intrinsic, vectors

# The sum of four 16-bit numbers, as the low bits of 2^52, and its mean and standard deviation.
_TWO_TO_52 = 0x4330000000000000
_MEAN, _DEVIATION = 2.0**52 + 2 * (2**16 - 1), math.sqrt((2**32 - 1) / 3)


@inlined
def load(table: FloatArray, first: int, memory: FloatArray, at: int, columns: int) -> None:
    """Copy rows from `first` on into the lanes of the vectors at index `at`. Spare lanes repeat the last."""
    for lane in range(LANES):
        row = np.uintp(min(first + lane, len(table) - 1))
        for column in range(columns):
            memory[np.uintp(at + column * LANES + lane)] = table[row, column]


@inlined
def load_fast(table: FloatArray, first: int, memory: FloatArray, at: int, columns: int) -> None:
    """Do as `load`, a square at a time. That takes longer to compile, and needs a C-ordered table."""
    if first + LANES > len(table) or columns < LANES:
        load(table, first, memory, at, columns)
    else:
        for column in range(0, columns, LANES):
            _transpose(table, first, min(column, columns - LANES), vectors(memory, at))


@intrinsic
def _transpose(typing: Any, table: Any, first: int, column: int, rows: Rows) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        array, whole = context.make_array(table)(context, builder, values[0]), values[1].type
        width, square = builder.extract_value(array.shape, 1), []
        for lane in range(LANES):
            at = builder.add(builder.mul(builder.add(values[1], whole(lane)), width), values[2])
            square.append(
                builder.load(builder.bitcast(builder.gep(array.data, [at]), values[3].type), align=8)
            )
        # Each round swaps one bit of the row's number with the same bit of the lane's.
        for bit in (1, 2, 4)[: LANES.bit_length() - 1]:
            square = [
                builder.shuffle_vector(
                    square[row & ~bit],
                    square[row | bit],
                    ir.VectorType(ir.IntType(32), LANES)(
                        [(lane & ~bit | row & bit) + LANES * bool(lane & bit) for lane in range(LANES)]
                    ),
                )
                for row in range(LANES)
            ]
        for row, vector in enumerate(square):
            builder.store(vector, builder.gep(values[3], [builder.add(values[2], whole(row))]))

    return (types.void(table, types.intp, types.intp, rows), generate) if table.layout == "C" else None


@inlined
def store(table: FloatArray, first: int, memory: FloatArray, at: int, columns: int) -> None:
    """Undo `load`."""
    for lane in range(min(LANES, len(table) - first)):
        for column in range(columns):
            table[np.uintp(first + lane), column] = memory[np.uintp(at + column * LANES + lane)]


@inlined
def noise(rows: Rows, at: int) -> Real:
    """Draw a nearly normal number, the sum of four uniform ones, with mean 0 and variance 1.

    The bits of rows `at` and `at + 1` are the state of Blackman and Vigna's xoroshiro128+.
    """
    total, rows[at], rows[at + 1] = _draw(rows[at], rows[at + 1])
    return (total - _MEAN) * (1 / _DEVIATION)


@intrinsic
def _draw(typing: Any, first: Real, second: Real) -> Any:
    result = types.UniTuple(first, 3)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real = values[0].type
        whole = ir.VectorType(ir.IntType(64), LANES) if isinstance(real, ir.VectorType) else ir.IntType(64)

        def rotated(bits: Any, by: int) -> Any:
            return builder.or_(builder.shl(bits, whole(by)), builder.lshr(bits, whole(64 - by)))

        def folded(bits: Any, by: int, mask: int) -> Any:
            return builder.add(
                *(builder.and_(half, whole(mask)) for half in (bits, builder.lshr(bits, whole(by))))
            )

        a, b = (builder.bitcast(value, whole) for value in values)
        total = folded(folded(builder.add(a, b), 16, 0x0000FFFF0000FFFF), 32, 0xFFFFFFFF)
        b = builder.xor(a, b)
        a = builder.xor(builder.xor(rotated(a, 24), b), builder.shl(b, whole(16)))
        words = (builder.or_(total, whole(_TWO_TO_52)), a, rotated(b, 37))
        return context.make_tuple(builder, result, [builder.bitcast(word, real) for word in words])

    return result(first, second), generate
