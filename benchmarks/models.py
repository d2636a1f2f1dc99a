"""Users' models beside the walker's kernel and scalar C. With `tripod`, how often six legs find that gait."""

import sys
from pathlib import Path

import numpy as np
from baselines import model_walkers
from baselines.c_walker import c_fitness
from harness import best_seconds, print_table, processor

import evowalk
from evowalk.core.compilation.simd import LANES

GENOMES = 4000
SEEDS, UNSEEN_STARTS = range(1000, 1030), 50
WAYS = {
    "`if` and `math`": model_walkers.WithIf,
    "`where`, with trigonometry in every step": model_walkers.WithWhere,
    "`where`, with trigonometry behind `any_lane`": model_walkers.WithAnyLane,
    "`step_body`": model_walkers.WithParts,
}


def speed_rows():
    # Mutants of winners, kept if they still walk, so that the task's early exit cannot help it.
    rng = np.random.default_rng(0)
    winners = [evowalk.search(seed=seed, max_evaluations=10_000).best_genome for seed in range(10)]
    mutants = np.clip(rng.normal(rng.choice(winners, 3 * GENOMES), 0.01), -1, 1)
    genomes = mutants[evowalk.evaluate(mutants) > 0.3][:GENOMES]
    assert len(genomes) == GENOMES
    tasks = {"The `walker` task": "walker"} | {name: model() for name, model in WAYS.items()}
    works = {
        name: lambda task=task: evowalk.evaluate(genomes, task, threads=1) for name, task in tasks.items()
    }
    works["Scalar C"] = lambda: c_fitness()(genomes)
    for work in works.values():
        assert np.quantile(abs(work() - evowalk.evaluate(genomes)), 0.95) < 1e-8
    seconds = best_seconds(*works.values())
    for name, each in zip(works, seconds, strict=True):
        yield name, f"{each / GENOMES * 1e6:.1f}", f"{each / seconds[0]:.2f}", f"{each / seconds[-1]:.2f}"


def tripod_rows():
    sys.path.append(str(Path(__file__).parents[1] / "examples" / "hexapod"))
    from hexapod import Hexapod

    for seed in SEEDS:
        winner = evowalk.search(Hexapod(), seed=seed, threads=1).best_genome
        found = evowalk.measure([winner], Hexapod(episodes=UNSEEN_STARTS), seed=1)
        velocity, tripod = found["fitness"][0], found["tripod"][0]
        yield seed, f"{velocity:.3f}", f"{tripod:.2f}", "yes" if velocity > 0.9 and tripod > 0.5 else "no"


if __name__ == "__main__":
    print(f"{processor()}, {LANES} lanes")
    if sys.argv[1:] == ["tripod"]:
        print_table(["Seed", "Velocity", "Share of swing time as a tripod", "Tripod"], tripod_rows())
    else:
        print_table(
            ["Walking genomes, one core", "µs a genome", "Time / the task's", "Time / C's"], speed_rows()
        )
