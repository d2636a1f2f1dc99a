import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from stored_jobs import create, history, run_stored, stored

from evowalk.core.errors import CancelledError, InputError
from evowalk.core.execution.workers import Workers
from evowalk.core.registry import kinds
from evowalk.envs.objective import objective
from evowalk.searches import store as stores
from evowalk.searches.run import local_stream
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import SearchRecord, SearchState, Store, ask, blocks, retry, runner, tell
from evowalk.searches.store.codec import decode, encode
from evowalk.searches.store.history import read
from evowalk.searches.store.local import checkpointed
from evowalk.searches.store.store import FILE_NAME
from evowalk.searches.studies.journal import LocalJournal

BOUNDS = {"lower": [-1] * 3, "upper": [1] * 3}


def spec_of(**fields):
    algorithm = {"kind": "ga", "population_size": 20}
    return SearchSpec.parse({"task": {"steps": 100}, "algorithm": algorithm, "seed": 0, **fields})


def unbroken(spec):
    return local_stream(spec, Workers(1)).result()


def stopping_after(calls, action=None):
    """Workers that, after some pieces of work, act or else ask for a shutdown."""
    left = iter(range(calls))

    def pause():
        if next(left, None) is None:
            if action is None:
                raise CancelledError
            action()

    return Workers(1, pause)


def sphere(genomes):
    return -(genomes**2).sum(axis=1)


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as opened:
        yield opened


@pytest.fixture
def commit_each_generation(monkeypatch):
    monkeypatch.setattr(runner, "MAX_COMMIT_SECONDS", 0)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    arrays.arrays(st.sampled_from(["f8", "f4", "i8", "?"]), arrays.array_shapes(min_dims=0, min_side=0)),
    st.floats(allow_nan=False) | st.integers(-(2**128), 2**128) | st.text() | st.none(),
)
def test_the_codec_keeps_every_bit_and_the_memory_order(array, scalar):
    originals = [array, array.T, array[..., None][..., ::-1]]
    data = decode(encode({"arrays": originals, "nested": {"scalar": scalar}}))
    assert repr(data["nested"]["scalar"]) == repr(scalar)
    for original, copy in zip(originals, data["arrays"], strict=True):
        assert (copy.dtype, copy.shape, copy.tobytes()) == (
            original.dtype,
            original.shape,
            original.tobytes(),
        )
        assert np.isfortran(copy) == np.isfortran(original)
        assert copy.flags.writeable


@pytest.mark.parametrize("value", [print, np.array([print])])
def test_the_codec_refuses_objects(value):
    with pytest.raises(TypeError, match="not plain data"):
        encode(value)


def test_a_folder_has_one_holder_at_a_time(tmp_path):
    with Store(tmp_path), pytest.raises(stores.StoreError, match="in use"):
        Store(tmp_path)
    Store(tmp_path).close()


