"""Real processes, killed while they work."""

import json
import random
import subprocess
import threading
import time
from itertools import islice

import pytest
from servers import EVOWALK, Server, wait_until

import evowalk
from evowalk.searches.result import Result
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import Job, SearchRecord, SearchState, Store

ENDLESS = {
    "task": {"kind": "walker", "steps": 200},
    "algorithm": {"kind": "ga", "population_size": 20},
    "seed": 0,
    "max_generations": 10**9,
}
BOUNDS = {"lower": [-1] * 3, "upper": [1] * 3}


def unbroken(generations, **search):
    with evowalk.stream(threads=1, **search) as stream:
        return list(islice(stream, generations))


def sphere(genomes):
    return -(genomes**2).sum(axis=1)


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "data") as started:
        yield started


def test_kills_lose_nothing_and_a_watcher_sees_no_gap(server):
    client, seen, moments = server.client(), [], random.Random(0)
    endless = client.submit(**ENDLESS)
    watcher = threading.Thread(target=seen.extend, args=[client.watch(endless)], daemon=True)
    watcher.start()
    acknowledged, stored = [], 0
    for seed in range(3):
        wait_until(lambda beyond=stored: len(seen) > beyond)
        time.sleep(moments.uniform(0, 0.1))
        acknowledged.append(client.submit(**ENDLESS | {"seed": seed, "max_generations": 50}))
        server.kill()
        with Store(server.data) as store:
            stored = store.get(endless, SearchRecord).generations
        assert stored >= len(seen)
        server.start()

    wait_until(lambda: len(seen) > stored)
    record = client.cancel(endless)
    watcher.join()
    assert not record.resumed_elsewhere
    assert seen == list(client.watch(endless)) == unbroken(record.generations, **ENDLESS)
    for seed, search_id in enumerate(acknowledged):
        assert client.result(search_id) == evowalk.search(**ENDLESS | {"seed": seed, "max_generations": 50})


def test_sigterm_exits_promptly_and_leaves_searches_to_resume(server):
    client = server.client()
    search_id = client.submit(**ENDLESS)
    watched = client.watch(search_id)
    seen = [next(watched)]
    server.process.terminate()
    assert server.process.wait(10) == 0
    server.kill()
    with Store(server.data) as store:
        record = store.get(search_id, SearchRecord)
    assert record.state is SearchState.RUNNING

    server.start()
    seen += islice(watched, record.generations + 100)
    assert seen == unbroken(record.generations + 101, **ENDLESS)


def test_a_graceful_stop_logs_no_traceback_and_fails_nothing(server):
    client = server.client(reconnect_seconds=0)
    study_id = client.submit_study(search=ENDLESS | {"seed": None}, replicates=4)
    streams = [client.watch(client.submit(**ENDLESS)), client.watch_study(study_id), client.stream(**ENDLESS)]
    next(streams[1])
    assert server.stop() == 0
    assert not [line for line in server.log() if "traceback" in line or line["level"] != "info"]
    with Store(server.data) as store:
        assert [job.state for job in store.jobs(Job)] == ["running"] * 2


def test_an_acknowledged_tell_survives_a_kill(server):
    client, search = server.client(), {"algorithm": "cmaes", "seed": 0, "max_generations": 5}
    search_id = client.submit(evowalk.objective(**BOUNDS), **search)
    for number in range(6):
        batch = client.ask(search_id)
        assert batch.number == number
        client.tell(search_id, number, sphere(batch.genomes))
        if number == 2:
            server.kill()
            server.start()
    assert (
        client.result(search_id).history
        == evowalk.search(evowalk.objective(sphere, **BOUNDS), **search).history
    )


def test_a_killed_local_search_resumes_from_its_checkpoint(tmp_path):
    folder, out = tmp_path / "checkpoint", tmp_path / "result.json"
    search = [*EVOWALK, "search", "--checkpoint", folder]
    options = ["--algorithm=ga", "--population-size=20", "--steps=200", "--max-generations=20000"]
    log = folder / "searches.sqlite-wal"
    with subprocess.Popen([*search, *options], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: log.exists() and log.stat().st_size > 200_000)
        process.kill()
    with Store(folder) as store:
        (record,) = store.jobs(SearchRecord)
        spec = store.spec(record, SearchSpec)
    assert record.generations > 0

    output = subprocess.run([*search, "--json", "--out", out], capture_output=True, check=True).stdout
    assert json.loads(output)["seed"] == spec.seed
    assert Result.load(out) == evowalk.search(spec)
