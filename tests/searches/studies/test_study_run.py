import json
import subprocess
import sys
from concurrent.futures import Future
from contextlib import closing

import gymnasium as gym
import numpy as np
import psutil
import pytest
from small_studies import ENDLESS, MIXED, StopStudy, stop_after_first_rows

import evowalk
from evowalk.core.errors import InputError
from evowalk.core.execution.executor import Executor
from evowalk.core.execution.processes import ProcessWorker
from evowalk.core.execution.workers import Workers
from evowalk.core.registry import classes
from evowalk.optimizers.loop import Loop
from evowalk.searches.studies import batch
from evowalk.searches.studies.backlog import Backlog
from evowalk.searches.studies.columns import sealed
from evowalk.searches.studies.journal import LocalJournal
from evowalk.searches.studies.spec import StudySpec
from evowalk.searches.studies.table import StudyTable

ALGORITHMS = classes("algorithm", ours=True)


@pytest.fixture(scope="module")
def mixed():
    return evowalk.study(MIXED, workers=1)


@pytest.fixture
def started_seeds(monkeypatch):
    """The seed of each search that a batch starts in this process."""
    seeds, start = [], batch._Search.__init__
    monkeypatch.setattr(
        batch._Search, "__init__", lambda self, job, *more: seeds.append(job.seed) or start(self, job, *more)
    )
    return seeds


def assert_rows_equal_lone_searches(table):
    for position, row in enumerate(table.rows):
        result = evowalk.search(table.search_spec(position), threads=1)
        for name in ("stop_reason", "best_fitness", "generations", "evaluations", "gradient_steps", "seed"):
            assert row[name] == getattr(result, name)
        assert row["breakthrough_generation"] == result.breakthrough_generation
        assert row["long_run_fitness"] == result.long_run_fitness
        assert all(row[f"winner_{name}"] == value for name, value in result.best_details.items())
        np.testing.assert_array_equal(table.genome(position), result.best_genome)
        sizes = [generation.population_size for generation in result.history]
        assert [row[f"{each}_population"] for each in ("mean", "min", "max")] == [
            np.mean(sizes),
            min(sizes),
            max(sizes),
        ]


def test_each_row_is_its_search_run_alone(mixed):
    assert_rows_equal_lone_searches(mixed)
    reached = mixed["reached_target"]
    assert 0 < reached.sum() < len(mixed)
    np.testing.assert_array_equal(reached, mixed["best_fitness"] >= 0.1)
    np.testing.assert_array_equal(
        mixed["target_evaluations"], np.where(reached, mixed["evaluations"], np.nan)
    )


def test_every_algorithm_survives_lockstep_and_suspension(monkeypatch, started_seeds):
    monkeypatch.setattr(batch, "BATCH_SECONDS", 0.002)
    search = {"task": {"kind": "oscillator", "neurons": 2}, "max_generations": 12}
    table = evowalk.study(
        search=search, grid={"algorithm": list(ALGORITHMS)}, replicates=3, seed=0, workers=1
    )
    assert len(started_seeds) > len(table)
    assert_rows_equal_lone_searches(table)


def test_the_table_is_the_same_for_seven_workers(mixed):
    assert evowalk.study(MIXED, workers=7) == mixed


def test_a_worker_process_gives_the_same_rows_even_if_it_is_killed(mixed):
    backlog = Backlog(StudySpec.parse(MIXED), range(len(mixed)))
    before = set(psutil.Process().children())
    killed = []

    class Doomed(ProcessWorker):
        def submit(self, function, searches):
            if searches and not killed:
                killed.append(self._process.kill())
            return super().submit(function, searches)

    rows = [sealed(row) for rows in backlog.run(Executor(lambda slot: Doomed(), 1)) for row in rows]
    assert killed
    assert StudyTable(sorted(rows, key=lambda row: row["row"]), mixed.grid_columns) == mixed
    assert set(psutil.Process().children()) <= before


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import evowalk, psutil\n"
        "print('started')\n"
        "def stop_once_a_worker_has_worked(progress):\n"
        "    if any(child.cpu_times().user > 1 for child in psutil.Process().children()):\n"
        "        raise SystemExit\n"
        f"evowalk.study({ENDLESS}, workers=2, progress=stop_once_a_worker_has_worked)\n"
    )
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (ran.stdout, ran.stderr) == ("started\n", "")


def test_an_environment_registered_here_is_found(monkeypatch):
    cart = gym.envs.registration.EnvSpec("Mine-v0", gym.spec("CartPole-v1").entry_point, max_episode_steps=5)
    monkeypatch.setitem(gym.registry, cart.id, cart)
    search = {"task": {"kind": "gym", "env_id": cart.id}, "algorithm": "random", "max_evaluations": 4}
    assert evowalk.study(search=search, replicates=2, seed=0, workers=2)["best_fitness"].tolist() == [5, 5]


