import json

import numpy as np
import pytest

import evowalk


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.mark.parametrize(("task", "algorithm"), [("walker", "ga"), ("oscillator", "cea")])
def test_a_saved_result_loads_whole(tmp_path, task, algorithm):
    result = evowalk.search(
        task, algorithm, seed=0, max_generations=3, record_population=True, record_lineage=True
    )
    result.save(tmp_path / "result.json")
    assert evowalk.Result.load(tmp_path / "result.json") == result
    data = json.loads((tmp_path / "result.json").read_text())
    assert (data["version"], data["seed"], len(data["history"])) == (2, 0, 4)
    assert "weights" in data["best_circuit"]


def test_non_finite_fitness_is_saved_as_strict_json(tmp_path):
    task = evowalk.objective(lambda g: np.full(len(g), np.nan), lower=[0], upper=[1])
    result = evowalk.search(task, "ga", max_generations=1, record_population=True)
    result.save(tmp_path / "result.json")
    json.loads((tmp_path / "result.json").read_text(), parse_constant=refuse)
    assert evowalk.Result.load(tmp_path / "result.json").history == result.history


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a whole result"),
        ("[1]", "not a whole result"),
        ('{"format": "evowalk-result", "version": 1}', "not a whole result"),
        ('{"format": "evowalk-result", "version": 3}', "newer evowalk"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(evowalk.InputError, match=message):
        evowalk.Result.load(tmp_path / "other.json")


def test_a_result_that_powershell_saved_is_refused_with_the_cause(tmp_path):
    path = evowalk.search("walker", "ga", seed=0, max_generations=0).save(tmp_path / "result.json")
    path.write_text(path.read_text(), encoding="utf-16")
    with pytest.raises(evowalk.InputError, match="not UTF-8"):
        evowalk.Result.load(path)
