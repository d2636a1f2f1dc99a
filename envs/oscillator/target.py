"""The signal that the output should follow, and its scaling into the output's reach."""

import math
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.spec import Spec, folder_of
from .target_file import read_column

MAX_STEPS = 100_000
PAPER_STEPS = 12
# A logistic neuron only approaches 0 and 1, so a target that has to be scaled keeps clear of both.
SCALED_RANGE = (0.1, 0.9)

_Level = Annotated[float, Field(ge=-1e100, le=1e100)]
_FIELDS_OF_KIND = {
    "sequence": {"values"},
    "sine": {"period", "low", "high", "phase"},
    "square": {"period", "low", "high", "phase", "duty"},
}


class Target(Spec):
    """A periodic signal: a sequence of numbers, or a sine or square wave.

    A list of numbers, `"sine"`, `"square"`, the path of a CSV file and
    `{"kind": "csv", "path": ..., "column": ...}` all stand for one. A file leaves only its numbers here.
    """

    kind: Literal["sequence", "sine", "square"] = Field("sequence", description="The shape of the signal.")
    values: tuple[_Level, ...] = Field(
        (0.0, 0.0, 0.0, 1.0, 1.0, 1.0),
        min_length=1,
        max_length=MAX_STEPS,
        description="A sequence's numbers, one a step. They repeat for as long as needed.",
    )
    period: float = Field(12.0, ge=2, le=MAX_STEPS / 2, description="Steps in one cycle of a wave.")
    low: float = Field(0.0, ge=-1e100, le=1e100, description="The least value of a wave.")
    high: float = Field(1.0, ge=-1e100, le=1e100, description="The greatest value of a wave.")
    phase: float = Field(
        0.0,
        ge=0,
        le=1,
        description="The share of a cycle that has passed at the first step. "
        "At 0 a sine rises from its middle, and a square wave starts its low part.",
    )
    duty: float = Field(0.5, gt=0, lt=1, description="The share of a square wave's cycle that is high.")

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, str) and given.strip().lower() in _FIELDS_OF_KIND:
            given = {"kind": given}
        elif isinstance(given, str | PurePath):
            if isinstance(given, str) and not Path(given).suffix and Path(given).name == given:
                raise InputError("", f"there is no {given!r}; give 'sine', 'square', numbers or a .csv file")
            given = {"path": given}
        if not isinstance(given, Mapping):
            return given if isinstance(given, cls) else {"values": given}
        kind = str(given.get("kind", "csv" if "path" in given else "sequence")).strip().lower()
        return {"values": _from_file(given, folder_of(info))} if kind == "csv" else {**given, "kind": kind}

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name, field in type(self).model_fields.items():
            if name not in {"kind", *_FIELDS_OF_KIND[self.kind]} and getattr(self, name) != field.default:
                raise InputError(name, f"a {self.kind} target has no {name}; remove it, or set another kind")
        if self.high <= self.low:
            raise InputError("high", f"give more than low, {self.low:g}")
        return self

    @property
    def cycle(self) -> float:
        """The steps after which the signal repeats."""
        return len(self.values) if self.kind == "sequence" else self.period

    @property
    def natural_steps(self) -> int:
        """A sequence as given or two cycles of a wave, with more cycles if that is under 12 steps."""
        cycles = max(1 if self.kind == "sequence" else 2, math.ceil(PAPER_STEPS / self.cycle))
        return math.ceil(cycles * self.cycle)

    def phases(self, steps: int) -> FloatArray:
        """Return how far through its cycle, in [0, 1), the signal is at each of the first `steps` steps."""
        return (np.arange(steps) + self.phase * self.cycle) % self.cycle / self.cycle

    def sample(self, steps: int) -> FloatArray:
        """Return the first `steps` values, in the target's own units."""
        if self.kind == "sequence":
            return np.tile(self.values, -(-steps // len(self.values)))[:steps]
        phases = self.phases(steps)
        if self.kind == "square":
            # The margin keeps a step that falls on the edge from depending on rounding.
            return np.where(phases >= 1 - self.duty - 1e-12, self.high, self.low)
        # The last bit of NumPy's sine may depend on the processor's vector width.
        sines = np.fromiter(map(math.sin, (2 * np.pi * phases).tolist()), np.float64, steps)
        return self.low + (self.high - self.low) * (1 + sines) / 2

    def scaled(self, steps: int) -> FloatArray:
        """Return the first `steps` values as outputs, within [0, 1]."""
        offset, span = self.units()
        return (self.sample(steps) - offset) / span

    def units(self) -> tuple[float, float]:
        """Return `(offset, span)`: an output y stands for offset + span·y in the target's own units."""
        levels = self.values if self.kind == "sequence" else (self.low, self.high)
        low, high = min(levels), max(levels)
        if low >= 0 and high <= 1:
            return 0.0, 1.0
        if low == high:
            return 0.0, 2 * low
        span = (high - low) / (SCALED_RANGE[1] - SCALED_RANGE[0])
        return low - SCALED_RANGE[0] * span, span


def _from_file(given: Mapping[str, Any], folder: Path | None) -> tuple[float, ...]:
    if folder is None:
        raise InputError(
            "path", "no file is read here; read it on your side and send its numbers as 'values'"
        )
    for name in given.keys() - {"kind", "path", "column"}:
        raise InputError(str(name), "no such field; a CSV target has 'path' and 'column'")
    if not isinstance(given.get("path"), str | PurePath):
        raise InputError("path", "give the path of a CSV file")
    return read_column(folder / given["path"], given.get("column"))
