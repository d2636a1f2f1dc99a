import copy
import json
import pickle
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st
from vector_parity import assert_equals_sync

import evowalk
from evowalk.envs.walker.circuit import Circuit
from evowalk.envs.walker.replay import WalkerReplay
from evowalk.envs.walker.spec import BodySpec

ID = "SingleLegWalker-v0"
DATA = Path(__file__).parent / "data"


@pytest.mark.parametrize("rules", ["classic", "one_way"])
def test_it_passes_gymnasium_s_checker(rules):
    check_env(gym.make(ID, rules=rules).unwrapped, skip_render_check=True)


def test_it_follows_the_reference_trajectory_through_both_kinds_of_fall():
    env = gym.make(ID)
    env.reset()
    total = 0
    for row in np.loadtxt(DATA / "trajectory.csv", delimiter=",", skiprows=1):
        _, reward, terminated, _, info = env.step(2 * row[:3] - 1)
        total += reward
        state = [info[name] for name in ("x", "velocity", "angle", "omega", "fallen")]
        np.testing.assert_allclose([total, *state], [row[3], *row[3:]], rtol=0, atol=1e-8)
        assert not terminated


def test_a_policy_and_a_rollout_go_the_reference_distance():
    cases = [json.loads(line) for line in (DATA / "circuits.jsonl").read_text().splitlines()]
    best_of_each_task = {json.dumps(case["task"]): case for case in sorted(cases, key=lambda c: c["fitness"])}
    for case in best_of_each_task.values():
        task = evowalk.WalkerSpec(**case["task"])
        env = gym.make(ID, **task.model_dump(include=set(BodySpec.model_fields)))
        policy = evowalk.CTRNNPolicy(case["genome"], task)
        observation, info = env.reset()
        steps, truncated = 0, False
        while not truncated:
            observation, _, _, truncated, info = env.step(policy(observation, info))
            steps += 1
        assert (steps, info["x"]) == (task.steps, pytest.approx(case["distance"], abs=1e-8))
        walk = WalkerReplay(Circuit.from_genome(case["genome"], task), task)
        assert walk.fitness == evowalk.evaluate([case["genome"]], task)[0]


@settings(max_examples=40)
@given(
    st.fixed_dictionaries(
        {
            "rules": st.sampled_from(["classic", "one_way"]),
            "dt": st.floats(0.01, 10),
            "max_angle": st.floats(0.01, 1.5),
            **dict.fromkeys(["leg_length", "max_stretch", "max_speed"], st.floats(0.01, 100)),
            **dict.fromkeys(["max_force", "max_torque", "max_angular_speed"], st.floats(0.01, 10)),
        }
    )
)
def test_extreme_actions_keep_observations_in_their_space(body):
    envs, rng = gym.make_vec(ID, 32, **body), np.random.default_rng(0)
    assert envs.reset()[0] in envs.observation_space
    actions = rng.choice([-1.0, 1.0], (32, 3))
    for _ in range(300):
        actions *= np.where(rng.random((32, 3)) < np.linspace(0, 0.3, 32)[:, None], -1, 1)
        assert envs.step(actions)[0] in envs.observation_space


def test_its_settings_survive_json():
    env = gym.make(ID, rules="one_way", max_force=0.2, steps=5)
    assert gym.make(EnvSpec.from_json(env.spec.to_json())).unwrapped.body == env.unwrapped.body != BodySpec()


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_a_copy_goes_on_from_the_same_state(make):
    env = make(ID).unwrapped
    push = np.broadcast_to([1.0, 1.0, -1.0], env.action_space.shape).copy()
    env.reset()
    env.step(push)
    copies = [pickle.loads(pickle.dumps(env)), *(copy.deepcopy(env) for _ in range(8))]
    x = env.step(push)[4]["x"]
    assert all(each.step(push)[4]["x"] == x > 0.001 for each in copies)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_bad_settings_and_actions_are_refused(make):
    with pytest.raises(evowalk.InputError, match=r"leg_lenght.*did you mean 'leg_length'"):
        make(ID, leg_lenght=3)
    env = make(ID).unwrapped
    env.reset()
    for action in (np.zeros(2), np.full(env.action_space.shape, np.nan)):
        with pytest.raises(evowalk.InputError, match="action"):
            env.step(action)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_environment_equals_gymnasium_s_own(mode):
    assert_equals_sync(ID, mode, dt=2.0, max_force=2.0)


@pytest.mark.parametrize("context", ["spawn", "forkserver"])
def test_subprocess_workers_find_it_by_its_prefixed_id(context):
    envs = gym.vector.AsyncVectorEnv([partial(gym.make, f"evowalk:{ID}")], context=context)
    envs.reset()
    assert envs.step(np.array([[1.0, 1.0, -1.0]]))[1][0] == pytest.approx(0.0005)
    envs.close()
