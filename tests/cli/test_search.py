import json
import os
import signal
import subprocess
import sys

import pytest

import evowalk
from evowalk.cli.spec_options import build_spec
from evowalk.core import registry
from evowalk.envs.walker.circuit import Circuit

COMMAND = [sys.executable, "-m", "evowalk.cli", "search"]
SPEC = """seed = 3
max_generations = 4

[task]
rules = "one_way"

[algorithm]
kind = "ga"
mutation_variance = 0.25
"""


def run(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def test_options_override_a_file_and_the_result_is_the_library_s(tmp_path):
    (tmp_path / "spec.toml").write_text(SPEC)
    done = run("spec.toml", "--population-size", 30, "--seed", 0, "--json", "--out", "r.json", cwd=tmp_path)
    algorithm = {"kind": "ga", "mutation_variance": 0.25, "population_size": 30}
    expected = evowalk.search({"rules": "one_way"}, algorithm, seed=0, max_generations=4)
    assert json.loads(done.stdout) == expected.to_json(history=False)
    assert evowalk.Result.load(tmp_path / "r.json") == expected
    assert "generation 0" in done.stderr
    assert "generation 4" in done.stderr


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + SPEC,
        SPEC.replace("\n", "\r\n"),
        SPEC.replace("\n", "\r"),
        SPEC.replace("\n", "\n\n"),
        SPEC.upper(),
        SPEC.replace("max_generations", "max-generations"),
    ],
)
def test_a_spec_file_means_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "clean.toml").write_text(SPEC)
    (tmp_path / "saved.toml").write_bytes(saved.encode())
    assert build_spec(tmp_path / "saved.toml", {}, None) == build_spec(tmp_path / "clean.toml", {}, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--neurons", "2"], "task.neurons"),
        (["--mutation-variance", "0.1"], "add --algorithm ga"),
        (["--set", "algorithm.nonsense=1"], "algorithm.nonsense"),
        (["missing.toml"], "missing.toml: cannot read"),
        (["--out", "no/such/folder.json"], "cannot write"),
    ],
)
def test_bad_input_gets_one_line_and_no_traceback(tmp_path, arguments, message):
    done = run(*arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_what_was_found(tmp_path, stop):
    arguments = ["--algorithm", "ga", "--seed", "1", "--max-seconds", "200", "--out", tmp_path / "r.json"]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"generation 0"))
        process.send_signal(stop)
        process.communicate()
    kept = evowalk.Result.load(tmp_path / "r.json")
    assert (process.returncode, kept.stop_reason) == (130, "interrupted")
    unbroken = evowalk.search("walker", "ga", seed=1, max_generations=kept.generations)
    assert kept.history == unbroken.history
    assert kept.best_genome.tolist() == unbroken.best_genome.tolist()


def test_it_says_so_while_compiling_and_only_then(tmp_path):
    arguments = ["--task", "oscillator", "--algorithm", "random", "--max-generations", 0]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    cold, warm = (run(*arguments, env=environment).stderr for _ in range(2))
    assert cold.startswith("Compiling")
    assert warm.startswith("generation 0")


@pytest.mark.parametrize(("text", "message"), [("\n", "sets no field"), ("seed\xa0= 1", r"seed\\xa0")])
def test_a_file_that_only_looks_like_a_spec_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "spec.toml").write_text(text, encoding="utf-8")
    with pytest.raises(evowalk.InputError, match=message):
        build_spec(tmp_path / "spec.toml", {}, None)


def test_a_killed_search_resumes_from_its_checkpoint_alone(tmp_path):
    arguments = [
        "--algorithm",
        "ga",
        "--seed",
        "1",
        "--max-generations",
        "3000",
        "--checkpoint",
        tmp_path / "run",
    ]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE) as process:
        next(line for line in process.stderr if line.startswith(b"generation"))
        process.kill()
    assert "Resuming" in run("--checkpoint", tmp_path / "run", "--out", tmp_path / "r.json").stderr
    assert evowalk.Result.load(tmp_path / "r.json") == evowalk.search(
        "walker", "ga", seed=1, max_generations=3000
    )


@pytest.mark.parametrize("fields", [{"mutation_variance": True}, {"task.dt": False}, {"seed": True}])
def test_an_option_without_its_value_is_refused(fields):
    with pytest.raises(evowalk.InputError, match="needs a value"):
        build_spec(None, {"algorithm": "ga", **fields}, None)


def test_a_text_field_takes_text_that_looks_like_a_number():
    assert build_spec(None, {"task": "gym", "env_id": "12"}, None).task.env_id == "12"


def test_the_result_may_go_into_a_new_checkpoint_folder(tmp_path):
    done = run("--algorithm", "ga", "--max-generations", 0, "--checkpoint", "a", "--out", "a/r", cwd=tmp_path)
    assert evowalk.Result.load(tmp_path / "a" / "r").generations == 0, done.stderr


def test_a_search_starts_from_a_circuit_file(tmp_path):
    walker = evowalk.search({"neurons": 4}, seed=0, target_fitness=0.3)
    evowalk.write_circuit(Circuit.from_genome(walker.best_genome, walker.spec.task), tmp_path / "walker.ns")
    done = run("--start", tmp_path / "walker.ns", "--max-generations", 0, "--json")
    assert json.loads(done.stdout)["best_fitness"] >= walker.best_fitness - 1e-8


CELL = """import evowalk


class CellSpec(evowalk.TaskSpec):
    T: float = 0
    t: float = 0
    Vmax: float = 0
    grid: dict[str, float] = {}

    def problem(self, workers):
        raise NotImplementedError
"""


def test_a_file_s_names_are_matched_with_the_class_s_and_other_keys_stay_as_typed(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(registry._paths, "task", dict(registry._paths["task"]))
    (tmp_path / "ion_cell.py").write_text(CELL)
    task = "T = 37, VMAX = 2, Grid = {Na = 1, K-Ca = 2}, Trials = [{T = 20}], KIND = 'ion_cell:CellSpec'"
    (file := tmp_path / "spec.toml").write_text(
        f"Search.Task = {{{task}}}\n[GRID]\nTask.T = [1]\n'TASK.VMAX' = [3]"
    )
    study = evowalk.StudySpec.load(file)
    cell = study.search.task
    assert (cell.T, cell.t, cell.Vmax, cell.trials) == (37, 0, 2, ({"T": 20},))
    assert cell.grid == {"Na": 1, "K-Ca": 2}
    assert list(study.grid) == ["task.T", "task.Vmax"]
