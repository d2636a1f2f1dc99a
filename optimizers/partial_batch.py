"""The layer for a batch that is evaluated in pieces, so that a failure or a crash loses none of them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.pieces import Scores, fill_in
from .base import Progress
from .base_loop import BaseLoop, kernels
from .measures import means_of


@dataclass
class PartialBatch:
    """The rows of a batch that are done, and their scores. Its fields are plain data."""

    done: BoolArray
    scores: Scores

    def evaluate(
        self, problem: Any, genomes: FloatArray, seeds: IntArray | None, keep: Callable[[bool], None]
    ) -> Scores:
        """Evaluate the other rows on a `PiecewiseProblem`, and call `keep(False)` after each piece."""
        with closing(problem.pieces(genomes, seeds, (~self.done).nonzero()[0])) as pieces:
            for piece in pieces:
                if piece:
                    fill_in(self.scores, len(genomes), *piece)
                    self.done[piece[0]] = True
                keep(False)
        return self.scores

    def grow(self, size: int) -> None:
        """Add rows, for a batch that a smaller budget had cut."""
        more = (0, size - len(self.done))
        self.done = np.pad(self.done, more)
        self.scores = {name: np.pad(each, more, constant_values=np.nan) for name, each in self.scores.items()}

    def progress(self, loop: BaseLoop, signed: Callable[[Any], Any]) -> Progress:
        """Return a copy of the loop's progress that counts the rows that are done."""
        progress, rows, measures = replace(loop.progress), self.done.nonzero()[0], dict(self.scores)
        if loop.batch is None or not len(rows):
            return progress
        fitness = signed(measures.pop("fitness")[rows])
        top, non_finite = kernels.screen(fitness)
        progress.evaluations += len(rows)
        progress.non_finite += non_finite
        if fitness[top] > progress.best_fitness and loop.accepts_unconfirmed_best():
            progress.best_fitness, progress.best_genome = float(fitness[top]), loop.batch[rows[top]].copy()
            progress.best_details, progress.measures = {}, means_of(measures, [rows[top]])
        return progress
