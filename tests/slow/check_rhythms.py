"""From a gait to a pattern generator, by every algorithm and interface."""

import json
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from commands import run_command
from counterparts import assert_same_episodes
from gaits import leg, stride
from servers import Server

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.envs.oscillator.network import rollout
from evowalk.optimizers.gauss_newton import descend
from evowalk.v1 import optimizer_service_pb2 as pb

ROOT = Path(__file__).parents[2]
LEG = {"kind": "oscillator", "target": stride(24)}


def fitted(target, algorithm="auto", seed=0, **settings):
    return evowalk.search({"kind": "oscillator", "target": target}, algorithm, seed=seed, **settings)


@pytest.mark.parametrize(
    ("target", "algorithm"),
    [
        ({"kind": "sine", "period": 400}, "auto"),
        (stride(1000)[:, 1], "auto"),
        (stride(12), "auto"),
        *((leg(np.arange(500) / 61.7), algorithm) for algorithm in ("auto", "cea", "rtrl")),
    ],
)
def test_the_default_search_finds_a_rhythm_that_lasts(target, algorithm):
    result = fitted(target, algorithm)
    assert result.long_run_fitness > 0.97 > 0.82 > result.measures["constant_fitness"]
    assert result.measures["period"] == pytest.approx(result.spec.task.target.cycle, rel=1e-4)


def test_every_start_for_sharp_edges_is_far_better_than_a_constant():
    problem = evowalk.OscillatorSpec(target={"kind": "square", "period": 50}).problem(Workers(1))
    assert problem.evaluate(problem.hint(np.random.default_rng(0), 40)).min() > 0.8


def test_a_step_buys_no_small_gain_at_the_cost_of_the_long_run():
    class Brittle(evowalk.Problem):
        lower, upper = np.full(1, -9.0), np.full(1, 9.0)

        def evaluate(self, genomes, seeds=None):
            return -1e-3 * (genomes[:, 0] - 1) ** 2

        def long_run_fitness(self, genomes):
            return self.evaluate(genomes) - (genomes[:, 0] > 0.8)

        def curvature(self, genome, genes):
            return genome - 1, np.eye(1)

    descend(Brittle(), genome := np.zeros(1), np.arange(1), 5, 0)
    assert 0.7 < genome[0] <= 0.8


def test_the_measured_period_is_the_networks_own():
    task = evowalk.OscillatorSpec(target={"kind": "sine", "period": 50})
    genome = task.problem(Workers(1)).hint(np.random.default_rng(0), 1)[0]
    genome.reshape(6, 7)[-2:, -3:] *= 1.1
    levels = rollout(genome, task, 20_000).activities[:, -1] > 0.5
    rises = np.flatnonzero(levels[1:] > levels[:-1])
    periods = evowalk.measure([genome, 0 * genome], task)["period"]
    assert periods[0] == pytest.approx(np.diff(rises).mean(), abs=0.01)
    assert abs(periods[0] - 50) > 0.5
    assert np.isnan(periods[1])


def test_a_stored_genome_keeps_its_time_constants_and_its_start():
    network = evowalk.OscillatorPolicy(
        np.zeros(72), {"kind": "oscillator", "target": stride(50)[:, :2], "initial_output": 1}
    ).export()
    assert network["time_constants"] == [1, 1, *[5] * 6]
    assert network["start"] == pytest.approx([0.5, 0.5, *[0.5 + 0.5 * 0.8**100] * 6], abs=1e-14)


def test_gradient_and_curvature_equal_finite_differences():
    task = evowalk.OscillatorSpec(target=stride(24)[:, :2], steps=40, neurons=3)
    problem, genome = task.problem(Workers(1)), np.random.default_rng(0).uniform(-2, 2, task.genes)

    def errors(genome):
        return (rollout(genome, task).activities[:, :2] - task.target.scaled(40)).ravel()

    slopes = np.array([errors(genome + nudge) - errors(genome - nudge) for nudge in 1e-6 * np.eye(30)]) / 2e-6
    np.testing.assert_allclose(
        problem.gradient(genome[None])[0], slopes @ errors(genome) * 12 / 80, atol=1e-8
    )
    some = np.array([0, 3, 11, 17, 18, 29])
    np.testing.assert_allclose(
        problem.curvature(genome, some)[1], slopes[some] @ slopes[some].T * 12 / 80, atol=1e-8
    )


