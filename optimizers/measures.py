"""The named measures of a search's winner."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.generation import Summary
from ..core.problem import Problem


def add_measures(problem: Problem, summaries: Iterable[Summary], *, always: bool = False) -> None:
    """Give the summaries of finished searches their winners' costly measures, taken in one batch."""
    won = [summary for summary in summaries if summary.best_genome is not None]
    if won:
        genomes = np.array([summary.best_genome for summary in won])
        measures = problem.measures_of(genomes) if always or problem.hints.measures_winner else {}
        long_runs = problem.long_run_fitness(genomes)
        columns = {name: values.tolist() for name, values in measures.items()}
        for row, summary in enumerate(won):
            own = {name: values[row] for name, values in columns.items() if math.isfinite(values[row])}
            summary.measures = dict(sorted((summary.measures | own).items()))
            summary.long_run_fitness = None if long_runs is None else float(long_runs[row])


def means_of(measures: dict[str, FloatArray], rows: Any) -> dict[str, float]:
    """Return each measure's mean over some rows, or nothing for one that is undefined there."""
    known = {name: values[rows][np.isfinite(values[rows])] for name, values in sorted(measures.items())}
    return {name: float(values.mean()) for name, values in known.items() if len(values)}
