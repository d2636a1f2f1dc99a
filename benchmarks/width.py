"""Every feature through each interface that offers it: time, share outside the kernel, and peak memory.

Each search is varied one way at a time from 100 individuals, 3 neurons and the default horizon. All use
one thread. "Kernel" is the time in the task's evaluation and gradient calls in the Python run. Needs Linux.
`python benchmarks/width.py walker` runs only the rows whose name has that text.
"""

import json
import os
import runpy
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import gymnasium as gym
import numpy as np
from distributed import LocalCluster
from harness import best_seconds, print_table, processor

import evowalk
from evowalk.analysis.landscape import landscape_slice
from evowalk.core.registry import classes
from evowalk.envs.gym_task.problem import GymProblem
from evowalk.envs.oscillator.problem import OscillatorProblem
from evowalk.envs.walker.problem import WalkerProblem

ALGORITHMS = classes("algorithm", ours=True)

Server = runpy.run_path(str(Path(__file__).parents[1] / "tests/support/servers.py"))["Server"]

SECONDS_A_SEARCH = 0.1
HORIZONS = {"walker": 2200, "oscillator": 12}
KERNEL_CALLS = ("evaluate", "gradient", "descend", "long_run_fitness")
# The command, made to report its own peak memory: a parent's figure for a child includes the parent.
COMMAND = (
    "import atexit, sys; from evowalk.cli.main import main; "
    "atexit.register(lambda: sys.stderr.write(open('/proc/self/status').read())); main()"
)


def peak_megabytes(status):
    return int(status.rpartition("VmHWM:")[2].split()[0]) / 1024


def measured(work, process_id=None):
    """Return the seconds that `work` takes once warm, and the peak memory of the process that does it."""
    process = Path(f"/proc/{process_id or os.getpid()}")
    (process / "clear_refs").write_text("5")
    [seconds] = best_seconds(work, repeats=2)
    return seconds, peak_megabytes((process / "status").read_text())


def measured_command(*arguments, **variables):
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, *map(str, arguments)],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start, peak_megabytes(done.stderr)


@contextmanager
def kernel_clock():
    """Yield a list that collects the seconds of each call to a task's kernel."""
    calls = []

    def timed(method):
        def call(*arguments):
            start = time.perf_counter()
            result = method(*arguments)
            calls.append(time.perf_counter() - start)
            return result

        return call

    with ExitStack() as stack:
        for problem in (WalkerProblem, OscillatorProblem, GymProblem):
            for name in vars(problem).keys() & KERNEL_CALLS:
                stack.enter_context(patch.object(problem, name, timed(getattr(problem, name))))
        yield calls


def split(work):
    """Return the seconds within the kernel and outside it, in the fastest of three runs."""
    runs = []
    for _ in range(3):
        with kernel_clock() as calls:
            start = time.perf_counter()
            work()
            runs.append((time.perf_counter() - start, sum(calls)))
    total, kernel = min(runs)
    return kernel, total - kernel


def cell(measure, kernel=None):
    seconds, megabytes = measure
    outside = "" if kernel is None else f", {max(0, 1 - kernel / seconds):.0%}"
    return f"{seconds * 1e3:,.{0 if seconds > 0.01 else 2}f} ms{outside}, {megabytes:.0f} MB"


def searches():
    """Yield each search's name, task and algorithm."""
    for task, horizon in HORIZONS.items():
        variants = [("", {}, 100), (", 10 individuals", {}, 10), (", 10,000 individuals", {}, 10_000)]
        variants += [(f", {neurons} neurons", {"neurons": neurons}, 100) for neurons in (5, 20)]
        variants += [(", 10× horizon", {"steps": 10 * horizon}, 100)]
        for kind in ALGORITHMS:
            for label, fields, size in variants:
                if kind != "rtrl" or (task == "oscillator" and size == 100):
                    yield f"{task} {kind}{label}", {"kind": task, "neurons": 3, **fields}, sized(kind, size)
    for kind in ALGORITHMS:
        if kind != "rtrl":
            yield f"gym {kind}, 10 individuals", {"kind": "gym", "episodes": 1}, sized(kind, 10)


def sized(kind, size):
    names = {"cea": ["max_population", "initial_population"], "rtrl": []}.get(kind, ["population_size"])
    return {"kind": kind, **dict.fromkeys(names, size)}


