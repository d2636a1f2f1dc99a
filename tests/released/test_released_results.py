"""The result files of released versions open whole, and mean what they meant."""

import json
from pathlib import Path

import pytest

import evowalk
from evowalk.cli.plot_kinds import draw

FILES = sorted(Path(__file__).parent.glob("*/result-*.json"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")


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
    assert result.spec.task.model_dump(mode="json").items() >= stored["spec"]["task"].items()
    assert result.spec.task.describe(result.best_genome).items() >= stored["best_circuit"].items()


@each_file
def test_its_genome_scores_what_it_scored(path):
    result = evowalk.Result.load(path)
    if result.spec.task.kind == "gym":
        # A noisy score is a mean over seeds that the file omits. These are the release's own replays.
        assert [evowalk.replay(path, seed=seed).fitness for seed in range(3)] == [60.0, 500.0, 500.0]
    else:
        assert evowalk.evaluate([result.best_genome], result.spec.task)[0] == result.best_fitness
        assert evowalk.replay(path).fitness == pytest.approx(result.best_fitness, abs=1e-12)


@each_file
def test_it_is_plotted(path):
    stored = json.loads(path.read_text())
    line = draw("history", [path], None, {}).axes[0].lines[0]
    assert line.get_ydata()[-1] == stored["history"][-1]["best_fitness"]
    assert evowalk.replay(path).figure().axes
