"""The result files of released versions open whole, and mean what they meant."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest

import evowalk
from evowalk.cli.plot_kinds import draw

FILES = sorted(Path(__file__).parent.glob("*/result-*.json"))
# A noisy score is a mean over seeds that the file omits. These are the releases' own replays.
REPLAYS = {
    "e090fce/result-gym.json": [60.0, 500.0, 500.0],
    "264fa34/result-gym.json": [-79.0, -95.0, -94.0],
    "264fa34/result-model.json": [-84.20433467426106, -89.08047208422049, -70.49407559578285],
    "264fa34/result-experiment.json": [0.48769158341038443, 0.48650915029589265, 0.4892390514623755],
}
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")


@pytest.fixture(scope="module", autouse=True)
def users_code():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).with_name("264fa34"))
        importlib.import_module("mine")


@each_file
def test_it_opens_whole(path):
    stored, result = json.loads(path.read_text()), evowalk.Result.load(path)
    assert (result.best_fitness, result.best_genome.tolist()) == (
        stored["best_fitness"],
        stored["best_genome"],
    )
    assert [each.mean_fitness for each in result.history] == [
        each["mean_fitness"] for each in stored["history"]
    ]
    task = result.spec.task.loaded()
    fields = {name: value for name, value in stored["spec"]["task"].items() if name != "defined_by"}
    assert task.model_dump(mode="json").items() >= fields.items()
    described = task.describe(result.best_genome)
    for name, value in stored["best_circuit"].items():
        assert described[name] == value or described[name] == pytest.approx(value, rel=1e-12)


@each_file
def test_saved_again_it_is_the_same_search(path, tmp_path):
    result = evowalk.Result.load(path)
    again = evowalk.Result.load(result.save(tmp_path / "again.json"))
    assert (again, again.spec.given()) == (result, result.spec.given())
    assert "task.rhythm" not in result.spec.given()


@each_file
def test_its_genome_scores_what_it_scored(path):
    result = evowalk.Result.load(path)
    if replays := REPLAYS.get(f"{path.parent.name}/{path.name}"):
        assert [evowalk.replay(path, seed=seed).fitness for seed in range(3)] == pytest.approx(replays)
    else:
        [fitness] = evowalk.evaluate([result.best_genome], result.spec.task)
        assert fitness == pytest.approx(result.best_fitness, abs=1e-12)
        assert evowalk.replay(path).fitness == pytest.approx(result.best_fitness, abs=1e-12)


@each_file
def test_it_is_plotted(path):
    stored = json.loads(path.read_text())
    line = draw("history", {"stored": path}, {}).axes[0].lines[0]
    assert line.get_ydata()[-1] == stored["history"][-1]["best_fitness"]
    assert evowalk.replay(path).figure().axes


def test_the_exported_network_is_the_rhythms_and_follows_its_target():
    folder = Path(__file__).with_name("264fa34")
    stored, result = json.loads((folder / "network.json").read_text()), folder / "result-rhythm.json"
    today = evowalk.OscillatorPolicy(evowalk.Result.load(result)).export()
    keys = "weights", "time_constants", "start", "offsets", "spans"
    for key in keys:
        np.testing.assert_allclose(today[key], stored[key], rtol=1e-9)

    weights, tau, y, offsets, spans = (np.array(stored[key]) for key in keys)
    for wanted in evowalk.Result.load(result).spec.task.target.sample(300).ravel():
        y += (1 / (1 + np.exp(-weights @ np.append(y, 1))) - y) / tau
        assert offsets[0] + spans[0] * y[0] == pytest.approx(wanted, abs=0.01 * spans[0])