def search_row(name, task, algorithm, server, client, cluster):
    evowalk.search(task, algorithm, seed=0, max_evaluations=1)
    trial = evowalk.search(task, algorithm, seed=0, max_seconds=SECONDS_A_SEARCH, threads=1)
    spec = trial.spec.replace(max_seconds=None, max_generations=max(2, trial.generations))
    result = evowalk.search(spec, threads=1)
    kernel, outside = split(lambda: evowalk.search(spec, threads=1))
    fields = {"task": task, "algorithm": algorithm, "max_generations": spec.max_generations}
    options = [
        f"--set={part}.{key}={json.dumps(value)}"
        for part in ("task", "algorithm")
        for key, value in fields[part].items()
    ]
    options += ["--seed=0", "--threads=1", f"--max-generations={spec.max_generations}"]
    study = {"search": fields, "grid": {"seed": [0]}}
    worker = next(iter(cluster.workers.values())).pid
    return [
        name,
        f"{result.evaluations:,}",
        f"{outside * 1e6 / (result.evaluations + result.gradient_steps) * 15 / spec.task.genes:.2f}",
        cell(measured(lambda: evowalk.search(spec, threads=1)), kernel),
        cell(measured_command("search", *options), kernel),
        cell(measured(lambda: client.search(spec), server.process.pid), kernel),
        cell(measured(lambda: evowalk.study(study, cluster=cluster.scheduler_address), worker), kernel),
    ]


def other_rows(server, client, cluster, folder):
    """Yield each row's name, and a function that returns its cells: Python, Gymnasium, CLI, gRPC, Dask."""
    genomes = np.random.default_rng(0).uniform(-1, 1, (100_000, 15))
    walker, worker = evowalk.search(seed=0, target_fitness=0.6), next(iter(cluster.workers.values())).pid
    walker.save(folder / "walker.json")
    (folder / "study.toml").write_text(
        'replicates = 50\nseed = 0\n[search]\nalgorithm = "ga"\nmax_generations = 100'
    )

    def evaluation(batch):
        kernel, _ = split(lambda: evowalk.evaluate(batch, threads=1))
        local = measured(lambda: evowalk.evaluate(batch, threads=1))
        return (
            cell(local, kernel),
            "",
            "",
            cell(measured(lambda: client.evaluate(batch), server.process.pid), kernel),
            "",
        )

    def study():
        file = folder / "study.toml"
        kernel, _ = split(lambda: evowalk.study(file, workers=1))
        return (
            cell(measured(lambda: evowalk.study(file, workers=1)), kernel),
            "",
            cell(measured_command("study", file, "--workers=1", "--out", folder / "study.csv"), kernel),
            cell(measured(lambda: client.study(file), server.process.pid), kernel),
            cell(measured(lambda: evowalk.study(file, cluster=cluster.scheduler_address), worker), kernel),
        )

    def landscape():
        def work():
            landscape_slice(walker.best_genome, resolution=512, threads=1)

        kernel, _ = split(work)
        command = ["plot", "slice", folder / "walker.json", "--resolution=512", "--out", folder / "slice.png"]
        return cell(measured(work), kernel), "", cell(measured_command(*command)), "", ""

    def episode(envs, render=False):
        actions = envs.action_space.sample()

        def work():
            envs.reset()
            for _ in range(2200):
                envs.step(actions)
                if render:
                    envs.render()

        return "", cell(measured(work)), "", "", ""

    def replay(suffix):
        return (
            "",
            "",
            cell(measured_command("replay", folder / "walker.json", "--out", folder / f"walk{suffix}")),
            "",
            "",
        )

    def start(**variables):
        return "", "", cell(measured_command("search", "--max-generations=0", **variables)), "", ""

    for count in (100, 100_000):
        yield f"evaluate {count:,} walkers", lambda count=count: evaluation(genomes[:count])
    yield "study of 50 GA searches", study
    yield "512×512 slice", landscape
    for env_id in ("SingleLegWalker-v0", "OscillationTarget-v0"):
        made = {"id": env_id, "steps": 2200}
        yield f"{env_id}, 2,200 steps", lambda made=made: episode(gym.make(**made))
        yield f"{env_id}, 4,096 at once", lambda made=made: episode(gym.make_vec(num_envs=4096, **made))
    yield (
        "2,200 steps, each rendered",
        lambda: episode(gym.make("SingleLegWalker-v0", render_mode="rgb_array"), True),
    )
    for suffix in (".csv", ".png", ".gif"):
        yield f"replay as {suffix}", lambda suffix=suffix: replay(suffix)
    yield "first generation, cold start", lambda: start(NUMBA_CACHE_DIR=str(folder / "cache"))
    yield "first generation, warm start", lambda: start(NUMBA_CACHE_DIR=str(folder / "cache"))


def main(wanted=""):
    print(f"{processor()}. Each cell: time, share outside the kernel, peak memory.")
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder) / "data", "--cores", 1) as server,
        LocalCluster(n_workers=1, threads_per_worker=1, processes=True, **settings) as cluster,
    ):
        places = server, server.client(), cluster
        print_table(
            ["Search", "Evaluations", "µs outside for 15 genes", "Python", "CLI", "gRPC", "Dask"],
            (search_row(*search, *places) for search in searches() if wanted in search[0]),
        )
        print_table(
            ["Work", "Python", "Gymnasium", "CLI", "gRPC", "Dask"],
            ([name, *cells()] for name, cells in other_rows(*places, Path(folder)) if wanted in name),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
