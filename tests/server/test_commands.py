"""`evowalk serve`, and the commands that talk to it."""

import json
import subprocess

import pytest
from commands import run_command
from servers import EVOWALK, Server, clean_environment

import evowalk
from evowalk.cli.spec_options import build_spec
from evowalk.searches.result import Result
from evowalk.searches.studies.table import StudyTable

TOKEN = "correct-horse-battery"


@pytest.fixture
def run(capsys):
    def output(*words):
        assert not run_command(*words)
        return capsys.readouterr().out

    return output


def test_a_search_from_submit_to_delete(serve, run, tmp_path, monkeypatch):
    token_file = tmp_path / "token"
    token_file.write_text(f"\ufeff{TOKEN}\r\n")
    monkeypatch.setenv("EVOWALK_SERVER", serve(TOKEN).address)
    monkeypatch.setenv("EVOWALK_TOKEN_FILE", str(token_file))
    search_id = run("submit", "--algorithm", "ga", "--seed", 0, "--max-generations", 5).strip()
    printed = json.loads(run("watch", search_id, "--json", "--out", tmp_path / "result.json"))
    local = evowalk.search("walker", "ga", seed=0, max_generations=5)
    assert Result.load(tmp_path / "result.json") == local
    assert printed["best_fitness"] == local.best_fitness
    record = json.loads(run("get", search_id, "--json"))
    assert (record["state"], record["stop_reason"], record["generations"]) == (
        "finished",
        "max_generations",
        6,
    )
    assert json.loads(run("list", "--json")) == [record]
    assert run("list").splitlines()[1].split()[:2] == [search_id, "finished"]
    assert "max_generations" in run("cancel", search_id)
    assert "finished" in run("resume", search_id)
    run("delete", search_id)
    assert run("list") == "no searches or studies\n"


def test_a_field_of_a_kind_that_only_the_server_knows_needs_its_role():
    with pytest.raises(evowalk.InputError, match=r"only the server knows the task 'far'.* --task\.mark"):
        build_spec(None, {"task": "far", "mark": "3"}, None, elsewhere=True)


def test_the_token_may_come_from_the_environment(tmp_path, run, monkeypatch):
    with Server(tmp_path / "data", env={"EVOWALK_TOKEN": TOKEN}) as server:
        command = [*EVOWALK, "list", "--server", server.address]
        without = subprocess.run(command, capture_output=True, text=True, env=clean_environment())
        assert without.returncode == 1
        assert without.stderr.startswith("error: the token is missing or wrong")
        monkeypatch.setenv("EVOWALK_TOKEN", TOKEN)
        assert run("list", "--server", server.address) == "no searches or studies\n"


def test_a_named_study_from_submit_to_delete(serve, run, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("EVOWALK_SERVER", serve().address)
    file, out = tmp_path / "study.toml", tmp_path / "table.csv"
    file.write_text('[search]\nalgorithm = "ga"\nmax_generations = 2\n[grid]\n"algorithm.elites" = [1, 2]\n')
    study_id = run(
        "submit", file, "--name", "élites", "--label", "by=me", "--seed", 4, "--replicates", 2
    ).strip()
    run("submit", "--name", "plain", "--neurons", 4, "--max-generations", 0)
    assert "4 searches with seed 4" in run("watch", "élites", "--out", out)
    local = evowalk.study(file, seed=4, replicates=2, workers=1)
    assert StudyTable.from_csv(out) == local
    assert json.loads(run("get", "élites", "--json"))["best_fitness"] == local["best_fitness"].max()
    _, search, study = run("list").splitlines()
    assert "task.neurons=4" in search
    assert all(part in study for part in (study_id, "100% 4 of 4", "by=me", "algorithm.elites=[1,2]"))
    for narrowed in (["--label", "by"], ["--kind", "study"], ["ÉLITES"], ["--order-by", "-name", "élites"]):
        assert [job["id"] for job in json.loads(run("list", *narrowed, "--json"))] == [study_id]
    assert "finished" in run("cancel", "élites")
    assert "finished" in run("resume", study_id)
    run("delete", "élites")
    assert run("list", "--kind", "study") == "none matches\n"
    assert run_command("submit", file, "--neurons", 4) == 2
    assert f"--neurons: {file} is a study" in capsys.readouterr().err


@pytest.mark.parametrize("command", ["replay", "analyze"])
def test_a_jobs_name_without_its_server_is_explained(command, capsys):
    assert run_command(command, "my-search") == 2
    assert "add --server" in capsys.readouterr().err
