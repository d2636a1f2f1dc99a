"""Augmented Random Search, against the paper's update."""

import numpy as np
import pytest

import evowalk
from evowalk.core.errors import InputError

WIDE = {"lower": [-100] * 3, "upper": [100] * 3, "start": [0] * 3, "sigma": 0.1}


@pytest.mark.parametrize("seed", range(3))
def test_the_step_is_the_papers(seed):
    search = evowalk.AskTell(evowalk.objective(**WIDE), {"kind": "ars", "pairs": 5, "kept": 2}, seed=seed)
    search.tell(-np.arange(len(search.ask())))
    pairs = search.ask().reshape(5, 2, 3)
    np.testing.assert_array_equal(pairs[:, 0], -pairs[:, 1])
    returns = np.random.default_rng(seed).normal(50, 10, (5, 2))
    search.tell(returns.ravel())
    kept = sorted(range(5), key=lambda pair: max(returns[pair]))[-2:]
    total = sum((returns[pair, 0] - returns[pair, 1]) * pairs[pair, 0] for pair in kept)
    assert search.ask().mean(axis=0) == pytest.approx(2 / 3 * total / (2 * returns[kept].std()))


def test_each_pair_has_a_seed_of_its_own_and_a_policy_starts_from_zero_weights():
    task = evowalk.GymSpec(policy="linear")
    search = evowalk.AskTell(task, "ars", seed=0)
    genomes, seeds = search.ask(), search.seeds
    assert (seeds[::2] == seeds[1::2]).all()
    assert len(set(seeds)) == 16
    np.testing.assert_array_equal(genomes[::2], -genomes[1::2])
    weights = [task.make_policy(genome).weights["output_weights"] for genome in genomes]
    assert np.std(weights) == pytest.approx(0.03, rel=0.2)


@pytest.mark.parametrize("algorithm", ["ars", "auto", {"kind": "auto", "population_size": 20}], ids=str)
def test_a_flat_start_does_not_stop_it(algorithm):
    def far_hill(genomes):
        return np.maximum(1 - ((genomes - 0.6) ** 2).sum(axis=1) / 0.3**2, 0)

    task = evowalk.objective(far_hill, lower=[-1] * 2, upper=[1] * 2, start=[-0.8] * 2, sigma=0.01)
    assert evowalk.search(task, algorithm, seed=0, max_evaluations=3000).best_fitness > 0.99


@pytest.mark.parametrize(("bonus", "sign"), [(0, 1), (2, -1)])
def test_the_survival_bonus_steers_but_is_not_reported(bonus, sign):
    algorithm = {"kind": "ars", "survival_bonus": bonus}
    result = evowalk.search("gym", algorithm, seed=0, max_generations=15, record_population=True)
    assert sign * (result.history[-1].mean_fitness - result.history[0].mean_fitness) > 0
    assert all((each.fitness > 0).all() for each in result.history)


@pytest.mark.parametrize(
    ("fields", "name"), [({"kept": 17}, "kept"), ({"survival_bonus": 1}, "survival_bonus")]
)
def test_settings_that_cannot_work_are_refused(fields, name):
    with pytest.raises(InputError, match=name):
        evowalk.search("walker", {"kind": "ars", **fields}, max_generations=1)
