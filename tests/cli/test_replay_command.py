import json
import subprocess

import pytest
from commands import run_command
from servers import EVOWALK, Server, clean_environment

import evowalk

# The foot stays down and pushes.
ONE_STEP = "3\n\n1 1 1\n\n9 9 -9\n\n1 1 1\n\n0 0 0\n0 0 0\n0 0 0\n"


@pytest.fixture
def replay(tmp_path):
    (tmp_path / "step.ns").write_text(ONE_STEP)
    screens = {"DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"}
    env = {name: value for name, value in clean_environment().items() if name not in screens}

    def run(*arguments):
        return subprocess.run(
            [*EVOWALK, "replay", *arguments], cwd=tmp_path, env=env, capture_output=True, text=True
        )

    return run


def test_a_circuit_is_scored_even_without_a_screen(replay):
    done = replay("step.ns")
    assert done.returncode == 0
    assert "No window: there is no screen" in done.stderr
    assert float(done.stdout.removeprefix("fitness ")) == pytest.approx(0.1252, abs=5e-4)


def test_fields_are_set_and_several_files_written(replay, tmp_path):
    settings = ["--set", "task.rules=one_way", "--set", "steps=50"]
    answer = json.loads(replay("step.ns", *settings, "--out", "a.csv", "--out", "a.ns", "--json").stdout)
    assert (answer["task"]["rules"], answer["steps"]) == ("one_way", 50)
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 52
    assert evowalk.replay(tmp_path / "a.ns", steps=50).fitness == answer["fitness"]


def test_a_bad_output_is_refused_before_any_is_written(replay, tmp_path):
    done = replay("step.ns", "--out", "a.csv", "--out", "a.avi")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: a.avi: the suffix")
    assert not (tmp_path / "a.csv").exists()


def test_the_source_is_not_replaced(replay, tmp_path):
    done = replay("step.ns", "--out", "./step.ns")
    assert (done.returncode, (tmp_path / "step.ns").read_text()) == (2, ONE_STEP)
    assert "this is an input" in done.stderr


def test_searches_and_studies_are_replayed_from_a_server_and_from_a_table(tmp_path, monkeypatch, capsys):
    def answer(*arguments):
        assert run_command(*arguments, "--json") == 0
        return json.loads(capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.toml").write_text(
        "seed = 0\nreplicates = 2\nsearch.max_generations = 0\ngrid.task.steps = [50, 90]"
    )
    assert run_command("study", "s.toml", "--name", "two") == 2
    with Server(tmp_path / "data") as server, server.client() as client:
        there = ["--server", server.address]
        search_id = client.submit(task="walker", algorithm="ga", seed=0, max_generations=2)
        best = client.result(search_id).best_fitness
        assert answer("replay", search_id, *there)["fitness"] == pytest.approx(best, abs=1e-12)
        fitness = [row["best_fitness"] for row in answer("study", "s.toml", "--name", "two", *there)["rows"]]
        assert answer("replay", "two", *there)["fitness"] == pytest.approx(max(fitness), abs=1e-12)
        assert answer("compare", "two", *there) == answer("compare", "s.csv")
    assert answer("replay", "s.csv", "--row", 1)["fitness"] == pytest.approx(fitness[1], abs=1e-12)
    assert run_command("replay", "s.csv", "--row", 4) == 2
