"""Circuits in and out of declared networks, and policies that run without evowalk."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from beads import Bead, Copied, Hebbian, Layered, Mirrored, Mixed, genome_of
from own_models import Drift
from plain_network import PlainCtrnn, slide

import evowalk
from evowalk import Circuit, InputError
from evowalk.envs.gym_task.spec import GymSpec
from evowalk.envs.standalone import Policy


@pytest.mark.parametrize("task", [Layered(), Copied(lesions=[1]), Bead(sensors=False)], ids=type)
def test_a_genome_comes_back_from_its_file(task, tmp_path):
    evowalk.write_circuit(task.to_circuit(genome_of(task)), tmp_path / "own.ns")
    same, genome = task.from_circuit(evowalk.read_circuit(tmp_path / "own.ns"))
    assert same == task
    np.testing.assert_allclose(genome, genome_of(task), atol=1e-14)


@pytest.mark.parametrize(
    ("model", "links", "sensors", "motors", "notice"),
    [
        (Layered, [[1] * 4] * 2 + [[0] * 4] * 2, [[2, 0, 0, 0], [1, -3, 0, 0]], 2, "no longer shared"),
        (
            Mirrored,
            np.pad([[1, 0], [1, 1], [0, 1]], [(0, 2), (3, 0)]),
            np.zeros((2, 5)),
            3,
            "no longer mirrored",
        ),
        (Bead, np.ones((5, 5)), np.zeros((2, 5)), 0, "no sensor_weights, so they are 0"),
    ],
)
def test_a_circuit_beyond_the_ranges_and_ties_runs_as_written(model, links, sensors, motors, notice, caplog):
    rng, n = np.random.default_rng(0), len(links)
    taus, biases, gains = rng.uniform(0.3, 12, n), rng.normal(0, 3, n), rng.uniform(-1, 1, n)
    weights = rng.normal(0, 12, (n, n)) * links
    task, genome = model(compiled=False).from_circuit(Circuit(taus, biases, weights, gains=gains))
    assert notice in caplog.text
    assert "range from" in caplog.text
    network = PlainCtrnn(taus, biases, gains, np.vstack([weights, sensors]))
    expected = slide(lambda inputs: network.step(inputs)[motors : motors + 2], 25)
    stored = model.parse(json.loads(task.model_dump_json()))
    assert evowalk.evaluate([genome], stored)[0] == pytest.approx(expected, abs=1e-11)
    np.testing.assert_allclose(task.to_circuit(genome).weights, weights, atol=1e-13)


@pytest.mark.parametrize(
    ("task", "circuit", "message"),
    [
        (Layered(), Circuit([1], [0], [[0]]), "has 4 neurons"),
        (Layered(), Circuit([1] * 4, [0] * 4, np.eye(4)), r"from neuron 3 \(motor_1\) to 3"),
        (Layered(), Circuit([1] * 4, [0] * 4, np.zeros((4, 4)), sensor_weights=[1] * 4), "sensors"),
        (Copied(), Circuit([1, 1, 1, 2], [0] * 4, np.zeros((4, 4))), "differ between copies"),
        (Mixed(), Circuit([1] * 5, [0] * 5, np.zeros((5, 5))), "layer 'features'"),
    ],
)
def test_what_a_network_cannot_hold_is_refused(task, circuit, message):
    with pytest.raises(InputError, match=message):
        task.from_circuit(circuit)


def test_a_winner_is_written_unless_its_sensor_weights_would_be_lost(tmp_path):
    def winner(task):
        return evowalk.search(task, {"kind": "random", "population_size": 2}, seed=0, max_generations=0)

    evowalk.write_circuit(result := winner(Layered(compiled=False)), tmp_path / "best.ns")
    assert evowalk.read_circuit(tmp_path / "best.ns").biases == pytest.approx(
        [*4 * result.best_genome[2:4], 0.5, -1]
    )
    with pytest.raises(InputError, match="sensor weights"):
        evowalk.write_circuit(winner(Mirrored(compiled=False)), tmp_path / "best.ns")


EXPERIMENT = {"clamps": [[2, 0.3]], "cut_connections": [[1, 3]], "start_states": [1, 2, -1, 0]}


@pytest.mark.parametrize(
    ("task", "inputs"),
    [
        (Layered(ctrnn_method="rk4", modulation_amplitude=0.5, modulation_period=3, **EXPERIMENT), 2),
        *((task, 2) for task in (Layered(sensors_off=True), Mirrored(), Copied(), Mixed(), Bead(), Drift())),
        (GymSpec(policy="linear"), 4),
        (GymSpec(policy="mlp"), 4),
        (GymSpec(env_id="Pendulum-v1", policy="ctrnn"), 3),
    ],
    ids=type,
)
def test_a_saved_policy_acts_as_the_policy(task, inputs, tmp_path):
    task = task.replace(compiled=False) if isinstance(task, evowalk.Model) else task
    policy = task.make_policy(0.5 * genome_of(task))
    for name in ("policy.py", "policy.json") * 2:
        policy.save(tmp_path / name)
    observations = np.random.default_rng(0).normal(0, 2, (30, inputs))
    expected = list(map(policy, observations))
    assert len(np.unique(expected)) > 1
    for saved in (
        runpy.run_path(tmp_path / "policy.py")["policy"],
        Policy(json.loads((tmp_path / "policy.json").read_text())),
    ):
        saved(observations[0])
        saved.reset()
        np.testing.assert_allclose(list(map(saved, observations)), expected, atol=1e-12)


def test_a_saved_module_needs_no_evowalk_and_replaces_no_other(tmp_path):
    policy = Mixed(compiled=False).make_policy(genome_of(Mixed(), 1))
    policy.save(tmp_path / "saved.py")
    code = "import sys; sys.modules['evowalk'] = None; from saved import policy; print(*policy([1, 2]))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert list(map(float, printed.split())) == pytest.approx(policy([1, 2]))
    (tmp_path / "mine.py").write_text("x = 1")
    with pytest.raises(InputError):
        policy.save(tmp_path / "mine.py")


def test_a_released_oscillator_runs_as_its_manual_says():
    data = json.loads((Path(__file__).parents[2] / "released/264fa34/network.json").read_text())
    policy, y = Policy(data), np.array(data["start"])
    for _ in range(50):
        y += (1 / (1 + np.exp(-np.dot(data["weights"], np.append(y, 1)))) - y) / data["time_constants"]
        assert policy() == pytest.approx(data["offsets"] + data["spans"] * y[: len(data["spans"])])
    with pytest.raises(ValueError, match="version 1"):
        Policy(data | {"version": 2})


class Primed(Layered):
    def reset(self, s):
        s.inter_states = 1


@pytest.mark.parametrize(
    ("task", "message"),
    [
        *(
            (model(compiled=each), "changes its network")
            for model in (Hebbian, Primed)
            for each in (True, False)
        ),
        (Layered(noise=0.1, compiled=False), "noise"),
    ],
)
def test_a_network_that_needs_its_body_is_not_exported(task, message):
    with pytest.raises(InputError, match=message):
        task.make_policy(genome_of(task)).export()
