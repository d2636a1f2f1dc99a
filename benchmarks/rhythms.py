"""How well, and how soon, default searches fit rhythms on one core."""

import time

import numpy as np
from harness import print_table
from places import stride

import evowalk

SEEDS = 5
ROWS = [
    ("Sine, 100", {"kind": "sine", "period": 100}, "auto"),
    ("Sine, 400", {"kind": "sine", "period": 400}, "auto"),
    ("Square wave, 50", {"kind": "square", "period": 50}, "auto"),
    ("Knee, 12", stride(12)[:, 1], "auto"),
    ("Knee, 100", stride(100)[:, 1], "auto"),
    ("Knee, 1,000", stride(1000)[:, 1], "auto"),
    *(("Hip, knee and ankle, 100", stride(100), algorithm) for algorithm in ("auto", "rtrl", "cea")),
]


def row(name, target, algorithm):
    """Sum up the searches for one target."""
    task, figures = evowalk.OscillatorSpec(target=target), []
    for seed in range(SEEDS):
        start = time.perf_counter()
        result = evowalk.search(task, algorithm, seed=seed, threads=1)
        figures.append((result.long_run_fitness, time.perf_counter() - start))
    (median, seconds), worst = np.median(figures, axis=0), min(figures)[0]
    constant = result.measures["constant_fitness"]
    return name, f"`{algorithm}`", f"{median:.3f} ({worst:.3f})", f"{constant:.3f}", f"{seconds:.1f}"


if __name__ == "__main__":
    header = ["Target, and samples a cycle", "Algorithm", "20× run: median (worst)", "A constant", "Seconds"]
    print_table(header, (row(*each) for each in ROWS))
