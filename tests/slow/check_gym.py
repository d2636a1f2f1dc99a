"""Compiles every counterpart, and searches in earnest."""

from contextlib import closing

import numpy as np
import pytest
from counterparts import assert_same_episodes
from gym_episodes import unseen_return

import evowalk
from evowalk.core.arrays import RETURN_CURVE
from evowalk.core.execution.workers import Workers
from evowalk.envs.gym_task.rollouts import episode_seeds

GOALS = {
    "CartPole-v1": 475,
    "Pendulum-v1": -200,
    "Acrobot-v1": -100,
    "MountainCar-v0": -110,
    "MountainCarContinuous-v0": 90,
}
HUGE = 3e38


@pytest.mark.parametrize("env_id", GOALS)
def test_the_default_search_solves_unseen_episodes(env_id):
    result = evowalk.search(evowalk.GymSpec(env_id=env_id), seed=0, threads=1)
    assert unseen_return(result) >= GOALS[env_id]
    # Short, so that the last bits of a chaotic swing have no time to grow.
    task = result.spec.task.replace(episodes=2, max_episode_steps=120)
    assert_same_episodes(task, np.tile(result.best_genome, (3, 1)))


@pytest.mark.parametrize(
    "fields",
    [
        {"policy": "linear"},
        {"policy": "ctrnn", "env_id": "Pendulum-v1", "env_kwargs": {"g": 4}, "max_episode_steps": 50},
        {"env_id": "SingleLegWalker-v0", "max_episode_steps": 300},
        {
            "env_id": "evowalk:SingleLegWalker-v0",
            "env_kwargs": {"steps": 300, "random_start_angle": True, "effort_cost": 0.1, "rules": "one_way"},
        },
        {"env_id": "OscillationTarget-v0"},
        {"env_id": "OscillationTarget-v0", "env_kwargs": {"target": "sine"}, "max_episode_steps": 77},
    ],
)
def test_the_kernel_plays_the_environments_own_episodes(fields):
    task = evowalk.GymSpec(episodes=2, **fields)
    genomes = np.random.default_rng(0).uniform(-0.4, 0.4, (12, task.genes))
    assert_same_episodes(task, genomes[[*range(12), 3]])


@pytest.mark.parametrize(
    "kwargs",
    [
        {"seen": [-HUGE, HUGE], "least": 1e7, "most": 1.1e7},
        {"seen": [0, 1e5], "most": 1e-2},
        {"seen": [0, "inf"], "most": 500},
        {"allowed": [-1e5, 1e5]},
        {"allowed": [-HUGE, HUGE], "low": -300, "high": 300},
        {"allowed": ["-inf", "inf"], "low": 20, "high": 50},
        {"allowed": [1000, "inf"], "low": 1001, "high": 1010},
        {"allowed": ["-inf", 0], "low": -2, "high": 0},
        {"allowed": [0, 5000], "low": 1000, "high": 4000},
    ],
    ids=str,
)
def test_no_bounds_stop_learning(kwargs):
    """The best constant action earns 5.5."""
    task = evowalk.GymSpec(env_id="odd_envs:Gauge-v0", env_kwargs=kwargs)
    assert unseen_return(evowalk.search(task, seed=0, threads=1, target_fitness=8)) > 7.5


@pytest.mark.parametrize("algorithm", ["auto", "ars"])
def test_a_start_at_rest_does_not_stop_learning(algorithm):
    """Standing still earns -20."""
    task = evowalk.GymSpec(env_id="odd_envs:Cart-v0", reuse_env=True)
    assert evowalk.search(task, algorithm, seed=0, threads=1, max_evaluations=1000).best_fitness > -10


@pytest.mark.parametrize("algorithm", ["auto", "ars"])
def test_a_sparse_reward_is_found(algorithm):
    task = evowalk.GymSpec(env_id="FrozenLake-v1", env_kwargs={"is_slippery": False})
    result = evowalk.search(task, algorithm, seed=0, threads=1, target_fitness=1, max_evaluations=5000)
    assert result.best_fitness == 1


def test_an_episode_that_stops_early_is_the_start_of_the_whole_one():
    task = evowalk.GymSpec(env_id="Pendulum-v1", compiled=False, max_episode_steps=600, episodes=2)
    with closing(task.problem(Workers(1))) as problem:
        genomes, seeds = problem.hint(np.random.default_rng(0), 3), np.full(3, 7)
        whole, early = problem.evaluate(genomes, seeds), problem.evaluate_early(genomes, seeds, 0.2)
    wanted = evowalk.evaluate(genomes, task.replace(max_episode_steps=120), seed=7).tolist()
    assert early["fitness"].tolist() == whole[RETURN_CURVE][:, 2].tolist() == wanted
    assert early["environment_steps"].tolist() == [problem.time_limit / 5] * 3 == [240] * 3


def test_a_start_among_thousands_of_genes_is_left():
    def bowl(x):
        return ((x - 1) ** 2).sum(axis=-1)

    settings = {"x0": np.zeros(3000), "sigma": 0.5, "seed": 0, "vectorized": True}
    assert evowalk.minimize(bowl, **settings, max_evaluations=5000).fun < 2500
    assert not evowalk.minimize(bowl, **settings, max_evaluations=50).success


@pytest.mark.parametrize("env_id", ["LunarLander-v3", "BipedalWalker-v3"])
def test_used_copies_of_box2d_give_what_new_ones_do(env_id):
    task = evowalk.GymSpec(env_id=env_id, max_episode_steps=150)
    with closing(task.problem(Workers(1))) as problem:
        genomes = problem.hint(np.random.default_rng(0), 6)
        _, again = (problem.evaluate(genomes, np.arange(6) + first)["fitness"] for first in (6, 0))
    fresh = [task.replay(genome, episode_seeds(seed, 1)[0]).fitness for seed, genome in enumerate(genomes)]
    assert again == pytest.approx(fresh, abs=1e-9)
