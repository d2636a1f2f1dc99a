"""A fitness depends on its genome and seed alone, and is what the genome earns in `make_env()`."""

import random
from contextlib import closing
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gym_episodes import play
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import WrapperSpec

from evowalk import GymSpec, TaskError
from evowalk.core.execution.workers import Workers
from evowalk.core.global_generators import global_generators, seeded_global_generators
from evowalk.envs.gym_task.env_factory import EnvFactory
from evowalk.envs.gym_task.rollouts import episode_seeds

NORMALIZE = WrapperSpec("NormalizeObservation", "gymnasium.wrappers:NormalizeObservation", {})
NOVELTY = {"name": "odd_envs:Novelty", "kwargs": {"steps": []}}


def odd(habit, **fields):
    return GymSpec(env_id=f"odd_envs:{habit}-v0", max_episode_steps=45, **fields)


def register_anew(monkeypatch, **changes):
    monkeypatch.setitem(gym.registry, "CartPole-v1", replace(gym.spec("CartPole-v1"), **changes))


def evaluate(task, count=4):
    with closing(task.problem(Workers(1))) as problem:
        genomes = problem.hint(np.random.default_rng(0), count)
        return genomes, problem.evaluate(genomes, np.arange(count))["fitness"].tolist()


def assert_earned_in_one_env(task):
    genomes, fitness = evaluate(task)
    with task.make_env() as env:
        for row in reversed(range(len(genomes))):
            policy = task.make_policy(genomes[row])
            returns = [play(env, policy, seed) for seed in episode_seeds(row, task.episodes)]
            assert fitness[row] == np.mean(returns)


@pytest.mark.parametrize("habit", ["Careless", "SharesState", "DrawsWhenMade", "IgnoresSeed"])
def test_each_episode_is_its_replay_whatever_the_environment_keeps_or_draws_from(habit, caplog):
    task = odd(habit, episodes=2)
    genomes, fitness = evaluate(task)
    before = global_generators()
    for row, genome in enumerate(genomes):
        assert fitness[row] == pytest.approx(
            np.mean([task.replay(genome, seed).fitness for seed in episode_seeds(row, 2)]), rel=1e-12
        )
    assert len(set(fitness)) == 4
    assert global_generators() == before
    assert ("keeps state across reset" in caplog.text) == (habit == "Careless")
    assert "cannot be repeated" not in caplog.text


def test_stateful_wrappers_give_the_reported_fitness_in_the_documented_loop(caplog):
    assert_earned_in_one_env(
        GymSpec(wrappers=["NormalizeObservation", "NormalizeReward", NOVELTY], episodes=2)
    )
    assert "keeps state across reset" in caplog.text


@pytest.mark.parametrize(
    "changes", [{"entry_point": "odd_envs:WornPole"}, {"additional_wrappers": (NORMALIZE,)}]
)
def test_so_does_a_tested_id_that_is_registered_anew(monkeypatch, changes):
    register_anew(monkeypatch, **changes)
    assert_earned_in_one_env(GymSpec(episodes=2))


def test_short_cuts_go_by_class_and_not_by_id(monkeypatch):
    def short_cuts(**fields):
        factory = EnvFactory.of(GymSpec(**fields))
        return factory.is_reusable, factory.is_vectorizable

    assert short_cuts(wrappers=[gym.wrappers.FlattenObservation]) == (True, True)
    assert short_cuts(wrappers=[gym.wrappers.vector.FlattenObservation]) == (False, False)
    assert short_cuts(env_id="FrozenLake-v1") == (True, True)
    assert short_cuts(env_id="FrozenLake-v1", env_kwargs={"map_name": None}) == (False, False)
    register_anew(monkeypatch, entry_point=CartPoleEnv)
    assert short_cuts() == (True, True)
    register_anew(monkeypatch, entry_point=lambda: CartPoleEnv())
    assert short_cuts() == (False, False)


def test_resets_without_a_seed_follow_from_the_last_seed():
    def rewards():
        env = odd("IgnoresSeed").make_env()
        return [(env.reset(seed=seed), env.step(0)[1])[1] for seed in (7, None, None)]

    assert rewards() == rewards()
    assert len(set(rewards())) == 3


@pytest.mark.parametrize(
    ("task", "remedy"),
    [
        (odd("DrawsFromModule"), "not in a class or a module"),
        (odd("Careless", reuse_env=True), "leave out task.reuse_env"),
        (odd("SharesState", vectorize=True), "leave out task.vectorize"),
    ],
)
def test_an_episode_that_depends_on_others_is_refused(task, remedy):
    with pytest.raises(TaskError, match=remedy):
        evaluate(task)


def test_unseeded_noise_is_reported_once_and_the_search_goes_on(caplog):
    assert len(set(evaluate(odd("Unseeded"))[1])) == 4
    assert caplog.text.count("cannot be repeated") == 1


def test_true_promises_change_no_fitness():
    task = odd("IgnoresSeed").replace(env_id="odd_envs:Gauge-v0", episodes=2)
    assert evaluate(task.replace(reuse_env=True, vectorize=True))[1] == evaluate(task)[1]


def test_a_promise_of_reuse_keeps_the_copy():
    for reuse_env in (False, True):
        with odd("Endless", reuse_env=reuse_env).make_env() as env:
            first = env.unwrapped
            env.reset()
            env.reset()
            assert (env.unwrapped is first) == reuse_env


def test_the_global_generators_are_seeded_only_within_the_block():
    before = global_generators()
    with seeded_global_generators(3):
        assert random.random() == random.Random(3).random()
    assert global_generators() == before
