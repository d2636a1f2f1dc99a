"""The signal that the outputs should follow, and its scaling into their reach."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.spec import Spec

MAX_STEPS = 100_000
MAX_JOINTS = 16
PAPER_STEPS = 12
# A logistic neuron only approaches 0 and 1, so a target that has to be scaled keeps clear of both.
SCALED_RANGE = (0.1, 0.9)
# Among other joints, one that does little but jitter fills only this share of that range.
_JITTER_SHARE = 0.05

_Level = Annotated[float, Field(ge=-1e100, le=1e100)]
FIELDS_OF_KIND = {
    "sequence": {"values"},
    "sine": {"period", "low", "high", "phase"},
    "square": {"period", "low", "high", "phase", "duty"},
    "cycle": {"joints", "period", "phase", "recorded_cycles", "recorded_period_sd"},
}


class Joint(Spec):
    """One of the signals in a cycle or a recording."""

    name: str = Field("", max_length=200, description="What it is called in figures and exports.")
    values: tuple[_Level, ...] = Field(
        min_length=1, max_length=MAX_STEPS, description="Its numbers at even intervals, in its own units."
    )


class Target(Spec):
    """A periodic signal: a sequence of numbers, a sine or square wave, or one cycle of some joints.

    A recording or a file leaves only its mean cycle here.
    """

    kind: Literal["sequence", "sine", "square", "cycle"] = Field(
        "sequence",
        description="The shape of the signal. A 'cycle' is exactly one. "
        "A sequence of 12 or more numbers, or of several joints, is searched for its cycle.",
    )
    values: tuple[_Level, ...] = Field(
        (0.0, 0.0, 0.0, 1.0, 1.0, 1.0),
        min_length=1,
        max_length=MAX_STEPS,
        description="A sequence's numbers, one a step. They repeat for as long as needed.",
    )
    period: float = Field(
        12.0,
        ge=2,
        le=MAX_STEPS / 2,
        description="Steps in one cycle. If omitted, a recording's is found, and a cycle's is its length.",
    )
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
    joints: tuple[Joint, ...] = Field(
        (),
        max_length=MAX_JOINTS,
        description="In place of `values`: signals of one length, each followed by its own output. "
        "In a recording, NaN is a gap.",
    )
    recorded_cycles: int = Field(
        1, ge=1, le=MAX_STEPS, description="Filled in from a recording: the cycles that were averaged."
    )
    recorded_period_sd: float = Field(
        0.0, ge=0, description="Filled in from a recording: the standard deviation of their lengths."
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for name, field in type(self).model_fields.items():
            if name not in {"kind", *FIELDS_OF_KIND[self.kind]} and getattr(self, name) != field.default:
                raise InputError(name, f"a {self.kind} target has no {name}; remove it, or set another kind")
        if self.high <= self.low:
            raise InputError("high", f"give more than low, {self.low:g}")
        if self.kind == "cycle" and len({len(joint.values) for joint in self.joints}) != 1:
            raise InputError("joints", "give one or more, all with as many values")
        return self

    @model_serializer(mode="wrap")
    def _without_empty_cycle(self, dump: SerializerFunctionWrapHandler) -> Any:
        unused = () if self.kind == "cycle" else FIELDS_OF_KIND["cycle"] - FIELDS_OF_KIND["sine"]
        return {name: value for name, value in dump(self).items() if name not in unused}

    @property
    def cycle(self) -> float:
        """The steps after which the signal repeats."""
        return len(self.values) if self.kind == "sequence" else self.period

    @property
    def outputs(self) -> int:
        """The number of signals."""
        return len(self.joints) or 1

    @property
    def names(self) -> list[str]:
        """What each signal is called."""
        given = [joint.name for joint in self.joints] or [""]
        return [name or f"joint {number}" for number, name in enumerate(given, 1)]

    def phases(self, steps: int) -> FloatArray:
        """Return how far through its cycle, in [0, 1), the signal is at each of the first `steps` steps."""
        return self._steps_into_cycle(steps) / self.cycle

    def sample(self, steps: int) -> FloatArray:
        """Return the first `steps` values in the target's own units, with a column a joint if several."""
        if self.kind == "sequence":
            return np.tile(self.values, -(-steps // len(self.values)))[:steps]
        if self.kind == "cycle":
            points = np.column_stack([joint.values for joint in self.joints])
            samples = interpolated(points, self._steps_into_cycle(steps) * (len(points) / self.period))
            return samples if self.outputs > 1 else samples[:, 0]
        phases = self.phases(steps)
        if self.kind == "square":
            # The margin keeps a step that falls on the edge from depending on rounding.
            return np.where(phases >= 1 - self.duty - 1e-12, self.high, self.low)
        # The last bit of NumPy's sine may depend on the processor's vector width.
        sines = np.fromiter(map(math.sin, (2 * np.pi * phases).tolist()), np.float64, steps)
        return self.low + (self.high - self.low) * (1 + sines) / 2

    def scaled(self, steps: int) -> FloatArray:
        """Return the first `steps` values on the neurons' scale, within [0, 1]."""
        offset, span = self.units()
        return (self.sample(steps) - offset) / span

    def units(self) -> tuple[Any, Any]:
        """Return `(offset, span)`: an output y stands for offset + span·y. Several joints give arrays."""
        if self.kind != "cycle":
            levels = self.values if self.kind == "sequence" else (self.low, self.high)
            return _units(min(levels), max(levels), min_unscaled=0)
        each = []
        for values in (np.array(joint.values) for joint in self.joints):
            low, high = float(values.min()), float(values.max())
            if self.outputs > 1 and len(values) >= 2 * PAPER_STEPS and is_jagged(values):
                margin = (high - low) * (1 / _JITTER_SHARE - 1) / 2
                low, high = low - margin, high + margin
            # A small swing, such as one in radians, must count as much as the same in degrees.
            each.append(_units(low, high, min_unscaled=0.5))
        offsets, spans = np.transpose(each)
        return (offsets, spans) if self.outputs > 1 else each[0]

    def _steps_into_cycle(self, steps: int) -> FloatArray:
        return (np.arange(steps, dtype=np.float64) + self.phase * self.cycle) % self.cycle


def interpolated(points: FloatArray, places: FloatArray) -> FloatArray:
    """Return the rows at fractional `places`, on a Catmull-Rom curve that closes on itself."""
    row, share = places // 1, (places % 1)[..., None]
    before, start, end, after = (points.take(row.astype(int) + k, 0, mode="wrap") for k in range(-1, 3))
    rise, first, last = end - start, (end - before) / 2, (after - start) / 2
    bend = 3 * rise - 2 * first - last + share * (first + last - 2 * rise)
    return start + share * (first + share * bend)


def is_jagged(values: FloatArray) -> bool:
    """Return whether a signal differs more from one sample to the next than from its mean."""
    return bool(np.diff(values).var() > values.var())


def _units(low: float, high: float, min_unscaled: float) -> tuple[float, float]:
    if low >= 0 and high <= 1 and high - low >= min_unscaled:
        return 0.0, 1.0
    if low == high:
        return (low - 0.5, 1.0) if min_unscaled else (0.0, 2 * low)
    span = (high - low) / (SCALED_RANGE[1] - SCALED_RANGE[0])
    return low - SCALED_RANGE[0] * span, span
