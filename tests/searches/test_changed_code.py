"""Stored work is reused only if the user's code still gives it, and one function never passes for another."""

import argparse
import importlib
import itertools
import json
import math
import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from own_kinds import SOURCE, as_notebook

import evowalk
from evowalk import InputError, minimize, objective
from evowalk.client.client import Client
from evowalk.core import registry
from evowalk.core.errors import EvowalkError
from evowalk.searches.store import Store
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings

SHORT = {"seed": 0, "max_evaluations": 200, "progress": False}


def distance(x, centre):
    return float(((x - centre) ** 2).sum())


def jittered(x, seed, centre):
    return distance(x, centre) + np.random.default_rng(seed).normal(0, 0.1)


class Fit:
    def __init__(self, centre):
        self.centre = centre

    def misfit(self, x):
        return distance(x, self.centre)

    __call__ = misfit


def from_file(centre):
    Path("centre.txt").write_text(str(centre))
    return lambda x: distance(x, float(Path("centre.txt").read_text()))


def from_options(centre):
    options = argparse.Namespace(centre=centre)
    return lambda x: distance(x, options.centre)


MAKERS = {
    "partial": lambda centre: partial(distance, centre=centre),
    "method": lambda centre: Fit(centre).misfit,
    "object": Fit,
    "options": from_options,
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def kept(function, **more):
    return minimize(function, [0.0, 0.0], 1, checkpoint="run", **SHORT | more)


def studied(function, replicates, algorithm="auto", **fields):
    task = objective(function, start=[0.0, 0.0], sigma=1, minimize=True, vectorized=False, **fields)
    search = {"task": task, "algorithm": algorithm, "max_evaluations": 200}
    return evowalk.study(search=search, replicates=replicates, seed=0, workers=1, output="t.csv")


GO_ON = [kept, partial(studied, replicates=2)]


@pytest.mark.parametrize("make", [*MAKERS.values(), from_file])
def test_other_data_are_refused_and_the_same_go_on(make, caplog):
    first, table = kept(make(1)), studied(make(1), 2)
    assert kept(make(1)).search.history == first.search.history
    for go_on in (kept, partial(kept, max_evaluations=300), partial(studied, replicates=3)):
        with pytest.raises(InputError, match=r"task\.function: differs"):
            go_on(make(1.01))
    assert kept(make(1), max_evaluations=300).nfev == 300
    assert studied(make(1), 3).rows[:2] == table.rows
    assert not caplog.messages


@pytest.mark.parametrize("make", MAKERS.values())
@pytest.mark.parametrize("path", ["task", "task.function"])
def test_each_cell_has_its_own_function(make, path):
    def run():
        task = partial(objective, start=[0.0], sigma=1, minimize=True, vectorized=False)
        values = [make(centre) if "." in path else task(make(centre)) for centre in (1, 5)]
        search = {"task": task(make(9)), "max_evaluations": 200}
        return evowalk.study(search=search, grid={path: values, "seed": [3]}, workers=1, output="t.csv")

    table = run()
    assert [table.genome(row)[0] for row in (0, 1)] == pytest.approx([1, 5], abs=1e-3)
    assert evowalk.search(table.search_spec(0)).best_fitness == table["best_fitness"][0]
    assert run() == table == pickle.loads(pickle.dumps(table))


def test_seeds_and_labels_do_not_follow_the_source():
    def table(source):
        exec(source, names := {"__name__": "notebook"})
        task = objective(names["f"], lower=[0], upper=[1])
        grid = {"task.function": [names["f"], lambda x: x[:, 0]]}
        return evowalk.study(search={"task": task, "max_evaluations": 9}, grid=grid, seed=0, workers=1)

    first, second = table("def f(x): return x[:, 0]"), table("def f(x): return -x[:, 0]")
    assert first["task.function"].tolist() == ["notebook:f", f"{__name__}:<lambda>"]
    assert first["seed"].tolist() == second["seed"].tolist()


def test_a_stored_partial_is_not_taken_for_the_bare_function():
    stored = evowalk.Result.load(kept(partial(distance, centre=2)).search.save("r.json"))
    with pytest.raises(InputError, match="give the task again"):
        evowalk.search(stored.spec)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda x: distance(x, 1), lambda x: 2 * distance(x, 1) if distance(x, 1) > 0.1 else distance(x, 1)),
        (lambda x: distance(x, 1) if x[0] < 0.5 else math.nan, lambda x: distance(x, 1)),
        (lambda x: distance(x, 1) + 9 * max(0, 0.5 - x[0]), lambda x: distance(x, 1) + max(0, 0.5 - x[0])),
        (lambda x: distance(x, 2) if x[0] < 1.9 else None, lambda x: distance(x, 2)),
        (lambda x: math.inf, lambda x: distance(x, 1)),
        (lambda x: 1e-20 * distance(x, 1), lambda x: 1e-20 * distance(x, 2)),
    ],
)
@pytest.mark.parametrize("go_on", GO_ON)
def test_a_change_away_from_the_best_is_refused(before, after, go_on):
    go_on(before)
    go_on(before)
    with pytest.raises(InputError, match="differs"):
        go_on(after)


