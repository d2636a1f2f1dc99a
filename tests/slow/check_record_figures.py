"""The visual agent's recipe, run small, and the figures of its records through `evowalk plot`."""

import re
import runpy
import sys
from contextlib import chdir
from pathlib import Path

import pytest
from commands import run_command

import evowalk
from evowalk.analysis.figures.records import trial_figures

RECIPE = Path(__file__).parents[2] / "examples" / "models" / "visual_paper.py"


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """The recipe's folder, and its variables."""
    folder = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.syspath_prepend(RECIPE.parent)
        patch.setattr(sys, "argv", [str(RECIPE), "500"])
        names = runpy.run_path(str(RECIPE))
        names["result"].save("winner.json")
        assert run_command("record", "winner.json", "--every", "10", "--out", "trials.nc") == 0
        (folder / "cut.nc").write_bytes((folder / "trials.nc").read_bytes()[:5000])
        (folder / "text.nc").write_text("x,y\n")
        yield folder, names


def test_the_recipe_draws_four_figures_in_under_30_lines(paper):
    folder, names = paper
    assert len(RECIPE.read_text(encoding="utf-8").splitlines()) < 30
    assert {each.stem for each in folder.glob("*.png")} == {"paths", "map", "information", "clamp"}
    held = names["held"]
    assert held["fitness"].sel(clamps="none") == pytest.approx(names["result"].best_fitness)
    for name, mean in zip(names["found"]["neuron"].values, names["means"], strict=True):
        outputs = held["neuron_output"].sel(clamps=name, neuron=name)
        assert [outputs.min(), outputs.max()] == pytest.approx([mean, mean])


def test_a_report_shows_all_trials_if_there_are_any(paper):
    paths, scores = trial_figures(paper[1]["result"]).values()
    assert len(paths.axes[0].collections[0].get_segments()) == 24
    assert scores.axes[0].collections[0].get_array().mean() == pytest.approx(paper[1]["result"].best_fitness)
    assert trial_figures(evowalk.search("walker", "ga", seed=0, max_generations=1)) == {}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("paths winner.json --variable object_y --against x --color fitness", "object y"),
        ("paths trials.nc --neuron inter_2 --panels shape", "shape = diamond"),
        ("map trials.nc --measure final_x --axes shape object_x", "trained on"),
        ("information trials.nc --about shape --neuron inter_1", "neuron output, in 24 episodes"),
        ("transfer trials.nc --neuron inter_1 --neuron motor_1 --lag 2", "source from another episode"),
    ],
)
def test_each_kind_is_drawn(paper, arguments, words):
    assert run_command("plot", *arguments.split(), "--out", "figure.svg") == 0
    assert words in (paper[0] / "figure.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("information trials.nc", "--about: give one of .*shape"),
        ("paths trials.nc --neuron 3", "--neuron: there is no '3'; this record has sensory_1"),
        ("map trials.nc --color shape", "--color: leave it out; it goes with paths"),
        ("map trials.nc --panels shape", "trials: a map needs two conditions"),
        ("paths trials.nc winner.json", "files: give one"),
        ("paths cut.nc", "no whole record"),
        ("paths text.nc", "no whole record"),
        ("paths missing.nc", "cannot read it"),
    ],
)
@pytest.mark.usefixtures("paper")
def test_mistakes_name_the_option(capsys, arguments, message):
    assert run_command("plot", *arguments.split(), "--out", "figure.svg") == 2
    assert re.search(message, capsys.readouterr().err)
