"""Keeps running statistics of observations in a genome's last genes, which the algorithm does not see.

So whatever stores or sends a genome holds the statistics that it was scored with.
"""

from copy import copy
from typing import Any, cast

import numpy as np

from ..core.arrays import FloatArray
from ..core.problem import Problem
from .base import AlgorithmSpec, Contender, Context, Optimizer, Population, Progress
from .checks import checked_ask, checked_tell

# The statistics are renewed each time their count has grown by this factor.
RENEWAL = 1.05


class WithStatistics(Optimizer[AlgorithmSpec]):
    """Runs an algorithm on the other genes, and completes its genomes.

    A starting genome keeps its own statistics. If the first has any, they are kept for the whole search.

    Attributes:
        inner: The algorithm's own optimizer.
        sums: The sums of the observations of the algorithm's batches so far.
        statistics: The genes that this generation gets, and `count` is the count behind them.
        is_due: Whether the next batch starts a generation, and so may renew them.
    """

    is_trusted = True
    saved = ("sums", "statistics", "count", "is_due")

    def __init__(self, spec: AlgorithmSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._own = own = self.problem.genes - self.problem.statistic_genes
        progress = cast(Progress, _CutProgress(self.progress, own))
        starts = self.starts[:, :own].copy()
        self.inner = spec.optimizer(
            context._replace(problem=_cut_problem(self.problem, own), progress=progress, starts=starts)
        )
        self.statistics = self.starts[0, own:] if len(starts) else np.zeros(self.problem.statistic_genes)
        self._is_frozen = bool(self.statistics.any())
        self.sums, self.count, self.is_due = np.zeros(1), 0.0, False

    def note(self, observed: FloatArray) -> None:
        """Take the `OBSERVATION_SUMS` rows of a batch."""
        if not np.isfinite(total := observed.sum(axis=0)).all():
            total = observed[np.isfinite(observed).all(axis=1)].sum(axis=0)
        memory = self.inner.observation_memory
        self.sums = memory * self.sums + total
        if memory < 1:  # The count no longer tells how much has changed.
            self.count = 0.0

    def note_measures(self, measures: dict[str, FloatArray]) -> None:
        self.inner.note_measures(measures)

    def ask(self) -> FloatArray:
        if self.is_due and self.sums[0] > RENEWAL * self.count and not self._is_frozen:
            self.statistics, self.count = self.problem.statistics(self.sums), float(self.sums[0])
        self.is_due = False
        return self._whole(checked_ask(self.inner))

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population | None:
        population = checked_tell(self.inner, genomes[:, : self._own].copy(), fitness)
        self.stop_reason = self.inner.stop_reason
        if population is None:
            return None
        self.is_due = True
        return population._replace(genomes=self._whole(population.genomes))

    def contender(self, population: Population, is_last: bool) -> Contender | None:
        found = self.inner.contender(population._replace(genomes=population.genomes[:, : self._own]), is_last)
        return found and found._replace(genome=self._whole(found.genome[None])[0])

    def challenger(self, fitness: FloatArray, top: int) -> int | None:
        return self.inner.challenger(fitness, top)

    def describe(self, row: int) -> dict[str, float]:
        return self.inner.describe(row)

    @property
    def repeats(self) -> int:
        return self.inner.repeats

    @property
    def horizon(self) -> float:
        return self.inner.horizon

    @property
    def defers_target(self) -> bool:
        return self.inner.defers_target

    def state(self) -> dict[str, Any]:
        return super().state() | {"inner": self.inner.state()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.inner.restore(state["inner"])

    def _whole(self, genomes: FloatArray) -> FloatArray:
        whole = np.empty((len(genomes), self.problem.genes))
        whole[:, : self._own], whole[:, self._own :] = genomes, self.statistics
        for start in self.starts if self.progress.generation == 0 else ():
            whole[(genomes == start[: self._own]).all(axis=1)] = start
        return whole


class _CutProgress:
    """A view of a `Progress` whose best genome has only its first genes."""

    def __init__(self, whole: Progress, genes: int) -> None:
        self._whole, self._genes = whole, genes

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._whole, name)
        return value[: self._genes] if name == "best_genome" and value is not None else value


def _cut_problem(whole: Problem, genes: int) -> Problem:
    cut: Any = copy(whole)
    cut.lower, cut.upper, cut.statistic_genes = whole.lower[:genes], whole.upper[:genes], 0
    cut.box, cut.radius = (cut.lower, cut.upper), whole.radius[:genes]
    cut.hint = lambda rng, count: whole.hint(rng, count)[:, :genes].copy()
    return cast(Problem, cut)
