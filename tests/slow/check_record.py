"""`evowalk.record` on every kind of source, and its command."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from commands import run_command
from seeker import Seeker

import evowalk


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
def test_a_gymnasium_policy(policy):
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
