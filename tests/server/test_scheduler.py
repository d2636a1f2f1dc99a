"""Sharing the cores."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from servers import metric, refused, wait_until

import evowalk
from evowalk.client.client import Client
from evowalk.client.errors import BusyError
from evowalk.core.errors import CancelledError
from evowalk.server.scheduler import SHORT_SECONDS, Scheduler

SHORT = {"task": "walker", "algorithm": "ga", "seed": 1, "max_generations": 20}
ENDLESS = SHORT | {"max_generations": 10**12}


def order_of_turns(seconds_used):
    """Queue shares with these pasts for the only core, and return the order in which they get it."""
    scheduler, order = Scheduler(1, 100, 0), []

    def take_turn(seconds):
        with scheduler.admit() as share:
            share.seconds = seconds
            with share.working():
                order.append(seconds)

    with ThreadPoolExecutor(len(seconds_used)) as pool, scheduler.admit() as first, first.working():
        for queued, seconds in enumerate(seconds_used, 1):
            pool.submit(take_turn, seconds)
            wait_until(lambda queued=queued: scheduler.waiting == queued)
    return order


def test_short_and_long_shares_take_turns_so_that_neither_starves():
    long = [SHORT_SECONDS + extra for extra in (9, 1, 5)]
    # The newest short one, then the one that has had the least time, and so on.
    assert order_of_turns([*long, 0.1, 0.2, 0.3]) == [long[0], 0.3, long[1], 0.1, long[2], 0.2]


def test_no_more_shares_work_than_there_are_cores_and_all_get_turns():
    scheduler, working, counts = Scheduler(2, 100, 0), set(), []
    have_worked = set()

    def work(name):
        with scheduler.admit() as share, share.working():
            have_worked.add(name)
            while len(have_worked) < 6:
                working.add(name)
                time.sleep(0.002)
                counts.append(len(working))
                working.remove(name)
                share.workers.pause()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert max(counts) == 2
    assert (scheduler.admitted, scheduler.working, scheduler.waiting) == (0, 0, 0)


def test_a_waiting_share_is_cancelled_without_waiting_for_its_turn():
    scheduler = Scheduler(1, 2, 0)
    with scheduler.admit() as first, first.working(), scheduler.admit() as second:
        threading.Timer(0.05, second.cancel).start()
        with pytest.raises(CancelledError), second.working():
            pass
        assert (scheduler.working, scheduler.waiting) == (1, 0)


def test_a_lone_share_gets_every_core():
    scheduler = Scheduler(8, 2, 0)
    with scheduler.admit() as first, first.working(), scheduler.admit() as second, second.working():
        assert (first.workers.threads, second.workers.threads) == (8, 4)


def test_memory_comes_free_when_a_share_closes():
    scheduler = Scheduler(1, 2, 100)
    with scheduler.admit() as second:
        with scheduler.admit() as first:
            first.reserve(60)
            with pytest.raises(BusyError):
                second.reserve(60)
        second.reserve(100)


def test_a_short_search_finishes_beside_endless_ones_on_one_core(connect):
    client = connect(cores=1)
    endless = [client.submit(**ENDLESS) for _ in range(4)]
    assert client.search(**SHORT) == client.result(client.submit(**SHORT)) == evowalk.search(**SHORT)
    wait_until(lambda: all(client.get(search_id).generations for search_id in endless))


def test_a_full_queue_refuses_new_work_but_not_a_repeated_request(connect):
    client = connect(max_searches=1)
    search_id = client.submit(**ENDLESS, request_id="first")
    for call in (client.submit, client.stream, lambda: client.evaluate([[0] * 15])):
        with refused("RESOURCE_EXHAUSTED", "queue is full"):
            call()
    assert client.submit(**ENDLESS, request_id="first") == search_id
    client.cancel(search_id)
    assert client.search(**SHORT).generations == 20


def test_a_population_that_would_not_fit_in_memory_is_refused(connect):
    client = connect(memory_mb=10)
    for call in (client.submit, client.stream):
        with refused("RESOURCE_EXHAUSTED", "MiB"):
            call("walker", {"kind": "ga", "population_size": 100_000})
    assert list(client.list_searches()) == []


@pytest.mark.parametrize("stored", [False, True])
def test_work_stops_in_the_middle_of_a_generation_that_would_take_minutes(serve, stored):
    server = serve(metrics_port=0)
    task = {"kind": "oscillator", "neurons": 20, "steps": 20_000}
    heavy = {"task": task, "algorithm": {"kind": "random", "population_size": 20_000}}
    with Client(server.address) as client:
        search = client.submit(**heavy) if stored else client.stream(**heavy)
        wait_until(lambda: metric(server.metrics_port, "evowalk_searches_working") == 1)
        time.sleep(0.3)
        client.cancel(search) if stored else search.close()
        wait_until(lambda: metric(server.metrics_port, "evowalk_searches") == 0, seconds=15)
