"""`evowalk.record` on every kind of source, and its command."""

import json
from itertools import product

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from commands import run_command
from gymnasium.spaces import Box
from seeker import GENOME, TRIALS, Seeker, Shaky, assert_is_episode, plain_episode, record

import evowalk
from evowalk import InputError
from evowalk.analysis.record_file import save_record


def winner(task):
    return evowalk.search(task, {"kind": "random", "population_size": 20}, max_generations=0, seed=0)


def test_a_walker_and_its_circuit():
    result = winner({"kind": "walker", "steps": 300})
    over = {"max_force": [0.03, 0.05], "lesions": [[], [2]]}
    data = evowalk.record(result, over)
    assert data["fitness"].sel(max_force=0.05, lesions="[]") == pytest.approx(result.best_fitness)
    walk = evowalk.replay(result, max_force=0.03, lesions=[2])
    np.testing.assert_allclose(data["x"].sel(max_force=0.03, lesions="[2]"), walk.table()["x"], atol=1e-9)
    of_circuit = evowalk.record(
        evowalk.Circuit.from_genome(result.best_genome, result.spec.task), over, steps=300
    )
    for name in ("x", "fitness", "effort"):
        xr.testing.assert_allclose(of_circuit[name], data[name], atol=1e-9)


@pytest.mark.parametrize("policy", ["linear", "mlp", "ctrnn"])
def test_a_gymnasium_policy(policy, tmp_path):
    task = evowalk.GymSpec(env_id="CartPole-v1", policy=policy, episodes=1, max_episode_steps=60)
    result = winner(task)
    data = evowalk.record(result, {"seed": range(4)})
    act, env = task.make_policy(result.best_genome), gym.make("CartPole-v1", max_episode_steps=60)
    seen, ends = [env.reset(seed=int(np.random.SeedSequence(2).generate_state(1)[0]))[0]], [False]
    while not any(ends):
        observation, _, *ends, _ = env.step(act(seen[-1]))
        seen.append(observation)
    np.testing.assert_allclose(data["observation"].sel(seed=2).dropna("time"), seen)
    np.testing.assert_array_equal(data["fitness"], data["total_reward"].max("time"))
    evowalk.replay(result).save(tmp_path / "policy.json")
    assert json.loads((tmp_path / "policy.json").read_text()) == act.export()
    if policy != "linear":
        later = data.isel(time=slice(1, None))
        outputs = np.tanh(later["neuron_state"] + act.weights["hidden_biases"])
        np.testing.assert_allclose(later["neuron_output"], outputs)


def test_the_winners_of_a_study():
    table = evowalk.study(
        search={"task": Seeker(), "max_evaluations": 50}, grid={"task.neurons": [1, 3]}, replicates=2, seed=0
    )
    data = evowalk.record(table, {"goal": [1.0, 2.0]})
    np.testing.assert_allclose(data["fitness"].sel(goal=2), table["best_fitness"])
    counts = data["neuron_output"].isel(goal=0, time=0).count("neuron")
    np.testing.assert_array_equal(counts, data["task.neurons"])
    assert "winner" not in evowalk.record(table, row=1).dims


def test_the_command(tmp_path, capsys):
    result, source = winner(Seeker()), tmp_path / "result.json"
    result.save(source)
    over = ["--over=goal=1:2:3", "--over=side=left,right", "--over=lesions=[],[1]", "--set=speed=2"]
    assert not run_command("record", source, *over, "--variable=x", "--every=2", "-o", tmp_path / "a.nc")
    grid = {"goal": [1, 1.5, 2], "side": ["left", "right"], "lesions": [[], [1]]}
    wanted = evowalk.record(result, grid, traces=["x"], every=2, speed=2)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "a.nc"), wanted)

    assert not run_command("record", source, "--no-traces", "-o", tmp_path / "a.csv")
    assert pd.read_csv(tmp_path / "a.csv")["fitness"].tolist() == [pytest.approx(result.best_fitness)]
    assert run_command("record", source, "--over=goal", "-o", tmp_path / "a.csv") == 2
    assert "give FIELD=VALUES" in capsys.readouterr().err


def test_a_grid_of_numbers_text_and_lesions():
    over = {"goal": np.linspace(0.5, 4, 9), "lesions": [[], [1], [2]], "patience": [5, 35]}
    data = record(Seeker(), over)
    assert data["fitness"].dims == tuple(over)
    for cell in product(*over.values()):
        fields = dict(zip(over, cell, strict=True))
        found = data.sel(fields | {"lesions": json.dumps(fields["lesions"])})
        assert_is_episode(found, Seeker(lesions=fields["lesions"]).model_copy(update=fields))
        assert found["miss"] == pytest.approx(abs(fields["goal"] - found["x"].dropna("time")[-1]))


