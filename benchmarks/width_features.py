"""The rows of the width benchmark that are not one search. Each function returns its cells by column."""

from functools import partial

import gymnasium as gym
import numpy as np
import xarray
from places import ROOT, stride

import evowalk
from evowalk.analysis.landscape import landscape_slice

COLUMNS = ("Python", "Gymnasium", "CLI", "gRPC", "Dask")
MODELS = ROOT / "examples/models"
IMPORTS = "--import", MODELS / "slope.py", "--import", MODELS / "swimmer.py"
# A task, and a field of it with a range.
RECORDED = {
    "the walker": ("walker", "leg_length", 10, 20),
    "the oscillator": ("oscillator", "initial_output", 0, 1),
    "a network of 12 copies": ("swimmer:Swimmer", "drag_ratio", 2, 20),
    "a Gymnasium policy": ({"kind": "gym", "env_id": "Acrobot-v1"}, "seed", 1, None),
}
STUDY = """replicates = {}
seed = 0
search = {{ algorithm = "ga", max_generations = {} }}
grid = {{ "algorithm.mutation_variance" = [0.1, 0.5] }}
"""
ENVIRONMENTS = {
    "walker": {"id": "SingleLegWalker-v0"},
    "oscillator": {"id": "OscillationTarget-v0", "steps": 2200},
    "three joints": {"id": "OscillationTarget-v0", "target": stride(200)},
    "a model": {"id": "slope:evowalk/Slope-v0"},
}


def features(through):
    """Yield each row's name, and the function that measures it."""
    rows = {}
    for count in (100, 100_000):
        rows[f"evaluate {count:,} walkers"] = scoring, "evaluate", count
    for count in (100, 10_000):
        rows[f"measure {count:,} walkers"] = scoring, "measure", count
    for replicates in (25, 500):
        rows[f"study of {2 * replicates:,} GA searches"] = study, replicates
        rows[f"compare {2 * replicates:,} rows"] = comparison, replicates
        rows[f"dynamics of {2 * replicates:,} winners"] = ensemble, replicates
    for genes in (2, 60):
        rows[f"minimize {genes} genes, 1,000 calls"] = minimization, genes
    for neurons in (3, 6, 12, 20):
        rows[f"analyze {neurons} neurons"] = analysis, neurons
    for generations in (100, 100_000):
        rows[f"display a search of {generations:,} generations"] = display, generations
    for name in RECORDED:
        rows[f"record {name} in 100 conditions"] = recording, name, 100, True
        rows[f"record a map of {name} in 2,000 conditions"] = recording, name, 2000, False
    for neurons, episodes in ((3, 30), (12, 300)):
        for kind in ("information", "transfer"):
            rows[f"{kind} of {neurons} neurons in {episodes} episodes"] = information, kind, neurons, episodes
    rows["512×512 slice"] = (landscape,)
    for name, made in ENVIRONMENTS.items():
        rows[f"2,200 steps of {name}"] = episode, partial(gym.make, **made)
        rows[f"2,200 steps of {name}, 4,096 at once"] = episode, partial(gym.make_vec, num_envs=4096, **made)
    rendered = partial(gym.make, render_mode="rgb_array", **ENVIRONMENTS["walker"])
    rows["2,200 steps, each rendered"] = episode, rendered
    for suffix in (".csv", ".png", ".gif"):
        rows[f"replay as {suffix}"] = replay, suffix
    for name in ("cold", "warm"):
        rows[f"first generation, {name} start"] = (start,)
    for name, (measure, *arguments) in rows.items():
        yield name, partial(measure, through, *arguments)


def saved_walker(through, neurons=3):
    task = {"kind": "walker", "neurons": neurons}
    return evowalk.search(task, seed=0, target_fitness=0.6).save(through.folder / "walker.json")


