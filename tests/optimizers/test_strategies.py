"""What `auto` and `cmaes` must both do, beyond the contract of every algorithm."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from landscapes import landscape, rastrigin, rosenbrock, rotated_ellipsoid, sphere

import evowalk
from evowalk.core.execution.workers import Workers

both = pytest.mark.parametrize("kind", ["auto", "cmaes"])


def basin(genomes):
    """A bowl with a wide, flat floor, on which a search of many genes soon restarts."""
    return np.maximum(sphere(genomes), 12 * genomes.shape[1])


@both
@pytest.mark.parametrize(
    ("cost", "genes", "budget"),
    [
        (sphere, 1, 1000),
        (sphere, 200, 40_000),
        (rotated_ellipsoid, 10, 10_000),
        (rosenbrock, 8, 30_000),
        (rastrigin, 3, 50_000),
    ],
)
def test_standard_functions_are_solved_precisely_whatever_their_offset(kind, cost, genes, budget):
    task = landscape(cost, genes, offset=1000)
    result = evowalk.search(task, kind, seed=0, max_evaluations=budget, target_fitness=1000 - 1e-6)
    assert result.stop_reason == "target_fitness"


@both
def test_an_optimum_in_a_corner_is_reached(kind):
    slope = evowalk.objective(lambda g: g.sum(axis=1), lower=[-3] * 6, upper=[0] * 6)
    assert evowalk.search(slope, kind, seed=0, max_evaluations=3000).best_fitness > -1e-6


@both
def test_restarts_double_the_population(kind):
    algorithm = {"kind": kind, "population_size": 8}
    history = evowalk.search(landscape(rastrigin, 2), algorithm, seed=0, max_evaluations=20_000).history
    last_sizes = {g.details["restarts"]: g.population_size for g in history[:-1]}
    assert [last_sizes[restarts] for restarts in range(3)] == [8, 16, 32]


@both
def test_a_starting_genome_is_climbed_from(kind):
    start = np.linspace(-2, 3, 10) + 0.05
    algorithm = {"kind": kind, "step_size": 0.005}
    task = landscape(rastrigin, 10)
    result = evowalk.search(task, algorithm, seed=0, max_evaluations=2000, initial_genomes=[start])
    assert result.best_fitness > -1e-3


@pytest.mark.parametrize(
    ("algorithm", "task"),
    [
        ("auto", landscape(rastrigin, 2)),
        ({"kind": "auto", "population_size": 64}, landscape(basin, 130)),
        ("auto", {"kind": "oscillator", "neurons": 1}),
        ("cmaes", landscape(rastrigin, 2)),
        ("cmaes", landscape(basin, 70)),
    ],
)
def test_checkpoints_hold_through_every_stage_and_restart(algorithm, task):
    spec = evowalk.SearchSpec.parse({"task": task, "algorithm": algorithm, "seed": 1, "max_generations": 250})
    loop, history = spec.start(Workers(1)), []
    while loop.stop_reason is None:
        state = copy.deepcopy(loop.state())
        loop = spec.start(Workers(1))
        loop.restore(state)
        history.append(loop.step())
    assert history == list(evowalk.search(spec).history)
    assert history[-1].details["restarts"] > 0


BITS = """
import evowalk
for genes, size in [(61, 64), (46, 253), (100, 16)]:
    task = evowalk.objective(lambda g: -abs(g).sum(axis=1), lower=[-1] * genes, upper=[2] * genes)
    for kind in ["auto", "cmaes"]:
        result = evowalk.search(task, {"kind": kind, "population_size": size}, seed=0, max_generations=8)
        print(result.best_genome.tobytes().hex())
"""


def test_the_number_of_blas_threads_changes_no_bit():
    one, two = (
        subprocess.check_output([sys.executable, "-c", BITS], env=os.environ | {"OPENBLAS_NUM_THREADS": n})
        for n in "12"
    )
    assert one == two
    assert len(set(one.split())) == 6


def test_a_diagonal_cmaes_works_with_a_large_population():
    algorithm = {"kind": "cmaes", "population_size": 600}
    assert evowalk.search(landscape(sphere, 25), algorithm, seed=0, max_generations=40).best_fitness > -1e-3


def test_cmaes_refuses_more_genes_than_it_can_repeat_exactly():
    with pytest.raises(evowalk.InputError, match="use 'auto'"):
        evowalk.search(landscape(sphere, 10_001), "cmaes")
