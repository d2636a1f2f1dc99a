"""A few of a search's evaluations, kept so that a resumed search can check that its task is unchanged."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray, IntArray


class Sample(NamedTuple):
    """One evaluation: what the problem of a `stage` was given, and what it answered."""

    stage: int
    genome: FloatArray
    seed: int | None
    fitness: float


class Samples:
    """Of each stage: the first and latest evaluation, the lowest and highest, and the first and last failure.

    Args:
        state: What an earlier one's `state` returned.
    """

    def __init__(self, state: Iterable[Any] = ()) -> None:
        self._kept = {(role, sample[0]): Sample(*sample) for role, *sample in state}

    def note(self, stage: int, genomes: FloatArray, seeds: IntArray | None, fitness: FloatArray) -> None:
        """Take what a batch adds."""

        def keep(role: str, row: Any) -> None:
            seed = None if seeds is None else int(seeds[row])
            self._kept[role, stage] = Sample(stage, genomes[row].copy(), seed, float(fitness[row]))

        is_finite = np.isfinite(fitness)
        for name, rows in {"": is_finite.nonzero()[0], " failure": (~is_finite).nonzero()[0]}.items():
            if len(rows):
                keep(f"latest{name}", rows[-1])
                if (f"first{name}", stage) not in self._kept:
                    keep(f"first{name}", rows[0])
        for role, sign in {"lowest": -1, "highest": 1}.items():
            values, kept = np.where(is_finite, sign * fitness, -math.inf), self._kept.get((role, stage))
            if values[row := values.argmax()] > (sign * kept.fitness if kept else -math.inf):
                keep(role, row)

    def latest(self, stage: int) -> Sample | None:
        """Return a stage's last evaluation that did not fail."""
        return self._kept.get(("latest", stage))

    def all(self) -> list[Sample]:
        """Return the samples. One evaluation may be among them several times."""
        return list(self._kept.values())

    def state(self) -> list[Any]:
        """Return them as plain data."""
        return [[role, *sample] for (role, _), sample in self._kept.items()]
