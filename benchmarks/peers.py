"""Wall time to a walker of fitness 0.5 and 0.6: `auto`, beside pycma and evosax driving the JAX walker.

Compiling is left out. The peers run CMA-ES in float32, which is the JAX walker's faster form, and get our
restart rule. Their third start borrows our exploring stage too: it draws until a circuit breaks through.
"""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial

import cma
import jax
import jax.numpy as jnp
import numpy as np
from baselines.jax_walker import jax_fitness
from evosax.algorithms import CMA_ES
from harness import print_table

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.optimizers.auto.stall import StallDetector

GOALS = (0.5, 0.6)
POPULATION = 16
SECONDS_EACH = 2.0
WALKER = evowalk.WalkerSpec().problem(Workers(1))
EVOSAX = CMA_ES(population_size=POPULATION, solution=jnp.zeros(WALKER.genes))
EVOSAX_DEFAULTS = EVOSAX.default_params
evaluate = jax_fitness()

# A search yields each generation's fitness, for as long as it is asked to.
Search = Iterator[np.ndarray]


def pycma(mean: np.ndarray, step: float, seed: int) -> Search:
    """One run of pycma."""
    strategy = cma.CMAEvolutionStrategy(mean, step, {"popsize": POPULATION, "seed": seed, "verbose": -9})
    while True:
        points = strategy.ask()
        fitness = np.asarray(evaluate(np.clip(points, -1, 1).astype(np.float32)))
        strategy.tell(points, (-fitness).tolist())
        yield fitness


@jax.jit
def evosax_generation(key, state, params):
    """Ask, evaluate and tell, compiled as one."""
    key, ask_key, tell_key = jax.random.split(key, 3)
    points, state = EVOSAX.ask(ask_key, state, params)
    fitness = evaluate(points.clip(-1, 1))
    return key, EVOSAX.tell(tell_key, points, -fitness, state, params)[0], fitness


def evosax(mean: np.ndarray, step: float, seed: int) -> Search:
    """One run of evosax."""
    key, params = jax.random.key(seed), EVOSAX_DEFAULTS.replace(std_init=jnp.float32(step))
    state = EVOSAX.init(key, mean.astype(np.float32), params)
    while True:
        key, state, fitness = evosax_generation(key, state, params)
        yield np.asarray(fitness)


def restarted(run: Callable[[np.ndarray, float, int], Search], start: str, seed: int) -> Search:
    """A peer's runs, one after another."""
    rng = np.random.default_rng(seed)
    while True:
        mean, step = (WALKER.uniform if start == "uniform" else WALKER.hint)(rng, 1)[0], 0.3
        if start == "centre-crossing breakthrough":
            fitness, step = np.zeros(1), 0.07
            while fitness.max() < WALKER.breakthrough_fitness:
                genomes = WALKER.hint(rng, POPULATION)
                yield (fitness := np.asarray(evaluate(genomes.astype(np.float32))))
            mean = genomes[fitness.argmax()]
        stall = StallDetector(patience=30, least_gain=0.004)
        for fitness in run(mean, step, int(rng.integers(1, 2**31))):
            yield fitness
            if stall.update(fitness.max(), np.sort(fitness)[POPULATION // 2]):
                break


def peer_bests(run: Callable[[np.ndarray, float, int], Search], start: str, seed: int) -> Iterator[float]:
    """The best of each generation of a peer."""
    return (fitness.max() for fitness in restarted(run, start, seed))


def our_bests(seed: int) -> Iterator[float]:
    """The best so far at each generation of the default search, through the public interface."""
    return (generation.best_fitness for generation in evowalk.stream(seed=seed, max_evaluations=10**9))


def seconds_to_goals(search: Callable[[int], Iterator[float]], seed: int) -> list[float]:
    """Return when each goal was first reached, or infinity if not within the time allowed."""
    reached = [math.inf] * len(GOALS)
    start = time.perf_counter()
    for best in search(seed):
        now = time.perf_counter() - start
        reached = [
            min(then, now) if best >= goal else then for goal, then in zip(GOALS, reached, strict=True)
        ]
        if now > SECONDS_EACH or best >= GOALS[-1]:
            break
    return reached


def median_seconds(search: Callable[[int], Iterator[float]], seeds: int) -> np.ndarray:
    """Return the median time to each goal, after one search to compile."""
    for _ in zip(range(200), search(seeds), strict=False):
        pass
    return np.median([seconds_to_goals(search, seed) for seed in range(seeds)], axis=0)


def beside(theirs: float, ours: float) -> str:
    """Return a peer's time, and its ratio to ours."""
    if theirs > SECONDS_EACH:
        return f"over {SECONDS_EACH:g} s (over {SECONDS_EACH / ours:,.0f}×)"
    return f"{1e3 * theirs:,.0f} ms ({theirs / ours:,.0f}×)"


def rows() -> Iterator[list[object]]:
    """Yield our row, then each peer's."""
    ours = median_seconds(our_bests, 201)
    yield ["evowalk `auto`", "its own", 201, *(f"{1e3 * seconds:.1f} ms" for seconds in ours), ""]
    # Starts that seldom arrive use up their whole time, so they get fewer seeds.
    for start, seeds in [("uniform", 3), ("centre-crossing", 9), ("centre-crossing breakthrough", 31)]:
        for run in (pycma, evosax):
            theirs = median_seconds(partial(peer_bests, run, start), seeds)
            yield [run.__name__, start, seeds, *map(beside, theirs, ours), "≥ 10×"]


if __name__ == "__main__":
    print_table(["Search", "Start", "Seeds", *(f"Median time to {goal}" for goal in GOALS), "Target"], rows())
