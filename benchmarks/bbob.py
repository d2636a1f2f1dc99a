"""The share of COCO's bbob targets that `minimize` reaches, beside pycma.

Each run starts at a random point of [-4, 4] with a sigma of 2, within [-5, 5]. `auto` was tuned on instances
from 101 up, and is measured from 31 up. pycma gets fewer instances, since it takes most of the time.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product

import cma
import cocoex
import numpy as np
from harness import print_table

import evowalk

TARGETS = np.logspace(2, -8, 51)
FUNCTIONS = range(1, 25)
BUDGETS = (100, 500, 1000)

Minimizer = Callable[[Callable[[np.ndarray], float], np.ndarray, int], object]


class RunIsOver(BaseException):
    """The budget is spent, or the last target is reached."""


def auto(function: Callable[[np.ndarray], float], start: np.ndarray, seed: int) -> object:
    budget = BUDGETS[-1] * len(start)
    return evowalk.minimize(
        function, start, 2, bounds=(-5, 5), seed=seed, max_evaluations=budget, progress=False
    )


def auto_without_a_start(function: Callable[[np.ndarray], float], start: np.ndarray, seed: int) -> object:
    bound = np.full(len(start), 5)
    task = evowalk.objective(function, lower=-bound, upper=bound, minimize=True, vectorized=False)
    return evowalk.search(task, seed=seed, max_evaluations=BUDGETS[-1] * len(start), progress=False)


def pycma(search: Callable[..., object]) -> Minimizer:
    options = {"bounds": [-5, 5], "verbose": -9}
    return lambda function, start, seed: search(function, start, 2, options | {"seed": seed}, restarts=9)


def errors_of(minimizer: Minimizer, function: int, genes: int, instance: int, budget: int) -> list[float]:
    """Return how far each of a run's evaluations lay above the optimum."""
    problem, errors = cocoex.BareProblem("bbob", function, genes, instance), []
    least = problem.best_value()

    def recorded(vector: np.ndarray) -> float:
        value = problem(vector)
        errors.append(value - least)
        if len(errors) >= budget or errors[-1] <= TARGETS[-1]:
            raise RunIsOver
        return value

    with suppress(RunIsOver):
        start = np.random.default_rng([function, instance]).uniform(-4, 4, genes)
        minimizer(recorded, start, 100 * instance + function)
    return errors


def row(
    name: str, minimizer: Minimizer, genes: int, instances: int, budgets: tuple[int, ...]
) -> list[object]:
    """Measure one minimizer in one dimension."""
    errors_of(minimizer, 15, genes, 101, 100 * genes)  # Loads its code.
    started = time.process_time()
    runs = [
        errors_of(minimizer, function, genes, instance, budgets[-1] * genes)
        for function, instance in product(FUNCTIONS, range(31, 31 + instances))
    ]
    microseconds = 1e6 * (time.process_time() - started) / sum(map(len, runs))
    shares = [np.mean([min(errors[: budget * genes]) <= TARGETS for errors in runs]) for budget in budgets]
    cells = [f"{100 * share:.1f}" for share in shares] + [""] * (len(BUDGETS) - len(budgets))
    return [name, genes, instances, *cells, f"{microseconds:.0f}"]


def rows() -> Iterator[list[object]]:
    for genes in (5, 20):
        yield row("`auto`", auto, genes, 15, BUDGETS)
        yield row("`auto` with no start", auto_without_a_start, genes, 15, BUDGETS)
    yield row("pycma, IPOP", pycma(cma.fmin2), 5, 5, BUDGETS)
    yield row("pycma, IPOP", pycma(cma.fmin2), 20, 2, BUDGETS)
    yield row("pycma, lq-CMA-ES", pycma(cma.fmin_lq_surr2), 5, 2, BUDGETS[:1])


if __name__ == "__main__":
    budgets = [f"% within {budget:,} a gene" for budget in BUDGETS]
    print_table(["Minimizer", "Genes", "Instances", *budgets, "Processor µs an evaluation"], rows())
