"""Differential evolution."""

from itertools import permutations

import numpy as np
import pytest

import evowalk


def first_trials(starts, **fields):
    task = evowalk.objective(None, lower=[-10] * starts.shape[1], upper=[10] * starts.shape[1])
    algorithm = {"kind": "de", "population_size": len(starts), **fields}
    search = evowalk.AskTell(task, algorithm, seed=0, initial_genomes=starts)
    search.tell(np.zeros(len(search.ask())))
    return search.ask()


def test_a_mutant_is_one_other_plus_the_scaled_difference_of_two_more():
    starts = np.random.default_rng(0).uniform(-1, 1, (4, 5))
    for row, trial in enumerate(first_trials(starts, crossover_rate=1, differential_weight=0.7)):
        others = np.delete(starts, row, axis=0)
        assert any(np.allclose(trial, a + 0.7 * (b - c)) for a, b, c in permutations(others))


def test_crossover_takes_one_gene_and_each_other_at_its_rate():
    starts = np.random.default_rng(0).uniform(-1, 1, (400, 21))
    assert ((first_trials(starts, crossover_rate=0) != starts).sum(axis=1) == 1).all()
    assert (first_trials(starts) != starts).sum(axis=1).mean() == pytest.approx(1 + 20 * 0.2, abs=0.3)


def test_no_place_in_the_population_ever_gets_worse():
    history = evowalk.search("oscillator", "de", seed=0, max_generations=40, record_lineage=True).history
    gains = np.diff([generation.fitness for generation in history], axis=0)
    assert (gains >= 0).all()
    assert (gains.sum(axis=0) > 0).all()


def test_it_reaches_fitness_095_in_about_21800_evaluations():
    """The manual's figure. The paper's is 25,000."""
    results = [evowalk.search("oscillator", "de", seed=seed, target_fitness=0.95) for seed in range(50)]
    assert np.median([result.evaluations for result in results]) == pytest.approx(21_800, rel=0.1)