def study_file(through, replicates):
    (file := through.folder / f"study{replicates}.toml").write_text(
        STUDY.format(replicates, 2500 // replicates)
    )
    return file


def saved_table(through, replicates):
    file = study_file(through, replicates)
    return evowalk.study(file, output=file.with_suffix(".csv"), progress=False), file.with_suffix(".csv")


def scoring(through, call, count):
    genomes = np.random.default_rng(0).uniform(-1, 1, (count, 15))
    return {
        "Python": through.python(lambda: getattr(evowalk, call)(genomes, threads=1)),
        "gRPC": through.grpc(lambda: getattr(through.client, call)(genomes)),
    }


def study(through, replicates):
    file = study_file(through, replicates)
    return {
        "Python": through.python(lambda: evowalk.study(file, workers=1, progress=False)),
        "CLI": through.command("study", file, "--workers=1", "--out", file.with_suffix(".csv")),
        "gRPC": through.grpc(lambda: through.client.study(file, progress=False)),
        "Dask": through.dask(lambda: evowalk.study(file, cluster=through.cluster, progress=False)),
    }


def comparison(through, replicates):
    table, file = saved_table(through, replicates)
    return {"Python": through.python(lambda: evowalk.compare(table)), "CLI": through.command("compare", file)}


def ensemble(through, replicates):
    table, file = saved_table(through, replicates)
    return {
        "Python": through.python(lambda: evowalk.with_dynamics(table)),
        "CLI": through.command("analyze", file),
    }


def minimization(through, genes):
    def valley(x):
        return ((1 - x[:-1]) ** 2 + 10 * (x[1:] - x[:-1] ** 2) ** 2).sum()

    settings = {"seed": 0, "max_evaluations": 1000}
    minimize = partial(evowalk.minimize, valley, np.zeros(genes), 0.5, progress=False, **settings)
    task, client = evowalk.objective(start=[0.0] * genes, sigma=0.5, minimize=True), through.client

    def leased():
        search_id = client.submit(task, **settings)
        for lease in client.leases(search_id, 100):
            client.tell(search_id, lease, [valley(genome) for genome in lease.genomes])

    program = ["awk", "{ for (i = 1; i <= NF; i++) sum += $i * $i; print sum }"]
    worker = ["work", client.submit(task, **settings), "--server", through.address, "--", *program]
    return {
        "Python": through.python(minimize),
        "CLI": through.command(*worker),
        "gRPC": through.grpc(leased),
        "Dask": through.dask(lambda: minimize(cluster=through.cluster)),
    }


def analysis(through, neurons):
    file = saved_walker(through, neurons)
    return {
        "Python": through.python(lambda: evowalk.analyze(file).to_html()),
        "CLI": through.command("analyze", file),
    }


def recording(through, name, count, traces):
    task, field, first, last = RECORDED[name]
    file = evowalk.search(task, seed=0, max_evaluations=500).save(through.folder / "winner.json")
    values = np.linspace(first, last, count) if last else first + np.arange(count)
    flags = f"--over={field}={first}:{last or count}:{count}", *["--no-traces"] * (not traces), *IMPORTS
    return {
        "Python": through.python(lambda: evowalk.record(file, {field: values}, traces=traces)),
        "CLI": through.command("record", file, *flags, "--out", "record.nc"),
    }


def information(through, kind, neurons, episodes):
    over = f"--over=leg_length=10:20:{episodes}"
    through.command("record", saved_walker(through, neurons), over, "--every=10", "--out", "record.nc")
    data, about = xarray.load_dataset(through.folder / "record.nc"), ["leg_length"] * (kind == "information")
    estimate = evowalk.mutual_information if about else evowalk.transfer_entropy
    return {
        "Python": through.python(lambda: estimate(data, *about)),
        "CLI": through.command("plot", kind, "record.nc", *(f"--about={name}" for name in about)),
    }


def display(through, generations):
    algorithm, client = {"kind": "ga", "population_size": 10}, through.client
    search_id = client.submit("oscillator", algorithm, seed=0, max_generations=generations)
    result = client.result(search_id, progress=False)
    return {
        "Python": through.python(lambda: (result._repr_html_(), result.to_dataframe())),
        "CLI": through.command("get", search_id, "--server", through.address),
        "gRPC": through.grpc(lambda: (client.get(search_id), client.history(search_id))),
    }


def landscape(through):
    genome = evowalk.Result.load(file := saved_walker(through)).best_genome
    return {
        "Python": through.python(lambda: landscape_slice(genome, resolution=512, threads=1)),
        "CLI": through.command("plot", "slice", file, "--resolution=512", "--out", "slice.png"),
    }


def episode(through, make):
    envs = make()
    actions = envs.action_space.sample()

    def work():
        envs.reset()
        for _ in range(2200):
            envs.step(actions)
            if envs.render_mode:
                envs.render()

    return {"Gymnasium": through.python(work)}


def replay(through, suffix):
    return {"CLI": through.command("replay", saved_walker(through), "--out", f"walk{suffix}")}


def start(through):
    cache = str(through.folder / "cache")
    return {"CLI": through.command("search", "--max-generations=0", NUMBA_CACHE_DIR=cache)}
