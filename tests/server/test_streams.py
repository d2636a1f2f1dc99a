"""Callers that are slow, frozen, gone or chatty."""

import signal
import subprocess
import sys
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from servers import metric, refused, wait_until

import evowalk
from evowalk.client.client import Client
from evowalk.server import app
from evowalk.v1 import optimizer_service_pb2 as pb
from evowalk.v1.optimizer_service_pb2_grpc import OptimizerServiceStub

BOX = {"kind": "objective", "lower": [0], "upper": [1]}
# A third of a megabyte in each generation, which soon fills a connection's buffers.
BULKY = {
    "task": "oscillator",
    "algorithm": {"kind": "random", "population_size": 1000},
    "seed": 0,
    "record_population": True,
}
WATCHER = """
import sys, grpc
from evowalk.v1 import optimizer_service_pb2 as pb, optimizer_service_pb2_grpc as services
stub = services.OptimizerServiceStub(grpc.insecure_channel(sys.argv[1]))
list(stub.WatchSearch(pb.WatchSearchRequest(search_id=sys.argv[2])))
"""


def await_streams(server, count):
    wait_until(lambda: metric(server.metrics_port, "evowalk_streams") == count, seconds=30)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP], ids=["vanished", "frozen"])
def test_the_handler_of_a_lost_client_is_reclaimed(serve, monkeypatch, fate):
    for option in ("grpc.keepalive_time_ms", "grpc.keepalive_timeout_ms", "grpc.http2.ping_timeout_ms"):
        assert app._OPTIONS[option] <= 60_000
        monkeypatch.setitem(app._OPTIONS, option, 700)
    server = serve(max_streams=1, metrics_port=0)
    with Client(server.address) as client:
        search_id = client.submit(BOX)
        with subprocess.Popen([sys.executable, "-c", WATCHER, server.address, search_id]) as watcher:
            try:
                await_streams(server, 1)
                with refused("RESOURCE_EXHAUSTED", "streams are open"):
                    client.watch(search_id)
                assert not client.get(search_id).ended
                watcher.send_signal(fate)
                await_streams(server, 0)
            finally:
                watcher.kill()
        client.watch(search_id).close()


def test_a_caller_that_stops_reading_holds_no_core_and_then_loses_its_stream(serve):
    server = serve(cores=1, stall_seconds=1, metrics_port=0)
    with Client(server.address) as client, client.stream(**BULKY, max_generations=10**12) as unread:
        wait_until(lambda: metric(server.metrics_port, "evowalk_searches_working") == 0)
        assert client.search("walker", "ga", max_generations=1).generations == 1
        await_streams(server, 0)
        assert metric(server.metrics_port, "evowalk_searches") == 0
        with refused("CANCELLED"):
            list(unread)


def test_a_stalled_watcher_costs_no_memory_delays_no_search_and_catches_up(serve):
    server = serve(metrics_port=0)
    settings = BULKY | {"max_generations": 150, "max_evaluations": 10**6}
    local = evowalk.search(**settings)
    with Client(server.address) as client:
        tracemalloc.start()
        try:
            search_id = client.submit(**settings)
            watcher = client.watch(search_id)
            wait_until(lambda: metric(server.metrics_port, "evowalk_searches") == 0)
            held, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert metric(server.metrics_port, "evowalk_streams") == 1
        assert held < sum(generation.population.nbytes for generation in local.history) / 5
        assert watcher.result() == local


def test_a_watcher_cancelled_for_stalling_goes_on_where_it_was(serve):
    server = serve(stall_seconds=0.3, metrics_port=0)
    settings = BULKY | {"algorithm": {"kind": "random", "population_size": 20_000}, "max_generations": 4}
    with Client(server.address) as client:
        watcher = client.watch(client.submit(**settings))
        await_streams(server, 0)
        # A call is counted just after its stream has closed.
        cancelled = 'evowalk_calls_total{code="CANCELLED",method="WatchSearch"}'
        assert wait_until(lambda: metric(server.metrics_port, cancelled), seconds=30) == 1
        assert watcher.result() == evowalk.search(**settings)


def test_a_quiet_stream_survives_frequent_pings_and_is_not_taken_for_stalled(connect):
    client = connect(stall_seconds=0.3)
    search_id = client.submit(BOX)
    pings = [("grpc.keepalive_time_ms", 1000), ("grpc.http2.max_pings_without_data", 0)]
    with grpc.insecure_channel(client.address, pings) as channel, ThreadPoolExecutor(1) as pool:
        call = OptimizerServiceStub(channel).WatchSearch(pb.WatchSearchRequest(search_id=search_id))
        responses = pool.submit(list, call)
        time.sleep(4.5)  # By default, a server drops a caller at its third ping.
        client.cancel(search_id)
        assert responses.result()[-1].events[0].HasField("summary")


def test_two_hundred_watchers_all_get_the_history_and_leave_room_for_other_calls(client):
    search_id = client.submit(BOX, "ga", max_generations=0)
    watchers = [client.watch(search_id) for _ in range(200)]
    batch = client.ask(search_id)
    client.tell(search_id, batch.number, batch.genomes[:, 0])
    expected = client.result(search_id)
    assert all(watcher.result() == expected for watcher in watchers)
