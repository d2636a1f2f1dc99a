"""The `gym` task on one core. Its search was tuned on seeds from 100 up, and is measured from 0 up.

Give the names of the tables that you want: by default `steps searches share`. Two rows of `share` need
`pip install "gymnasium[mujoco]"`.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from harness import best_seconds, print_table

import evowalk
from evowalk.core.execution.workers import Workers

GOALS = {
    "CartPole-v1": 475,
    "Pendulum-v1": -200,
    "Acrobot-v1": -100,
    "MountainCar-v0": -110,
    "MountainCarContinuous-v0": 90,
}
SEEDS, UNSEEN_EPISODES = 10, 100
BATCHES = (256, 4096)
Rows = Iterator[list[object]]


def gymnax_batch(env_id: str, count: int) -> tuple[Callable[[], object], int]:
    """Return a call that plays `count` policies of the default shape in gymnax, and its steps."""
    import gymnax
    import jax

    env, params = gymnax.make(env_id)
    ours, key = gym.make(env_id), jax.random.key(0)
    limit, is_discrete = ours.spec.max_episode_steps, not ours.action_space.shape
    inputs, outputs = map(gym.spaces.flatdim, (ours.observation_space, ours.action_space))
    weights = [
        jax.random.normal(key, (count, *shape)) for shape in [(inputs, 8), (8,), (8, outputs), (outputs,)]
    ]

    def episode(weights: Any, key: Any) -> Any:
        # `step_env` spares it the reset that `step` draws every time. No episode ends early.
        def step(carried: Any, _: None) -> Any:
            observation, state, total = carried
            signals = jax.numpy.tanh(observation @ weights[0] + weights[1]) @ weights[2] + weights[3]
            action = signals.argmax() if is_discrete else signals
            observation, state, reward, *_ = env.step_env(key, state, action, params)
            return (observation, state, total + reward.squeeze()), None

        # The last observation is kept, or XLA would drop a simulation whose reward is a constant.
        return jax.lax.scan(step, (*env.reset(key, params), 0.0), length=limit)[0][::2]

    play, keys = jax.jit(jax.vmap(episode)), jax.random.split(key, count)
    return lambda: jax.block_until_ready(play(weights, keys)), count * limit


def our_batch(env_id: str, population: Any, count: int) -> tuple[Callable[[], object], int]:
    """Return a call that evaluates a population over and over, `count` times in all, and its steps."""
    problem = evowalk.GymSpec(env_id=env_id).problem(Workers(1))
    genomes, seeds = np.resize(population, (count, problem.genes)), np.arange(count) // len(population)
    return lambda: problem.evaluate(genomes, seeds), problem.evaluate(genomes, seeds)["episode_steps"].sum()


def steps() -> Rows:
    """Yield the nanoseconds a step, for the last population of a default search."""
    for env_id in GOALS:
        task, sizes = evowalk.GymSpec(env_id=env_id), []
        loop = evowalk.SearchSpec(task=task, seed=0).start(Workers(1))
        while not loop.stop_reason:
            genomes = loop.ask()
            if len(distinct := np.unique(genomes, axis=0)) >= 16:  # Not a re-evaluation.
                population = distinct
                sizes.append(len(genomes))
            loop.tell(loop.problem.evaluate(genomes, loop.seeds))
        own = int(np.quantile(sizes, 0.5, method="lower"))
        costs = []
        for count in (own, *BATCHES):
            works, made = zip(our_batch(env_id, population, count), gymnax_batch(env_id, count), strict=True)
            costs.append(1e9 * np.array(best_seconds(*works, repeats=20 if count == own else 3)) / made)
        pairs = costs[0], np.min(costs, axis=0)
        yield [env_id, own, *(cell for a, b in pairs for cell in (f"{a:.1f}", f"{b:.1f}", f"{b / a:.1f}×"))]


def unseen_return(task: Any, genome: Any, episodes: int) -> float:
    """Return the mean return of episodes that Gymnasium itself plays."""
    return evowalk.evaluate([genome], task.replace(compiled=False, episodes=episodes), seed=2**50)[0]


def searches() -> Rows:
    """Yield how the default search does."""
    for env_id, goal in GOALS.items():
        task, seconds, results = evowalk.GymSpec(env_id=env_id), [], []
        evowalk.search(task, seed=0, max_generations=20)
        for seed in range(SEEDS):
            start = time.process_time()
            results.append(evowalk.search(task, seed=seed))
            seconds.append(time.process_time() - start)
        returns = np.array([unseen_return(task, each.best_genome, UNSEEN_EPISODES) for each in results])
        yield [
            *(env_id, goal, f"{(returns >= goal).sum()} of {SEEDS}", f"{np.median(returns):.1f}"),
            f"{np.median([each.evaluations for each in results]):,.0f}",
            *(f"{np.median(seconds):.2f}", f"{max(seconds):.2f}"),
        ]


class Timed(gym.Wrapper):
    """Writes to a file each episode's time inside `reset` and `step`."""

    def __init__(self, env: gym.Env, path: str) -> None:
        super().__init__(env)
        self.path, self.seconds = path, 0.0

    def reset(self, **options: Any) -> Any:
        start, answer = time.perf_counter(), self.env.reset(**options)
        self.seconds = time.perf_counter() - start
        return answer

    def step(self, action: Any) -> Any:
        start, answer = time.perf_counter(), self.env.step(action)
        self.seconds += time.perf_counter() - start
        if answer[2] or answer[3]:
            with open(self.path, "a") as file:  # noqa: PTH123
                print(self.seconds, file=file)
        return answer


def share() -> Rows:
    """Yield the share of a search's time, after its first generation, inside the environment."""
    for env_id, generations in {"LunarLander-v3": 30, "Swimmer-v5": 4, "Hopper-v5": 25}.items():
        if env_id.endswith("-v5") and not find_spec("mujoco"):
            continue
        with TemporaryDirectory() as folder:
            log = Path(folder, "seconds")
            timed = {"name": Timed, "kwargs": {"path": str(log)}}
            task = evowalk.GymSpec(env_id=env_id, wrappers=[timed], reuse_env=True, vectorize=True)
            with evowalk.stream(task, seed=0) as search:
                next(search)
                log.unlink()
                start = time.perf_counter()
                list(islice(search, generations))
                seconds = time.perf_counter() - start
            yield [env_id, f"{np.loadtxt(log).sum() / seconds:.1%}"]


TABLES = {
    steps: [
        "ns a step",
        "Own batch",
        "evowalk",
        "gymnax",
        "Ratio",
        "evowalk's best",
        "gymnax's best",
        "Ratio",
    ],
    searches: ["Default search", "Goal", "Solved", "Unseen", "Evaluations", "Median seconds", "Most seconds"],
    share: ["Environment", "Time inside it"],
}

if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for table, header in TABLES.items():
        if table.__name__ in (sys.argv[1:] or ["steps", "searches", "share"]):
            print_table(header, table())
