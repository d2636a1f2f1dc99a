"""`minimize` with and without `planned_workers`, on calls whose lengths vary evenly from 1 to 20.

The first table is of real threads, whose calls sleep. The second is of COCO's bbob suite, on a clock that
gives each call to the first free worker. It counts time in mean calls.
"""

import heapq
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import product

import cocoex
import numpy as np
from bbob import FUNCTIONS, TARGETS, RunIsOver
from harness import print_table
from scipy.optimize import rosen

import evowalk

SHORTEST_SECONDS, INSTANCES, MEAN_CALLS_A_GENE = 0.01, range(31, 36), 200


def on_threads(genes, planned):
    rng, calls = np.random.default_rng(0), []

    def slow(x):
        began = time.perf_counter()
        time.sleep(SHORTEST_SECONDS * rng.uniform(1, 20))
        calls.append((began, time.perf_counter(), value := rosen(x)))
        return value

    algorithm = {"planned_workers": planned}
    evowalk.minimize(slow, np.zeros(genes), 0.5, seed=0, threads=8, algorithm=algorithm, progress=False)
    began, ended, values = np.transpose(calls)
    seconds, arrival = ended.max() - began.min(), ended[values <= 1e-8].min() - began.min()
    busy = (ended - began).sum() / seconds / 8
    return genes, planned, f"{busy:.0%}", f"{arrival:.1f}", f"{seconds:.0f}"


def arrivals(function, instance, genes, workers, planned):
    """Return the time at which each target was reached, or infinity."""
    problem, rng = cocoex.BareProblem("bbob", function, genes, instance), np.random.default_rng(instance)
    clock, reached = 0.0, np.full(len(TARGETS), np.inf)

    def of_batch(vectors):
        nonlocal clock
        free = [clock] * workers
        for length in rng.uniform(1, 20, len(vectors)) / 10.5:
            heapq.heapreplace(free, free[0] + length)
        clock, values = max(free), np.array([problem(vector) for vector in vectors])
        reached[(values.min() - problem.best_value() <= TARGETS) & (reached > clock)] = clock
        if clock > MEAN_CALLS_A_GENE * genes or reached[-1] <= clock:
            raise RunIsOver
        return values

    settings = {"seed": 100 * instance + function, "max_evaluations": 10**7, "progress": False}
    start, algorithm = rng.uniform(-4, 4, genes), {"planned_workers": planned}
    with suppress(RunIsOver):
        evowalk.minimize(of_batch, start, 2, (-5, 5), vectorized=True, algorithm=algorithm, **settings)
    return reached


def on_bbob(genes, workers, planned):
    times = np.array([arrivals(*run, genes, workers, planned) for run in product(FUNCTIONS, INSTANCES)])
    shares = [np.mean(times <= MEAN_CALLS_A_GENE * genes * part) for part in (0.1, 1)]
    solved = np.sort(times[:, -1])[[len(times) // 4, len(times) // 2]]
    return genes, workers, planned, *(f"{share:.0%}" for share in shares), *solved.round()


if __name__ == "__main__":
    evowalk.minimize(rosen, np.zeros(3), 0.5, progress=False)  # Loads its code.
    with ThreadPoolExecutor(4) as pool:
        rows = pool.map(lambda case: on_threads(*case), product((3, 10), (None, 8)))
        print_table(["Genes", "Planned", "Busy", "Seconds to 1e-8", "Seconds for 20,000 calls"], rows)
    cases = [
        (genes, workers, plan) for genes, workers in ((3, 8), (10, 8), (10, 32)) for plan in (None, workers)
    ]
    header = ["Genes", "Workers", "Planned", "Targets by 20 a gene", "By 200", "Time to solve 25%", "50%"]
    print_table(header, (on_bbob(*case) for case in cases))