def test_the_contracts_hold():
    small = {"kind": "oscillator", "target": stride(14)[:, :2], "neurons": 3, "steps": 60}
    evowalk.check_task(LEG)
    for algorithm in ("auto", "rtrl", {"kind": "cea", "gradient_steps": 1}):
        evowalk.check_algorithm(algorithm, [small])


def test_trials_many_joints_and_pruning_work():
    assert evowalk.search(LEG | {"trials": [{}, {"steps": 900}]}, seed=0).best_fitness > 0.98
    many = fitted(np.hstack([leg(np.arange(30) / 30 + shift / 3) for shift in range(3)]), max_generations=2)
    assert many.long_run_fitness > many.history[0].best_fitness > 0.95
    pruned = fitted(
        stride(30)[:, 1], {"kind": "cea", "prune": True, "gradient_steps": 3}, max_evaluations=400
    )
    assert pruned.best_fitness >= 0.95
    assert np.count_nonzero(pruned.best_genome) < 35


def test_the_environment_the_kernel_and_the_export_agree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = ROOT / "examples" / "walk.csv"
    assert not run_command(
        "search",
        "--target",
        path,
        *["--task", "oscillator", "--max-generations", "3", "--seed", "0", "--out", "fit.json"],
    )
    assert not run_command(
        *["replay", "fit.json", "--out", "generator.json", "--out", "fit.png", "--out", "fit.csv"]
    )
    assert not run_command(*["plot", "network", "fit.json"])
    result = evowalk.Result.load("fit.json")
    env, policy = gym.make("OscillationTarget-v0", target=path), evowalk.OscillatorPolicy(result)
    env.reset()
    steps = [env.step(policy()) for _ in range(result.spec.task.length)]
    assert [step[3] for step in steps[-2:]] == [False, True]
    assert np.exp(-np.sqrt(-np.mean([step[1] for step in steps]))) == pytest.approx(result.best_fitness)
    assert json.loads(Path("generator.json").read_text()).items() <= result.to_json()["best_circuit"].items()

    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "rhythms.md").read_text("utf-8"), re.DOTALL)
    (code,), printed = [block for block in blocks if "json.load" in block], []
    exec(code, {"print": printed.append})
    np.testing.assert_allclose(printed, [step[4]["output"] for step in steps[: len(printed)]], atol=1e-8)
    assert len(printed) > 100


def test_the_compiled_model_plays_several_joints():
    task = evowalk.GymSpec(env_id="OscillationTarget-v0", env_kwargs={"target": stride(24), "steps": 50})
    assert_same_episodes(task, np.random.default_rng(0).uniform(-0.4, 0.4, (5, task.genes)))


def test_a_server_finds_the_cycle_in_a_recording_that_is_sent_whole(tmp_path):
    recording = leg(np.arange(400) / 30.5)
    recording[50:55, 0] = np.nan
    joints = [
        {"name": name, "values": values} for name, values in zip("abc", recording.T.tolist(), strict=True)
    ]
    here = fitted({"joints": joints}, max_generations=2)
    search = {"task": {"oscillator": {"target": {"joints": joints}}}, "seed": 0, "max_generations": 2}
    with Server(tmp_path / "data") as server:
        *_, last = server.stub().Run(pb.RunRequest(spec=search))
        assert last.event.summary.best_fitness == here.best_fitness
        assert server.client().search(here.spec) == here
        study = {
            "search": {"task": LEG, "max_generations": 1},
            "grid": {"algorithm": ["auto", "rtrl"]},
            "seed": 0,
        }
        assert server.client().study(study) == (table := evowalk.study(study, workers=1))
    assert table["target_period"].tolist() == [24, 24]
