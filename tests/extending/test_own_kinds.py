"""Users' own tasks and algorithms, as the manual writes them, through each interface."""

import json
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import evowalk
from evowalk.searches.contract import ContractError

MANUAL = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")


@pytest.fixture
def folder(tmp_path):
    for name, text in re.findall(r"^```python file=(\S+)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL):
        with (tmp_path / name).open("a") as file:
            file.write(text)
    return tmp_path


def run(folder, *arguments, path=()):
    search_path = os.pathsep.join(filter(None, [*map(str, path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": search_path, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(
        [sys.executable, "-P", *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def command(folder, line, **options):
    return run(folder, "-m", "evowalk.cli", *line.split(), **options)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_checkpoint_goes_on_only_with_the_code_that_made_it(folder):
    line = "search --task throwing:ThrowSpec --mark 20 --seed 1 --max-generations 5 --json --checkpoint run"
    first = json.loads(command(folder, line).stdout)
    assert (first["spec"]["task"]["mark"], set(first["measures"])) == (20, {"miss", "speed"})
    assert first["best_fitness"] == -first["measures"]["miss"] - 0.01 * first["measures"]["speed"]
    assert "--import throwing" in command(folder, "search --checkpoint run").stderr
    edit(folder / "throwing.py", "import evowalk", "import evowalk\n# A note.\nUNUSED = 3")
    assert json.loads(command(folder, line).stdout)["best_genome"] == first["best_genome"]
    edit(folder / "throwing.py", "0.01 * speed", "0.02 * speed")
    refused = command(folder, line)
    assert refused.returncode == 2
    (version,) = re.findall("code_version = '.*'", refused.stderr)
    edit(folder / "throwing.py", "    mark: float", f"    {version}\n    mark: float")
    assert json.loads(command(folder, line).stdout) == first


def test_an_installed_kind_needs_no_import_and_loading_its_result_imports_nothing(folder, tmp_path_factory):
    (folder / "throwing-1.dist-info").mkdir()
    (folder / "throwing-1.dist-info/METADATA").write_text("Name: throwing\nVersion: 1\n")
    (folder / "throwing-1.dist-info/entry_points.txt").write_text(
        "[evowalk.tasks]\nthrow = throwing:ThrowSpec\n"
    )
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    assert not command(
        elsewhere, "search --task Throw --mark 3 --max-generations 3 --out r.json", path=[folder]
    ).returncode
    script = """if True:
        import json, sys, evowalk
        result = evowalk.Result.load("r.json")
        result.save("again.json")
        assert json.load(open("again.json"))["spec"]["task"] == json.load(open("r.json"))["spec"]["task"]
        assert result.spec.task.mark == 3 and "throwing" not in sys.modules
        assert evowalk.search(result.spec).history == result.history
    """
    assert run(elsewhere, "-c", script, path=[folder]).stderr == ""


def test_a_result_cannot_make_anything_import_the_module_that_it_names(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    data = evowalk.search(seed=0, max_generations=0).to_json()
    for task in ({"kind": "trap:Task"}, {"kind": "mine", "defined_by": "trap:Task#1"}):
        data["spec"]["task"] = task
        Path("r.json").write_text(json.dumps(data))
        result = evowalk.Result.load("r.json")
        with pytest.raises(evowalk.InputError):
            evowalk.search(result.spec)
    assert not Path("sprung").exists()


def test_a_name_that_two_parts_share_is_never_given_to_one_silently(folder):
    edit(folder / "throwing.py", "    mark: float", "    step: float = 1\n    seed: int = 1\n    mark: float")
    line = "search --import throwing.py --import climbing --task throw --algorithm climb"
    line += " --max-generations 0 --json"
    assert "task.step or algorithm.step" in command(folder, f"{line} --step 2").stderr
    assert "seed or task.seed" in command(folder, f"{line} --seed 2").stderr
    spec = json.loads(command(folder, f"{line} --task.step 2 --algorithm.step=0.5").stdout)["spec"]
    assert (spec["task"]["step"], spec["algorithm"]["step"]) == (2, 0.5)


def test_an_error_in_the_users_code_is_one_line_and_the_best_so_far_is_saved(folder):
    edit(
        folder / "climbing.py",
        "        if fitness.max()",
        "        1 / (3 - self.progress.generation)\n        if fitness.max()",
    )
    failed = command(folder, "search --algorithm climbing:ClimbSpec --out r.json")
    assert re.search(r"error: .*ZeroDivisionError.*\(climbing.py, line \d+\)\n$", failed.stderr)
    assert "Traceback" not in failed.stderr
    assert len(evowalk.Result.load(folder / "r.json").history) == 3


class Taxed(evowalk.WalkerSpec):
    cost: float = 1

    def problem(self, workers):
        problem = super().problem(workers)
        plain = problem.evaluate
        problem.evaluate = lambda *arguments: plain(*arguments) - self.cost
        return problem


def test_a_subclass_is_never_swapped_for_its_parent(tmp_path):
    result = evowalk.search(Taxed(), seed=0, max_evaluations=200)
    assert result.best_fitness < 0
    assert evowalk.Result.load(result.save(tmp_path / "r.json")) == result
    table = evowalk.study(
        search={"max_evaluations": 200}, grid={"task": [Taxed(), "walker"], "seed": [0]}, workers=1
    )
    assert table["task"].tolist() == ["taxed", "walker"]
    assert table["best_fitness"][0] == result.best_fitness
    assert table["best_fitness"][1] > 0
    assert type(table.search_spec(0).task) is Taxed


def test_settings_carry_over_to_a_users_kind_in_a_grid():
    study = evowalk.StudySpec(
        search={"task": {"neurons": 4}}, grid={"task.kind": ["walker", "taxed"]}, seed=0
    )
    again = evowalk.StudySpec.from_stored(json.loads(study.to_json()))
    assert [cell.search.task for cell in again.cells] == [evowalk.WalkerSpec(neurons=4), Taxed(neurons=4)]
    assert [cell.labels["task.kind"] for cell in again.cells] == ["walker", "taxed"]


def test_a_subclass_of_a_part_that_is_no_kind_is_refused_where_it_would_be_lost():
    class Ramp(type(evowalk.OscillatorSpec().target)):
        pass

    with pytest.raises(evowalk.InputError, match=r"task\.target"):
        evowalk.study(search={"task": evowalk.OscillatorSpec(target=Ramp())})


def test_one_of_our_names_cannot_be_taken():
    with pytest.raises(evowalk.InputError, match="another kind"):

        class Mine(evowalk.WalkerSpec):
            kind: Literal["walker"] = "walker"

    assert type(evowalk.SearchSpec().task) is evowalk.WalkerSpec


def test_a_field_may_have_any_name_that_evowalk_does_not_use():
    class Sphere(evowalk.TaskSpec):
        genes: int = 4
        path: Path = Path("data")

        def problem(self, workers):
            return evowalk.objective(
                lambda g: g[:, 0], lower=[0] * self.genes, upper=[1] * self.genes
            ).problem(workers)

    evowalk.check_task(Sphere(genes=2))
    with pytest.raises(evowalk.InputError, match=r"needs: .*rename"), pytest.warns(match="shadows"):

        class Needy(Sphere):
            needs: int = 1


NOTEBOOK = """
import evowalk
SLOPE = 0.1
def score(genomes): return genomes.sum(axis=1) * SLOPE
class Hill(evowalk.TaskSpec):
    height: float = 5
    def problem(self, workers): return evowalk.objective(score, lower=[0], upper=[1]).problem(workers)
"""


def test_a_class_that_a_notebook_defines_again_leaves_the_earlier_one_its_own():
    cells = [{"__name__": "notebook"}, {"__name__": "notebook"}]
    for cell, slope in zip(cells, ("0.1", "0.5"), strict=True):
        exec(NOTEBOOK.replace("0.1", slope), cell)
    old, new = (cell["Hill"](height=2) for cell in cells)
    assert pickle.loads(pickle.dumps(old)) == old != new
    table = evowalk.study(search={"max_evaluations": 300}, grid={"task": [old, new]}, seed=0, workers=1)
    assert table["task"].tolist() == ["hill(height=2.0)", "hill(height=2.0) (2)"]
    assert table["best_fitness"] == pytest.approx([0.1, 0.5], abs=0.01)


def task_of(evaluate, **attributes):
    members = {
        "lower": [0, 0, 0],
        "upper": [1, 1, 1],
        "evaluate": lambda self, genomes, seeds=None: evaluate(genomes, seeds),
    }
    kind = type("Odd", (evowalk.Problem,), members | attributes)

    class Odd(evowalk.TaskSpec):
        code_version = "1"

        def problem(self, workers):
            return kind()

    return Odd()


@pytest.mark.parametrize(
    ("evaluate", "rule"),
    [
        (lambda g, _: g[:, 0] + np.random.default_rng().random(), "same every time"),
        (lambda g, _: g[:, 0] + np.arange(len(g)), "place in the batch"),
        (lambda g, _: g[:, 0] - g.max(), "rest of the batch"),
        (lambda g, _: g[:, 0] * np.nan, "finite fitness"),
    ],
)
def test_the_contract_finds_a_broken_task(evaluate, rule):
    with pytest.raises(ContractError, match=rule):
        evowalk.check_task(task_of(evaluate))


def test_a_task_may_reuse_its_buffer_and_work_in_place():
    buffer = np.empty(100)

    def careless(genomes, seeds):
        genomes -= 0.5
        return np.sum(genomes**2, axis=1, out=buffer[: len(genomes)])

    plain = task_of(lambda g, _: ((g - 0.5) ** 2).sum(axis=1))
    histories = [
        evowalk.search(task, "ga", seed=0, max_generations=9).history for task in (task_of(careless), plain)
    ]
    assert histories[0] == histories[1]


@pytest.mark.parametrize("algorithm", ["auto", "cea", "rtrl", "de"])
def test_a_gradient_alone_does_not_make_a_task_a_network(algorithm):
    bounds = {"lower": [0.0] * 3, "upper": [1000.0] * 3, "has_gradient": True}
    task = task_of(
        lambda g, _: -((g - 900) ** 2).sum(axis=1), gradient=lambda self, g: 2 * (g - 900), **bounds
    )
    result = evowalk.search(task, algorithm, seed=0, max_evaluations=5000, record_population=True)
    assert abs(result.history[0].population - 500).max() > 10
    assert abs(result.best_genome - 900).max() < 0.1


def algorithm_of(**members):
    def ask(self):
        self.rounds = getattr(self, "rounds", 0) + 1
        return self.with_starts(self.problem.uniform(self.rng, 3 + self.rounds % 3))

    usual = {"ask": ask, "tell": lambda self, genomes, fitness: evowalk.Population(genomes, fitness)}
    kind = type("Odd", (evowalk.Optimizer,), usual | members)

    class Odd(evowalk.AlgorithmSpec):
        code_version = "1"

        def optimizer(self, context):
            return kind(self, context)

    return Odd()


def test_an_optimizer_that_lists_no_state_has_all_of_it_saved():
    evowalk.check_algorithm(algorithm_of())
    with pytest.raises(ContractError, match="checkpoint"):
        evowalk.check_algorithm(algorithm_of(saved=()))


@pytest.mark.parametrize(
    ("members", "rule"),
    [
        ({"ask": lambda self: self.problem.uniform(self.rng, 5)}, "initial_genomes"),
        ({"ask": lambda self: self.problem.uniform(self.rng, 5) + 2000}, "ask gave genomes"),
        (
            {"ask": lambda self: self.with_starts(self.problem.uniform(np.random.default_rng(), 5))},
            "seed must fix",
        ),
        ({"tell": lambda self, g, f: evowalk.Population(g, f[::-1])}, "own fitness"),
        ({"tell": lambda self, g, f: (g, f)}, "return evowalk.Population"),
        ({"state": lambda self: {"library": object()}}, "plain data"),
    ],
)
def test_the_contract_finds_a_broken_algorithm(members, rule):
    with pytest.raises(evowalk.EvowalkError, match=rule):
        evowalk.check_algorithm(algorithm_of(**members))
