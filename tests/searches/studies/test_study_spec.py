import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evowalk
from evowalk.core.errors import InputError
from evowalk.optimizers.ga import GaSpec
from evowalk.searches.studies.spec import StudySpec

GA = {"algorithm": {"kind": "ga", "population_size": 20}}
AXES = [
    ("task", ["oscillator", {"neurons": 6, "target": (0, 1)}]),
    ("task.target", ["SINE", np.array([0, 0.5]), {"kind": "square", "duty": 0.5, "period": 4}]),
    ("task.max_weight", [1, "2.5"]),
    ("algorithm", ["cea", GaSpec(elites=1), {"kind": "de"}]),
    ("max_generations", [None, 0, 5.0]),
    ("initial_genomes", [[], [[0] * 600]]),
]


def spec(grid, search=GA, **fields):
    return StudySpec.parse({"search": search, "grid": grid, "seed": 0} | fields)


def test_cells_are_every_combination_with_the_last_path_fastest():
    study = spec({"task.neurons": range(3, 5), "algorithm.mutation_variance": np.array([0, 2])}, replicates=3)
    searches = [study.search_spec(row) for row in range(0, study.size, 3)]
    assert [(s.task.neurons, s.algorithm.mutation_variance) for s in searches] == [
        (3, 0),
        (3, 2),
        (4, 0),
        (4, 2),
    ]
    assert {s.algorithm.population_size for s in searches} == {20}


def test_an_algorithm_of_the_searchs_kind_keeps_its_settings_and_another_starts_afresh():
    cells = spec({"algorithm": ["GA", {"elites": 2}, GaSpec(population_size=100), "random"]}).cells
    assert [cell.search.algorithm.population_size for cell in cells] == [20, 20, 100, 100]
    assert [cell.labels["algorithm"] for cell in cells] == [
        "ga",
        "ga(elites=2)",
        "ga(population_size=100)",
        "random",
    ]


def test_varying_the_kind_alone_keeps_the_settings():
    cells = spec({"algorithm.kind": ["ga", "random"]}).cells
    assert [(c.search.algorithm.kind, c.search.algorithm.population_size) for c in cells] == [
        ("ga", 20),
        ("random", 20),
    ]


def test_a_longer_path_changes_what_a_shorter_one_sets():
    cells = spec(
        {"task.target.period": [8, 10], "task.target": ["sine", "square"]}, {"task": "oscillator"}
    ).cells
    expected = [(8, "sine"), (8, "square"), (10, "sine"), (10, "square")]
    assert [(cell.search.task.target.period, cell.search.task.target.kind) for cell in cells] == expected
    assert [tuple(cell.labels.values()) for cell in cells] == expected


def test_seeds_differ_and_outlast_a_change_of_size_or_spelling():
    small = spec({"algorithm.mutation_variance": [1]}, replicates=2)
    large = spec({"algorithm": {"mutation_variance": [0.5, 1.0]}}, replicates=50)
    seeds = [large.seed_of(row) for row in range(100)]
    assert len(set(seeds)) == 100
    assert max(seeds) < 10**15
    assert [small.seed_of(0), small.seed_of(1)] == seeds[50:52]
    assert large.replace(seed=1).seed_of(0) not in seeds


def test_the_grid_may_list_the_seeds():
    table = evowalk.study(search=GA | {"max_generations": 0}, grid={"seed": [0, 7]}, workers=1)
    assert table["seed"].tolist() == [0, 7]
    assert table.grid_columns == ()


def test_files_are_read_from_the_studys_folder_and_leave_only_their_numbers(tmp_path):
    (tmp_path / "a.csv").write_text("0\n1\n0.5\n")
    toml = '\ufeff[search]\r\ntask = "oscillator"\r\n[grid]\r\ntask.target = ["a.csv", "sine"]\r\n'
    (tmp_path / "study.toml").write_bytes(toml.encode())
    study = StudySpec.load(tmp_path / "study.toml")
    assert study.cells[0].search.task.target.values == (0, 1, 0.5)
    assert StudySpec.parse(json.loads(study.to_json()), folder=None).cells == study.cells


@given(st.lists(st.sampled_from(AXES), max_size=3, unique_by=lambda axis: axis[0]))
def test_a_stored_or_sent_study_has_the_same_rows(axes):
    study = spec(dict(axes), {"task": {"kind": "oscillator", "neurons": 2}, "algorithm": "cea"})
    again = StudySpec.parse(json.loads(study.to_json()), folder=None)
    assert (again.cells, again.to_json()) == (study.cells, study.to_json())


@pytest.mark.parametrize(
    "grid",
    [
        {"task.target": ["sine", "a.csv"]},
        {"task.target.path": ["a.csv"]},
        {"task": [{"target": {"kind": "csv", "path": "a.csv"}}]},
    ],
)
def test_no_grid_value_from_others_opens_a_file(grid, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("0\n1\n")
    with pytest.raises(InputError, match="no file is read"):
        StudySpec.parse({"search": {"task": "oscillator"}, "grid": grid}, folder=None)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"grid": {"algorithm.elites": [1, 20]}}, "exceed elites.*cell algorithm.elites = 20"),
        ({"grid": {"algorithm.elite": [1]}}, "grid.algorithm.elite: .*did you mean 'elites'"),
        ({"grid": {"algorithm.elites": 2}}, "give a list"),
        ({"grid": {"algorithm.elites": []}}, "one or more"),
        ({"grid": {"algorithm.elites": [1, 1.0]}}, "listed twice"),
        ({"grid": {"algorithm.elites": [1], "algorithm": {"elites": [2]}}}, "in the grid twice"),
        ({"grid": {"algorithm.population_size.x": [1]}}, "no fields to vary"),
        ({"grid": {"algorithm..elites": [1]}}, "not a field"),
        ({"grid": {"max_generations": range(10**12)}}, "over 10,000 cells"),
        ({"grid": {"seed": [1]}, "replicates": 2}, "replicates: with seeds"),
        ({"grid": {"task.neurons": [3, 4]}, "replicates": 10**6}, "2,000,000 searches"),
        ({"grid": [1]}, "grid: give a list of values for each field"),
        ({"search": {"seed": 1}}, "search.seed: .*study's seed"),
        ({"search": {"task": {"neurons": 0}}}, "search.task.neurons"),
        ({"search": {"max_generation": 1}}, "did you mean 'max_generations'"),
        ({"search": {"algorithm": {"kind": "cea", "death": max}}}, "not Python objects"),
        ({"grid": {"algorithm": ["ga", "rtrl"]}}, "gradient.*cell algorithm = 'rtrl'"),
        ({"workers": 0}, "workers: give a whole number"),
        ({"workers": 1, "cluster": "tcp://127.0.0.1:1"}, "not both"),
    ],
)
def test_a_fault_is_named_before_any_work(fields, message, tmp_path):
    with pytest.raises(InputError, match=message):
        evowalk.study(**{"search": GA} | fields, output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[3] / "examples").glob("*_study.toml")))
def test_the_examples_run(path):
    spec = StudySpec.load(path)
    table = evowalk.study(spec, search=spec.search.replace(max_generations=1), replicates=1, workers=1)
    assert table["generations"].tolist() == [1] * len(spec.cells)


def test_a_field_that_the_release_lacked_changes_no_label_and_so_no_seed():
    tasks = ["oscillator", {"kind": "oscillator", "neurons": 4}, {"kind": "oscillator", "rhythm": "on"}]
    labels = [cell.labels["task"] for cell in spec({"task": tasks}).cells]
    assert labels == ["oscillator", "oscillator(neurons=4)", "oscillator(rhythm=on)"]
