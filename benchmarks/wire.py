"""Cheap work on a server, against the same in this process; and cheap searches that share a server."""

import statistics
import time
from functools import partial

import numpy as np
from harness import best_seconds, print_table, processor
from places import scratch_server

import evowalk

SEARCHES = {
    "Oscillator, `rtrl`": {"task": "oscillator", "algorithm": "rtrl", "max_generations": 20_000},
    "Oscillator, `ga`": {"task": "oscillator", "algorithm": "ga", "max_generations": 4000},
    "Oscillator, `cea`": {"task": "oscillator", "algorithm": "cea", "max_generations": 1000},
    "Walker, `ga`": {"task": "walker", "algorithm": "ga", "max_generations": 1000},
}
ENDLESS = {"task": "oscillator", "algorithm": "ga", "max_generations": 10**9}
CROWD = 230


def generations_a_second(client, count):
    ids = [client.submit(**ENDLESS, seed=seed) for seed in range(count)]
    marks = []
    for _ in range(2):  # The first wait lets a helper start.
        time.sleep(5)
        marks.append((sum(client.get(search_id).generations for search_id in ids), time.perf_counter()))
    for search_id in ids:
        client.delete(search_id)
    return np.divide(*np.subtract(*marks))


def rows(client):
    for name, search in SEARCHES.items():
        here, there = (
            partial(run, **search, seed=0, progress=False) for run in (evowalk.search, client.search)
        )
        local, live = best_seconds(here, there, repeats=3)
        yield f"{name}, live", f"{local / live:.0%} of its rate in Python"
    genomes = np.random.default_rng(0).uniform(-1, 1, (100_000, 15))
    local, sent = best_seconds(*(partial(each.evaluate, genomes) for each in (evowalk, client)), repeats=20)
    yield "Evaluating 100,000 walkers", f"{1000 * sent:.0f} ms, or {sent / local:.2f} times as long"
    study = {"search": ENDLESS | {"max_generations": 250}, "replicates": 400, "seed": 0, "progress": False}
    local, sent = best_seconds(*(partial(each.study, **study) for each in (evowalk, client)), repeats=2)
    yield "A study of 400 oscillator searches", f"{local / sent:.0%} of its rate in Python"
    alone, together = (generations_a_second(client, count) for count in (1, 4))
    yield "Four stored searches at once", f"{together / alone:.2f} times the generations of one"
    for seed in range(CROWD):
        client.submit(**ENDLESS, seed=seed)
    seconds = []
    for seed in range(5):
        start = time.perf_counter()
        client.result(client.submit(**SEARCHES["Walker, `ga`"], seed=seed), progress=False)
        seconds.append(time.perf_counter() - start)
    yield f"That walker search, stored, beside {CROWD} others", f"{statistics.median(seconds):.2f} s"


if __name__ == "__main__":
    print(processor())
    with scratch_server() as server:
        print_table(["Work", "Measured"], rows(server.client()))
