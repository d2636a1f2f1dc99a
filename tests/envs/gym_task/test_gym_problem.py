import subprocess
import sys
from contextlib import closing

import gymnasium as gym
import numpy as np
import psutil
import pytest
from gym_episodes import play

import evowalk
from evowalk.core.errors import CancelledError, InputError, TaskError
from evowalk.core.execution.workers import Workers
from evowalk.envs.gym_task.env_factory import FALLBACK_EPISODE_STEPS
from evowalk.envs.gym_task.rollouts import episode_seeds
from evowalk.envs.gym_task.spec import GymSpec
from evowalk.searches.spec_file import read_toml


def scores(spec, workers, count=1, seeds=None):
    with closing(spec.problem(workers)) as problem:
        return problem.evaluate(problem.uniform(np.random.default_rng(0), count), seeds)["fitness"]


def odd(habit, **fields):
    return GymSpec(**{"env_id": f"odd_envs:{habit}-v0", "episodes": 1, "max_episode_steps": 5, **fields})


@pytest.mark.parametrize(("env_id", "policy"), [("Pendulum-v1", "ctrnn"), ("CartPole-v1", "mlp")])
def test_fitness_in_lockstep_is_the_mean_return_of_the_policy_alone(env_id, policy):
    spec = GymSpec(env_id=env_id, policy=policy, episodes=2, compiled=False, max_episode_steps=70)
    seeds, env = np.array([5, 2**63 - 1, 5, 0, 1]), spec.make_env()
    with closing(spec.problem(Workers(1))) as problem:
        genomes = problem.uniform(np.random.default_rng(0), 5)
        together, alone = problem.evaluate(genomes, seeds), problem.evaluate(genomes[3:4], seeds[3:4])
    assert all(np.array_equal(together[name][3:4], alone[name]) for name in together)
    for genome, seed, fitness in zip(genomes, seeds, together["fitness"], strict=True):
        policy = spec.make_policy(genome)
        assert fitness == np.mean([play(env, policy, each) for each in episode_seeds(int(seed), 2)])


def test_keywords_and_wrappers_reach_the_environment_from_a_file(tmp_path):
    (file := tmp_path / "search.toml").write_text(
        """[Task]
        Kind = "gym"
        env_id = "odd_envs:Endless-v0"
        max_episode_steps = 5
        Env-Kwargs = {Reward = 7}
        wrappers = ["TimeAwareObservation", {Name = "ClipReward", kwargs = {max_reward = 6}}]"""
    )
    result = evowalk.search(evowalk.SearchSpec.parse(read_toml(file)), max_generations=0, threads=1)
    loaded = evowalk.Result.load(result.save(tmp_path / "result.json"))
    assert loaded == result
    assert (result.best_fitness, result.measures["compiled"], evowalk.replay(loaded).fitness) == (30, 0, 30)
    assert result.spec.task.make_policy(result.best_genome).weights["input_weights"].shape == (2, 8)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"env_kwargs": {"f": len}}, "^env_kwargs: .*cannot be stored"),
        ({"env_kwargs": {"x": np.inf}}, "^env_kwargs: .*finite numbers"),
        ({"env_kwargs": {"render_mode": "human"}}, "^env_kwargs.render_mode: leave this out"),
        ({"env_kwargs": {"sutton_barto": True}}, "^env_kwargs: .*did you mean 'sutton_barto_reward'"),
        ({"wrappers": [lambda env: env]}, "^wrappers.0.name: it must be found by name"),
        ({"wrappers": [gym.wrappers.ClipAction(gym.make("Pendulum-v1")).action]}, "found by name"),
        ({"wrappers": ["ClipActions"]}, "did you mean 'ClipAction'"),
        ({"wrappers": ["odd_envs:Nothing"]}, "cannot find 'odd_envs:Nothing'"),
    ],
)
def test_keywords_and_wrappers_that_cannot_be_used_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        GymSpec(**fields).make_env()


def test_episodes_run_in_other_processes_which_end_with_the_problem():
    process_ids = set(scores(odd("NamesProcess", max_episode_steps=1), Workers(2), 4))
    assert len(process_ids) == 2
    assert not any(psutil.pid_exists(int(process_id)) for process_id in process_ids)


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("Raises", r"Raises-v0 raised RuntimeError: the motor burnt out \(odd_envs.py, line \d+\)"),
        ("Exits", "exit status 3"),
        ("Hangs", "did not answer for 1 s"),
        ("HangsAtStart", "did not answer for 1 s"),
    ],
)
def test_a_failing_environment_is_a_task_error_and_leaves_no_process(habit, message):
    before = set(psutil.Process().children())
    with pytest.raises(TaskError, match=message):
        scores(odd(habit, timeout_seconds=1), Workers(1))
    assert set(psutil.Process().children()) <= before


def test_an_episode_may_outlast_the_timeout_while_it_moves():
    assert scores(odd("Slow", timeout_seconds=1), Workers(1)) == [5]


def test_a_search_can_be_cancelled_while_its_environment_hangs():
    calls = iter(range(100))

    def pause():
        if next(calls) == 10:
            raise CancelledError

    with pytest.raises(CancelledError):
        scores(odd("Hangs"), Workers(1, pause))


def test_prints_go_to_standard_error(capfd):
    assert scores(odd("Prints"), Workers(1)) == [5]
    printed = capfd.readouterr()
    assert (printed.out, set(printed.err.split())) == ("", {"step"})


def test_an_endless_episode_is_cut_off():
    assert scores(odd("Endless", max_episode_steps=None), Workers(1)) == [FALLBACK_EPISODE_STEPS]


@pytest.mark.parametrize(
    ("env_id", "remedy"),
    [("cartpole-v1", "did you mean 'CartPole-v1'"), ("no_such_module:A-v0", "is it installed")],
)
def test_an_unknown_id_passes_validation_and_is_explained_on_use(env_id, remedy):
    spec = GymSpec.parse({"env_id": env_id})
    with pytest.raises(InputError, match=remedy):
        spec.problem(Workers(1))


def test_a_genome_is_described_only_where_its_environment_exists():
    assert np.shape(GymSpec(policy="linear").describe(np.zeros(10))["output_weights"]) == (4, 2)
    assert GymSpec(env_id="OnlyOnTheServer-v0").describe(np.zeros(10)) == {}


SCRIPT = """
import gymnasium as gym, numpy as np, evowalk

class Mine(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 0, 7.0, True, False, {}

class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

around = lambda: Doubled(gym.make("ByName-v0"))
for env_id, entry_point in [("ByName-v0", "__main__:Mine"), ("Around-v0", around)]:
    gym.register(env_id, entry_point=entry_point)
    print(evowalk.evaluate(np.zeros((1, 6)), task={"kind": "gym", "env_id": env_id, "policy": "linear"}))
print(evowalk.evaluate(np.zeros((1, 6)), evowalk.GymSpec(env_id=env_id, policy="linear", wrappers=[Doubled])))
"""


def test_a_script_without_a_main_guard_can_define_the_environment(tmp_path):
    (tmp_path / "mine.py").write_text(SCRIPT)
    run = subprocess.run([sys.executable, "mine.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("[7.]\n[14.]\n[28.]\n", "")
