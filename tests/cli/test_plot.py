import json

import pytest
from commands import run_command

import evowalk
from evowalk.searches.studies.table import StudyTable
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plot")
    search = {"algorithm": "ga", "target_fitness": 0.2, "max_generations": 150}
    grid = {"algorithm.mutation_variance": [0.5, 2]}
    evowalk.study(search=search, grid=grid, replicates=4, seed=0, workers=1, output=folder / "study.csv")
    evowalk.search("oscillator", "cea", seed=0, max_generations=10).save(folder / "cea.json")
    return folder


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("survival study.csv --title $5-$6", "Generations to target"),
        ("distribution study.csv --measure breakthrough --fit", "Generations to breakthrough"),
        ("sweep study.csv --measure best-fitness --means --over mutation_variance", "Mutation variance"),
        ("groups study.csv --measure steady_velocity --by mutation_variance", "Steady velocity"),
        ("history study.csv --row 1 --row 5", "study, row 5"),
        ("lineage cea.json --generations 2 8", "Winning line"),
        ("relatives study.csv", "Grandchild"),
        ("histogram cea.json", "All generations"),
        ("slice study.csv --row 3 --resolution 8 --size 4 4", "Bias of the foot neuron"),
        ("population cea.json", "Births"),
        ("network cea.json", "of 42 connections"),
        ("surfaces --function-set 6", "Raw death probability"),
    ],
)
def test_each_kind_is_drawn(folder, monkeypatch, arguments, words):
    monkeypatch.chdir(folder)
    assert run_command("plot", *arguments.split(), "--out", "figure.svg") == 0
    assert words in (folder / "figure.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("survival", "name a study's CSV table"),
        ("survival missing.csv", "cannot read it"),
        ("survival cea.json", "needs the .csv table"),
        ("survival study.csv --measure speed", "there is no 'speed'"),
        ("survival study.csv --genes 1 2", "it goes with slice"),
        ("survival study.csv --out figure.gif", ".png, .svg, .pdf"),
        ("survival study.csv --size 0 4", "inches"),
        ("history study.csv --row 99", "has no row 99"),
        ("lineage study.csv cea.json", "one search"),
        ("surfaces --function-set 7", "function_set"),
    ],
)
def test_bad_input_is_explained(folder, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(folder)
    assert run_command("plot", *arguments.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(folder.glob("*.png"))


def test_a_figure_of_part_of_a_table_says_so(folder, tmp_path, caplog):
    arguments = "plot", "network", folder / "study.csv", "--out", tmp_path / "figure.svg"
    assert run_command(*arguments, "--row", 2) == 0
    assert not caplog.text
    assert run_command(*arguments) == 0
    assert "the first 1 of the 8 searches in study" in caplog.text


def test_stored_jobs_are_drawn_by_name(tmp_path, capsys):
    out, search = tmp_path / "figure.svg", {"algorithm": "ga", "max_generations": 3}
    with serving(ServerSettings(port=0, data=tmp_path)) as server, evowalk.Client(server.address) as client:
        result = client.result(client.submit(**search, name="one"))
        assert client.result_so_far("one") == result
        client.study_table(client.submit_study(search=search, replicates=2, name="many"))
        where = "--server", server.address, "--out", out
        assert run_command("plot", "history", "one", "many", *where) == 0
        assert all(name in out.read_text("utf-8") for name in (">one<", "many, row 1"))
        assert run_command("plot", "groups", "one", *where) == 2
        assert "one: this is no study" in capsys.readouterr().err


def test_a_column_added_in_a_spreadsheet_is_compared(folder, tmp_path, capsys):
    lines = (folder / "study.csv").read_text("utf-8").splitlines()
    added = ["My score", 1, 2, 3, "", 5, 6, 7, 8]
    path = tmp_path / "scored.csv"
    path.write_text("".join(f"{a},{b}\r\n" for a, b in zip(lines, added, strict=True)), "utf-8-sig")
    assert run_command("compare", path, "--measure", "My score", "--json") == 0
    found = json.loads(capsys.readouterr().out)
    assert found == evowalk.compare(StudyTable.from_csv(path), "My score").to_dict()
    assert [group["missing"] for group in found["groups"]] == [1, 0]
    assert found["pairs"][0]["p_value"] == pytest.approx(2 / 35)
    assert run_command("compare", path) == 0
    assert "log-rank" in capsys.readouterr().out
