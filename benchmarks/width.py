"""Every feature through each interface that offers it, on small and large inputs, with one thread.

Each search is varied one way at a time from 100 individuals, 3 neurons and the default horizon.
`python benchmarks/width.py walker` runs only the rows whose name has that text.
"""

import sys

import numpy as np
import tomli_w
from harness import print_table, processor
from interfaces import Interfaces, seconds_outside_kernel
from places import local_cluster, scratch_server, stride
from width_features import COLUMNS, IMPORTS, MODELS, features

import evowalk
from evowalk.core.registry import classes

ALGORITHMS = classes("algorithm", ours=True)
SECONDS_A_SEARCH = 0.1
HORIZONS = {"walker": 2200, "oscillator": 12}


def spread(field, first, last, count):
    return [{field: value} for value in np.linspace(first, last, count).tolist()]


OTHER_TASKS = {
    "walker, two trials": {"kind": "walker", "angle_sensor": True, "trials": [{}, {"sensors_off": True}]},
    "walker, steady": {"kind": "walker", "score": "steady"},
    "walker, noise and 12 neurons": {"kind": "walker", "noise": 0.1, "neurons": 12},
    "model, 3 neurons": {"kind": "slope:Slope"},
    "model, 12 neurons": {"kind": "slope:Slope", "neurons": 12},
    "network, 3 copies": {"kind": "swimmer:Swimmer", "segments": 3},
    "network, 60 copies": {"kind": "swimmer:Swimmer", "segments": 60},
    "trials, 500 of the walker": {"kind": "walker", "trials": spread("leg_length", 10, 20, 500)},
    "trials, 500 of a model": {"kind": "slope:Slope", "trials": spread("slope", 0, 0.2, 500)},
    "trials, 500 of the oscillator": {"kind": "oscillator", "trials": spread("initial_output", 0, 1, 500)},
    "gym, CartPole": {"kind": "gym"},
    "gym, Acrobot": {"kind": "gym", "env_id": "Acrobot-v1"},
    "gym, LunarLander": {"kind": "gym", "env_id": "LunarLander-v3"},
    "rhythm, 1 joint of 30 samples": {"kind": "oscillator", "target": stride(30)[:, 0].tolist()},
    "rhythm, 3 joints of 600 samples": {"kind": "oscillator", "target": stride(600).tolist()},
}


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
    for name, task in OTHER_TASKS.items():
        for kind in ("auto", "ga", "ars"):
            yield f"{name}: {kind}", task, {"kind": kind}


def sized(kind, size):
    names = {"cea": ["max_population", "initial_population"], "rtrl": []}.get(kind, ["population_size"])
    return {"kind": kind, **dict.fromkeys(names, size)}


def search_row(name, task, algorithm, through):
    evowalk.search(task, algorithm, seed=0, max_generations=1)
    trial = evowalk.search(task, algorithm, seed=0, max_seconds=SECONDS_A_SEARCH, threads=1)
    spec = trial.spec.replace(max_seconds=None, max_generations=max(2, trial.generations))

    def here():
        return evowalk.search(spec, threads=1, progress=False)

    result, (outside, share) = here(), seconds_outside_kernel(spec.task, here)
    fields = {"task": task, "algorithm": algorithm, "max_generations": spec.max_generations}
    (through.folder / "search.toml").write_text(tomli_w.dumps(fields))
    study = {"search": fields, "grid": {"seed": [0]}}
    return [
        name,
        f"{result.evaluations:,}",
        f"{outside * 1e6 / (result.evaluations + result.gradient_steps) * 15 / spec.task.genes:.2f}",
        f"{share:.0%}",
        through.python(here),
        through.command("search", "search.toml", "--seed=0", "--threads=1", *IMPORTS),
        through.grpc(lambda: through.client.search(spec, progress=False)),
        through.dask(lambda: evowalk.study(study, cluster=through.cluster, progress=False)),
    ]


def feature_rows(through, wanted):
    for name, measure in features(through):
        if wanted in name:
            cells = measure()
            yield name, *(cells.get(column, "") for column in COLUMNS)


def main(wanted=""):
    print(f"{processor()}. Each cell has a time, and the peak memory.")
    sys.path.append(str(MODELS))
    flags = "--cores", 1, *IMPORTS, "--allow", "slope:Slope", "--allow", "swimmer:Swimmer"
    flags += "--allow-env", "LunarLander-v3"
    with scratch_server(*flags) as server, local_cluster(1) as cluster:
        through = Interfaces(server, cluster)
        outside = ["µs outside the kernel for 15 genes", "Share outside"]
        print_table(
            ["Search", "Evaluations", *outside, "Python", "CLI", "gRPC", "Dask"],
            (search_row(*search, through) for search in searches() if wanted in search[0]),
        )
        print_table(["Work", *COLUMNS], feature_rows(through, wanted))


if __name__ == "__main__":
    main(*sys.argv[1:])
