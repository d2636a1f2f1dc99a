"""Cheap searches that compete take turns in a helper process, and nothing shows but the speed."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice

import psutil
import pytest
from servers import metric, wait_until

import evowalk
from evowalk.client.client import Client
from evowalk.server.app import serving
from evowalk.server.settings import ServerSettings

ENDLESS = {"seed": 0, "max_generations": 10**9}
SMALL_GA = {"kind": "ga", "population_size": 10}
SEARCHES = [
    {"task": "oscillator", "algorithm": "rtrl"},
    {"task": "oscillator", "algorithm": "cea"},
    {"task": "oscillator", "algorithm": "auto"},
    {"task": "oscillator", "algorithm": SMALL_GA, "stages": [{"steps": 6, "until_generation": 3000}]},
    {"task": "walker", "algorithm": SMALL_GA},
]


def helpers():
    children = (child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in children if "process_main" in " ".join(child.cmdline())]


@pytest.fixture
def server(tmp_path):
    settings = ServerSettings.parse({"port": 0, "data": tmp_path, "cores": 2, "metrics_port": 0})
    with serving(settings) as at, Client(at.address) as client:
        yield client, lambda: metric(at.metrics_port, "evowalk_helped_turns")
    assert not helpers()


def is_local_history(generations, search):
    with evowalk.stream(**search, **ENDLESS, threads=1) as local:
        return generations == list(islice(local, len(generations)))


def test_stored_histories_are_the_local_ones_even_if_the_helper_is_killed(server):
    client, turns = server
    ids = [client.submit(**search, **ENDLESS) for search in SEARCHES]
    wait_until(lambda: turns() > 40, seconds=200)
    (helper,) = helpers()
    helper.kill()
    wait_until(lambda: not helpers())
    assert not any(client.get(search_id).failure for search_id in ids)
    for search_id in ids:
        client.cancel(search_id)
    for search_id, search in zip(ids, SEARCHES, strict=True):
        assert is_local_history(client.result(search_id).history, search)


def test_live_histories_are_the_local_ones(server):
    client, turns = server

    def follow(search):
        generations = []
        with closing(client.stream(**search, **ENDLESS)) as stream:
            while turns() < 20:
                generations += islice(stream, 500)
        return generations

    with ThreadPoolExecutor() as pool:
        assert all(map(is_local_history, list(pool.map(follow, SEARCHES[3:])), SEARCHES[3:]))


def test_searches_end_in_a_helper_as_they_do_here(server, monkeypatch):
    monkeypatch.setattr("evowalk.server.worker_processes.IDLE_SECONDS", 1)
    client, turns = server
    rivals = [client.submit(**SEARCHES[-1], **ENDLESS) for _ in range(2)]
    wait_until(turns, seconds=200)
    search = SEARCHES[-1] | {"seed": 1, "max_generations": 2000}
    local = evowalk.search(**search)
    assert all(client.result(client.submit(**search)) == client.search(**search) == local for _ in range(3))
    for search_id in rivals:
        client.cancel(search_id)
    wait_until(lambda: not helpers())


def test_a_study_has_the_local_table(server):
    client, turns = server
    study = {"search": SEARCHES[-1] | {"max_generations": 1000}, "replicates": 100_000, "seed": 0}
    study_id = client.submit_study(**study)
    wait_until(lambda: turns() > 3 and client.get_study(study_id).done, seconds=200)
    rows = client.study_so_far(client.cancel_study(study_id).id).table.rows
    assert rows
    local = evowalk.study(**study | {"replicates": rows[-1]["row"] + 1}, workers=1)
    blank = dict.fromkeys(local.columns)  # Other rows may have measures that these lack.
    assert [blank | row for row in rows] == [local.rows[row["row"]] for row in rows]