@pytest.mark.parametrize("go_on", GO_ON)
@pytest.mark.parametrize(("constant", "scale"), [(1e9, 1), (-76000, 1e-3), (1e7, 1)])
def test_a_constant_term_hides_no_change_but_allows_another_order_of_sums(go_on, constant, scale):
    go_on(lambda x: constant + scale * distance(x, 1))
    go_on(lambda x: constant + scale * (x[0] - 1) ** 2 + scale * (x[1] - 1) ** 2)
    with pytest.raises(InputError, match="differs"):
        go_on(lambda x: constant + scale * distance(x, 1.1))


@pytest.mark.parametrize("go_on", GO_ON)
@pytest.mark.parametrize("noisy", [False, True])
def test_a_change_in_a_measure_alone_is_refused(go_on, noisy):
    def priced(x, price):
        return {"fitness": distance(x, 1), "cost": price * max(0, 0.5 - x[0])}

    for _ in range(2):
        go_on(partial(priced, price=1), noisy=noisy)
    with pytest.raises(InputError, match="for 'cost'"):
        go_on(partial(priced, price=5), noisy=noisy)


@pytest.mark.parametrize("go_on", GO_ON)
def test_a_measure_that_varies_goes_on_with_a_notice(go_on, caplog):
    calls = itertools.count()
    for _ in range(2):
        go_on(lambda x: {"fitness": distance(x, 1), "call": next(calls)})
    assert "for 'call' vary" in caplog.text


def test_the_samples_of_a_long_genome_fit_in_a_spreadsheets_cell():
    def table(centre):
        task = objective(Fit(centre), lower=[0] * 1000, upper=[1] * 1000, vectorized=False)
        search = {"task": task, "algorithm": "random", "max_evaluations": 50}
        return evowalk.study(search=search, seed=0, workers=1, output="t.csv")

    assert 10_000 < len(table(1).rows[0]["recheck_samples"]) < 2**15
    with pytest.raises(InputError, match="differs"):
        table(2)


@pytest.mark.parametrize(
    "rounded",
    [
        lambda x: float((x * x - 2 * x + 1).sum()),
        lambda x: float(np.float32(distance(x, 1))),
        lambda x: float((np.float32(x) ** 2 - 2 * np.float32(x) + 1).sum()),
    ],
)
def test_other_rounding_goes_on(rounded):
    first, table = kept(lambda x: distance(x, 1)), studied(lambda x: distance(x, 1), 2)
    assert kept(rounded).fun == first.fun
    assert studied(rounded, 3).rows[:2] == table.rows


def test_a_change_is_refused_within_the_first_generation():
    def stopping(x, calls=iter(range(3))):  # noqa: B008
        return next(calls) * 0 + distance(x, 1)

    with pytest.raises((StopIteration, RuntimeError)):
        kept(stopping)
    with pytest.raises(InputError, match="differs"):
        kept(lambda x: distance(x, 2))


def test_seeded_noise_is_checked_by_a_few_calls(caplog):
    calls = []

    def counted(x, seed):
        calls.append(seed)
        return jittered(x, seed, 1)

    first, table = kept(counted, noisy=True), studied(counted, 2, noisy=True)
    calls.clear()
    assert (kept(counted, noisy=True).fun, studied(counted, 2, noisy=True)) == (first.fun, table)
    assert 2 < len(calls) <= 3 * 4  # A checkpoint and two rows.
    for go_on in (kept, partial(studied, replicates=3)):
        with pytest.raises(InputError, match="differs"):
            go_on(partial(jittered, centre=1.01), noisy=True)
    assert not caplog.messages


@pytest.mark.parametrize("go_on", GO_ON)
def test_unseeded_noise_goes_on_with_a_notice_unless_the_change_is_far_beyond_it(go_on, caplog):
    rng = np.random.default_rng(0)

    def make(centre):
        return lambda x: distance(x, centre) + rng.normal(0, 1e-3)

    go_on(make(1), noisy=True)
    go_on(make(1), noisy=True)
    assert "vary from call to call" in caplog.text
    with pytest.raises(InputError, match="differs"):
        go_on(make(5), noisy=True)


@pytest.mark.parametrize("go_on", GO_ON)
@pytest.mark.parametrize("make", [Fit, MAKERS["partial"]])
def test_code_version_is_the_users_word(go_on, make, caplog):
    def versioned(centre, version):
        function = make(centre)
        function.code_version = version
        return function

    go_on(versioned(1, "a"))
    with pytest.raises(InputError, match="code_version is now 'b'"):
        go_on(versioned(1, "b"))
    go_on(versioned(2, "a"))
    assert "goes on by its code_version" in caplog.text


