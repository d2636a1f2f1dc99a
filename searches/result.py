"""A finished search, and its versioned JSON file."""

import json
import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..core.errors import InputError
from ..core.files import read_text, replacing
from ..core.generation import Generation, StopReason, Summary
from .spec import SearchSpec

FORMAT = "evowalk-result"
FORMAT_VERSION = 1
_MAX_BYTES = 4 * 2**30

_ARRAYS = {"best_genome": np.float64, "population": np.float64, "fitness": np.float64, "parents": np.int64}
_FITNESSES = ("best_fitness", "generation_best", "mean_fitness")


@dataclass(eq=False, kw_only=True)
class Result(Summary):
    """A `Summary` with the spec that reproduces it, and its generations."""

    spec: SearchSpec
    history: list[Generation] = field(repr=False)

    @classmethod
    def of(cls, spec: SearchSpec, summary: Summary, history: list[Generation]) -> Self:
        """Put the parts together."""
        return cls(spec=spec, history=history, **{f.name: getattr(summary, f.name) for f in fields(Summary)})

    @property
    def seed(self) -> int | None:
        """The seed that was given or drawn."""
        return self.spec.seed

    def to_json(self, *, history: bool = True) -> dict[str, Any]:
        """Return strict JSON data, in which `null` stands for a fitness that is not finite."""
        data = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "spec": self.spec.model_dump(mode="json"),
            "seed": self.seed,
            **{f.name: _plain(getattr(self, f.name)) for f in fields(Summary)},
            "best_circuit": None if self.best_genome is None else self.spec.task.describe(self.best_genome),
        }
        if history:
            data["history"] = [generation_to_json(generation) for generation in self.history]
        return data

    def save(self, path: str | Path) -> None:
        """Write a result file. An earlier file at `path` stays until the new one is whole."""
        with replacing(Path(path)) as scratch:
            scratch.write_text(json.dumps(self.to_json(), allow_nan=False) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a result file.

        Raises:
            InputError: It is no result file, is damaged, or comes from a newer evowalk.
        """
        text = read_text(Path(path), max_bytes=_MAX_BYTES)
        try:
            data = json.loads(text)
            if data["format"] != FORMAT:
                raise ValueError(f"its format is {data['format']!r}")
            if data["version"] > FORMAT_VERSION:
                raise InputError(str(path), f"format {data['version']} is from a newer evowalk; upgrade")
            summary = _restored({f.name: data[f.name] for f in fields(Summary) if f.name in data})
            summary["stop_reason"] = StopReason(summary["stop_reason"])
            return cls(
                **summary,
                spec=SearchSpec.parse(data["spec"], folder=None),
                history=[Generation(**_restored(generation)) for generation in data.get("history", [])],
            )
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f"this is not a whole result file ({error}); make one with `evowalk search --out`"
            raise InputError(str(path), reason) from None


def generation_to_json(generation: Generation) -> dict[str, Any]:
    """Return a generation as strict JSON data, without the arrays that it lacks."""
    values = ((name, getattr(generation, name)) for name in Generation.__slots__)
    return {name: _plain(value) for name, value in values if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        finite = np.isfinite(value)
        return (value if finite.all() else np.where(finite, value.astype(object), np.array(None))).tolist()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _restored(data: dict[str, Any]) -> dict[str, Any]:
    for name, dtype in _ARRAYS.items():
        if data.get(name) is not None:
            data[name] = np.array(data[name], dtype=dtype)
    if "fitness" in data:
        data["fitness"][np.isnan(data["fitness"])] = -math.inf
    return data | {name: -math.inf for name in _FITNESSES if data.get(name, 0) is None}
