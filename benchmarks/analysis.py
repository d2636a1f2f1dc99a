"""How long a circuit's report takes, and the dynamics of a thousand winners."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import best_seconds, print_table, processor

import evowalk

WINNERS = 1000


def rows(folder: Path):
    def analyze(file):
        subprocess.run(
            [sys.executable, "-m", "evowalk.cli", "analyze", file],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    for name, sensor in (("with no sensor", False), ("with the angle sensor", True)):
        task = {"kind": "walker", "angle_sensor": sensor}
        evowalk.search(task, seed=0, max_evaluations=20_000).save(folder / "best.json")
        yield (
            f"The page of three neurons {name}",
            f"{best_seconds(lambda: analyze('best.json'), repeats=2)[0]:.1f}",
        )
    search = {"task": "walker", "max_evaluations": 3000}
    evowalk.study(search=search, replicates=WINNERS, seed=0, output=folder / "study.csv", progress=False)
    start = time.perf_counter()
    analyze("study.csv")
    yield f"The columns of {WINNERS:,} winners of three neurons", f"{time.perf_counter() - start:.1f}"


if __name__ == "__main__":
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["`evowalk analyze`, with its kernels compiled", "Seconds"], rows(Path(scratch)))
