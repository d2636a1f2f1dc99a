"""The batch kernel, beside the same model in scalar C and in JAX. Needs Linux and a C compiler."""

import json
import os
from pathlib import Path

import numpy as np
from baselines.c_walker import c_fitness
from baselines.jax_walker import jax_fitness
from harness import best_seconds, print_table, processor

import evowalk
from evowalk.core.compilation.simd import LANES
from evowalk.envs.walker.spec import WalkerSpec

GENOMES = 20_000
# C's time for a genome does not depend on the batch, so it gets a sample.
C_GENOMES = 4_000
JAX_BATCHES = (256, 1024, 4096)
CIRCUITS = Path(__file__).parents[1] / "tests" / "envs" / "walker" / "data" / "circuits.jsonl"
RNG = np.random.default_rng(0)


def random_genomes(spec, count=GENOMES):
    return RNG.uniform(-1, 1, (count, spec.genes))


def walking_genomes(spec):
    """Mutants of recorded walkers, kept if they still walk."""
    records = map(json.loads, CIRCUITS.read_text().splitlines())
    parents = [
        each["genome"] for each in records if WalkerSpec(**each["task"]) == spec and each["fitness"] > 0.3
    ]
    mutants = np.clip(
        RNG.choice(parents, 3 * GENOMES) + RNG.normal(0, 0.01, (3 * GENOMES, spec.genes)), -1, 1
    )
    walkers = mutants[evowalk.evaluate(mutants, task=spec, threads=1) > 0.3]
    assert len(walkers) >= GENOMES
    return walkers[:GENOMES]


def row(work, baseline, target, ours, theirs):
    goal = f"{target * LANES / 8:g}×" if target else ""
    return work, baseline, f"{ours * 1e6:.2f}", f"{theirs * 1e6:.1f}", goal, f"{theirs / ours:.1f}×"


def against_c(work, target, spec, genomes):
    in_c, sample = c_fitness(spec.neurons, spec.angle_sensor), genomes[:C_GENOMES]
    assert np.quantile(abs(in_c(sample) - evowalk.evaluate(sample, task=spec)), 0.95) < 1e-8
    ours, theirs = best_seconds(
        lambda: evowalk.evaluate(genomes, task=spec, threads=1), lambda: in_c(sample), repeats=3
    )
    return row(work, "C", target, ours / len(genomes), theirs / len(sample))


def against_jax(genomes):
    in_jax = jax_fitness()
    batches = [genomes[:size].astype(np.float32) for size in JAX_BATCHES]
    assert np.quantile(abs(in_jax(batches[0]) - evowalk.evaluate(batches[0])), 0.95) < 1e-3
    ours, *theirs = best_seconds(
        lambda: evowalk.evaluate(genomes, threads=1),
        *(lambda batch=batch: in_jax(batch).block_until_ready() for batch in batches),
    )
    return row("20,000 random genomes", "JAX", 12, ours / len(genomes), min(np.divide(theirs, JAX_BATCHES)))


def whole_searches():
    """Five searches of 1,000 generations, against C on a sample of the genomes that they evaluate."""
    searches = [{"algorithm": "ga", "seed": seed, "max_generations": 1000, "threads": 1} for seed in range(5)]
    populations = [
        each.population for search in searches for each in evowalk.stream(**search, record_population=True)
    ]
    sample = RNG.choice(np.concatenate(populations), C_GENOMES)
    evaluations = sum(evowalk.search(**search).evaluations for search in searches)
    ours, theirs = best_seconds(
        lambda: [evowalk.search(**search) for search in searches], lambda: c_fitness()(sample), repeats=3
    )
    return row("Whole GA searches of 100", "C", 25, ours / evaluations, theirs / len(sample))


def one_core_rows():
    paper = WalkerSpec()
    genomes = random_genomes(paper)
    yield against_c("20,000 random genomes", 40, paper, genomes)
    yield against_jax(genomes)
    yield against_c("20,000 walking genomes", 30, paper, walking_genomes(paper))
    yield whole_searches()
    for name, spec in {"5 neurons": WalkerSpec(neurons=5), "Sensor": WalkerSpec(angle_sensor=True)}.items():
        yield against_c(f"{name}, random", 12, spec, random_genomes(spec))
        yield against_c(f"{name}, walking", 12, spec, walking_genomes(spec))
    large = WalkerSpec(neurons=20)
    yield against_c("20 neurons, random", None, large, random_genomes(large, 1000))


def two_threads_row():
    genomes = random_genomes(WalkerSpec(), 500_000)
    one, two = best_seconds(
        *(lambda threads=threads: evowalk.evaluate(genomes, threads=threads) for threads in (1, 2))
    )
    return "500,000 random genomes, two threads against one", "1.8×", f"{one / two:.2f}×"


if __name__ == "__main__":
    print(f"{processor()}, {LANES} lanes")
    print_table(["Work", "Target", "Measured"], [two_threads_row()])
    # JAX starts its threads on first use, and they inherit this.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print_table(
        ["Work, on one core", "Baseline", "µs a genome", "Baseline's µs", "Target", "Measured"],
        one_core_rows(),
    )
