import numpy as np
import pytest
from landscapes import landscape, sphere

import evowalk
from evowalk.optimizers.auto.optimizer import MAX_DRAWS
from evowalk.optimizers.loop import Loop


def searches(task, target, seeds, budget=40_000):
    return [evowalk.search(task, seed=s, target_fitness=target, max_evaluations=budget) for s in range(seeds)]


def median_cost(results):
    return np.median([result.evaluations + result.gradient_steps for result in results])


def test_the_walker_reaches_half_within_600_evaluations():
    assert median_cost(searches("walker", 0.5, 100)) <= 600


def test_the_walker_reaches_six_tenths_within_3500_evaluations():
    results = searches("walker", 0.6, 50)
    assert median_cost(results) <= 3500
    assert sum(result.best_fitness >= 0.6 for result in results) >= 49


@pytest.mark.parametrize("fields", [{"neurons": 5}, {"angle_sensor": True}])
def test_richer_walkers_come_near_the_optimum(fields):
    results = searches({"kind": "walker", **fields}, 0.62, 9, budget=50_000)
    assert np.median([result.best_fitness for result in results]) >= 0.62


def test_the_oscillator_is_learnt_within_50_evaluations_and_steps():
    assert median_cost(searches("oscillator", 0.95, 100)) <= 50


@pytest.mark.parametrize(
    "fields", [{"target": "square"}, {"target": [0, 0.2, 0.4, 0.6, 0.8, 1]}, {"neurons": 40}]
)
def test_other_oscillators_are_learnt(fields):
    assert all(result.best_fitness >= 0.95 for result in searches({"kind": "oscillator", **fields}, 0.95, 10))


def test_the_gradient_can_be_left_alone():
    algorithm = {"kind": "auto", "use_gradient": False}
    assert evowalk.search("oscillator", algorithm, seed=0, max_generations=20).gradient_steps == 0


def test_a_breakthrough_out_of_reach_does_not_stop_it_climbing():
    task = landscape(sphere, 10, breakthrough_fitness=1.0)
    assert evowalk.search(task, seed=0, max_evaluations=MAX_DRAWS + 3000).best_fitness > -1e-3


def test_it_explores_a_flat_objective_until_it_finds_a_slope():
    crater = landscape(lambda x: np.minimum(sphere(x), 4), 4)
    assert all(result.best_fitness > -1e-6 for result in searches(crater, -1e-6, 5, budget=10_000))


class Mesa(evowalk.Problem):
    """All slopes lead to a plateau at 1. One draw in 300 is on a mesa beside it, whose top is 3."""

    lower, upper, has_hint = np.full(8, -1.0), np.full(8, 1.0), True

    def __init__(self, may_have_plateau):
        self.may_have_plateau = may_have_plateau

    def evaluate(self, genomes, seeds=None):
        is_on_mesa = (genomes[:, :4] < -0.52).all(axis=1)
        mesa = 3 - ((genomes + 0.7) ** 2).mean(axis=1)
        return np.where(is_on_mesa, mesa, 1 - ((genomes - 0.5) ** 2).mean(axis=1))


def test_a_plateau_of_unknown_height_is_left():
    def arrivals(problem):
        specs = (evowalk.SearchSpec(seed=seed, max_evaluations=3500) for seed in range(10))
        loops = [Loop(problem, spec.algorithm, spec) for spec in specs]
        for loop in loops:
            while not loop.stop_reason:
                loop.step()
        return sum(loop.progress.best_fitness > 2.9 for loop in loops)

    assert arrivals(Mesa(True)) >= 8
    assert arrivals(Mesa(False)) <= 3
