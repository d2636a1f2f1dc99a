"""What the loop checks of an algorithm, which may be a user's."""

from typing import Any

import numpy as np

from ..core.arrays import FloatArray, as_fitness, as_floats
from ..core.errors import InputError, TaskError
from ..core.limits import MAX_POPULATION_GENES
from ..core.problem import Problem
from ..core.registry import is_ours
from .base import AlgorithmSpec, Optimizer, Population


def checked_batch(optimizer: Optimizer[Any], problem: Problem) -> FloatArray:
    """Ask for a batch, and refuse one that cannot be evaluated."""
    name, batch = type(optimizer).__name__, optimizer.ask()
    if is_ours(type(optimizer).__module__):
        return batch
    try:
        genomes = problem.checked(batch, "")
    except InputError as error:
        raise TaskError(f"{name}.ask gave genomes that cannot be used: {error}") from None
    if not len(genomes):
        raise TaskError(f"{name}.ask gave no genome; give one or more, or set stop_reason")
    return genomes


def checked_population(population: Any) -> Population:
    """Return what `tell` gave, as plain arrays and numbers."""
    if not isinstance(population, Population):
        raise TaskError(f"tell returned a {type(population).__name__}; return evowalk.Population, or None")
    genomes, fitness, parents, details = population
    genomes = as_floats(genomes, "genomes")
    return Population(
        genomes,
        as_fitness(fitness, len(genomes)),
        None if parents is None else np.array(parents, np.int64),
        details and {name: float(value) for name, value in details.items()},
    )


def check_size(problem: Problem, algorithm: AlgorithmSpec) -> None:
    """Refuse a population that is too large, before any is allocated."""
    if algorithm.largest_population * problem.genes > MAX_POPULATION_GENES:
        raise InputError(
            "algorithm",
            f"a population of {algorithm.largest_population:,} with {problem.genes:,} genes each is over the "
            f"limit of {MAX_POPULATION_GENES:,} genes; use a smaller population_size or network",
        )
