import json
import subprocess
import sys

import pytest
from commands import run_command

import evowalk
from evowalk.searches.studies.table import StudyTable

COMMAND = [sys.executable, "-m", "evowalk.cli", "study"]
# The first cell ends at once, and the second never.
STUDY = """seed = 0
replicates = 3

[search]
algorithm = { kind = "ga", population_size = 10 }

[grid]
max_generations = [2, 1_000_000_000]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(STUDY)
    return tmp_path


def run(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def test_it_writes_a_table_whose_rows_rerun_alone():
    ran = run("s.toml", "--set", "grid.max_generations=1,2", "--replicates=2", "--workers=1", "--json")
    rows = StudyTable.from_csv("s.csv").rows
    assert json.loads(ran.stdout)["rows"] == rows
    assert "4 of 4 searches" in ran.stderr

    alone = json.loads(run("s.csv", "--row=3", "--json").stdout)
    assert (alone["seed"], alone["best_genome"]) == (rows[3]["seed"], json.loads(rows[3]["best_genome"]))


def test_a_fault_in_any_cell_is_one_line(folder):
    ran = run("s.toml", "--set", "grid.algorithm.elites=1,10")
    assert ran.returncode == 2
    assert ran.stderr.count("\n") == 1
    assert "algorithm.elites = 10" in ran.stderr
    assert [path.name for path in folder.iterdir()] == ["s.toml"]


SHORT = ("s.toml", "--set", "grid.max_generations=[2]")


@pytest.mark.parametrize("earlier", [["--seed=7"], ["--set", "search.task.neurons=4"], []])
@pytest.mark.parametrize("source", ["s.toml", "s.csv"])
def test_a_rerun_is_of_the_table_s_row_whatever_options_made_it(source, earlier, capsys):
    assert not run_command("study", *SHORT, "--workers=1", "--json", *earlier)
    row = json.loads(capsys.readouterr().out)["rows"][1]
    assert not run_command("study", source, "--row=1", "--json")
    printed = capsys.readouterr()
    assert json.loads(printed.out)["best_fitness"] == row["best_fitness"]
    assert ("made with other settings" in printed.err) == (source == "s.toml" and bool(earlier))


def test_a_rerun_that_differs_from_its_row_says_why(folder, capsys):
    table = evowalk.study("s.toml", grid={"max_generations": [2]}, workers=1)
    table.rows[1]["best_fitness"] += 0.1
    table.to_csv("s.csv")
    assert run_command("study", "s.csv", "--row=1") == 1
    assert "its row was altered" in capsys.readouterr().err
    assert not run_command("study", *SHORT, "--row=1", "--seed=7")
    assert "is not row 1 of s.csv" in capsys.readouterr().err
    assert run_command("study", "s.csv", "--row=1", "--seed=7") == 2


@pytest.mark.parametrize(
    "arguments",
    [
        ("s.csv", "--row=0", "--save=s.csv"),
        ("s.toml", "--row=0", "--save=s.csv"),
        ("s.csv", "--row=0", "--save=s.toml"),
        (*SHORT, "--out=s.toml", "--overwrite"),
    ],
)
def test_no_output_replaces_an_input(folder, arguments):
    evowalk.study("s.toml", grid={"max_generations": [2]}, workers=1, output="s.csv")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    assert run_command("study", *arguments) == 2
    assert {file: file.read_bytes() for file in folder.iterdir()} == before
