from dataclasses import replace

import numpy as np
import pytest

import evowalk
from evowalk.analysis.figures.cea import network_figure, population_figure, surfaces_figure
from evowalk.analysis.figures.landscape import slice_figure
from evowalk.analysis.figures.searches import (
    histogram_figure,
    history_figure,
    lineage_figure,
    relatives_figure,
)
from evowalk.analysis.figures.studies import distribution_figure, survival_figure, sweep_figure
from evowalk.analysis.landscape import landscape_slice
from evowalk.analysis.lineage import succession
from evowalk.envs.rendering.style import save_figure
from evowalk.searches.studies.table import StudyTable

VARIANCE = "algorithm.mutation_variance"


def table(cells, stop=100):
    """A study in which each value of the variance has the given breakthrough generations."""
    rows = [
        {VARIANCE: value, "best_fitness": 0.1, "generations": stop, "breakthrough_generation": generation}
        for value, generations in cells.items()
        for generation in generations
    ]
    return StudyTable(rows, [VARIANCE])


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


TWO_CELLS = table({0.5: range(1, 22), 0.01: [10] * 5 + [None] * 15})


@pytest.fixture(scope="module")
def walk():
    return evowalk.search(
        "walker", "ga", seed=0, target_fitness=0.2, max_generations=2000, record_lineage=True
    )


def test_survival_shows_each_cells_median_and_keeps_the_censored_waiting():
    figure = survival_figure(TWO_CELLS)
    assert legend(figure) == [
        "mutation variance 0.5: median 11 (6 to 15), n = 21",
        "mutation variance 0.01: median > 100, n = 20",
    ]
    (axes,) = figure.axes
    assert [line.get_ydata()[-1] for line in axes.lines] == [0, 0.75]
    assert axes.get_title("right") == "Log-rank test: p < 0.001"


def test_a_distributions_area_is_the_share_that_arrived():
    steps = [patch.get_data() for patch in distribution_figure(TWO_CELLS).axes[0].patches]
    assert [each.values @ np.diff(each.edges) for each in steps] == pytest.approx([1, 0.25])


def test_a_sweep_marks_a_median_beyond_the_stop_and_draws_a_reference_level():
    figure = sweep_figure({"ga": TWO_CELLS, "random": StudyTable(table({0: range(31)}).rows)})
    medians, beyond, level = figure.axes[0].lines
    assert medians.get_xydata().tolist() == [[0.01, np.inf], [0.5, 11]]
    assert beyond.get_xydata().tolist() == [[0.01, 100]]
    assert list(level.get_ydata()) == [15, 15]
    assert figure.axes[0].get_xscale() == "log"


def test_the_breakthrough_and_the_winning_line_are_where_the_search_had_them(walk):
    marker = history_figure(walk).axes[0].lines[-1]
    assert marker.get_xdata().tolist() == [walk.breakthrough_generation]
    (axes,) = lineage_figure(walk).axes
    assert len(axes.collections[0].get_segments()) == 100 * walk.generations
    assert axes.lines[1].get_xydata()[-1].tolist() == [walk.generations, walk.best_fitness]


def test_figures_take_a_result_in_place_of_its_parts(walk):
    assert legend(relatives_figure(walk)) == legend(relatives_figure(succession([walk])))
    before = 100 * walk.breakthrough_generation
    assert legend(histogram_figure(walk))[0] == f"Phase I (n = {before:,})"
    assert legend(histogram_figure({"a": walk})) == [f"a (n = {100 * len(walk.history):,})"]
    (mesh,) = slice_figure(walk, resolution=3).axes[0].collections
    assert (mesh.get_array() == landscape_slice(walk.best_genome, resolution=3).fitness).all()
    unrun = replace(
        walk,
        spec=evowalk.SearchSpec(task={"kind": "oscillator", "neurons": 2}, algorithm="cea"),
        best_genome=np.ones(6),
    )
    assert network_figure(unrun).axes[0].get_title() == "6 of 6 connections"
    assert surfaces_figure(unrun).axes[0].collections[0].zmax == surfaces_figure().axes[0].collections[0].zmax


def test_a_search_runs_again_for_its_lineage_unless_that_would_call_the_users_function():
    result = evowalk.search("walker", "ga", seed=0, max_generations=2)
    assert len(lineage_figure(result).axes[0].collections[0].get_segments()) == 200
    task = evowalk.objective(lambda genomes: genomes[:, 0], lower=[0], upper=[1])
    with pytest.raises(evowalk.InputError, match="record_lineage=True"):
        lineage_figure(evowalk.search(task, "ga", max_generations=2))


def test_figures_and_files_know_when_the_least_is_best(tmp_path):
    def cost(x):
        return x @ x if x[0] < 1 else None

    result = evowalk.minimize(cost, [1, 1], sigma=0.5, seed=0, max_evaluations=300).search
    assert history_figure(result).axes[0].get_yscale() == "log"
    assert np.ptp(landscape_slice(result, resolution=2).x.values) == pytest.approx(3)
    result = evowalk.minimize(
        cost, bounds=[(0, 2)] * 2, algorithm="ga", seed=0, max_generations=3, record_lineage=True
    ).search
    assert lineage_figure(result).axes[0].lines[1].get_ydata()[-1] == result.best_fitness
    assert np.inf in result.history[0].fitness
    assert evowalk.Result.load(result.save(tmp_path / "a.json")).history == result.history


def test_the_network_has_an_arrow_or_a_loop_for_each_connection():
    genome = np.zeros(42)
    genome[[0, 1, 13]] = 1, -2, 3
    diagram = network_figure(genome).axes[0]
    assert (diagram.get_title(), len(diagram.patches)) == ("3 of 42 connections", 7 + 3)


def test_surfaces_take_the_users_own_functions():
    figure = surfaces_figure({"kind": "cea", "death": lambda age, fitness: 0.25 if age > 0.5 else 0})
    assert figure.axes[0].collections[0].zmax == 0.25


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_each_format_is_written_and_names_are_not_taken_for_mathematics(tmp_path, suffix, start):
    path = tmp_path / f"figure.{suffix}"
    save_figure(histogram_figure({r"$\no_such_symbol$": [0, 1, -np.inf]}), path, dpi=50)
    assert path.read_bytes().startswith(start)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("draw", "field"),
    [
        (lambda walk: survival_figure(TWO_CELLS, "target"), "measure"),
        (lambda walk: survival_figure(table({1: [None]})), "measure"),
        (lambda walk: survival_figure(StudyTable([])), "table"),
        (lambda walk: survival_figure(table({value: [1] for value in range(30)})), "table"),
        (lambda walk: sweep_figure(TWO_CELLS, over="elites"), "over"),
        (lambda walk: sweep_figure(TWO_CELLS, means=True), "means"),
        (lambda walk: lineage_figure(walk, (9000, 9001)), "generations"),
        (lambda walk: history_figure("walker.json"), "result"),
        (lambda walk: population_figure(walk), "algorithm"),
        (lambda walk: surfaces_figure("ga"), "algorithm"),
        (lambda walk: network_figure(walk.best_genome, {"kind": "gym", "env_id": "CartPole-v1"}), "genome"),
        (lambda walk: network_figure(walk.best_genome.tolist()), "genome"),
    ],
)
def test_what_cannot_be_drawn_is_refused(walk, draw, field):
    with pytest.raises(evowalk.InputError) as caught:
        draw(walk)
    assert caught.value.field == field
