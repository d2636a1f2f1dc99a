"""The evaluations that crossover, hill climbing, the microbial GA and stages need on the walker."""

import numpy as np
from harness import print_table

import evowalk

SEEDS = range(40)
GOAL, BUDGET = 0.5, 50_000
SHARED = {"population_size": 100, "mutation_variance": 0.1, "initialization": "centre_crossing"}
ALGORITHMS = {
    "`ga`, 10 elites": {"kind": "ga", "elites": 10},
    "The same with uniform crossover": {"kind": "ga", "elites": 10, "crossover": "uniform"},
    "The same with two-point crossover": {"kind": "ga", "elites": 10, "crossover": "two_point"},
    "`ga` with hill climbing": {"kind": "ga", "hill_climbing": True},
    "`microbial`": {"kind": "microbial"},
    "`microbial` with `deme_size=2`": {"kind": "microbial", "deme_size": 2},
}
LONG_WALK, SHORT_STEPS = {"kind": "walker", "steps": 22_000}, 2200


def searches(task, algorithm, **settings):
    limits = {"target_fitness": GOAL, "max_evaluations": BUDGET, "threads": 1}
    return [evowalk.search(task, algorithm, seed=seed, **limits, **settings) for seed in SEEDS]


def arrivals(results):
    return f"{sum(result.best_fitness >= GOAL for result in results)} of {len(results)}"


def operators():
    for name, algorithm in ALGORITHMS.items():
        results = searches("walker", SHARED | algorithm)
        counts = [result.evaluations if result.best_fitness >= GOAL else np.inf for result in results]
        yield name, f"{np.median(counts):,.0f}", arrivals(results)


def stages():
    for name, given in {"None": [], "One": [{"steps": SHORT_STEPS, "until_fitness": GOAL}]}.items():
        results = searches(LONG_WALK, SHARED | ALGORITHMS["`ga`, 10 elites"], stages=given)
        cheap = [
            max((each.evaluations for each in result.history if "stage_best" in each.details), default=0)
            for result in results
        ]
        costly = np.array([result.evaluations for result in results]) - cheap
        yield name, f"{np.median(cheap):,.0f}", f"{np.median(costly):,.0f}", arrivals(results)


if __name__ == "__main__":
    print_table(["Algorithm", f"Median evaluations to {GOAL}", "Seeds that arrived"], operators())
    print_table(["Early stages", "Median short walks", "Median long walks", "Seeds that arrived"], stages())
