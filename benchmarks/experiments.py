"""The cost of the walker's fields for experiments or, with --searches, what `auto` finds under them."""

import json
import sys
from pathlib import Path

import numpy as np
from harness import best_seconds, print_table, processor

import evowalk

CIRCUITS = Path(__file__).parents[1] / "tests" / "envs" / "walker" / "data" / "circuits.jsonl"
MIXED = {"angle_sensor": True, "trials": [{}, {"sensors_off": True}], "combine": "min"}
TWO_NEURONS = {"rules": "one_way", "neurons": 2, "motors": 1}
# Not those that anything was tuned on.
FIRST_SEED = 1000
RNG = np.random.default_rng(0)


def walking_genomes(count):
    """Mutants of recorded walkers, kept if they still walk."""
    records = map(json.loads, CIRCUITS.read_text().splitlines())
    parents = [
        each["genome"]
        for each in records
        if each["fitness"] > 0.3 and evowalk.WalkerSpec(**each["task"]) == evowalk.WalkerSpec()
    ]
    mutants = np.clip(RNG.normal(RNG.choice(parents, 3 * count), 0.01), -1, 1)
    return mutants[evowalk.evaluate(mutants) > 0.3][:count]


def costs():
    """Each change is mild, and a sensor has next to no weight, so that most genomes still walk."""
    plain = walking_genomes(4000)
    sensing = np.hstack([plain, RNG.uniform(-0.001, 0.001, (len(plain), 3))])
    cut = {"cut_connections": [[3, 1]]}
    survivors = np.resize(plain[evowalk.evaluate(plain, cut) > 0.3], plain.shape)
    cases = {
        "Two trials": (plain, {"trials": [{}, {"rules": "one_way"}]}),
        "`motors=2`": (plain, {"motors": 2}),
        "A cut connection": (survivors, cut),
        "`foot_sensor`": (sensing, {"foot_sensor": True}),
        "`angle_sensor`": (sensing, {"angle_sensor": True}),
        "`rate_sensor`": (sensing, {"rate_sensor": True}),
        "Modulation": (plain, {"modulation_amplitude": 0.01}),
        "`noise`": (plain, {"noise": 0.01}),
        "`effort_cost`, which keeps the tallies of `measure`": (plain, {"effort_cost": 0.1}),
        '`score="steady"`, four walks long': (plain, {"score": "steady"}),
        "`measure`, five walks long": (plain, None),
    }
    for name, (genomes, task) in cases.items():
        score = evowalk.measure if task is None else evowalk.evaluate
        ratios = []
        for size in (16, len(plain)):
            default, changed = best_seconds(
                lambda size=size: evowalk.evaluate(plain[:size], threads=1),
                lambda batch=genomes[:size], task=task, score=score: score(batch, task or {}, threads=1),
                repeats=7 if size > 16 else 200,
            )
            ratios.append(f"{changed / default:.2f}")
        yield name, *ratios


def searches():
    def run(task, count, **rule):
        return [evowalk.search(task, seed=FIRST_SEED + seed, threads=1, **rule) for seed in range(count)]

    found = run(MIXED, 200, target_fitness=0.5, max_evaluations=10_000)
    arrived = sum(each.best_fitness >= 0.5 for each in found)
    median = np.median([each.evaluations for each in found])
    yield "Mixed generator to 0.5 within 10,000", f"{arrived} of 200, median {median:,.0f} evaluations"
    for name, (task, count) in {
        "Three neurons, `one_way`, 22,000 steps": ({"rules": "one_way", "steps": 22_000}, 11),
        "Two neurons, steady, `dt=0.01`": (TWO_NEURONS | {"dt": 0.01, "steps": 22_000, "score": "steady"}, 5),
    }.items():
        best = [each.best_fitness for each in run(task, count, max_evaluations=100_000)]
        yield name, f"median {np.median(best):.4f} ({min(best):.4f} to {max(best):.4f}) of {count}"
    gaps = [
        each.best_fitness - evowalk.evaluate([each.best_genome], task | {"steps": 220_000})[0]
        for task in ({}, {"angle_sensor": True}, {"foot_sensor": True}, {"neurons": 5}, TWO_NEURONS)
        for each in run(task | {"score": "steady"}, 6, max_evaluations=50_000)
    ]
    yield "Steady score less the average over 100 walks", f"{min(gaps):.4f} to {max(gaps):.4f} in {len(gaps)}"


if __name__ == "__main__":
    print(processor())
    if "--searches" in sys.argv:
        print_table(["Search", "Found"], searches())
    else:
        print_table(["Time over the default walker's", "16 genomes", "4,000 genomes"], costs())
