"""How well a study uses the vector lanes, the cores, a Dask cluster and memory. Needs Linux, two cores."""

import subprocess
import sys
from functools import partial

import numpy as np
from harness import best_seconds, print_table, processor
from places import local_cluster

import evowalk
from evowalk.analysis.landscape import landscape_slice

SEARCH = {"task": "walker", "algorithm": "ga", "max_generations": 250}
LONG_STUDIES = {
    "GA searches": SEARCH,
    "`auto` searches": {"task": "walker", "max_evaluations": 20_000},
    "oscillator searches": SEARCH | {"task": "oscillator"},
}
HEADER = ["Measure", "Target", "Measured"]
# Prints the peak memory of a study, and the size of its finished table, in bytes.
MEMORY_SCRIPT = """
import sys, evowalk
search = {"algorithm": {"kind": "ga", "population_size": 10}, "max_generations": 5}
rows = evowalk.study(search=search, replicates=int(sys.argv[1]), seed=0, workers=1).rows
# Not getrusage, whose peak starts at the parent's.
peak = 1024 * int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
print(peak, sum({id(each): sys.getsizeof(each) for row in rows for each in (row, *row.values())}.values()))
"""


def study(replicates, search=SEARCH, **where):
    return evowalk.study(search=search, replicates=replicates, seed=0, progress=False, **where)


def evaluated_genomes(table):
    """Every genome that the table's searches evaluated, in their order. An elite is not evaluated again."""
    batches = []
    for row in range(len(table)):
        for generation in evowalk.stream(table.search_spec(row), record_population=True):
            batches.append(generation.population[1 if generation.index else 0 :])
    assert sum(map(len, batches)) == table["evaluations"].sum()
    return np.concatenate(batches)


def lanes():
    # Early generations are the cheapest to evaluate, so the search's own cost weighs most there.
    yield from against_evaluate("40 GA searches of 250 generations", 40, SEARCH)
    nominal = SEARCH | {"max_generations": 1000, "target_fitness": 0.5}
    yield from against_evaluate("40 GA searches to fitness 0.5", 40, nominal)


def against_evaluate(name, replicates, search):
    table = study(replicates, search, workers=1)
    genomes = evaluated_genomes(table)
    together, batch, one_by_one = best_seconds(
        lambda: study(replicates, search, workers=1),
        lambda: evowalk.evaluate(genomes, threads=1),
        lambda: [evowalk.search(table.search_spec(row), threads=1) for row in range(len(table))],
        repeats=3,
    )
    rate = f"{len(genomes) / together:,.0f} a second"
    yield f"{name} on one core, against `evaluate` on their genomes", "85%", f"{batch / together:.0%}, {rate}"
    yield "The same, against a loop of `search`", "", f"{one_by_one / together:.2f}×"


def cores():
    """Each study takes about ten seconds on one core."""
    for name, search in LONG_STUDIES.items():
        [seconds] = best_seconds(partial(study, 48, search, workers=1), repeats=1)
        run = partial(study, count := round(48 * 10 / seconds), search)
        one, two = best_seconds(partial(run, workers=1), partial(run, workers=2), repeats=2)
        yield (
            f"{count:,} {name} ({one:.0f} s) on two cores, started cold, against one",
            "1.8×",
            f"{one / two:.2f}×",
        )
        # Only now, since even an idle cluster takes from the two cores.
        with local_cluster(2) as cluster:
            [dask] = best_seconds(partial(run, cluster=cluster.scheduler_address), repeats=1)
        yield "The same on two running Dask workers", "", f"{one / dask:.2f}×"


def memory():
    small, large = (
        np.array(
            subprocess.check_output([sys.executable, "-c", MEMORY_SCRIPT, str(replicates)]).split(), float
        )
        for replicates in (2_000, 12_000)
    )
    peak, rows = (large - small) / 10_000
    yield "Peak memory for each further replicate", f"its row, {rows:,.0f} bytes", f"{peak:,.0f} bytes"


def slices():
    walker = evowalk.search(**SEARCH, seed=0).best_genome
    [seconds] = best_seconds(lambda: landscape_slice(walker, resolution=512, threads=1), repeats=2)
    yield "A 512×512 slice through a search's winner, on one core", "about 1 s", f"{seconds:.2f} s"


if __name__ == "__main__":
    print(f"Studies, on {processor()}")
    print_table(HEADER, (row for measure in (lanes, cores, memory, slices) for row in measure()))
