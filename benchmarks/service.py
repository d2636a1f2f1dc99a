"""The service under load, on loopback: throughput, many clients, many watchers, kills and memory."""

import multiprocessing
import random
import tempfile
import threading
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import grpc
import numpy as np
import psutil
from harness import best_seconds, print_table, processor
from places import Server, wait_until

import evowalk
from evowalk.searches.store import SearchRecord, Store
from evowalk.v1.optimizer_service_pb2 import GetSearchRequest, WatchSearchRequest
from evowalk.v1.optimizer_service_pb2_grpc import OptimizerServiceStub

GA = {"task": "walker", "algorithm": "ga", "seed": 0}
ENDLESS = GA | {"max_generations": 10**9}
CLIENTS, SEARCHES, WATCHERS, KILLS = 50, 200, 200, 20


def drain(generations):
    deque(generations, maxlen=0)


def throughput(server):
    """The server has one core, and the time runs from the submission to the last generation received."""
    client, search = server.client(), GA | {"max_generations": 5000}
    local, stored = best_seconds(
        lambda: drain(evowalk.stream(threads=1, **search)),
        lambda: drain(client.watch(client.submit(**search))),
        repeats=3,
    )
    rates = f"{5000 / stored:,.0f} against {5000 / local:,.0f} generations/s"
    return (
        "Stored, watched GA against in-process, one thread each",
        "≥ 70%",
        f"{local / stored:.0%} ({rates})",
    )


def many_clients(server):
    searches = [GA | {"seed": seed, "max_generations": 50} for seed in range(SEARCHES)]

    def run_share(first):
        client = server.client()
        ids = {place: client.submit(**searches[place]) for place in range(first, SEARCHES, CLIENTS)}
        return [(place, client.result(search_id)) for place, search_id in ids.items()]

    start = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        results = [result for share in pool.map(run_share, range(CLIENTS)) for result in share]
    seconds = time.perf_counter() - start
    same = sum(result == evowalk.search(**searches[place]) for place, result in results)
    work = f"{SEARCHES} searches from {CLIENTS} clients, identical to local runs"
    return work, SEARCHES, f"{same}, in {seconds:.1f} s"


def watch_in_a_crowd(address, search_id, all_connected):
    """Return how many generations each watcher got. Each has its own connection."""
    connected = threading.Barrier(WATCHERS, all_connected.set, timeout=60)

    def watch(_):
        with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
            responses = OptimizerServiceStub(channel).WatchSearch(WatchSearchRequest(search_id=search_id))
            events = len(next(responses).events)
            connected.wait()
            events += sum(len(response.events) for response in responses)
        return events - len(("started", "summary"))

    with ThreadPoolExecutor(WATCHERS) as pool:
        return list(pool.map(watch, range(WATCHERS)))


def many_watchers(server):
    client, stub, spawn = server.client(), server.stub(), multiprocessing.get_context("spawn")
    search_id = client.submit(**ENDLESS)
    # The watchers have a process of their own, so that the latency is not that of this interpreter's lock.
    with spawn.Manager() as manager, ProcessPoolExecutor(1, spawn) as pool:
        all_connected = manager.Event()
        counts = pool.submit(watch_in_a_crowd, server.address, search_id, all_connected)
        all_connected.wait(60)
        latencies = []
        for _ in range(500):
            start = time.perf_counter()
            stub.GetSearch(GetSearchRequest(search_id=search_id))
            latencies.append(1000 * (time.perf_counter() - start))
            time.sleep(0.01)
        generations = client.cancel(search_id).generations
        complete = counts.result().count(generations)
    median, tail = np.percentile(latencies, [50, 99])
    measured = f"{tail:.1f} ms (median {median:.1f}); {complete} watchers got all {generations:,} generations"
    return f"`GetSearch` with {WATCHERS} watchers, 99th percentile of 500", "< 50 ms", measured


def kills(server):
    """Half the kills fall while the server is resuming, and half once new generations flow."""
    client, seen, short = server.client(), [], GA | {"max_generations": 20}
    endless = client.submit(**ENDLESS)
    watcher = threading.Thread(target=seen.extend, args=[client.watch(endless)], daemon=True)
    watcher.start()
    acknowledged, lost = [], 0
    for kill in range(KILLS):
        if kill % 2 == 0:
            before = len(seen)
            wait_until(lambda before=before: len(seen) > before)
            acknowledged.append(client.submit(**short))
        time.sleep(random.uniform(0, 0.2))
        server.kill()
        shown = len(seen)
        with Store(server.data) as store:
            lost += max(0, shown - store.get(endless, SearchRecord).generations)
        server.start()
    generations = client.cancel(endless).generations
    watcher.join()
    with evowalk.stream(**ENDLESS) as local:
        identical = seen == list(islice(local, generations))
    expected = evowalk.search(**short)
    intact = sum(client.result(search_id) == expected for search_id in acknowledged)
    measured = (
        f"{lost} of {generations:,} generations lost; history {'identical' if identical else 'DIFFERS'}; "
        f"{intact} of {len(acknowledged)} acknowledged searches intact"
    )
    return f"{KILLS} kills at random moments", "nothing lost", measured


def memory(server):
    """A population of 10 makes the generations, and so any backlog, come fastest."""
    client, process = server.client(), psutil.Process(server.process.pid)
    search_id = client.submit(**ENDLESS | {"algorithm": {"kind": "ga", "population_size": 10}})
    # With a fixed window, the client's own buffer cannot take the backlog off the server.
    stalled = server.stub([("grpc.http2.bdp_probe", 0)]).WatchSearch(WatchSearchRequest(search_id=search_id))
    sizes = []
    for mark in (10_000, 100_000):
        wait_until(lambda mark=mark: client.get(search_id).generations >= mark, seconds=300)
        sizes.append(process.memory_info().rss / 2**20)
    generations = client.cancel(search_id).generations
    received = sum(event.HasField("generation") for response in stalled for event in response.events)
    measured = (
        f"{sizes[0]:.0f} to {sizes[1]:.0f} MiB; it then got {received:,} of {generations:,} generations"
    )
    return "Server memory from 10,000 to 100,000 generations, with a stalled watcher", "flat", measured


def on_a_fresh_server(measure, *flags):
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder, "data"), *flags) as server:
        return measure(server)


def rows():
    yield on_a_fresh_server(throughput, "--cores", 1)
    yield from map(on_a_fresh_server, (many_clients, many_watchers, kills, memory))


if __name__ == "__main__":
    print(processor())
    print_table(["Load", "Target", "Measured"], rows())
