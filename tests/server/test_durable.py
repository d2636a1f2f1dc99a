"""Stored searches, through the client."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from threading import current_thread

import numpy as np
import pytest
from servers import metric, refused, wait_until

import evowalk
from evowalk.client.client import Client
from evowalk.core.errors import EvowalkError, InputError
from evowalk.core.limits import MAX_GENES
from evowalk.searches.spec import SearchSpec
from evowalk.searches.store import SearchRecord, Store
from evowalk.searches.store.entries import Entry, Part
from evowalk.searches.store.record import pack_job
from evowalk.v1 import optimizer_service_pb2 as pb

SHORT = {"task": "walker", "algorithm": "ga", "seed": 1, "max_generations": 20}
ENDLESS = SHORT | {"max_generations": 10**12}
BOX = {"kind": "objective", "lower": [-1] * 3, "upper": [1] * 3}


def bowl(genomes):
    return -(genomes**2).sum(axis=1)


def test_a_search_outlives_its_client_and_replays_from_any_generation(server, client):
    settings = SHORT | {"max_generations": 600}
    with Client(server.address) as passing:
        search_id = passing.submit(**settings)
    local = evowalk.search(**settings)
    assert client.result(search_id) == local
    for start in (1, 300, 600, 601, 10**15):
        assert list(client.watch(search_id, from_generation=start)) == local.history[start:]
    record = client.get(search_id)
    assert (record.state, record.generations, record.spec) == ("finished", 601, local.spec)
    assert np.array_equal(record.latest.best_genome, local.best_genome)


def test_a_request_id_makes_one_search_even_when_raced(client):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda _: client.submit(max_generations=1, request_id="once"), range(8)))
    assert len(ids) == 1
    with refused("ALREADY_EXISTS"):
        client.submit(max_generations=2, request_id="once")


def test_cancelling_keeps_the_history_and_ends_its_watchers(client):
    search_id = client.submit(**ENDLESS)
    watcher = client.watch(search_id)
    seen = [next(watcher)]
    record = client.cancel(search_id)
    seen += watcher
    assert record.state == watcher.summary.stop_reason == "cancelled"
    assert [generation.index for generation in seen] == list(range(record.generations))
    assert client.cancel(search_id) == record


def test_deleting_a_running_search_ends_its_watchers(client):
    search_id = client.submit(**ENDLESS)
    watcher = client.watch(search_id)
    client.delete(search_id)
    with refused("NOT_FOUND"):
        list(watcher)
    for call in (client.get, client.watch, client.cancel, client.delete, client.ask):
        with refused("NOT_FOUND"):
            call(search_id)


def test_a_search_cancelled_before_its_first_generation_has_an_empty_result(client):
    search_id = client.submit(BOX, "ga")
    client.cancel(search_id)
    result = client.result(search_id)
    assert (result.stop_reason, result.history, result.best_genome) == ("cancelled", [], None)


def test_pages_hold_each_search_once_and_fit_a_default_client(connect):
    client = connect()
    widest = {"kind": "objective", "lower": [0] * MAX_GENES, "upper": [1] * MAX_GENES}
    pair = {"kind": "random", "population_size": 2}
    ids = [client.submit(task, pair, max_generations=0) for task in (BOX, widest, widest, BOX, BOX, BOX)]
    for search_id in ids[1:3]:
        assert client.tell(search_id, client.ask(search_id).number, [1, 2]).ended
    assert [record.id for record in client.list_searches()] == ids[::-1]
    page = client._stub.ListSearches(pb.ListSearchesRequest(page_size=2))
    assert [search.id for search in page.searches] == ids[:-3:-1]


def test_under_a_quota_the_greedy_search_waits_and_the_others_go_on(serve, stack):
    greedy = ENDLESS | {"record_population": True}
    with Client(serve(quota_mb=2).address) as client:
        search_id = client.submit(**greedy)
        assert "quota" in wait_until(lambda: client.get(search_id).waiting_for)
        assert client.result(client.submit(**SHORT)) == evowalk.search(**SHORT)
        assert len(client.study(search={"algorithm": "ga", "max_generations": 1}, replicates=5)) == 5
        waiting = client.get(search_id)
        assert (waiting.state, waiting.generations > 50) == ("running", True)
    stack.close()
    with Client(serve(quota_mb=4).address) as client, evowalk.stream(**greedy) as local:
        more = waiting.generations + 20
        assert list(islice(client.watch(search_id), more)) == list(islice(local, more))


def test_a_search_and_a_study_wait_for_a_full_disk_and_go_on(connect, monkeypatch):
    client = connect(cores=1)
    study = {"search": {"algorithm": "ga", "max_generations": 30}, "replicates": 4, "seed": 0}
    with monkeypatch.context() as patch:
        # The disk fills just after the two jobs have been created.
        usage = shutil.disk_usage(".")
        full = lambda path: usage if "handler" in current_thread().name else usage._replace(free=0)  # noqa: E731
        patch.setattr(shutil, "disk_usage", full)
        search_id, study_id = client.submit(**SHORT), client.submit_study(study)
        assert "disk is full" in wait_until(lambda: client.get(search_id).waiting_for)
        assert "disk is full" in wait_until(lambda: client.get_study(study_id).waiting_for)
        assert client.search(**SHORT).generations == 20
    assert client.result(search_id) == evowalk.search(**SHORT)
    assert client.study_table(study_id) == evowalk.study(study, workers=1)
    assert client.get(search_id).waiting_for == ""


def test_a_watcher_is_told_that_its_search_waits(connect, caplog):
    client = connect(quota_mb=1)
    search_id = client.submit(**ENDLESS | {"record_population": True})
    with ThreadPoolExecutor(1) as thread:
        watched = thread.submit(client.result, search_id)
        try:
            wait_until(lambda: "The search waits: the storage quota" in caplog.text)
        finally:
            stored = client.cancel(search_id).generations
    assert len(watched.result().history) == stored
    assert caplog.text.count("The search waits") == 1


def test_a_search_that_is_cancelled_and_resumed_again_and_again_equals_an_unbroken_one(client):
    search_id = client.submit(**ENDLESS)
    for _ in range(5):
        next(client.watch(search_id, client.get(search_id).generations))
        assert client.cancel(search_id).state == "cancelled"
        assert client.resume(search_id).state == client.resume(search_id).state == "running"
    stored = client.cancel(search_id).generations
    with evowalk.stream(**ENDLESS) as local:
        assert list(client.watch(search_id)) == list(islice(local, stored))


def test_resumed_jobs_wait_for_memory(serve, stack):
    large = ENDLESS | {"task": {"steps": 10}, "algorithm": {"kind": "ga", "population_size": 1500}}
    with Client(serve().address) as client:
        ids = [client.submit(**large) for _ in range(2)]
        study_id = client.submit_study(search=large | {"seed": None, "task": {"steps": 10, "neurons": 4}})
    stack.close()
    with Client(serve(memory_mb=1).address) as client:
        assert "--memory-mb" in wait_until(lambda: client.get_study(study_id).waiting_for)
        (waiting,) = wait_until(lambda: [each for each in map(client.get, ids) if each.waiting_for])
        client.cancel(next(each for each in ids if each != waiting.id))
        wait_until(lambda: client.get(waiting.id).generations > waiting.generations)


def test_a_search_whose_spec_cannot_be_read_fails_alone(serve, tmp_path):
    with Store(tmp_path / "data") as store:
        odd, sound = (store.create(SearchRecord(), SearchSpec.parse(SHORT)) for _ in range(2))
        store.database.write([Entry(Part.SPEC, odd.number, 0, pack_job(odd, spec='{"from_the_future": 1}'))])
    server = serve(metrics_port=0)
    with Client(server.address) as client:
        assert client.result(sound.id) == evowalk.search(**SHORT)
        assert [record.spec is None for record in client.list_searches()] == [False, True]
        assert "from_the_future" in client.cancel(odd.id).failure.message
        for call in (client.watch, client.resume):
            with refused("DATA_LOSS", "cannot be read"):
                call(odd.id)
        assert metric(server.metrics_port, 'evowalk_failures_total{of="search"}') == 1
        evaluations = client.get(sound.id).summary.evaluations
        wait_until(lambda: metric(server.metrics_port, "evowalk_evaluations_total") == evaluations)
        assert metric(server.metrics_port, "evowalk_stored_bytes") > 4096
        client.delete(odd.id)


def test_a_search_whose_class_is_not_here_waits_and_is_never_run(serve, tmp_path):
    task = {"kind": "far_away", "height": 2, "defined_by": "far_away:FarAwaySpec#0"}
    with Store(tmp_path / "data") as store:
        search = store.create(SearchRecord(), SearchSpec.from_stored(SHORT | {"task": task}))
    with Client(serve().address) as client:
        record = client.get(search.id)
        assert (record.state, record.spec.task.height) == ("running", 2)
        assert "--allow far_away:FarAwaySpec" in record.waiting_for
        client.cancel(search.id)
        with refused("PERMISSION_DENIED", "--allow"):
            client.resume(search.id)


def test_a_watcher_that_starts_late_and_leaves_early_has_the_winner_and_no_false_breakthrough(client):
    genomes = np.random.default_rng(0).uniform(-1, 1, (1, 3))
    search_id = client.submit(BOX | {"breakthrough_fitness": 0.5}, "ga", initial_genomes=genomes)
    for fitness in (1.0, 0.0, 0.0):
        batch = client.ask(search_id)
        client.tell(search_id, batch.number, fitness * (batch.genomes == genomes).all(axis=1))
    with client.watch(search_id, from_generation=1) as late:
        assert next(late).phase == 2
    result = late.result()
    assert (result.best_fitness, result.breakthrough_generation) == (1, None)
    assert np.array_equal(result.best_genome, genomes[0])


def test_told_measures_reach_the_summary(client):
    search_id = client.submit(BOX, "ga", max_generations=0)
    genomes = client.ask(search_id).genomes
    scores = {"fitness": bowl(genomes), "first_gene": genomes[:, 0]}
    summary = client.tell(search_id, 0, scores).summary
    assert summary.measures == {"first_gene": summary.best_genome[0]}
    with refused("ALREADY_EXISTS"):
        client.tell(search_id, 0, scores | {"first_gene": genomes[:, 1]})


def test_measures_are_the_local_ones(client):
    genomes = np.random.default_rng(0).uniform(-1, 1, (5, 15))
    np.testing.assert_equal(client.measure(genomes, "walker"), evowalk.measure(genomes, "walker"))


@pytest.mark.parametrize("noisy", [False, True])
def test_ask_and_tell_make_the_search_that_the_function_makes_locally(client, noisy):
    settings = {"algorithm": "ga", "seed": 5, "max_generations": 4}
    search_id = client.submit(BOX | {"noisy": noisy}, **settings)
    while not client.get(search_id).ended:
        batch = client.ask(search_id)
        assert (batch.seeds is not None) == noisy
        client.tell(search_id, batch.number, bowl(batch.genomes))
    local = evowalk.search(BOX | {"noisy": noisy, "function": bowl}, **settings)
    assert client.result(search_id).history == local.history
    with refused("FAILED_PRECONDITION"):
        client.ask(search_id)


def test_a_repeated_tell_is_harmless_and_a_wrong_one_is_refused(client):
    search_id = client.submit(BOX, "ga")
    number, genomes, _ = client.ask(search_id)
    fitness = bowl(genomes)
    fitness[0] = np.nan
    for wrong in ((number + 1, fitness), (-1, fitness), (number, fitness[1:]), (number, genomes)):
        with pytest.raises(InputError):
            client.tell(search_id, *wrong)
    assert np.array_equal(client.ask(search_id).genomes, genomes)
    told = client.tell(search_id, number, fitness)
    assert (told.generations, told.latest.non_finite) == (1, 1)
    assert client.tell(search_id, number, fitness) == told
    with refused("ALREADY_EXISTS"):
        client.tell(search_id, number, fitness + 1)


def test_a_search_that_the_server_evaluates_cannot_be_told(client):
    search_id = client.submit(**ENDLESS)
    with refused("FAILED_PRECONDITION"):
        client.tell(search_id, 0, [0.0] * 100)
    client.delete(search_id)


def test_a_shutdown_ends_live_searches_and_a_watcher_rides_it_out(serve, stack):
    address = serve().address
    with Client(address) as client:
        search_id = client.submit(**ENDLESS)
        watcher, live = client.watch(search_id), client.stream(**ENDLESS)
        seen = [next(watcher)]
        stack.close()
        with refused("UNAVAILABLE"):
            list(live)
        serve(port=address.rpartition(":")[2])
        seen += islice(watcher, client.get(search_id).generations)
        client.cancel(search_id)
        seen += watcher
    with evowalk.stream(**ENDLESS) as local:
        assert seen == list(islice(local, len(seen)))


def test_a_client_gives_up_on_a_server_that_is_gone(serve, stack):
    address = serve().address
    with Client(address, reconnect_seconds=0.3) as known, Client(address) as new:
        watcher = known.watch(known.submit(BOX))
        stack.close()
        with refused("UNAVAILABLE", "cannot reach"):
            next(watcher)
        with refused("UNAVAILABLE", "cannot reach"):
            new.get("any")
    with refused("CANCELLED", "closed"):
        new.get("any")


def test_a_second_server_on_the_same_data_or_port_is_refused(server, serve):
    with pytest.raises(EvowalkError, match="in use"):
        serve(data=server.data)
    with pytest.raises(InputError, match=r"^port: cannot listen"):
        serve(port=server.port)
