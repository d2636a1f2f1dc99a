"""Where the items of a trace's arrays are held."""

from typing import Any

import numpy as np

from .graph import BOOL, DTYPES, FLOAT, INT, UntraceableError, Value, as_kind, kind_of
from .scalars import as_float32

# An array of more items than this is kept in memory, and worked through in loops.
LARGE = 256
_KINDS = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT}


class RetraceError(Exception):
    """The trace must be made again, now that something more is known."""


def has_values(items: np.ndarray) -> bool:
    """Return whether a NumPy array holds any symbolic value."""
    return items.dtype == object and Value in map(type, items.flat)


class Buffer:
    """The flat items that some arrays share. They are held in the trace, or in the lanes' memory.

    Args:
        site: Tells where it was made, in any trace of the same code. None for constants, which cannot change.
        first_row: Where its items lie, if they are in memory.
    """

    def __init__(self, trace: Any, items: np.ndarray, site: Any, first_row: int | None = None) -> None:
        self.trace, self.site, self.first_row, self.was_written = trace, site, first_row, False
        self.born, self.size, self.items = trace.now(), items.size, items.flatten()
        self.dtype = items.dtype
        if items.dtype == object:
            self.dtype = DTYPES[max(map(kind_of, items.flat), default=FLOAT)]
            self.items[:] = [self._cast(item) for item in self.items]

    @classmethod
    def in_memory(cls, trace: Any, size: int, dtype: Any) -> "Buffer":
        """Return a new one, whose items are not yet set."""
        return cls(trace, np.empty(size, dtype), trace.site, trace.allocate(size))

    def get(self, place: int) -> Any:
        """Return an item that the trace holds."""
        return self.items[place]

    def set(self, place: int, item: Any) -> None:
        """Change an item that the trace holds."""
        if type(item) is Value and self.items.dtype != object:
            self.items = np.array(list(self.items), object)
        self.items[place] = self._cast(item)

    def read(self, places: np.ndarray, offset: Any) -> np.ndarray:
        """Return the items at some places, each moved by an `offset` that may depend on the state."""
        trace, kind = self.trace, _KINDS.get(self.dtype.kind, FLOAT)
        if self.first_row is not None:
            read = lambda place: trace.load(self.first_row + place, kind, offset)  # noqa: E731
        elif type(offset) is not Value:
            items = self.items[places.ravel()].reshape(places.shape)
            return items if has_values(items) else items.astype(self.dtype, copy=False)
        elif has_values(self.items):
            raise self.needs_memory()
        else:
            first = trace.table(self.items)
            read = lambda place: as_kind(trace.node("table", max(kind, INT), first + place, offset), kind)  # noqa: E731
        return np.array([read(place) for place in places.ravel().tolist()], object).reshape(places.shape)

    def write(self, places: np.ndarray, offset: Any, items: np.ndarray) -> None:
        """Change the items at some places, on the path that is being traced."""
        if self.site is None:
            raise UntraceableError("it changes an array that is no part of the state; add it to `state`")
        if type(offset) is Value and self.first_row is None:
            raise self.needs_memory()
        self.was_written = True
        for place, item in zip(places.ravel().tolist(), list(items.flat), strict=True):
            if self.first_row is None:
                self.trace.write(self, place, item)
            else:
                self.trace.store(self.first_row + place, self._cast(item), self.trace.mask(), offset)

    def _cast(self, item: Any) -> Any:
        if type(item) is not Value:
            return self.dtype.type(item)
        item = as_kind(item, _KINDS[self.dtype.kind])
        if self.dtype.kind in "iu" and self.dtype.itemsize < 8:
            least = np.iinfo(self.dtype).min
            return (item - least) % 256**self.dtype.itemsize + least
        return as_float32(item) if self.dtype == np.float32 else item

    def needs_memory(self) -> RetraceError:
        """Have the next trace keep it in memory."""
        self.trace.lessons.add(self.site)
        return RetraceError()
