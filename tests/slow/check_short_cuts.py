"""Proves each entry of `tested_classes.py` on whole episodes. `make test-slow` installs MuJoCo for it."""

from functools import partial
from itertools import zip_longest
from pkgutil import resolve_name

import gymnasium as gym
import numpy as np
import pytest

import evowalk
from evowalk.core.global_generators import global_generators
from evowalk.envs.gym_task.tested_classes import (
    RETURN_PRESERVING_WRAPPERS,
    REUSABLE,
    VECTORIZABLE,
    class_path,
)

SEEDS = [0, 1, 2, 3_141_592_653, 1_000_003, 5]
# Tried beside every registration of the class. They switch on state or randomness.
KEYWORDS = {
    "WalkerEnv": {"random_start_angle": True, "effort_cost": 0.1},
    "LunarLander": {"enable_wind": True},
    "BlackjackEnv": {"natural": True, "sab": False},
    "FrozenLakeEnv": {"desc": ["SFF", "FHF", "FFG"], "map_name": None, "is_slippery": False},
    "TaxiEnv": {"is_rainy": True, "fickle_passenger": True},
    "AntEnv": {"terminate_when_unhealthy": False},
    "HopperEnv": {"terminate_when_unhealthy": False},
}
WRAPPER_KEYWORDS = {
    "ClipReward": {"min_reward": -5},
    "FrameStackObservation": {"stack_size": 3},
    "RescaleAction": {"min_action": np.float32(-1), "max_action": np.float32(1)},
    "RescaleObservation": {"min_obs": np.float32(-1), "max_obs": np.float32(1)},
}


@pytest.fixture(autouse=True)
def in_a_temporary_folder(tmp_path, monkeypatch):
    """MuJoCo writes a log where it runs."""
    monkeypatch.chdir(tmp_path)


def makers(path):
    """Return a function that makes a copy, for each way in which the class is tried."""
    if ".mujoco." in path:
        pytest.importorskip("mujoco")
    cls = resolve_name(path)
    assert class_path(cls) == path
    if issubclass(cls, gym.Wrapper):
        return [lambda: cls(gym.make("Pendulum-v1"), **WRAPPER_KEYWORDS.get(cls.__name__, {}))]
    ids = [name for name, spec in gym.registry.items() if spec.entry_point == path]
    make = partial(gym.make, max_episode_steps=400, disable_env_checker=True)
    return [*(partial(make, name) for name in ids), partial(make, ids[-1], **KEYWORDS.get(cls.__name__, {}))]


def episode(env, seed):
    """Yield all that a search reads of an episode of random actions."""
    env.action_space.seed(seed)
    observation, outcome = env.reset(seed=seed)[0], [0.0, False, False]
    while True:
        yield np.asarray(gym.spaces.flatten(env.observation_space, observation)).tobytes(), *outcome
        if any(outcome[1:]):
            return
        observation, *outcome, _ = env.step(env.action_space.sample())


def on_new_copies(make):
    return [list(episode(make(), seed)) for seed in SEEDS]


def on_one_copy(make):
    env = make()
    return [list(episode(env, seed)) for seed in SEEDS]


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("path", sorted(VECTORIZABLE))
def test_short_cuts_change_no_episode(path):
    for make in makers(path):
        make()  # An import may draw.
        before, alone = global_generators(), on_new_copies(make)
        in_turn = zip_longest(*(episode(make(), seed) for seed in SEEDS))
        assert [list(filter(None, steps)) for steps in zip(*in_turn, strict=True)] == alone
        assert global_generators() == before
        if path in REUSABLE:
            assert on_one_copy(make) == alone


def test_the_comparison_finds_the_state_that_bipedal_walker_keeps():
    make = partial(gym.make, "BipedalWalker-v3", max_episode_steps=400)
    assert on_one_copy(make) != on_new_copies(make)


@pytest.mark.parametrize("path", sorted(RETURN_PRESERVING_WRAPPERS))
def test_a_wrapper_leaves_rewards_and_endings_alone(path):
    (make,) = makers(path)
    wrapped, bare, still = make(), gym.make("Pendulum-v1"), np.zeros(1, np.float32)
    wrapped.reset(seed=0)
    bare.reset(seed=0)
    assert [wrapped.step(still)[1:4] for _ in range(200)] == [bare.step(still)[1:4] for _ in range(200)]


def test_bipedal_walker_scores_alike_in_any_order_and_on_any_number_of_processes():
    task = evowalk.GymSpec(env_id="BipedalWalker-v3", max_episode_steps=200, normalize=False)
    genomes = np.random.default_rng(1).uniform(-0.5, 0.5, (24, task.genes))
    backward = evowalk.evaluate(genomes[::-1], task, threads=2)[::-1]
    assert np.array_equal(evowalk.evaluate(genomes, task, threads=1), backward)
