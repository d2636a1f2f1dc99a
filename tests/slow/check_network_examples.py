"""The examples that show off declared networks."""

import sys
from pathlib import Path

import numpy as np
import pytest
from plain_network import PlainCtrnn, final_x

import evowalk

sys.path.append(str(Path(__file__).parents[2] / "examples/models"))


def test_the_visual_agent_runs_a_circuit_file_as_a_plain_program_does(tmp_path):
    from visual_agent import VisualAgent

    # Neither mirrored nor within the ranges.
    rng, weights = np.random.default_rng(0), np.zeros((14, 14))
    taus, biases, gains = rng.uniform(0.8, 3, 14), rng.uniform(-5, 0, 14), rng.uniform(0.5, 2, 14)
    weights[:12, 7:12], weights[7:12, 12:] = rng.normal(0, 3, (12, 5)), rng.normal(0, 0.5, (5, 2))
    biases[7:] = -weights[7:12, 7:].sum(axis=0) / 2  # So that the agent does not just run into a wall.
    evowalk.write_circuit(evowalk.Circuit(taus, biases, weights, gains=gains), tmp_path / "own.ns")
    trials = [{"shape": shape, "object_x": x} for shape in ("circle", "diamond", "line") for x in (-20, 25)]
    task = VisualAgent(last_height=15, trials=trials)
    _, genome = task.from_circuit(evowalk.read_circuit(tmp_path / "own.ns"))
    table = np.vstack([weights, np.eye(7, 14)])
    expected = [final_x(PlainCtrnn(taus, biases, gains, table), **trial) for trial in trials]
    assert np.diff(np.sort(expected)).min() > 1e-3
    np.testing.assert_allclose(evowalk.record(genome, traces=False)["final_x"], expected, rtol=0, atol=1e-8)


def test_the_visual_agent_is_its_own_mirror_image():
    from visual_agent import VisualAgent

    genome = np.random.default_rng(0).uniform(-0.5, 0.5, 47)
    left, right = (VisualAgent(object_x=x, trials=[]).replay(genome, 0) for x in (-30, 30))
    assert abs(left.states.x).max() > 0.01
    np.testing.assert_allclose(left.states.x, -right.states.x, atol=1e-9)
    pictures = [next(each.frames()) for each in (left, right)]
    columns = [np.nonzero((picture == (230, 159, 0)).all(axis=2))[1].mean() for picture in pictures]
    assert columns == pytest.approx([220 - 30, 220 + 30], abs=1)


def test_a_chain_swims_by_a_wave_from_head_to_tail():
    from swimmer import Swimmer

    episode = evowalk.replay(evowalk.search(Swimmer(segments=8), seed=0, max_evaluations=3000))
    bends = episode.states.bends
    assert episode.fitness > 0.1
    assert np.mean((bends[:-1, :-1] - bends[:-1, 1:]) * np.diff(bends[:, 1:], axis=0)) > 0
    assert episode.figure().axes


def test_one_network_controls_three_bodies():
    from three_bodies import ThreeBodies

    result = evowalk.search(ThreeBodies(), seed=0, max_evaluations=20_000)
    means = evowalk.record(result, traces=False).to_dataframe().groupby("body")["fitness"].mean()
    assert len(means) == 3
    assert result.best_fitness == pytest.approx(means.prod())
    assert result.best_fitness > 0.1
