"""How long a circuit's report takes, and the dynamics of a thousand winners."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import print_table, processor

import evowalk

WINNERS, CIRCUITS = 1000, 3


def rows(folder: Path):
    def seconds(command):
        start, kernels = time.perf_counter(), {"NUMBA_CACHE_DIR": str(folder / "kernels")}
        words = [sys.executable, "-m", "evowalk.cli", *command.split()]
        subprocess.run(words, cwd=folder, env=os.environ | kernels, check=True, capture_output=True)
        return time.perf_counter() - start

    def page(option, seed):
        seconds(f"search {option} --seed {seed} --max-evaluations 20000 --out best.json")
        return seconds("analyze best.json")

    yield "The first page after installing, which compiles its kernels", f"{page('', CIRCUITS):.1f}"
    for name, option in (("no sensor", ""), ("the angle sensor", "--angle-sensor")):
        slowest = max(page(option, seed) for seed in range(CIRCUITS))
        yield f"The page of three neurons with {name}, the slowest of {CIRCUITS} circuits", f"{slowest:.1f}"
    shutil.copy(Path(__file__).parents[1] / "examples/models/visual_agent.py", folder)
    seconds("search --import visual_agent.py --task VisualAgent --seed 0 --out agent.json")
    agent = seconds("analyze agent.json --import visual_agent.py")
    yield "The page of the visual agent, with 14 neurons and 24 trials", f"{agent:.1f}"
    search = {"task": "walker", "max_evaluations": 3000}
    evowalk.study(search=search, replicates=WINNERS, seed=0, output=folder / "study.csv", progress=False)
    yield f"The columns of {WINNERS:,} winners of three neurons", f"{seconds('analyze study.csv'):.1f}"


if __name__ == "__main__":
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["`evowalk analyze`, from start to exit", "Seconds"], rows(Path(scratch)))
