import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from evowalk.core.errors import CancelledError, InputError
from evowalk.core.registry import kinds
from evowalk.core.workers import Workers
from evowalk.envs.objective import objective
from evowalk.searches import store as stores
from evowalk.searches.result import Result
from evowalk.searches.run import local_stream
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import (
    FailureKind,
    SearchState,
    Store,
    ask,
    blocks,
    database,
    run_stored,
    runner,
    tell,
)
from evowalk.searches.store.codec import decode, encode
from evowalk.searches.store.database import FILE_NAME
from evowalk.searches.store.local import checkpointed

BOUNDS = {"lower": [-1] * 3, "upper": [1] * 3}


def spec_of(**fields):
    algorithm = {"kind": "ga", "population_size": 20}
    return SearchSpec.parse({"task": {"steps": 100}, "algorithm": algorithm, "seed": 0, **fields})


def unbroken(spec):
    return local_stream(spec, Workers(1)).result()


def stored(store, search_id):
    history = list(store.history(search_id))
    record = store.get(search_id)
    return Result.of(record.spec, record.summary, history)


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
    ("pragma", "message"), [("user_version = 99", "upgrade evowalk"), ("application_id = 1", "not made by")]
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
    with pytest.raises(stores.StoreError, match="not a database"):
        Store(tmp_path)
    with pytest.raises(stores.StoreError, match="cannot make the folder"):
        Store(tmp_path / FILE_NAME)


def test_a_request_id_stands_for_one_search_even_after_a_restart(tmp_path):
    with Store(tmp_path) as store:
        first, created = store.create(spec_of(seed=None), "mine")
        assert created
        assert first.spec.seed is not None
    with Store(tmp_path) as store:
        assert store.create(spec_of(seed=None), "mine") == (first, False)
        with pytest.raises(stores.ConflictError, match=r"task\.steps"):
            store.create(spec_of(seed=None, task={"steps": 7}), "mine")
        with pytest.raises(stores.ConflictError):
            store.create(spec_of(seed=None), "mine", external=True)
        assert store.create(spec_of())[0].id != store.create(spec_of())[0].id


def test_a_python_function_is_not_stored(store):
    with pytest.raises(InputError, match=r"task\.function"):
        store.create(spec_of(task=objective(sphere, **BOUNDS)))


def test_pages_neither_skip_nor_repeat_while_searches_come_and_go(store):
    ids = [store.create(spec_of())[0].id for _ in range(5)][::-1]
    first, token = store.page(2)
    store.delete(ids[2])
    store.create(spec_of())
    second, token = store.page(2, token)
    assert [record.id for record in first + second] == ids[:2] + ids[3:]
    assert token == ""
    with pytest.raises(InputError, match="page_token"):
        store.page(2, "1 OR 1")


def test_history_is_read_from_any_index_in_bounded_blocks(store):
    spec = spec_of(max_generations=700, record_population=True, record_lineage=True)
    search_id = store.create(spec)[0].id
    run_stored(store, search_id, Workers(1))
    expected = unbroken(spec)
    assert stored(store, search_id) == expected
    for start in (1, 255, 256, 700, 701, 2**63 - 1):
        assert len(store.read(search_id, start)) <= blocks.BLOCK_GENERATIONS
        assert list(store.history(search_id, start)) == expected.history[start:]
    assert np.array_equal(store.get(search_id).latest.best_genome, expected.best_genome)


@pytest.mark.parametrize("kind", kinds("algorithm", ours=True))
def test_a_search_that_is_stopped_again_and_again_equals_an_unbroken_one(
    tmp_path, kind, commit_each_generation
):
    task = "oscillator" if kind in ("cea", "rtrl") else {"steps": 100}
    spec = spec_of(task=task, algorithm=kind, max_generations=12)
    with Store(tmp_path) as store:
        record, _ = store.create(spec)
    restarts = 0
    while not record.ended:
        restarts += 1
        with Store(tmp_path) as store:
            run_stored(store, record.id, stopping_after(2 * restarts))
            record = store.get(record.id)
    assert restarts > 2
    assert not record.resumed_elsewhere
    with Store(tmp_path) as store:
        assert stored(store, record.id) == unbroken(spec)


def test_a_search_resumed_elsewhere_is_marked(store, monkeypatch, commit_each_generation):
    search_id = store.create(spec_of(max_generations=9))[0].id
    run_stored(store, search_id, stopping_after(3))
    monkeypatch.setattr(runner, "this_platform", lambda: "another processor")
    run_stored(store, search_id, Workers(1))
    assert store.get(search_id).resumed_elsewhere
    assert stored(store, search_id) == unbroken(spec_of(max_generations=9))


def test_cancel_stops_the_runner_and_its_watcher_and_keeps_the_history(store, commit_each_generation):
    search_id = store.create(spec_of(max_generations=10**9))[0].id
    with ThreadPoolExecutor() as pool:
        watched = pool.submit(store.wait, search_id, 10**9, timeout=600)
        run_stored(store, search_id, stopping_after(5, lambda: store.cancel(search_id)))
    assert store.cancel(search_id).state is SearchState.CANCELLED
    assert watched.result().ended
    assert list(store.history(search_id)) == unbroken(spec_of(max_generations=4)).history
    assert store.unfinished() == []


def test_delete_stops_the_runner_and_gives_the_room_back(store, tmp_path):
    search_id = store.create(spec_of(max_generations=10**9, record_population=True))[0].id
    running = threading.Thread(target=run_stored, args=(store, search_id, Workers(1)))
    running.start()
    assert store.wait(search_id, 1000, timeout=120).generations > 1000
    store.delete(search_id)
    running.join()
    with pytest.raises(stores.NotFoundError):
        store.read(search_id, 0)
    assert sum(path.stat().st_size for path in tmp_path.glob(f"{FILE_NAME}*")) < 200_000


