"""A few of a search's evaluations, kept so that a resumed search can check that its task is unchanged."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray, IntArray


class Sample(NamedTuple):
    """One evaluation: what the problem of a `stage` was given, and what it answered."""

    stage: int
    genome: FloatArray
    seed: int | None
    fitness: float
    measures: Mapping[str, float] = {}


class Samples:
    """Of each stage: the first and latest evaluation, the lowest and highest, and the first and last failure.

    Args:
        state: What an earlier one's `state` returned.
    """

    def __init__(self, state: Iterable[Any] = ()) -> None:
        self._kept = {(role, sample[0]): Sample(*sample) for role, *sample in state}

    def note(
        self,
        stage: int,
        genomes: FloatArray,
        seeds: IntArray | None,
        fitness: FloatArray,
        measures: Mapping[str, FloatArray],
    ) -> None:
        """Take what a batch adds."""

        def keep(role: str, row: Any) -> None:
            seed = None if seeds is None else int(seeds[row])
            own = {name: float(values[row]) for name, values in measures.items()}
            self._kept[role, stage] = Sample(stage, genomes[row].copy(), seed, float(fitness[row]), own)

        def keep_ends(suffix: str, rows: Any) -> None:
            if (f"first{suffix}", stage) not in self._kept:
                keep(f"first{suffix}", rows[0])
            keep(f"latest{suffix}", rows[-1])

        rows: Any = range(len(fitness))
        lowest, highest = fitness.argmin(), fitness.argmax()
        # Any failure is among these two, so most batches need no closer look.
        if not (math.isfinite(fitness[lowest]) and math.isfinite(fitness[highest])):
            is_finite = np.isfinite(fitness)
            keep_ends(" failure", (~is_finite).nonzero()[0])
            if not len(rows := is_finite.nonzero()[0]):
                return
            lowest, highest = rows[fitness[rows].argmin()], rows[fitness[rows].argmax()]
        keep_ends("", rows)
        if not (kept := self._kept.get(("lowest", stage))) or fitness[lowest] < kept.fitness:
            keep("lowest", lowest)
        if not (kept := self._kept.get(("highest", stage))) or fitness[highest] > kept.fitness:
            keep("highest", highest)

    def all(self) -> list[Sample]:
        """Return the samples, each once, in the order in which their roles were first filled."""
        return distinct(self._kept.values())

    def state(self) -> list[Any]:
        """Return them as plain data."""
        return [[role, *sample] for (role, _), sample in self._kept.items()]


def distinct(samples: Iterable[Sample]) -> list[Sample]:
    """Return samples without those that repeat an evaluation."""
    return list({(each.stage, each.genome.tobytes(), each.seed): each for each in samples}.values())
