"""Real files with a zeroed sector, a flipped bit or a lost end. They give what is right, or say why."""

import logging
import random
import sqlite3
from contextlib import closing

import pytest
from stored_jobs import create, history, run_stored, stored

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import (
    DamagedError,
    SearchRecord,
    Store,
    StudyRecord,
    ask,
    runner,
    tell,
)
from evowalk.searches.store.entries import Part
from evowalk.searches.store.restore import restore
from evowalk.searches.store.retry import never_wait
from evowalk.searches.store.store import FILE_NAME
from evowalk.searches.studies.journal import JobJournal, LocalJournal
from evowalk.searches.studies.spec import StudySpec

SECTOR = 512
GA = {"kind": "ga", "population_size": 40}
WALK = SearchSpec.parse({"task": {"steps": 20}, "algorithm": GA, "seed": 0, "max_generations": 6})
BOX = WALK.replace(task=evowalk.objective(lower=[-1] * 3, upper=[1] * 3))
ROWS = [{"row": row, "best_genome": str(row) * 500, "spec": None} for row in range(10)]


def bowl(genomes):
    return -(genomes**2).sum(axis=1)


def zeroed(data, start):
    return data[:start] + bytes(SECTOR) + data[start + SECTOR :]


def damages(data, every=1):
    """Yield the bytes with sectors zeroed in turn, then with seeded flips, then cut short."""
    rng = random.Random(0)
    for start in range(0, len(data), SECTOR):
        if (start // SECTOR % every == 0) and any(data[start : start + SECTOR]):
            yield zeroed(data, start)
    for at in rng.sample([at for at in range(100, len(data)) if data[at]], 30):
        yield data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
    yield from (data[: len(data) - lost] for lost in (1, 700, 4096))


def drive(store, search, batches=10**9):
    """Tell an external search this many batches."""
    while not search.ended and search.steps < batches:
        batch = ask(store, search, Workers(1))
        search = tell(store, search, batch.number, bowl(batch.genomes), Workers(1))
    return search


def half_way(store, spec):
    search, loop = create(store, spec), spec.start(Workers(1))
    for _ in range(4):
        search = runner.commit(store, search, loop, [loop.step()], never_wait)
    return search


def test_a_data_folder_keeps_what_is_whole_and_makes_the_rest_again(tmp_path, caplog):
    with Store(tmp_path / "whole") as store:
        walks = [half_way(store, WALK), run_stored(store, create(store, WALK))]
        told = drive(store, create(store, BOX), batches=3)
        study = store.create(StudyRecord(total=10), StudySpec.parse({"replicates": 10, "seed": 0}))
        JobJournal(store, study).add(ROWS)
    walked = evowalk.search(WALK, threads=1)
    boxed = evowalk.search(BOX.replace(task=evowalk.objective(bowl, lower=[-1] * 3, upper=[1] * 3)))
    repairs = 0
    for number, data in enumerate(damages((tmp_path / "whole" / FILE_NAME).read_bytes(), every=2)):
        caplog.clear()
        (folder := tmp_path / str(number)).mkdir()
        (folder / FILE_NAME).write_bytes(data)
        with Store(folder) as store:
            for search in walks:
                if not store.get(search.id, SearchRecord).ended:
                    run_stored(store, search)
                assert stored(store, search) == walked
            drive(store, store.get(told.id, SearchRecord))
            assert history(store, told) == boxed.history
            study = store.get(study.id, StudyRecord)
            rows = list(JobJournal(store, study).rows())
            assert all(row in ROWS for row in rows)
            assert (study.done, study.ended) == (len(rows), len(rows) == len(ROWS))
            assert rows == ROWS or "was damaged" in caplog.text
        repairs += (folder / f"{FILE_NAME}.damaged").exists()
    assert repairs > number / 2


def test_a_journal_keeps_its_whole_rows(tmp_path, caplog):
    with closing(LocalJournal(tmp_path / "t.csv")) as journal:
        journal.add(ROWS * 3)
    for data in damages(journal.path.read_bytes()):
        caplog.clear()
        journal.path.write_bytes(data)
        with closing(LocalJournal(tmp_path / "t.csv")) as journal:
            rows = list(journal.rows())
            journal.add(ROWS[:1])
            assert list(journal.rows()) == rows + ROWS[:1]
        assert all(row in ROWS for row in rows)
        assert len(rows) >= 30 - 7  # A page holds seven.
        assert len(rows) == 30 or [record.levelno for record in caplog.records] == [logging.WARNING]


def test_a_journal_refuses_a_file_of_another_kind(tmp_path):
    Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "other")) as other:
        other.executescript("CREATE TABLE notes (text); PRAGMA user_version = 1")
    path = tmp_path / "t.csv.partial"
    for data in (b"x", b"notes\n" * 999, *((tmp_path / name).read_bytes() for name in (FILE_NAME, "other"))):
        path.write_bytes(data)
        with pytest.raises(evowalk.InputError, match="not a study's journal"):
            LocalJournal(tmp_path / "t.csv")
        assert path.read_bytes() == data


def test_a_seed_that_leads_elsewhere_is_not_passed_off_as_the_stored_search(tmp_path):
    with Store(tmp_path) as store:
        search = half_way(store, WALK)
        before = history(store, search)
        store.database.write([], [(search.number, Part.CHECKPOINT)])
        with pytest.raises(DamagedError, match="another history"):
            restore(store, search, WALK.replace(seed=1).start(Workers(1)))
        assert history(store, store.get(search.id, SearchRecord)) == before


@pytest.mark.parametrize("algorithm", ["ga", "cmaes"])
def test_any_flipped_bit_and_then_a_higher_limit_give_the_unbroken_search(tmp_path, monkeypatch, algorithm):
    def search(budget, **more):
        task = evowalk.objective(bowl, lower=[-1] * 3, upper=[1] * 3)
        return evowalk.search(task, algorithm, seed=0, max_evaluations=budget, **more)

    monkeypatch.setattr(runner, "MAX_COMMIT_SECONDS", 0)  # So that it has many blocks.
    for budget in (130, 250):
        search(budget, checkpoint=tmp_path)
    data, unbroken, rng = (tmp_path / FILE_NAME).read_bytes(), search(400), random.Random(0)
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database:
        entries = database.execute("SELECT key >> 60, data FROM entries").fetchall()
    # The first and the last entry of each part, and then anywhere.
    ends = [*dict(entries).values(), *dict(reversed(entries)).values()]
    places = {data.rfind(entry[:12]) + 2 for entry in ends} | set(rng.sample(range(100, len(data)), 10))
    for at in places:
        (folder := tmp_path / str(at)).mkdir()
        (folder / FILE_NAME).write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        assert search(400, checkpoint=folder) == unbroken


def test_a_deleted_job_does_not_come_back_with_a_repair(tmp_path):
    with Store(tmp_path) as store:
        kept, gone = half_way(store, WALK), half_way(store, WALK.replace(record_population=True))
        store.database.write([], [(gone.number, part) for part in Part])
    data = bytearray((tmp_path / FILE_NAME).read_bytes())
    data[data.rfind(kept.id.encode())] ^= 1
    (tmp_path / FILE_NAME).write_bytes(data)
    with Store(tmp_path) as store:
        assert [job.id for job in store.jobs(SearchRecord)] == [kept.id]
