"""Each model against the installed Gymnasium. tests/slow/check_gym.py compiles the rest of them."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from counterparts import assert_same_episodes, model_and_env

import evowalk
from evowalk.envs.classic.catalogue import CATALOGUE
from evowalk.envs.classic.seeding import first_uniforms
from evowalk.envs.gym_task.rollouts import episode_seeds
from evowalk.envs.models.state import State, lay_out

CASES = [
    *((env_id, {}) for env_id in CATALOGUE if not CATALOGUE[env_id].model.startswith(("walker", "osc"))),
    ("CartPole-v1", {"sutton_barto_reward": True}),
    ("Pendulum-v1", {"g": 3}),
    ("MountainCar-v0", {"goal_velocity": 0.04}),
    ("MountainCarContinuous-v0", {"goal_velocity": 0.04}),
]


@pytest.mark.parametrize(("env_id", "kwargs"), CASES)
def test_each_start_and_each_step_is_gymnasiums(env_id, kwargs):
    model, env = model_and_env(evowalk.GymSpec(env_id=env_id, env_kwargs=kwargs))
    names = model.state if isinstance(model.state, dict) else dict.fromkeys(model.state, ())
    places = lay_out({name: shape if shape == () else (shape,) for name, shape in names.items()})
    rows, space, endings = np.zeros(max(each.stop for each in places.values())), env.action_space, 0
    s = State(places, rows)
    space.seed(0)
    for seed in range(3):
        observation, _ = env.reset(seed=seed)
        size, start = (
            len(env.unwrapped.state),
            model.initial_states(np.random.default_rng(seed).random((1, 4)))[0],
        )
        rows[:] = np.pad(start, (0, len(rows) - len(start)))
        model.reset(s)
        assert np.array_equal(rows[:size], env.unwrapped.state)
        for _ in range(150):
            assert model.observe(s) == pytest.approx(observation, abs=2e-6)
            # Pushing along with the motion reaches the walls, the speed limits and the goal.
            push = np.sign(observation[-1]) or 1
            action = np.float32([push * 0.9]) if space.shape else int(push > 0) * (space.n - 1)
            action = space.sample() if seed == 0 else action
            outcome = model.step(s, tuple(action.astype(float)) if space.shape else action)
            observation, reward, terminated, _, _ = env.step(action)
            ours = outcome if isinstance(outcome, tuple) else (outcome, False)
            assert (ours[0], ours[1]) == (pytest.approx(reward, abs=1e-6), terminated)
            assert rows[:size] == pytest.approx(np.array(env.unwrapped.state), abs=2e-6)
            rows[:size], endings = env.unwrapped.state, endings + terminated
            if terminated:
                break
    assert endings or env_id == "Pendulum-v1" or "goal_velocity" in kwargs


def test_seeds_give_the_draws_that_numpy_gives():
    seeds = np.array([0, 1, 2**32, 2**63 - 1, *np.random.default_rng(0).integers(2**48, size=50)])
    expected = [
        [np.random.default_rng(each).random(4) for each in episode_seeds(int(seed), 6)] for seed in seeds
    ]
    assert np.array_equal(first_uniforms(seeds, 6, 4), expected)


def test_the_kernel_plays_gymnasiums_episodes():
    task = evowalk.GymSpec(episodes=2)
    assert_same_episodes(task, np.random.default_rng(0).uniform(-0.6, 0.6, (20, task.genes)))


@pytest.mark.parametrize("env_id", [*CATALOGUE, "evowalk:SingleLegWalker-v0"])
def test_the_installed_registration_is_the_one_that_is_modelled(env_id):
    task = evowalk.GymSpec(env_id=env_id)
    assert task.compiled_model
    assert not task.needs.processes


@pytest.mark.parametrize(
    "fields",
    [
        {"compiled": False},
        {"wrappers": ["TimeAwareObservation"]},
        {"env_kwargs": {"gravity": 3}},
        {"env_id": "odd_envs:CartPole-v1"},
        {"env_id": "SingleLegWalker-v0", "env_kwargs": {"motors": 2}},
        {"policy": "ctrnn", "neurons": 500, "max_episode_steps": 10**6},
    ],
)
def test_anything_else_runs_in_gymnasium(fields):
    task = evowalk.GymSpec(**fields)
    assert task.compiled_model is None
    assert task.needs.processes


@pytest.mark.parametrize(
    "changes",
    [{"entry_point": "odd_envs:Odd"}, {"max_episode_steps": 7}, {"kwargs": {"sutton_barto_reward": True}}],
)
def test_an_id_that_is_registered_anew_is_not_compiled(monkeypatch, changes):
    monkeypatch.setitem(gym.registry, "CartPole-v1", replace(gym.spec("CartPole-v1"), **changes))
    assert evowalk.GymSpec().compiled_model is None


@pytest.mark.parametrize(
    ("env_id", "kwargs"), [("Pendulum-v1", {"g": "x"}), ("SingleLegWalker-v0", {"dt": -1})]
)
def test_a_bad_keyword_is_refused(env_id, kwargs):
    with pytest.raises(evowalk.InputError, match=r"^env_kwargs"):
        evowalk.search(evowalk.GymSpec(env_id=env_id, env_kwargs=kwargs))
