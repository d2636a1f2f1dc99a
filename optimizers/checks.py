"""Checks what an optimizer returns to the loop. One that sets `is_trusted` is spared this."""

from typing import Any

import numpy as np

from ..core.arrays import FloatArray, as_fitness, as_floats
from ..core.errors import InputError, TaskError
from ..core.limits import MAX_POPULATION_GENES
from ..core.problem import Problem
from .base import AlgorithmSpec, Optimizer, Population


def checked_ask(optimizer: Optimizer[Any]) -> FloatArray:
    """Ask for a batch, and refuse one that cannot be evaluated."""
    if optimizer.is_trusted:
        return optimizer.ask()
    name, batch = type(optimizer).__name__, optimizer.ask()
    try:
        genomes = optimizer.problem.checked(batch, "")
    except InputError as error:
        raise TaskError(f"{name}.ask gave genomes that cannot be used: {error}") from None
    if not len(genomes):
        raise TaskError(f"{name}.ask gave no genome; give one or more, or set stop_reason")
    return genomes


def checked_tell(optimizer: Optimizer[Any], genomes: FloatArray, fitness: FloatArray) -> Population | None:
    """Tell an optimizer its batch's fitness, and return what it gives as plain arrays and numbers."""
    population = optimizer.tell(genomes, fitness)
    if optimizer.is_trusted or population is None:
        return population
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
