"""A model's state: a run of numbers with names. This is its form in plain Python."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from ...core.arrays import FloatArray
from ...core.registry import suggest
from .rng import Rng

Shape: TypeAlias = tuple[int, ...]


class Place(NamedTuple):
    """Where a name's numbers lie among the rows."""

    start: int
    shape: Shape

    @property
    def stop(self) -> int:
        """The row after its last."""
        return self.start + math.prod(self.shape)


def lay_out(shapes: Mapping[str, Shape]) -> dict[str, Place]:
    """Put names one after another."""
    places, start = {}, 0
    for name, shape in shapes.items():
        places[name] = Place(start, shape)
        start = places[name].stop
    return places


class State:
    """Names the numbers along an array's last axis. Writing to a name writes to the array."""

    _places: Mapping[str, Place]
    _rows: FloatArray

    def __init__(self, places: Mapping[str, Place], rows: FloatArray) -> None:
        vars(self).update(_places=places, _rows=rows)

    def __getattr__(self, name: str) -> Any:
        numbers = self._numbers(name)
        return Rng(numbers) if name == "rng" else numbers[()]

    def __setattr__(self, name: str, value: Any) -> None:
        self._numbers(name)[...] = value

    def __dir__(self) -> list[str]:
        return [name for name in self._places if name[0] != "_" and name != "rng"]

    def __repr__(self) -> str:
        return f"State({', '.join(f'{name}={getattr(self, name)}' for name in self.__dir__())})"

    def _numbers(self, name: str) -> FloatArray:
        if name.startswith("__"):  # A probe, perhaps of a copy that is still empty.
            raise AttributeError(name)
        if (place := self._places.get(name)) is None:
            raise AttributeError(
                f"the state has no '{name}'; add it to `state`, or {suggest(name, dir(self))}"
            )
        return self._rows[..., place.start : place.stop].reshape(self._rows.shape[:-1] + place.shape)
