"""The compiled steps of a CEA generation. A population is a set of arrays with one row an individual."""

import math

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.jit import inlined, kernel
from ..draws import HeldGenerator
from . import functions

# The columns of an individual's life: what it has had so far, and the size of its next trial.
AGE, EVALUATIONS, GRADIENT_STEPS, FITNESS, TRIAL_DEVIATION = range(5)
LIFE_COLUMNS = 5
# The one-fifth rule: one success makes up for four failures.
GROWTH = 1.5
LEAST_DEVIATION = 1e-12

_raw_probability, _balanced = inlined(functions.raw_probability), inlined(functions.balanced)


@kernel(nogil=False)
def record(life: FloatArray, fitness: FloatArray) -> tuple[float, float, bool]:
    """Note an evaluation of everyone. Return the mean and greatest age, and if all fitness is in [0, 1]."""
    total, oldest, within = 0.0, 0.0, True
    for row in range(len(life)):
        life[row, EVALUATIONS] += 1
        life[row, FITNESS] = fitness[row]
        total += life[row, AGE]
        oldest = max(oldest, life[row, AGE])
        within &= 0 <= fitness[row] <= 1
    return total / len(life), oldest, within


@kernel(functions, nogil=False)
def fill_probabilities(
    life: FloatArray,
    quality: FloatArray,
    max_age: int,
    size: float,
    probabilities: FloatArray,
    death: FloatArray,
    reproduction: FloatArray,
    death_balance: FloatArray,
    reproduction_balance: FloatArray,
) -> None:
    """Fill the two rows of `probabilities` with everyone's DP and RP (equations 5 and 6)."""
    for which, (raw, balance) in enumerate(((death, death_balance), (reproduction, reproduction_balance))):
        for row in range(len(life)):
            age = min(life[row, AGE] / max_age, 1.0)
            probabilities[which, row] = _balanced(balance, size, _raw_probability(raw, age, quality[row]))


@kernel(nogil=False)
def draw_deaths_and_births(
    probabilities: FloatArray, held: HeldGenerator, sources: IntArray
) -> tuple[int, int]:
    """Write the survivors' rows to `sources`, then the rows of those with a child. Return both counts."""
    rng = held.rng
    count = 0
    for row in range(probabilities.shape[1]):
        if rng.random() >= probabilities[0, row]:
            sources[count] = row
            count += 1
    survivors = count
    for row in range(probabilities.shape[1]):
        if rng.random() < probabilities[1, row]:
            sources[count] = row
            count += 1
    return survivors, count - survivors


@inlined
def _mate(running_total: FloatArray, pointer: float) -> int:
    """Return a row in proportion to its quality, or uniformly if none has any."""
    if running_total[-1] <= 0:
        return int(pointer * len(running_total))
    low, high = 0, len(running_total) - 1
    while low < high:
        middle = (low + high) // 2
        if running_total[middle] > pointer * running_total[-1]:
            high = middle
        else:
            low = middle + 1
    return low


@kernel(nogil=False)
def breed(
    parents: IntArray,
    quality: FloatArray,
    inherited: FloatArray,
    old_structure: FloatArray,
    held: HeldGenerator,
    mutation_probability: float,
    operators: FloatArray,
    instinct: FloatArray,
    structure: FloatArray,
    behaviour: FloatArray,
) -> None:
    """Fill the last rows of `instinct`, `structure` and `behaviour` with a child of each of `parents`.

    The rows of `operators` are each gene's lower bound, upper bound, mutation deviation and flip probability.
    """
    rng, genes = held.rng, instinct.shape[1]
    running_total, total = np.empty(len(quality)), 0.0
    for row in range(len(quality)):
        running_total[row] = total = total + quality[row]
    for birth, parent in enumerate(parents):
        child = len(instinct) - len(parents) + birth
        mate = _mate(running_total, rng.random())
        cut = 1 + int(rng.random() * (genes - 1))
        for gene in range(genes):
            donor = parent if gene < cut else mate
            value, present = inherited[donor, gene], old_structure[donor, gene]
            if rng.random() < mutation_probability:
                value += operators[2, gene] * rng.standard_normal()
                value = min(max(value, operators[0, gene]), operators[1, gene])
            if rng.random() < operators[3, gene]:
                present = 1 - present
            instinct[child, gene], structure[child, gene] = value, present
            behaviour[child, gene] = value if present else 0.0


@kernel(nogil=False)
def grow_older(life: FloatArray, survivors: int, gradient_steps: int, trial_deviation: float) -> None:
    """Age the first `survivors` by a generation with its gradient steps, and start the others' lives."""
    for row in range(len(life)):
        if row < survivors:
            life[row, AGE] += 1
            life[row, GRADIENT_STEPS] += gradient_steps
        else:
            life[row, AGE] = life[row, EVALUATIONS] = life[row, GRADIENT_STEPS] = 0.0
            life[row, TRIAL_DEVIATION] = trial_deviation


@kernel(nogil=False)
def fill_trials(
    behaviour: FloatArray,
    structure: FloatArray,
    life: FloatArray,
    held: HeldGenerator,
    lower: FloatArray,
    upper: FloatArray,
    trials: FloatArray,
) -> None:
    """Fill `trials` with the first rows of `behaviour`, moved at random wherever the structure allows."""
    rng = held.rng
    for row in range(len(trials)):
        for gene in range(len(lower)):
            deviation = structure[row, gene] * life[row, TRIAL_DEVIATION] * (upper[gene] - lower[gene]) / 2
            moved = behaviour[row, gene] + deviation * rng.standard_normal()
            trials[row, gene] = min(max(moved, lower[gene]), upper[gene])


@kernel(nogil=False)
def judge_trials(
    trials: FloatArray,
    fitness: FloatArray,
    greatest_deviation: float,
    behaviour: FloatArray,
    life: FloatArray,
) -> None:
    """Keep each trial that is no worse, as a (1+1) evolution strategy does, and adapt its deviation."""
    for row in range(len(trials)):
        kept = fitness[row] >= life[row, FITNESS]
        deviation = life[row, TRIAL_DEVIATION] * (GROWTH if kept else 1 / math.sqrt(math.sqrt(GROWTH)))
        life[row, TRIAL_DEVIATION] = min(max(deviation, LEAST_DEVIATION), greatest_deviation)
        life[row, EVALUATIONS] += 1
        if kept:
            life[row, FITNESS] = fitness[row]
            for gene in range(trials.shape[1]):
                behaviour[row, gene] = trials[row, gene]
