"""Stored searches, through the client."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import pytest
from servers import refused

import evowalk
from evowalk.client.client import Client
from evowalk.core.errors import EvowalkError, InputError
from evowalk.core.limits import MAX_GENES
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


def test_a_reached_quota_fails_the_search_and_keeps_its_history(connect):
    client = connect(quota_mb=2)
    search_id = client.submit(**ENDLESS, record_population=True)
    seen = []
    with refused("RESOURCE_EXHAUSTED", "quota"):
        seen.extend(client.watch(search_id))
    record = client.get(search_id)
    assert (record.state, record.failure.kind, record.generations) == ("failed", "storage", len(seen))
    client.delete(search_id)
    assert client.result(client.submit(**SHORT)) == evowalk.search(**SHORT)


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