def test_an_early_stage_is_held_to_its_own_function():
    def search(centre):
        task = objective(Fit(1), start=[0.0], sigma=1, minimize=True, vectorized=False)
        return {"task": task, "stages": [{"function": Fit(centre), "until_generation": 2}]}

    def checkpointed(centre):
        return evowalk.search(**search(centre), checkpoint="run", **SHORT).history

    def tabled(centre):
        return evowalk.study(
            search=search(centre) | {"max_evaluations": 90}, seed=0, workers=1, output="t.csv"
        )

    for run in (checkpointed, tabled):
        assert run(2) == run(2)
        with pytest.raises(InputError, match=r"stages\.0\.function: differs"):
            run(3)


def test_an_edited_algorithm_is_refused():
    def search(source):
        names = as_notebook(source)
        return {"task": names["BowlSpec"](), "algorithm": names["GuessSpec"](), "max_generations": 5}

    def checkpointed(source):
        return evowalk.search(**search(source), seed=0, checkpoint="run").history

    def tabled(source):
        return evowalk.study(search=search(source), replicates=2, seed=0, workers=1, output="t.csv")

    later = SOURCE.replace("self.rng, 8))", "self.rng, 8) * (0.9 if self.progress.generation else 1))")
    for run in (checkpointed, tabled):
        assert run(SOURCE) == run(SOURCE)
        with pytest.raises(InputError, match="algorithm: differs"):
            run(later)


def test_a_server_goes_on_only_with_code_that_gives_its_jobs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    settings = ServerSettings(port=0, data=tmp_path / "data", allow=("served_bowl:BowlSpec",))

    def edited(source):
        Path("served_bowl.py").write_text(source)
        # As in a new process, the earlier class is gone.
        sys.modules.pop("served_bowl", None)
        registry._defined.pop("served_bowl:BowlSpec", None)
        importlib.invalidate_caches()
        return serving(settings)

    search = {"task": "served_bowl:BowlSpec", "algorithm": "ga"}
    with edited(SOURCE) as server, Client(server.address) as client:
        running, cancelled = (client.submit(**search, max_generations=10**9) for _ in range(2))
        study = client.submit_study(search=search | {"max_generations": 200}, replicates=5000)
        next(news for news in client.watch_study(study) if news.rows)
        client.cancel_study(study)
        for each in (running, cancelled):
            next(client.watch(each))
        client.cancel(cancelled)
    with edited(SOURCE.replace("0.25", "0.5")) as server, Client(server.address) as client:
        for resume in (partial(client.resume, cancelled), partial(client.resume_study, study)):
            with pytest.raises(EvowalkError, match="task: differs"):
                resume()
        while not (record := client.get(running)).waiting_for:
            pass
        assert "task: differs" in record.waiting_for
    with edited(SOURCE + "UNUSED = 1") as server, Client(server.address) as client:
        assert next(client.watch(running, record.generations)).index == record.generations
        client.cancel(running)
        done = client.resume_study(study).done
        assert next(news for news in client.watch_study(study) if news.study.done > done)
    del sys.modules["served_bowl"]


def wandering(x):
    os.chdir(Path(__file__).parent)
    return distance(x, 1)


def test_a_function_that_changes_folder_moves_no_output(tmp_path):
    assert kept(wandering).nfev == 200
    os.chdir(tmp_path)
    studied(wandering, 2)
    assert {path.name for path in tmp_path.iterdir()} == {"run", "t.csv"}


@pytest.mark.parametrize("indent", ["", "    "])
def test_a_command_writes_where_it_was_started(tmp_path, indent):
    (tmp_path / "case").mkdir()
    moves = f"{indent}os.chdir({str(tmp_path / 'case')!r})"
    Path("cost.py").write_text(
        f"import os\ndef f(x):\n    return move() or x[:, 0]\ndef move():\n    pass\n{moves}"
    )
    task = (
        'task = { kind = "objective", function = "cost:f", lower = [0], upper = [1] }\nmax_evaluations = 30'
    )
    Path("search.toml").write_text(task)
    Path("study.toml").write_text(f"[search]\n{task}")
    for line in ("search search.toml --out r.json --checkpoint run", "study study.toml --workers 1"):
        subprocess.run([sys.executable, "-m", "evowalk.cli", *line.split()], check=True)
    assert json.loads(Path("r.json").read_text())["evaluations"] == 30
    assert Path("study.csv").exists()
    assert not list(Path("case").iterdir())


def test_an_error_in_storing_keeps_the_best_so_far(monkeypatch):
    def broken(*arguments, **options):
        raise OSError

    values = []
    monkeypatch.setattr(Store, "commit", broken)
    with pytest.raises(OSError) as caught:  # noqa: PT011
        kept(lambda x: values.append(distance(x, 1)) or values[-1])
    assert (caught.value.result.fun, caught.value.result.nfev) == (min(values), len(values))
