"""Problems that evaluate a batch in pieces, since each evaluation is costly."""

from abc import abstractmethod
from collections.abc import Generator
from contextlib import closing
from typing import TypeAlias

import numpy as np

from .arrays import FloatArray, IntArray
from .problem import Problem

Scores: TypeAlias = dict[str, FloatArray]
# Some rows of a batch and their scores, or `None` after a while in which no evaluation has ended.
Pieces: TypeAlias = Generator[tuple[IntArray, Scores] | None, None, None]


class PiecewiseProblem(Problem):
    """Yields a batch's scores as they come, so that a failure or a crash costs none of them."""

    @abstractmethod
    def pieces(self, genomes: FloatArray, seeds: IntArray | None, rows: IntArray) -> Pieces:
        """Evaluate these rows of a batch, in any order."""

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> Scores:
        scores: Scores = {}
        with closing(self.pieces(genomes, seeds, np.arange(len(genomes)))) as pieces:
            for rows, part in filter(None, pieces):
                fill_in(scores, len(genomes), rows, part)
        return scores


def fill_in(scores: Scores, count: int, rows: IntArray, part: Scores) -> None:
    """Put a piece among the scores of a batch of `count` genomes. What no piece gives is NaN."""
    for name, values in part.items():
        if name not in scores:
            scores[name] = np.full(count, np.nan)
        scores[name][rows] = values