@pytest.mark.parametrize(
    ("pragma", "message"),
    [("user_version = 99", "upgrade evowalk"), ("application_id = 1", "not evowalk's data")],
)
def test_a_newer_or_foreign_database_is_refused_untouched(tmp_path, pragma, message):
    Store(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as connection:
        connection.execute(f"PRAGMA {pragma}")
    before = (tmp_path / FILE_NAME).read_bytes()
    with pytest.raises(stores.StoreError, match=message):
        Store(tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == before


def test_unusable_folders_are_explained(tmp_path):
    (tmp_path / FILE_NAME).write_text("not a database " * 100)
    with pytest.raises(stores.StoreError, match="not evowalk's data"):
        Store(tmp_path)
    with pytest.raises(stores.StoreError, match="cannot use"):
        Store(tmp_path / FILE_NAME)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_only_the_owner_can_read_the_files_of_an_open_folder(tmp_path):
    Store(tmp_path).close()
    for path in (tmp_path, *tmp_path.iterdir()):
        path.chmod(0o755)
    for folder in (tmp_path, tmp_path / "new"):
        with Store(folder) as store:
            create(store, spec_of())
            assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}


def test_a_request_id_stands_for_one_search_even_after_a_restart(tmp_path):
    with Store(tmp_path) as store:
        first = store.create(SearchRecord(request_id="mine"), spec_of())
    with Store(tmp_path) as store:
        assert store.find(SearchRecord, "mine", spec_of(seed=None)) == first
        assert store.find(stores.StudyRecord, "mine") is None
        with pytest.raises(stores.ConflictError, match=r"task\.steps"):
            store.find(SearchRecord, "mine", spec_of(task={"steps": 7}))


def test_a_python_object_without_a_name_is_not_stored(store):
    with pytest.raises(InputError, match=r"algorithm\.death"):
        create(store, spec_of(algorithm={"kind": "cea", "death": max}))


def test_history_is_read_from_any_index_in_bounded_blocks(store):
    spec = spec_of(max_generations=700, record_population=True, record_lineage=True)
    search = run_stored(store, create(store, spec))
    expected = unbroken(spec)
    assert stored(store, search) == expected
    for start in (1, 255, 256, 700, 701, 2**63 - 1):
        assert len(read(store, search, start)) <= blocks.BLOCK_GENERATIONS
        assert history(store, search, start) == expected.history[start:]
    assert np.array_equal(search.latest.best_genome, expected.best_genome)


@pytest.mark.parametrize("kind", kinds("algorithm", ours=True))
def test_a_search_that_is_stopped_again_and_again_equals_an_unbroken_one(
    tmp_path, kind, commit_each_generation
):
    task = "oscillator" if kind in ("cea", "rtrl") else {"steps": 100}
    spec = spec_of(task=task, algorithm=kind, max_generations=12)
    with Store(tmp_path) as store:
        search = create(store, spec)
    restarts = 0
    while not search.ended:
        restarts += 1
        with Store(tmp_path) as store:
            search = run_stored(store, search, stopping_after(2 * restarts))
    assert restarts > 2
    assert not search.resumed_elsewhere
    with Store(tmp_path) as store:
        assert stored(store, search) == unbroken(spec)


def test_a_search_resumed_elsewhere_is_marked(store, monkeypatch, commit_each_generation):
    search = run_stored(store, create(store, spec_of(max_generations=9)), stopping_after(3))
    monkeypatch.setattr(runner, "this_platform", lambda: "another processor")
    assert run_stored(store, search).resumed_elsewhere
    assert stored(store, search) == unbroken(spec_of(max_generations=9))


def test_cancel_wakes_a_watcher_and_keeps_the_checkpoint(store, commit_each_generation):
    search = create(store, spec_of(max_generations=9))
    with ThreadPoolExecutor() as pool:
        watched = pool.submit(store.wait, search, 10**9, timeout=600)
        with pytest.raises(stores.JobStateError):
            run_stored(store, search, stopping_after(5, lambda: store.cancel(search)))
    assert watched.result().state is SearchState.CANCELLED
    assert history(store, search) == unbroken(spec_of(max_generations=4)).history
    assert run_stored(store, store.resume(search), stopping_after(2)).generations == 7
    run_stored(store, search)
    assert stored(store, search) == unbroken(spec_of(max_generations=9))


def test_delete_gives_the_room_back(store, tmp_path):
    store.delete(
        search := run_stored(store, create(store, spec_of(max_generations=999, record_population=True)))
    )
    with pytest.raises(stores.NotFoundError):
        store.get(search.id, SearchRecord)
    assert sum(path.stat().st_size for path in tmp_path.glob(f"{FILE_NAME}*")) < 100_000


def test_the_last_room_on_a_disk_is_kept_for_ending_and_deleting(store, monkeypatch):
    search = create(store, spec_of())
    monkeypatch.setattr("evowalk.searches.store.quota.SPARE_BYTES", 2**62)
    with pytest.raises(stores.StoreFullError, match="disk is full"):
        create(store, spec_of())
    assert store.cancel(search).ended
    store.delete(search)
    assert not list(store.jobs(SearchRecord))


@pytest.mark.parametrize("end", [Store.cancel, Store.delete])
def test_a_job_can_be_ended_on_a_full_disk_that_cannot_write_in_place(tmp_path, monkeypatch, end):
    with Store(tmp_path, reserve=True) as store:
        search, transaction = create(store, spec_of()), store.database._transaction
        files = len(list(tmp_path.iterdir()))

        def once_a_file_is_gone(**options):
            if len(list(tmp_path.iterdir())) == files:
                raise stores.StoreFullError
            return transaction(**options)

        monkeypatch.setattr(store.database, "_transaction", once_a_file_is_gone)
        end(store, search)
        assert all(job.ended for job in store.jobs(SearchRecord))


def test_a_deletion_that_a_crash_interrupted_is_finished_at_the_next_start(tmp_path, monkeypatch):
    with Store(tmp_path) as store:
        kept, gone = (run_stored(store, create(store, spec_of(max_generations=9))) for _ in range(2))
        monkeypatch.setattr(store.database, "purge", lambda number: None)
        store.delete(gone)
    with Store(tmp_path) as store:
        assert list(store.jobs(SearchRecord)) == [kept]
        assert {number for number, _ in +store.database.sizes} == {kept.number}


def test_the_reserved_log_of_an_earlier_run_is_not_applied_to_a_restored_backup(tmp_path):
    with Store(tmp_path, reserve=True) as store:
        first = create(store, spec_of())
    backup = (tmp_path / FILE_NAME).read_bytes()
    with Store(tmp_path, reserve=True) as store:
        store.cancel(first)
        create(store, spec_of())
    (tmp_path / FILE_NAME).write_bytes(backup)
    with Store(tmp_path, reserve=True) as store:
        assert list(store.jobs(SearchRecord)) == [first]


@contextmanager
def no_room_past(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_folder_that_never_had_room_reports_no_loss(tmp_path, caplog):
    with pytest.raises(stores.StoreFullError), no_room_past(0):
        Store(tmp_path)
    Store(tmp_path).close()
    assert not caplog.text


def test_a_journal_waits_for_a_disk_that_refuses_writes(tmp_path, monkeypatch):
    rows = [{"row": number, "spec": "x" * 2**20} for number in range(5)]
    with closing(LocalJournal(tmp_path / "table.csv")) as journal, ExitStack() as full:
        full.enter_context(no_room_past(2**22))
        monkeypatch.setattr(retry.time, "sleep", lambda seconds: full.close())
        journal.add(rows)
        assert list(journal.rows()) == rows


REFUSED_WRITES = """
import resource, sys
from pathlib import Path
from evowalk.core.execution.workers import Workers
from evowalk.searches.store import local, retry
from evowalk.searches.store.history import read
from evowalk.searches.store.restore import restore

def make_room(seconds):
    print("waited")
    resource.setrlimit(resource.RLIMIT_FSIZE, (-1, -1))

retry.time.sleep = make_room
with local.checkpointed(None, Path(sys.argv[1]), Workers(1)) as stream:
    next(stream)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**19, -1))
    stream.result()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_checkpointed_search_waits_for_a_disk_that_refuses_writes(tmp_path):
    spec = spec_of(max_generations=600, record_population=True)
    checkpointed(spec, tmp_path, Workers(1)).close()
    assert subprocess.check_output([sys.executable, "-c", REFUSED_WRITES, tmp_path], text=True) == "waited\n"
    assert checkpointed(None, tmp_path, stopping_after(0)).result() == unbroken(spec)


def test_a_checkpointed_search_gives_up_on_a_disk_that_stays_full_and_loses_nothing(tmp_path, monkeypatch):
    spec = spec_of(max_generations=20)
    with monkeypatch.context() as patch, checkpointed(spec, tmp_path, Workers(1)) as stream:
        next(stream)
        full = shutil.disk_usage(tmp_path)._replace(free=0)
        patch.setattr(shutil, "disk_usage", lambda path: full)
        patch.setattr(retry, "WAIT_SECONDS", 0)
        with pytest.raises(stores.StoreFullError, match="same command"):
            stream.result()
    assert checkpointed(spec, tmp_path, Workers(1)).result() == unbroken(spec)


@pytest.mark.parametrize("noisy", [False, True])
def test_ask_and_tell_survive_restarts_and_equal_a_local_search(tmp_path, noisy):
    spec, workers = spec_of(task=objective(noisy=noisy, **BOUNDS), max_generations=4), Workers(1)
    with Store(tmp_path) as store:
        search = create(store, spec)
    while not search.ended:
        with Store(tmp_path) as store:
            batch = ask(store, search, workers)
        with Store(tmp_path) as store:
            search = tell(store, search, batch.number, sphere(batch.genomes), workers)
            assert tell(store, search, batch.number, sphere(batch.genomes), workers) == search
    expected = unbroken(spec.replace(task=objective(sphere, noisy=noisy, **BOUNDS)))
    with Store(tmp_path) as store:
        assert history(store, search) == expected.history
        with pytest.raises(stores.JobStateError, match="has ended"):
            ask(store, search, workers)


def test_a_wrong_tell_is_refused_and_changes_nothing(store):
    search, workers = create(store, spec_of(task=objective(**BOUNDS))), Workers(1)
    fitness = sphere(ask(store, search, workers).genomes)
    for number, values in [(1, fitness), (-1, fitness), (0, fitness[1:])]:
        with pytest.raises(InputError):
            tell(store, search, number, values, workers)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: tell(store, search, 0, fitness, workers), range(4)))
    with pytest.raises(stores.ConflictError):
        tell(store, search, 0, fitness + 1, workers)
    assert (ask(store, search, workers).number, store.get(search.id, SearchRecord).generations) == (1, 1)
    with pytest.raises(stores.JobStateError, match="itself"):
        ask(store, create(store, spec_of()), workers)


def test_a_checkpointed_search_resumes_with_its_whole_history(tmp_path, commit_each_generation):
    spec = spec_of(seed=None, max_generations=20)
    with checkpointed(spec, tmp_path, Workers(1)) as first:
        next(first)
    with pytest.raises(CancelledError):
        checkpointed(spec, tmp_path, stopping_after(5)).result()
    expected = unbroken(first.spec)
    assert checkpointed(None, tmp_path, Workers(1)).result() == expected
    assert checkpointed(spec, tmp_path, stopping_after(0)).result() == expected
    with pytest.raises(InputError, match="target_fitness: differs"):
        checkpointed(spec.replace(target_fitness=1), tmp_path, Workers(1))
    with pytest.raises(InputError, match="max_generations: this is lower"):
        checkpointed(spec.replace(max_generations=19), tmp_path, Workers(1))
    longer = unbroken(first.spec.replace(max_generations=30))
    assert checkpointed(spec.replace(max_generations=30), tmp_path, Workers(1)).result() == longer
    assert checkpointed(None, tmp_path, stopping_after(0)).result() == longer


def test_a_refused_search_does_not_take_the_checkpoint_folder(tmp_path):
    with pytest.raises(InputError, match="no search to resume"):
        checkpointed(None, tmp_path / "typo", Workers(1))
    assert not (tmp_path / "typo").exists()
    with pytest.raises(InputError, match="initial_genomes"):
        checkpointed(spec_of(initial_genomes=[[0.0]]), tmp_path, Workers(1))
    assert checkpointed(spec_of(max_generations=1), tmp_path, Workers(1)).result().generations == 1
