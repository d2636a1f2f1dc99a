"""Holds a compiled model to the installed environment that it stands for."""

from pkgutil import resolve_name

import numpy as np
import pytest
from gym_episodes import play

import evowalk
from evowalk.core.arrays import OBSERVATION_SUMS
from evowalk.core.execution.workers import Workers
from evowalk.envs.gym_task.rollouts import episode_seeds


def model_and_env(task):
    env = task.make_env()
    return resolve_name(task.compiled_model).from_env(env.unwrapped), env


def assert_same_episodes(task, genomes):
    """The kernel's returns, lengths and sums of observations are those of the policy in the environment."""
    problem, env, seeds = task.problem(Workers(1)), task.make_env(), np.arange(len(genomes))
    scores = problem.evaluate(genomes, seeds)
    assert evowalk.measure(genomes[:1], task)["compiled"] == [1]
    for genome, seed, fitness, sums in zip(
        genomes, seeds, scores["fitness"], scores[OBSERVATION_SUMS], strict=True
    ):
        policy, seen = task.make_policy(genome), []

        def watched(observation, policy=policy, seen=seen):
            seen.append(observation.astype(float))
            return policy(observation)

        watched.reset = policy.reset
        returns = [play(env, watched, each) for each in episode_seeds(int(seed), task.episodes)]
        assert fitness == pytest.approx(np.mean(returns), rel=1e-4, abs=1e-4)
        assert sums[0] == len(seen)
        expected = [*np.sum(seen, axis=0), *np.square(seen).sum(axis=0)]
        assert sums[1:] == pytest.approx(expected, rel=1e-3, abs=1e-2)
