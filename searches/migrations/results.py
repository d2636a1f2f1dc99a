"""Checks the history in a result of format 1, which has one checksum for all its generations."""

import zlib
from collections.abc import Iterable

import numpy as np

from ...core.generation import Generation


def history_checksum(history: Iterable[Generation]) -> int:
    """Return the checksum that such a file holds for this history."""
    checksum = 0
    for generation in history:
        *numbers, best, details, population, fitness, parents = map(
            generation.__getattribute__, Generation.__slots__
        )
        for part in ([*numbers, *map(details.get, sorted(details))], best, population, fitness, parents):
            if part is not None:
                values = np.array(part, "<f8")
                checksum = zlib.crc32(values[np.isfinite(values)] + 0.0, checksum)
    return checksum
