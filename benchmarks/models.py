"""Users' models beside plain C and Gymnasium.

With `tripod`, how often six legs find that gait. With `examples`, how well the others evolve.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from baselines import model_walkers
from baselines.c_walker import c_fitness, compiled_fitness
from baselines.catcher import Catcher
from harness import best_seconds, print_table, processor

import evowalk
from evowalk.core.compilation.simd import LANES
from evowalk.core.execution.workers import Workers

GENOMES = 4000
SEEDS, UNSEEN_STARTS = range(1000, 1030), 50
WAYS = {
    "`if` and `math`": model_walkers.WithIf,
    "`step_body`": model_walkers.WithParts,
}

FIRST_USE = """
import time, evowalk.parts
from baselines import {module}
start, task = time.perf_counter(), {module}.{name}()
evowalk.evaluate([[0.1] * task.genes], task)
print(time.perf_counter() - start)
"""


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
        yield name, f"{each / GENOMES * 1e6:.1f}", f"{each / seconds[0]:.2f}", f"{seconds[-1] / each:.1f}×"


def catcher_rows():
    in_c, task = compiled_fitness("catcher.c"), Catcher()
    problem = task.problem(Workers(1))
    for count in (1, 16, 512):
        genomes = np.random.default_rng(count).uniform(-1, 1, (count, task.genes))
        assert np.median(abs(problem.evaluate(genomes)["fitness"] - in_c(genomes))) < 1e-9
        works = partial(problem.evaluate, genomes), partial(in_c, genomes)
        ours, theirs = best_seconds(*works, repeats=max(3, 50 // count))
        yield count, f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{theirs / ours:.1f}×"


def record_rows():
    sys.path.append(str(Path(__file__).parents[1] / "examples" / "models"))
    from visual_agent import VisualAgent

    offsets = np.linspace(-50, 50, 100)
    maps = {
        "Two numbers": (
            VisualAgent(trials=[]),
            {"object_x": offsets, "last_height": np.linspace(29, 31, 100)},
        ),
        "Shape and a number": (
            VisualAgent(),
            {"shape": ["circle", "diamond"], "object_x": np.linspace(-50, 50, 5000)},
        ),
        "A clamp and a number": (
            VisualAgent(trials=[]),
            {"clamps": [[[9, level / 100]] for level in range(100)], "object_x": offsets},
        ),
    }
    for name, (task, over) in maps.items():
        genome = evowalk.search(VisualAgent(), seed=0, max_evaluations=1000).best_genome
        alone = VisualAgent(trials=[], clamps=over.get("clamps", [[]])[0])
        mapped, evaluated = best_seconds(
            partial(evowalk.record, genome, over, task=task, traces=False, threads=1),
            partial(evowalk.evaluate, np.tile(genome, (10_000, 1)), alone, threads=1),
        )
        yield name, f"{mapped * 1e3:.0f}", f"{mapped / evaluated:.2f}"
    walker = evowalk.search(seed=0, max_evaluations=3000)
    over = {"max_force": np.linspace(0.04, 0.06, 100), "leg_length": np.linspace(14, 16, 100)}
    genomes = np.tile(walker.best_genome, (10_000, 1))
    works = {
        "The walker's map": partial(evowalk.record, walker, over, traces=False, threads=1),
        "10,000 walkers, measured": partial(evowalk.measure, genomes, threads=1),
        "10,000 walkers, evaluated": partial(evowalk.evaluate, genomes, threads=1),
    }
    each = best_seconds(*works.values(), repeats=2)
    for name, seconds in zip(works, each, strict=True):
        yield name, f"{seconds * 1e3:.0f}", f"{seconds / each[-1]:.2f}"
    for task in (Catcher(), VisualAgent()):
        (seconds,) = best_seconds(partial(evowalk.record, np.full(task.genes, 0.1), task=task, threads=1))
        yield f"{type(task).__name__}'s 24 trials in full", f"{seconds * 1e3:.1f}", ""


def first_use_rows():
    for module, name in (("catcher", "Catcher"), ("model_walkers", "WithIf")):
        command = [sys.executable, "-c", FIRST_USE.format(module=module, name=name)]
        yield name, f"{float(subprocess.check_output(command, cwd=Path(__file__).parent)):.2f}"


def step_rows():
    def stepping(env):
        action = env.action_space.sample()
        return lambda: (env.reset(seed=0), [env.step(action) for _ in range(200)])

    ids = [Catcher.env_id, model_walkers.WithIf.env_id, "Pendulum-v1"]
    seconds = best_seconds(*(stepping(gym.make(each)) for each in ids), repeats=50)
    for env_id, each in zip(ids, seconds, strict=True):
        yield env_id, f"{each / 200 * 1e6:.1f}", f"{seconds[-1] / each:.1f}×"


def tripod_rows():
    sys.path.append(str(Path(__file__).parents[1] / "examples" / "hexapod"))
    from hexapod import Hexapod

    for seed in SEEDS:
        winner = evowalk.search(Hexapod(), seed=seed, threads=1).best_genome
        found = evowalk.measure([winner], Hexapod(episodes=UNSEEN_STARTS), seed=1)
        velocity, tripod = found["fitness"][0], found["tripod"][0]
        yield seed, f"{velocity:.3f}", f"{tripod:.2f}", "yes" if velocity > 0.9 and tripod > 0.5 else "no"


def example_rows():
    sys.path.append(str(Path(__file__).parents[1] / "examples" / "models"))
    from swimmer import Swimmer
    from three_bodies import ThreeBodies
    from visual_agent import VisualAgent

    def row(model, seed):
        start, history = time.process_time(), []

        def note(generation):
            history.append((time.process_time() - start, generation.best_fitness))

        evowalk.search(model(), seed=seed, threads=1, progress=note)
        early = max(best for seconds, best in history if seconds <= 15)
        return model.__name__, seed, f"{early:.3f}", f"{history[-1][1]:.3f}", f"{history[-1][0]:.1f}"

    return (row(model, seed) for model in (VisualAgent, Swimmer, ThreeBodies) for seed in SEEDS[:5])


if __name__ == "__main__":
    print(f"{processor()}, {LANES} lanes")
    if sys.argv[1:] == ["tripod"]:
        print_table(["Seed", "Velocity", "Share of swing time as a tripod", "Tripod"], tripod_rows())
    elif sys.argv[1:] == ["examples"]:
        print_table(["Model", "Seed", "Within 15 s", "At the end", "Processor seconds"], example_rows())
    else:
        print_table(["Walking genomes", "µs a genome", "Time / the task's", "Speed-up over C"], speed_rows())
        print_table(["Catcher's batch", "ms", "ms in C", "Speed-up"], catcher_rows())
        print_table(["Record", "ms", "Time / 10,000 evaluations"], record_rows())
        print_table(["Model", "Seconds to the first fitness"], first_use_rows())
        print_table(["Through gym.make", "µs a step", "Speed-up"], step_rows())
