"""How `auto` and `cmaes` keep to the start and the step size that a user gives.

A step is a standard deviation, in units of `Problem.radius`.
"""

import math
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.problem import BOX_SIGMAS, Problem

# A first step, unless the user gives one: from a genome that is known to be good, and from anywhere.
NARROW_STEP, WIDE_STEP = 0.07, 0.4
SIGMA_STEP = 1 / BOX_SIGMAS
# Keeps every genome finite, even on a slope that has no end.
OPEN_STEP = 1e30


def given_step(problem: Problem, step_size: float | None) -> float | None:
    """Return the first step that the user asked for, through the task or the algorithm."""
    return step_size if problem.sigma is None else SIGMA_STEP


def idle_step_size(problem: Problem) -> dict[str, str]:
    """Return the reason why `step_size` can have no effect, if there is one."""
    return {} if problem.sigma is None else {"step_size": "the task's sigma sets the first step"}


def greatest_step(problem: Problem) -> float:
    """Return the step that spans half of every gene's range."""
    if problem.sigma is None:
        return 1.0
    free = problem.radius > 0
    ranges = (problem.upper - problem.lower)[free] / problem.radius[free]
    return min(float(ranges.max(initial=2)) / 2, OPEN_STEP)


def sample_around(
    problem: Problem, rng: np.random.Generator, genome: FloatArray, step: float, count: int
) -> FloatArray:
    """Draw `count` genomes from a normal distribution about `genome`."""
    genomes = genome + step * problem.radius * rng.standard_normal((count, problem.genes))
    return genomes.clip(problem.lower, problem.upper, out=genomes)


def is_flat_start(optimizer: Any, fitness: FloatArray) -> bool:
    """Return whether a batch about the user's start all ties with it, and nothing better has been seen."""
    progress = optimizer.progress
    return bool(
        len(optimizer.starts) and progress.best_generation == 0 and (fitness == progress.best_fitness).all()
    )


def should_retreat(optimizer: Any, fitness: FloatArray, from_start: bool, is_guess: bool) -> bool:
    """Return whether a climb should go back to the best genome so far, and halve its step.

    Args:
        optimizer: Whose climb it is.
        fitness: That of its last batch.
        from_start: Whether it began at the user's start, which it must not leave for a flat region.
        is_guess: Whether its step is a default, and no batch has yet been as good as that start.
    """
    if not (from_start or fitness[0] == -math.inf) or fitness.max() >= optimizer.progress.best_fitness:
        return False
    is_flat = 2 * np.count_nonzero(fitness > fitness.min()) < len(fitness)
    return bool(fitness.max() == -math.inf or (from_start and (is_guess or is_flat)))
