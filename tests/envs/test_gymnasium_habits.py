"""What users of Gymnasium's own environments expect of ours."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from vector_parity import assert_equals_sync

import evowalk

WALKER, OSCILLATOR = IDS = ["SingleLegWalker-v0", "OscillationTarget-v0"]
MAKERS = {
    "single": gym.make,
    "native": lambda name, **fields: gym.make_vec(name, 2, **fields),
    "sync": lambda name, **fields: gym.make_vec(name, 2, "sync", **fields),
}


def push(env):
    return env.step(np.resize([1.0, 1.0, -1.0], env.action_space.shape))


def length(env, most):
    env.reset()
    return next((step for step in range(1, most + 1) if np.any(push(env)[3])), None)


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize(
    ("name", "fields", "steps"),
    [
        (WALKER, {}, 2200),
        (WALKER, {"steps": 2300}, 2300),
        (WALKER, {"max_episode_steps": 2300}, 2300),
        (WALKER, {"max_episode_steps": 5}, 5),
        (OSCILLATOR, {"target": "sine"}, 24),
        (OSCILLATOR, {"max_episode_steps": 50}, 50),
        (OSCILLATOR, {"max_episode_steps": 50, "steps": 20}, 20),
        (OSCILLATOR, {"max_episode_steps": 20, "steps": 50}, 20),
        (OSCILLATOR, {"max_episode_steps": -1}, None),
        (OSCILLATOR, {"max_episode_steps": 10**12}, None),
    ],
)
def test_an_episode_is_as_long_as_was_asked(maker, name, fields, steps):
    assert length(MAKERS[maker](name, **fields), steps or 100) == steps


def test_the_limit_is_known_to_wrappers_and_to_a_remade_environment():
    assert gym.wrappers.TimeAwareObservation(gym.make(WALKER)).max_timesteps == 2200
    for fields in ({"steps": 30}, {"max_episode_steps": 30}):
        env = gym.make(OSCILLATOR, **fields)
        assert gym.wrappers.TimeAwareObservation(env).max_timesteps == 30
        assert length(gym.make(env.spec), 40) == 30


def test_the_gym_task_keeps_the_episodes_of_our_environments():
    task = evowalk.GymSpec(env_id=f"evowalk:{OSCILLATOR}", policy="linear", episodes=1)
    # An output of 0 misses each 1 of the target.
    assert evowalk.evaluate([np.zeros(4)], task).tolist() == [-6]
    assert task.replace(max_episode_steps=24).replay(np.zeros(4), 0).fitness == -12


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_form_follows_the_limit_as_gymnasiums_own_does(mode):
    assert_equals_sync(OSCILLATOR, mode, steps=None, max_episode_steps=15)


@pytest.mark.parametrize("maker", MAKERS)
@pytest.mark.parametrize("name", IDS)
def test_an_option_that_would_be_ignored_is_refused(maker, name):
    env = MAKERS[maker](name)
    env.reset(options={})
    with pytest.raises(evowalk.InputError, match=r"options\.x: there is no such option"):
        env.reset(options={"x": 5})


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize(
    ("maker", "mode"),
    [("single", None), ("single", "human"), ("single", "rgb_array"), ("native", "rgb_array")],
)
def test_a_copy_made_at_any_moment_goes_on_alike(name, maker, mode):
    if mode:
        pytest.importorskip("Box2D")
    env = MAKERS[maker](name, render_mode=mode)
    for early in (pickle.loads(pickle.dumps(env)), copy.deepcopy(env)):
        assert data_equivalence(early.reset(seed=0), env.reset(seed=0))
    for moment in (env.render if mode else env.reset, env.close):
        push(env)
        moment()
        copies = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env), copy.copy(env.unwrapped)]
        expected = push(env)
        for each in copies:
            assert data_equivalence(push(each), expected, exact=True)
            if mode == "rgb_array":
                assert np.array_equal(each.render(), env.render())
            each.close()