def test_noise_follows_the_seed_as_in_an_evaluation():
    task = Shaky(trials=[{}, {}])
    data = record(task, {"noise": [0.0, 0.5], "seed": [3, 4]})
    assert len(np.unique(data["x"].isel(time=0))) == 4
    for noise, seed in product([0.0, 0.5], [3, 4]):
        wanted = evowalk.evaluate([GENOME], task.replace(noise=noise), seed=seed)[0]
        assert data["fitness"].sel(noise=noise, seed=seed) == pytest.approx(wanted, rel=1e-12)
    replay = Shaky(noise=0.5).replay(GENOME, 4)
    found = data["x"].sel(noise=0.5, seed=4, trial=1).dropna("time")
    np.testing.assert_allclose(found, replay.table()["x"], rtol=1e-12)


def test_numbers_that_decide_sizes_and_declarations():
    class Sized(Seeker):
        reach, memory, points = 1.0, 1, 2
        state = property(lambda self: {"x": (), "age": (), "trail": 2, "past": self.memory})
        actions = property(lambda self: Box(0, self.reach, (1,)))

        def observe(self, s):
            return np.linspace(0, self.goal - s.x, self.points).sum()

    over = {"reach": [1.0, 2.0], "memory": [1, 3], "points": [2, 3]}
    data = record(Sized(), over)
    assert data["past"].isel(time=0).count("past_index").sel(reach=1, points=2).values.tolist() == [1, 3]
    for cell in ({"reach": 2.0, "memory": 1, "points": 2}, {"reach": 1.0, "memory": 3, "points": 3}):
        assert data["fitness"].sel(cell) == pytest.approx(evowalk.evaluate([GENOME], Sized(**cell))[0])


def test_a_body_that_reads_its_lesions_gets_each_condition_s_own():
    class Aware(Seeker):
        def fitness(self, s, total):
            return sum(self.lesions)

    class Measured(Seeker):
        def measure(self, s):
            return {"lost": sum(self.lesions)}

    over = {"lesions": [[1], [2], [1, 2]]}
    assert record(Aware(), over, traces=False)["fitness"].values.tolist() == [1, 2, 3]
    assert record(Measured(), over, traces=False)["lost"].values.tolist() == [1, 2, 3]


def test_measures_that_cannot_be_traced_or_that_only_some_episodes_have():
    class Partial(Seeker):
        def measure(self, s):
            return {"far": s.x} if self.goal > 2 else {"near": self.goal}

    class Opaque(Seeker):
        def measure(self, s):
            return {"digits": len(json.dumps(self.goal)), "x": s.x}

    data = record(Partial(), {"goal": [1.0, 1.25, 3.0]}, traces=False)
    np.testing.assert_array_equal(data["near"], [1, 1.25, np.nan])
    assert data["far"].notnull().values.tolist() == [False, False, True]
    data = record(Opaque(), {"goal": [1.0, 1.25]}, traces="x")
    assert data["digits"].values.tolist() == [3, 4]
    assert set(data) == {"fitness", "episode_steps", "digits", "x", "x_measure"}


def test_files_hold_all_that_was_recorded(tmp_path):
    data = record(Seeker(trials=TRIALS), {"lesions": [[], [1]], "sensors_off": [False, True]})
    for name in ("a.nc", "a.csv") * 2:
        save_record(data, tmp_path / name)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "a.nc"), data)
    table = pd.read_csv(tmp_path / "a.csv")
    assert len(table) == (data["episode_steps"] + 1).sum()
    rows = table.query("lesions == '[]' and not sensors_off and side == 'left' and goal == -2")
    wanted = plain_episode(Seeker(side="left", goal=-2))
    np.testing.assert_allclose(rows[["x", "action_1"]], np.column_stack([wanted["x"], wanted["action"]]))

    (tmp_path / "notes.csv").write_text("name,fitness\nmine,1\n")
    with pytest.raises(InputError, match="would be lost"):
        save_record(data, tmp_path / "notes.csv")


def test_what_a_model_works_out_beforehand_is_each_condition_s_own():
    class Prepared(Seeker):
        def model_post_init(self, context):
            self._twice = 2 * self.goal

        def fitness(self, s, total):
            return self._twice

    assert record(Prepared(), {"goal": [1.0, 2.0]}, traces=False)["fitness"].values.tolist() == [2, 4]


def test_a_circuit_file_runs_in_a_model_s_body(tmp_path):
    task = Seeker(sensors=False, trials=TRIALS)
    result = winner(task)
    for name in ("a.ns", "a.py", "a.json"):
        evowalk.replay(result, trial=1).save(tmp_path / name)
    wanted = evowalk.record(result)
    xr.testing.assert_allclose(evowalk.record(tmp_path / "a.ns", task=task), wanted, atol=1e-8)
    again = evowalk.replay(tmp_path / "a.ns", task=task, trial=3)
    assert again.fitness == pytest.approx(wanted["fitness"].sel(trial=3).item())
    with pytest.raises(InputError, match="a circuit in a model"):
        evowalk.record(tmp_path / "a.ns", task="oscillator")
