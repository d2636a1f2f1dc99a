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
    """Refuse a population that is too large, before any is allocated. Name the setting that made it so."""
    size, genes = algorithm.required_population(problem), problem.genes
    if size <= (most := MAX_POPULATION_GENES // genes):
        return
    for name in algorithm.changed(*type(algorithm).model_fields):
        field = type(algorithm).model_fields[name]
        without = algorithm.model_copy(update={name: field.get_default(call_default_factory=True)})
        if not field.is_required() and without.required_population(problem) < size:
            reason = f"this makes {size:,} individuals, and {genes:,} genes allow at most {most:,}"
            raise InputError(f"algorithm.{name}", f"{reason}; give less, or use fewer genes")
    reason = f"'{algorithm.kind}' takes up to {MAX_POPULATION_GENES // size:,} genes here, not {genes:,}"
    raise InputError("task", f"{reason}; use fewer, or 'ga' with a population_size of at most {most:,}")