def test_a_spec_that_cannot_run_fails_its_search(store):
    search_id = store.create(spec_of(initial_genomes=[[0.0]]))[0].id
    run_stored(store, search_id, Workers(1))
    kind, message = store.get(search_id).failure
    assert kind is FailureKind.INPUT
    assert message.startswith("initial_genomes")


def check_only_the_large_search_failed(store, message):
    large, small = store.page()[0]
    assert (large.state, large.failure.kind) == (SearchState.FAILED, FailureKind.STORAGE)
    assert message in large.failure.message
    assert stored(store, small.id) == unbroken(small.spec)
    assert (
        stored(store, large.id).history
        == unbroken(large.spec.replace(max_generations=large.latest.index)).history
    )
    store.delete(large.id)
    search_id = store.create(small.spec)[0].id
    run_stored(store, search_id, Workers(1))
    assert store.get(search_id).state is SearchState.FINISHED


def create_a_small_and_an_endless_search(folder):
    with Store(folder) as store:
        store.create(spec_of(max_generations=5))
        store.create(spec_of(max_generations=10**9, record_population=True))


def test_a_reached_quota_fails_the_search_and_harms_nothing(tmp_path):
    create_a_small_and_an_endless_search(tmp_path)
    with Store(tmp_path, quota_bytes=2**20) as store:
        for record in store.unfinished():
            run_stored(store, record.id, Workers(1))
        check_only_the_large_search_failed(store, "quota")


def test_the_last_room_on_a_disk_is_kept_for_ending_and_deleting(store, monkeypatch):
    search_id = store.create(spec_of())[0].id
    monkeypatch.setattr(database, "SPARE_BYTES", 2**62)
    with pytest.raises(stores.StoreFullError, match="disk is full"):
        store.create(spec_of())
    run_stored(store, search_id, Workers(1))
    assert store.get(search_id).failure.kind is FailureKind.STORAGE
    store.delete(search_id)
    assert store.page() == ([], "")


REFUSED_WRITES = """
import resource, sys
from pathlib import Path
from evowalk.core.workers import Workers
from evowalk.searches.store import Store, run_stored


with Store(Path(sys.argv[1])) as store:
    small, large = store.unfinished()
    run_stored(store, small.id, Workers(1))
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))
    run_stored(store, large.id, Workers(1))
"""


def test_a_disk_that_takes_no_more_fails_the_search_and_harms_nothing(tmp_path):
    create_a_small_and_an_endless_search(tmp_path)
    subprocess.run([sys.executable, "-c", REFUSED_WRITES, tmp_path], check=True)
    with Store(tmp_path) as store:
        check_only_the_large_search_failed(store, "disk is full")


@pytest.mark.parametrize("noisy", [False, True])
def test_ask_and_tell_survive_restarts_and_equal_a_local_search(tmp_path, noisy):
    spec = spec_of(task=objective(noisy=noisy, **BOUNDS), max_generations=4)
    with Store(tmp_path) as store:
        record, _ = store.create(spec, external=True)
    while not record.ended:
        with Store(tmp_path) as store:
            batch = ask(store, record.id)
        with Store(tmp_path) as store:
            record = tell(store, record.id, batch.number, sphere(batch.genomes))
            assert tell(store, record.id, batch.number, sphere(batch.genomes)) == record
    expected = unbroken(spec.replace(task=objective(sphere, noisy=noisy, **BOUNDS)))
    with Store(tmp_path) as store:
        assert stored(store, record.id).history == expected.history
        with pytest.raises(stores.SearchStateError, match="has ended"):
            ask(store, record.id)


def test_a_wrong_tell_is_refused_and_changes_nothing(store):
    search_id = store.create(spec_of(task=objective(**BOUNDS)), external=True)[0].id
    fitness = sphere(ask(store, search_id).genomes)
    for number, values in [(1, fitness), (-1, fitness), (0, fitness[1:])]:
        with pytest.raises(InputError):
            tell(store, search_id, number, values)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: tell(store, search_id, 0, fitness), range(4)))
    with pytest.raises(stores.ConflictError):
        tell(store, search_id, 0, fitness + 1)
    assert (ask(store, search_id).number, store.get(search_id).generations) == (1, 1)
    with pytest.raises(stores.SearchStateError, match="itself"):
        ask(store, store.create(spec_of())[0].id)


def test_a_checkpointed_search_resumes_with_its_whole_history(tmp_path, commit_each_generation):
    spec = spec_of(seed=None, max_generations=20)
    with checkpointed(spec, tmp_path, Workers(1)) as first:
        next(first)
    with pytest.raises(CancelledError):
        checkpointed(spec, tmp_path, stopping_after(5)).result()
    expected = unbroken(first.spec)
    assert checkpointed(None, tmp_path, Workers(1)).result() == expected
    assert checkpointed(spec, tmp_path, stopping_after(0)).result() == expected
    with pytest.raises(InputError, match="max_generations: differs"):
        checkpointed(spec.replace(max_generations=21), tmp_path, Workers(1))


def test_a_refused_search_does_not_take_the_checkpoint_folder(tmp_path):
    with pytest.raises(InputError, match="no search to resume"):
        checkpointed(None, tmp_path / "typo", Workers(1))
    assert not (tmp_path / "typo").exists()
    with pytest.raises(InputError, match="initial_genomes"):
        checkpointed(spec_of(initial_genomes=[[0.0]]), tmp_path, Workers(1))
    assert checkpointed(spec_of(max_generations=1), tmp_path, Workers(1)).result().generations == 1
