"""The data folder, the checkpoint and the journal of the first release open, and go on."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import pytest
from servers import refused
from stored_jobs import history

import evowalk
from evowalk.client.client import Client
from evowalk.core.execution.workers import Workers
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import Job, SearchRecord, Store, blocks
from evowalk.searches.store.local import checkpointed
from evowalk.searches.studies.journal import LocalJournal
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings

RELEASED = Path(__file__).with_name("e090fce")
IDS = json.loads((RELEASED / "data-ids.json").read_text())
SEARCHES = IDS["searches"]


@pytest.fixture
def files(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "files"))


def old_sql(folder, sql, *values):
    with closing(sqlite3.connect(folder / "searches.sqlite")) as old, old:
        return old.execute(sql, values).fetchall()


def old_history(folder, search_id):
    sql = "SELECT data FROM blocks JOIN searches ON search = number WHERE id = ? ORDER BY first_generation"
    return [generation for (block,) in old_sql(folder, sql, search_id) for generation in blocks.unpack(block)]


@contextmanager
def client_of(folder):
    with serving(ServerSettings(port=0, data=folder)) as server, Client(server.address) as client:
        yield client


def test_the_checkpoint_reaches_generation_150(files):
    before = old_history(files / "checkpoint", "94ff5ad244cacef8")
    result = checkpointed(None, files / "checkpoint", Workers()).result()
    assert [generation.index for generation in result.history] == list(range(151))
    assert result.history[: len(before)] == before


def test_the_data_folder_is_served_whole_and_goes_on(files, caplog):
    before = {name: old_history(files / "data", search_id) for name, search_id in SEARCHES.items()}
    with client_of(files / "data") as client:
        assert {record.id for record in client.list_searches()} == set(SEARCHES.values())
        assert client.get(SEARCHES["finished"]).state == "finished"
        for name, search_id in SEARCHES.items():
            assert list(islice(client.watch(search_id), len(before[name]))) == before[name]
            if name.startswith("waiting"):
                while (record := client.get(search_id)).generations == len(before[name]):
                    batch = client.ask(search_id)
                    assert batch.number >= 4
                    client.tell(search_id, batch.number, -(batch.genomes**2).sum(axis=1))
                assert record.latest.best_fitness >= before[name][-1].best_fitness
        following = len(before["running"])
        assert next(client.watch(SEARCHES["running"], following)).index == following
        assert client.study_table(IDS["study"])["row"].tolist() == list(range(15))
    assert "damaged" not in caplog.text


def test_what_the_release_cancelled_goes_on_from_its_seed_or_says_why_not(files):
    data = files / "data"
    table = old_sql(data, "SELECT data FROM study_rows")
    old_sql(data, "UPDATE progress SET state = 'cancelled' WHERE state = 'running'")
    old_sql(data, "DELETE FROM checkpoints")
    old_sql(data, "UPDATE studies SET state = 'cancelled'")
    old_sql(data, "DELETE FROM study_rows WHERE position > 11")
    before = old_history(data, SEARCHES["running"])
    old_sql(data, "UPDATE searches SET spec = json_set(spec, '$.max_generations', ?)", len(before) + 2)
    with client_of(data) as client:
        client.resume(SEARCHES["running"])
        result = client.result(SEARCHES["running"])
        assert (result.history[:-3], result.stop_reason) == (before, "max_generations")
        with refused("DATA_LOSS", "was told is not stored"):
            client.resume(SEARCHES["waiting-ga"])
        assert client.result(SEARCHES["waiting-ga"]).stop_reason == "cancelled"
        client.resume_study(IDS["study"])
        assert len(client.study_table(IDS["study"])) == len(table)


def test_a_zeroed_sector_in_the_checkpoint_changes_nothing(files, caplog):
    folder = files / "checkpoint"
    ((state,),) = old_sql(folder, "SELECT data FROM checkpoints")
    old_sql(folder, "UPDATE checkpoints SET data = ?", state[:2048] + bytes(512) + state[2560:])
    with checkpointed(None, folder, Workers()) as resumed, evowalk.stream(resumed.spec) as unbroken:
        assert list(islice(resumed, 50)) == list(islice(unbroken, 50))
    assert "made again" in caplog.text


KILLED = """
import os, sys
from pathlib import Path
from evowalk.searches.store import Store, database, entries

def die_at_last(method, calls=iter(range(int(sys.argv[3])))):
    return lambda *given, **named: os._exit(9) if next(calls, None) is None else method(*given, **named)

owner = {"insert": entries.FileType, "write": database.Database}[sys.argv[2]]
setattr(owner, sys.argv[2], die_at_last(getattr(owner, sys.argv[2])))
Store(Path(sys.argv[1]))
"""


def test_a_migration_that_is_killed_loses_nothing(files):
    before = {search_id: old_history(files / "data", search_id) for search_id in SEARCHES.values()}
    for moment in (["insert", "30"], ["write", "3"]):
        assert subprocess.run([sys.executable, "-c", KILLED, files / "data", *moment]).returncode == 9
    with Store(files / "data") as store:
        assert len(list(store.jobs(Job))) == 8
        assert {search.id: history(store, search) for search in store.jobs(SearchRecord)} == before
        assert all(store.spec(search, SearchSpec).seed is not None for search in store.jobs(SearchRecord))


def test_the_journal_keeps_its_rows(files):
    with closing(sqlite3.connect(files / "interrupted.csv.partial")) as old:
        before = [json.loads(text) for (text,) in old.execute("SELECT data FROM study_rows")]
    for _ in range(2):
        with closing(LocalJournal(files / "interrupted.csv")) as journal:
            assert list(journal.rows()) == before != []
    assert [path.name for path in files.glob("interrupted.csv*")] == ["interrupted.csv.partial"]
