"""What `minimize` adds to an evaluation, and what workers gain."""

import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_table
from places import local_cluster

import evowalk

GENES = 10
CHEAP_CALLS, COSTLY_CALLS, COSTLY_SECONDS = 5000, 88, 0.05


def cheap(x):
    return x @ x


def costly(x):
    end = time.thread_time() + COSTLY_SECONDS
    while time.thread_time() < end:
        pass
    return x @ x


def timed(function, calls, **place):
    """Return the wall and this process's processor seconds for each call, start-up included."""
    wall, processor = time.perf_counter(), time.process_time()
    found = evowalk.minimize(
        function, np.ones(GENES), 0.5, seed=0, max_evaluations=calls, progress=False, **place
    )
    return (time.perf_counter() - wall) / found.nfev, (time.process_time() - processor) / found.nfev


def rows(dask, folder):
    for name in ("in this process", "checkpoint", "threads", "workers", "cluster"):
        figures = []
        for function, calls, unit in ((cheap, CHEAP_CALLS, 1e6), (costly, COSTLY_CALLS, 1e3)):
            places = {"checkpoint": folder / function.__name__, "threads": 2, "workers": 2, "cluster": dask}
            wall, processor = timed(function, calls, **{name: places[name]} if name in places else {})
            figures.append(f"{wall * unit:.1f} ({processor * unit:.1f})")
        yield name, *figures


def main():
    timed(cheap, CHEAP_CALLS)
    with (
        tempfile.TemporaryDirectory() as folder,
        local_cluster(2) as dask,
    ):
        timed(cheap, 50, cluster=dask)
        header = [
            "Where",
            "A trivial function: µs a call (this process's share)",
            "A 50 ms function: ms a call",
        ]
        print_table(header, rows(dask, Path(folder)))


if __name__ == "__main__":
    main()