def test_a_failing_search_fails_only_its_row_and_is_tried_again(mixed, monkeypatch, tmp_path, caplog):
    tell = Loop.tell_checked

    def tell_or_fail(loop, scores):
        if loop.settings.seed == mixed.rows[2]["seed"]:
            raise MemoryError("no room")
        return tell(loop, scores)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "tell_checked", tell_or_fail)
        table = evowalk.study(MIXED, workers=1, output=tmp_path / "t.csv")
    assert [(row["row"], row["stop_reason"], row["best_fitness"]) for row in table.failed] == [
        (2, "error", None)
    ]
    assert "Row 2: MemoryError('no room')" in caplog.text
    assert table.rows[:2] + table.rows[3:] == mixed.rows[:2] + mixed.rows[3:]
    assert evowalk.study(MIXED, workers=1, output=tmp_path / "t.csv") == mixed


def test_long_searches_part_company(monkeypatch):
    monkeypatch.setattr(batch, "BATCH_SECONDS", 0.01)
    monkeypatch.setattr(batch, "MAX_SHARED_BATCHES", 3)
    backlog = Backlog(StudySpec.parse(ENDLESS), range(2))
    for _ in range(3):
        jobs = backlog.take(1)
        (ran := Future()).set_result(backlog.runner.run(jobs, Workers(1)) if len(jobs) > 1 else jobs)
        backlog.settle(jobs, ran)
    assert len(backlog.take(1)) == 1


def test_a_search_with_a_time_limit_has_its_time_to_itself():
    backlog = Backlog(StudySpec.parse({"search": {"max_seconds": 1}, "replicates": 3, "seed": 0}), range(3))
    assert len(backlog.take(1)) == 1


def test_resuming_redoes_nothing_and_keeps_a_drawn_seed(tmp_path, started_seeds):
    unseeded, output = MIXED | {"seed": None}, tmp_path / "t.csv"
    with pytest.raises(StopStudy) as stopped:
        evowalk.study(unseeded, workers=1, output=output, progress=stop_after_first_rows)
    assert not output.exists()
    started_seeds.clear()
    table = evowalk.study(unseeded, workers=1, output=output)
    assert len(set(started_seeds)) == len(table) - stopped.value.args[0]
    assert table == evowalk.study(MIXED, seed=table.rows[0]["study_seed"], workers=1)
    assert list(tmp_path.iterdir()) == [output]


def test_rows_are_recognised_whatever_the_order_of_their_spec_s_fields(mixed, tmp_path, started_seeds):
    reordered = [
        row | {"spec": json.dumps(dict(reversed(json.loads(row["spec"]).items())))} for row in mixed.rows
    ]
    StudyTable(reordered, mixed.grid_columns).to_csv(tmp_path / "t.csv")
    assert evowalk.study(MIXED, workers=1, output=tmp_path / "t.csv") == mixed
    assert not set(started_seeds) & set(mixed["seed"])


def test_a_study_can_grow_and_keeps_columns_added_to_its_table(mixed, tmp_path, started_seeds):
    output = tmp_path / "t.csv"
    small = evowalk.study(MIXED, replicates=2, grid=MIXED["grid"] | {"task.dt": [0.2]}, workers=1)
    StudyTable([row | {"note": "seen"} for row in small.rows], small.grid_columns).to_csv(output)
    started_seeds.clear()
    grown = evowalk.study(MIXED, workers=1, output=output)
    assert set(started_seeds) == set(mixed["seed"]) - set(small["seed"])
    assert [row.pop("note") for row in grown.rows].count("seen") == 4
    assert grown.rows == mixed.rows


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"replicates": 5}, {"search": MIXED["search"] | {"max_generations": 3}}]
)
def test_another_studys_table_is_replaced_only_on_request(mixed, change, tmp_path):
    output = tmp_path / "t.csv"
    mixed.to_csv(output)
    with pytest.raises(InputError, match="results of another study"):
        evowalk.study(MIXED | change, workers=1, output=output)
    assert StudyTable.from_csv(output) == mixed
    table = evowalk.study(MIXED | change, workers=1, output=output, overwrite=True)
    assert StudyTable.from_csv(output) == table != mixed


def test_an_unfinished_study_and_other_files_are_left_alone(mixed, tmp_path):
    output = tmp_path / "t.csv"
    with closing(LocalJournal(output)) as journal:
        journal.add(mixed.rows[:1])
        with pytest.raises(InputError, match="a running study is using it"):
            evowalk.study(MIXED, output=output, overwrite=True)
    with pytest.raises(InputError, match="results of another study"):
        evowalk.study(MIXED, seed=1, output=output)
    output.write_text("notes")
    with pytest.raises(InputError, match="ask to overwrite"):
        evowalk.study(MIXED, output=output)
    assert output.read_text() == "notes"
    with closing(LocalJournal(output)) as journal:
        assert list(journal.rows()) == mixed.rows[:1]
