"""Plain data to bytes and back, exactly. Unlike a pickle, the bytes cannot run code.

The layout is the length of a JSON document, that document, then the raw contents of its arrays.
"""

import json
import math
import struct
from typing import Any

import numpy as np

_LENGTH = struct.Struct("<Q")
_ARRAY = "$array"


def encode(data: Any) -> bytes:
    """Encode nested dicts and lists of JSON scalars and numeric arrays."""
    contents: list[Any] = []
    end = 0

    def refer(value: Any) -> Any:
        nonlocal end
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "biuf":
            raise TypeError(f"this {type(value).__name__} is not plain data")
        # The order is kept, because matrix products round differently in each.
        order: Any = "F" if np.isfortran(value) else "C"
        contents.append(value.ravel(order))
        end += value.nbytes
        return {_ARRAY: [value.dtype.str, value.shape, order, end - value.nbytes]}

    document = json.dumps(data, default=refer, separators=(",", ":")).encode()
    return b"".join([_LENGTH.pack(len(document)), document, *contents])


def decode(encoded: bytes) -> Any:
    """Return what `encode` was given, with lists for tuples. Each array is a fresh copy."""
    start = _LENGTH.size + _LENGTH.unpack_from(encoded)[0]

    def resolve(mapping: dict[str, Any]) -> Any:
        if _ARRAY not in mapping:
            return mapping
        dtype, shape, order, offset = mapping[_ARRAY]
        flat = np.frombuffer(encoded, dtype, math.prod(shape), start + offset)
        return flat.copy().reshape(shape, order=order)

    return json.loads(encoded[_LENGTH.size : start], object_hook=resolve)
