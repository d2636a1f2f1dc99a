"""What needs little compiling. The rest is in tests/slow/check_models.py."""

import copy
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from own_models import Drift, Swing

import evowalk
from evowalk import parts


def genomes_of(task, count):
    return np.random.default_rng(0).uniform(-1, 1, (count, task.genes))


def test_a_batch_scores_as_each_genome_does_alone_and_uncompiled():
    genomes = genomes_of(Drift(), 150)
    together = evowalk.measure(genomes, Drift(), seed=3)
    assert len(set(together["episode_steps"])) > 10
    plain = evowalk.measure(genomes[::10], Drift(compiled=False), seed=3)
    for name, values in together.items():
        np.testing.assert_allclose(plain[name], values[::10], rtol=1e-9)
    assert [evowalk.evaluate([genome], Drift(), seed=3)[0] for genome in genomes] == list(together["fitness"])
    assert (evowalk.evaluate(genomes, Drift(), seed=4) != together["fitness"]).all()


def test_the_environment_passes_the_checker():
    check_env(gym.make("evowalk/Drift-v0").unwrapped)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_environment_equals_gymnasiums(mode):
    native = gym.make_vec(Drift.env_id, 11, autoreset_mode=mode, steps=9, push=30)
    sync = gym.make_vec(Drift.env_id, 11, "sync", {"autoreset_mode": mode}, steps=9, push=30)
    assert not isinstance(native, gym.vector.SyncVectorEnv)
    assert data_equivalence(native.reset(seed=5), sync.reset(seed=5), exact=True)
    native.action_space.seed(0)
    endings = np.zeros(2)
    for step in range(60):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), sync.step(actions)
        assert data_equivalence(ours, theirs, exact=True), step
        endings += np.sum(ours[2:4], axis=1)
        mask = ((ours[2] | ours[3]) & (mode == AutoresetMode.DISABLED)) | (np.arange(11) * 5 == step)
        if mask.any():
            seed = step if step % 2 else None
            ours, theirs = (
                env.reset(seed=seed, options={"reset_mask": mask.copy()}) for env in (native, sync)
            )
            assert data_equivalence(ours, theirs, exact=True), step
        if step == 20:
            native = pickle.loads(pickle.dumps(native))
    assert endings.min() > 5


def test_a_policy_earns_its_fitness_in_the_environment():
    task = Swing(compiled=False)
    with pytest.raises(evowalk.InputError, match="own genes"):
        task.make_policy(genomes_of(task, 1)[0])
    task = Drift(compiled=False)
    [genome] = genomes_of(task, 1)
    env, policy, total = gym.make(Drift.env_id), task.make_policy(genome), 0
    for seed in (8, None):
        policy.reset()
        observation, is_over = env.reset(seed=seed)[0], False
        while not is_over:
            observation, reward, terminated, truncated, _ = env.step(policy(observation))
            total, is_over = total + reward, terminated or truncated
    assert total / 2 == pytest.approx(evowalk.evaluate([genome], task, seed=8)[0])


def test_an_environment_is_copied_limited_and_refuses_a_wrong_action():
    env = gym.make(Drift.env_id, max_episode_steps=2).unwrapped
    env.reset(seed=0)
    env.state.x = 0.25
    twin = copy.copy(env)
    assert data_equivalence(env.step(1), twin.step(1), exact=True)
    assert env.step(1)[3]
    with pytest.raises(evowalk.InputError, match="action: give one of Discrete"):
        env.step(2)


def test_constants_are_fields_that_keep_their_limits():
    class Fine(Swing):
        dt, mass = 0.01, 2.0

    assert (Fine(mass=3).mass, Fine().min_time_constant, Swing().min_time_constant) == (3, 0.05, 0.5)
    assert [Fine().gene(index).name for index in (0, 1, 6)] == [
        "length",
        "time_constants[0]",
        "weights[0, 1]",
    ]
    with pytest.raises(evowalk.InputError, match="steps: give at least 1, not 0"):
        Fine(steps=0)
    with pytest.raises(evowalk.InputError, match=r"max_bias: .*only a CTRNN"):
        evowalk.search(Drift(max_bias=3))
    with pytest.raises(evowalk.InputError, match=r"dt: .*unstable"):
        evowalk.search(Swing(dt=1))


def test_the_hint_is_centre_crossing():
    task = Swing(max_weight=8)
    genes = task.describe(task.problem(None).hint(np.random.default_rng(0), 1)[0])
    np.testing.assert_allclose(genes["biases"], -np.sum(genes["weights"], axis=0) / 2)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda self, s, action: s.y, r"test_models.py, line \d+, .*s\.y.*the state has no 'y'"),
        (lambda self, s, action: s.w[3], r"IndexError at test_models.py, line \d+, .*s\.w\[3\]"),
        (lambda self, s, action: None, "`step` .* must return the reward"),
        (lambda self, s, action: np.random.rand(), "draw from `s.rng`"),  # noqa: NPY002
        (lambda self, s, action: setattr(self, "dt", 1), "changes a constant"),
    ],
)
def test_a_mistake_is_one_line(step, message):
    body = {"state": {"w": 3}, "actions": Box(0, 1), "observe": lambda self, s: s.w, "step": step}
    wrong = type(evowalk.Model)("Wrong", (evowalk.Model,), body | {"__module__": __name__})
    with pytest.raises(evowalk.TaskError, match=message) as caught:
        evowalk.search(wrong())
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["sin", "cos", "exp", "tanh", "sqrt", "log"])
def test_a_part_works_in_plain_python(name):
    for x in np.random.default_rng(0).uniform(0, 20, 50):
        assert getattr(parts, name)(x) == pytest.approx(getattr(math, name)(x), rel=1e-12, abs=1e-14)


@pytest.mark.parametrize("fields", [{}, {"lesions": [1]}, {"controller": "ctrnn"}])
def test_a_replay_has_the_measures_of_an_evaluation(fields):
    task = Drift(episodes=1, **fields)
    (genome,) = genomes_of(task, 1)
    distance = evowalk.measure([genome], task)["distance"].item()
    assert task.replay(genome, 0).measures()["distance"] == distance > 0
