"""`OscillationTarget-v0` and its vector form."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from vector_parity import assert_equals_sync

import evowalk
from evowalk.envs.oscillator.network import OscillatorPolicy

ID = "OscillationTarget-v0"
TARGETS = [
    {},
    {"target": [-3, 0, 12.5], "steps": 7},
    {"target": {"kind": "sine", "period": 7.5, "phase": 0.3}},
    {"target": [[0, 5, 1], [2, -5, 1], [9, 0, 1], [3, 3, 1]], "steps": 9},
]


@pytest.mark.parametrize("fields", TARGETS)
def test_gymnasiums_checker_passes(fields):
    check_env(gym.make(ID, **fields).unwrapped, skip_render_check=True)


@pytest.mark.parametrize("neurons", [2, 6])
@pytest.mark.parametrize("fields", TARGETS)
def test_a_network_stepping_through_it_earns_the_kernels_fitness(fields, neurons):
    spec, env = evowalk.OscillatorSpec(neurons=neurons, **fields), gym.make(ID, **fields)
    genome = np.random.default_rng(0).uniform(-4, 4, spec.genes)
    policy = OscillatorPolicy(genome, spec)
    for _ in range(2):
        (observation, _), rewards, truncated = env.reset(), [], False
        policy.reset()
        while not truncated:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            rewards.append(reward)
            assert not terminated
        fitness = np.exp(-np.sqrt(-np.mean(rewards)))
        assert fitness == pytest.approx(evowalk.evaluate([genome], spec)[0], abs=1e-14)


def test_the_observation_is_enough_to_follow_the_target_even_past_the_end():
    env = gym.make(ID, target={"kind": "sine", "period": 7.5, "low": -30, "high": 50})
    observation, _ = env.reset()
    for time in range(40):
        action = 0.5 + 0.4 * observation[1:2]
        observation, reward, _, _, info = env.step(action)
        assert observation[0] == action[0]
        assert reward == pytest.approx(0, abs=1e-12)
        assert info["target"] == pytest.approx(10 + 40 * np.sin(2 * np.pi * time / 7.5))
        assert info["output"] == pytest.approx(info["target"], abs=1e-4)


def test_extreme_actions_are_clipped_and_nonsense_is_refused():
    env = gym.make(ID)
    env.reset()
    assert [env.step([action])[1] for action in (1e300, -5, 0.5)] == [-1, -1, -0.25]
    for action in ([np.nan], [0, 1], "up"):
        with pytest.raises(evowalk.InputError, match="action"):
            env.step(action)
    assert env.step([7])[0] in env.observation_space


def test_a_copy_goes_on_from_the_same_step():
    env = gym.make(ID).unwrapped
    env.reset()
    for _ in range(3):
        env.step([0.0])
    assert copy.deepcopy(env).step([0.0])[1] == pickle.loads(pickle.dumps(env)).step([0.0])[1] == -1


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("fields", TARGETS)
def test_the_vector_form_equals_gymnasiums_own(fields, mode):
    assert_equals_sync(ID, mode, **fields)


def test_both_forms_draw_the_same_pictures():
    pytest.importorskip("pygame")
    envs, env = gym.make_vec(ID, 2, render_mode="rgb_array"), gym.make(ID, render_mode="rgb_array")
    envs.reset()
    env.reset()
    for _ in range(3):
        envs.step([[0.9], [0.2]])
        env.step([0.2])
    first, second = envs.render()
    assert np.array_equal(second, env.render())
    assert not np.array_equal(first, second)
