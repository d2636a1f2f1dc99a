"""Runs a finished search again, for the history or lineage that it did not keep."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import EvowalkError, InputError
from ..core.generation import StopReason
from ..core.registry import ROLES
from ..searches.result import Result
from ..searches.run import search
from ..searches.spec import SearchSpec
from ..searches.studies.batch import VERSION
from ..searches.studies.table import StudyTable
from ..searches.studies.table_file import source_of

# These stops do not follow from the spec, so a rerun must be told where they fell.
_UNPLANNED = (StopReason.MAX_SECONDS, StopReason.INTERRUPTED, StopReason.CANCELLED)


@dataclass(frozen=True, eq=False)
class Finished:
    """What a table's row and a result both know of a search, which is enough to run it again."""

    spec: SearchSpec
    stop_reason: str
    generations: int
    best_fitness: float
    best_genome: FloatArray
    kept: Result | None = None
    version: str = VERSION
    is_altered: bool = False

    @classmethod
    def of_row(cls, table: StudyTable, position: int) -> Self:
        """Return the search behind the row at `position` in a study's table."""
        genome, row = table.genome(position), table.rows[position]
        ending = str(row["stop_reason"]), int(row["generations"] or 0), float(row["best_fitness"] or 0)
        return cls(
            table.search_spec(position), *ending, genome, None, str(row["version"]), source_of(row).is_altered
        )

    @classmethod
    def of_result(cls, result: Result) -> Self:
        """Return the search behind a result."""
        if result.best_genome is None:
            raise InputError("result", "this search found no finite fitness; choose another")
        ending = result.stop_reason, result.generations, result.best_fitness
        return cls(result.spec, *ending, result.best_genome, result)

    def result(self, *, lineage: bool = False) -> Result:
        """Return the search with its history and, if asked, its lineage. It runs only if it lacks them."""
        kept = self.kept
        if (
            kept
            and len(kept.history) > self.generations
            and (not lineage or kept.history[0].parents is not None)
        ):
            return kept
        again = search(self.repeated, record_lineage=lineage)
        self.check(again)
        return again

    @property
    def repeated(self) -> SearchSpec:
        """The search, told to stop where it did if a clock or the user could decide that."""
        if self.stop_reason in _UNPLANNED or self.spec.max_seconds is not None:
            return self.spec.replace(max_seconds=None, max_generations=self.generations)
        return self.spec

    def check(self, again: Result) -> None:
        """Raise an `EvowalkError` that says why, unless a rerun has ended as this search did."""
        fitness = again.best_fitness
        if again.generations == self.generations and again.best_genome is not None:
            genome = self.best_genome
            same_genome = genome.shape == again.best_genome.shape and np.allclose(again.best_genome, genome)
            # A spreadsheet rounds the fitness, and leaves the genome alone.
            if same_genome and math.isclose(
                fitness, self.best_fitness, rel_tol=1e-2 if self.is_altered else 1e-6
            ):
                return
        why = "as can happen on another kind of processor, or if the spec or seed was edited"
        if self.is_altered:
            why = "and its row was altered, perhaps rounded by a spreadsheet"
        elif any(getattr(again.spec, role).stamp() != getattr(self.spec, role).stamp() for role in ROLES):
            why = "as the code of its task or algorithm has changed"
        elif self.version != VERSION:
            why = f"perhaps because evowalk {self.version} ran it, and this is {VERSION}"
        raise EvowalkError(
            f"run again from seed {self.spec.seed}, the search ends differently ({fitness:.9g} in generation "
            f"{again.generations}, not {self.best_fitness:.9g} in {self.generations}), {why}; "
            "run it anew here, with record_lineage for a figure"
        )
