"""What a dashboard asks of the server, on 10,000 jobs and on a million generations."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from harness import print_table, processor
from places import Server

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.searches.job_description import described
from evowalk.searches.store import SearchRecord, Store, runner
from evowalk.searches.store.retry import never_wait

JOBS, GENERATIONS = 10_000, 1_000_000
CHEAP = {"algorithm": {"kind": "ga", "population_size": 10}, "seed": 0, "max_generations": 10**9}


def fill(folder):
    """The long search repeats its thousandth generation, which spares the minutes that it would run."""
    with Store(folder) as store:
        spec = evowalk.SearchSpec.parse(CHEAP)
        search, loop = store.create(SearchRecord(name="long"), spec), spec.start(Workers(1))
        made = [loop.step() for _ in range(1000)]
        made += (replace(made[999], index=index, best_genome=None) for index in range(1000, GENERATIONS))
        store.cancel(runner.commit(store, search, loop, made, never_wait))
        for number in range(JOBS):
            spec = evowalk.SearchSpec.parse({"task": {"neurons": 3 + number % 5}, "seed": number})
            naming = {"name": f"job {number}", "labels": {"set": str(number % 10)}}
            store.create(SearchRecord(state="cancelled", **naming, **described(spec)), spec)


def milliseconds(call):
    start = time.perf_counter()
    call()
    return f"{1000 * (time.perf_counter() - start):,.0f}"


def generations_a_second(client, search_id, look):
    first, start = client.get_job(search_id, full=False).done, time.perf_counter()
    for _ in range(3):
        look()
        time.sleep(1)
    return (client.get_job(search_id, full=False).done - first) / (time.perf_counter() - start)


def rows(client):
    for label, call in {
        "A page of 50 jobs": lambda: client.page_of_jobs(size=50),
        "The last page, by name": lambda: client.page_of_jobs(JOBS - 50, 50, order_by="name"),
        "A page, filtered by text": lambda: client.page_of_jobs(size=50, text="neurons=5 walker"),
        "All jobs": lambda: list(client.list_jobs()),
        "500 points of the history": lambda: client.history("long"),
        "The best genome of its last generation": lambda: client.generation("long"),
    }.items():
        yield label, f"{milliseconds(call)} ms, then {milliseconds(call)} ms"
    search_id = client.submit(**CHEAP)
    next(client.watch(search_id, 1000))

    def look():
        return client.get(search_id), client.history(search_id), client.generation(search_id)

    rates = [[generations_a_second(client, search_id, each) for each in (look, list)] for _ in range(3)]
    watched, alone = map(sum, zip(*rates, strict=True))
    yield "A search's speed, with its record, history and best read each second", f"{watched / alone:.0%}"


if __name__ == "__main__":
    print(processor())
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder, "data"))
        with Server(Path(folder, "data")) as server:
            print_table(["Call", "Measured"], rows(server.client()))
