import csv
import shutil
from pathlib import Path

import pytest

import evowalk
from evowalk.analysis.rerun import Finished
from evowalk.searches.migrations.specs import OMITTED
from evowalk.searches.studies.batch import VERSION
from evowalk.searches.studies.columns import measures_of
from evowalk.searches.studies.table import StudyTable


@pytest.fixture(autouse=True)
def copies(tmp_path, monkeypatch):
    for name in ("study.csv", "study.toml", "interrupted.toml", "interrupted.csv.partial"):
        shutil.copy(Path(__file__).parent / "e090fce" / name, tmp_path)
    monkeypatch.chdir(tmp_path)


def lines():
    return list(csv.DictReader(Path("study.csv").read_text().splitlines()))


def test_the_table_opens_whole(caplog):
    StudyTable.from_csv("study.csv").to_csv("copy.csv")
    assert Path("copy.csv").read_text() == Path("study.csv").read_text()
    assert not caplog.messages


def test_the_same_study_runs_nothing():
    before, seen = Path("study.csv").read_bytes(), []
    evowalk.study("study.toml", output="study.csv", progress=seen.append)
    assert [progress.done for progress in seen] == [15]
    assert Path("study.csv").read_bytes() == before


@pytest.mark.parametrize("position", [3, 9, 12])
def test_a_row_reruns_to_its_result(position):
    table = StudyTable.from_csv("study.csv")
    again = Finished.of_row(table, position).result()
    assert again.best_fitness == pytest.approx(table["best_fitness"][position])


def test_a_row_keeps_the_defaults_of_its_day(monkeypatch):
    monkeypatch.setitem(OMITTED["GaSpec"], "population_size", 37)
    assert StudyTable.from_csv("study.csv").search_spec(3).algorithm.population_size == 37


def test_it_grows_and_each_row_keeps_its_version(caplog):
    before = lines()
    table = evowalk.study("study.toml", output="study.csv", replicates=4, workers=1)
    assert table["version"].tolist() == ["0.1.0", "0.1.0", "0.1.0", VERSION] * 5
    kept = [line for line in lines() if line["replicate"] != "3"]
    empty = dict.fromkeys(["checksum", *(name for row in table.rows[3::4] for name in measures_of(row))], "")
    assert [line | {"row": ""} for line in kept] == [empty | line | {"row": ""} for line in before]
    assert StudyTable.from_csv("study.csv") == table
    assert "altered" not in caplog.text


def test_a_rounded_seed_is_rebuilt_and_its_row_is_run_again():
    table, seen = StudyTable.from_csv("study.csv"), []
    seed = table.rows[3]["seed"]
    Path("study.csv").write_text(Path("study.csv").read_text().replace(str(seed), f"{seed:.5E}"))
    assert StudyTable.from_csv("study.csv").search_spec(3) == table.search_spec(3)
    again = evowalk.study("study.toml", output="study.csv", workers=1, progress=seen.append)
    assert (seen[0].done, again.rows[3]["seed"]) == (14, seed)


def test_the_interrupted_study_keeps_its_rows_and_finishes():
    seen = []
    table = evowalk.study("interrupted.toml", output="interrupted.csv", progress=seen.append)
    assert 0 < seen[0].done == table["version"].tolist().count("0.1.0") < len(table) == 40
    assert not table.failed
    assert not Path("interrupted.csv.partial").exists()
