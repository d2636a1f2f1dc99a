"""Levenberg and Marquardt's damped Gauss-Newton steps. Each tries several dampings, and keeps the fittest."""

import numpy as np

from ..core.arrays import FloatArray, IntArray, as_scores
from ..core.least_squares import fill_solutions
from ..core.problem import Problem

_DAMPINGS = np.array([1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 3e-2, 1.0])
# Damping follows each gene's own curvature, but holds back even a gene that has next to none.
_LEAST_CURVATURE = 1e-3
# A step costs the cube of its genes, so of more it moves only this many.
_MOST_GENES = 300
# Left to itself, a fit buys its last small gains with instabilities that show only after the episode.
_LONG_RUN_WEIGHT = 0.1


def descend(problem: Problem, genome: FloatArray, free: IntArray, steps: int, seed: int) -> None:
    """Move the `free` genes of one genome in place. `seed` chooses among them, if they are too many."""
    for step in range(steps if len(free) else 0):
        if len(free) > _MOST_GENES:
            chosen = np.random.default_rng([seed, step]).choice(free, _MOST_GENES, replace=False)
            _step(problem, genome, np.sort(chosen))
        elif not _step(problem, genome, free):
            return  # Nor would any later step move it.


def _step(problem: Problem, genome: FloatArray, genes: IntArray) -> bool:
    trials, fitness = _trials(problem, genome, genes)
    if not fitness.argmax():
        return False
    merits = _merits(problem, trials, fitness)
    if not merits.argmax():  # What the fittest trial does to the long run, a second step may mend.
        further, fitness = _trials(problem, trials[fitness.argmax()], genes)
        trials, merits = (
            np.vstack([genome, further]),
            np.append(merits[0], _merits(problem, further, fitness)),
        )
    genome[:] = trials[merits.argmax()]
    return bool(merits.argmax())


def _trials(problem: Problem, genome: FloatArray, genes: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the genome and where each damping takes it, and their fitness."""
    slopes, matrix = problem.curvature(genome, genes)
    values, lower, upper = genome[genes], problem.lower[genes], problem.upper[genes]
    is_held = np.where(slopes > 0, values <= lower, values >= upper)
    ridges = _DAMPINGS[:, None] * (matrix.diagonal() + _LEAST_CURVATURE + 1e30 * is_held)
    moves = np.empty(ridges.shape)
    fill_solutions(matrix, ridges, slopes, moves)
    trials = np.tile(genome, (1 + len(moves), 1))
    trials[1:, genes] = (values - np.where(np.isfinite(moves), moves, 0)).clip(lower, upper)
    fitness = as_scores(problem.evaluate(trials), len(trials))["fitness"]
    return trials, np.where(np.isfinite(fitness), fitness, -np.inf)


def _merits(problem: Problem, trials: FloatArray, fitness: FloatArray) -> FloatArray:
    long_run = problem.long_run_fitness(trials)
    merits = fitness if long_run is None else fitness + _LONG_RUN_WEIGHT * long_run
    return np.where((fitness >= fitness[0]) & np.isfinite(merits), merits, -np.inf)
