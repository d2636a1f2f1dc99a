"""Run by an installed copy's own Python: a little of each part that leans on a dependency."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import gymnasium as gym
from distributed import LocalCluster

import evowalk


class Short(evowalk.WalkerSpec):
    """A user's own spec class, with a field of its own."""

    penalty: float = 1.0


def command(*words):
    subprocess.run([Path(sys.executable).with_name("evowalk"), *words], check=True)


def main():
    for algorithm in ("auto", "cmaes", "de"):
        parabola = evowalk.objective(lambda genomes: -((genomes[:, 0] - 0.5) ** 2), lower=[-1], upper=[1])
        found = evowalk.search(parabola, algorithm, seed=0, max_evaluations=2000)
        assert abs(found.best_genome[0] - 0.5) < 0.01, algorithm

    search = {"task": Short(penalty=2), "algorithm": "ga", "max_generations": 3}
    own = evowalk.search(**search, seed=0)
    own.save("own.json")
    assert evowalk.Result.load("own.json") == own
    table = evowalk.study(search=search, grid={"seed": [0]}, workers=2)
    assert table["best_fitness"][0] == own.best_fitness
    with LocalCluster(n_workers=1, processes=True, host="127.0.0.1", dashboard_address=None) as cluster:
        table = evowalk.study(search=search, grid={"seed": [0]}, cluster=cluster.scheduler_address)
    assert table["best_fitness"][0] == own.best_fitness

    envs = gym.make_vec("SingleLegWalker-v0", 3, max_episode_steps=2)
    envs.reset(seed=0)
    assert [envs.step(envs.action_space.sample())[3].all() for _ in range(2)] == [False, True]

    command(
        "search",
        "--algorithm=ga",
        "--seed=0",
        "--max-generations=3",
        "--checkpoint=kept",
        "--out=walker.json",
    )
    command("plot", "history", "walker.json", "--out=walker.png")
    command("analyze", "walker.json")
    command(
        "record",
        "--no-shared-noise",
        "walker.json",
        "--over=noise=0,0.1",
        "--over=seed=1,2,3,4",
        "--out=noisy.nc",
    )
    for kind in (["paths"], ["map"], ["information", "--about=noise", "--variable=x"]):
        command("plot", *kind, "noisy.nc")
    assert evowalk.minimize(lambda x: (x[0] - 2) ** 2, [0], 1, seed=0, max_evaluations=200).fun < 1e-8
    assert evowalk.search("oscillator", "ga", seed=0, max_generations=3).best_fitness > 0
    rhythm = {"kind": "oscillator", "target": {"kind": "sine", "period": 20}}
    assert evowalk.search(rhythm, seed=0).long_run_fitness > 0.95
    if find_spec("Box2D"):
        command("replay", "walker.json", "--out=walker.mp4")


if __name__ == "__main__":
    main()
