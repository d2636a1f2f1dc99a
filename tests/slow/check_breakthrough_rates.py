"""Holds the searches to their measured rates. Each test would fail by chance once in 1,000 seeds."""

import numpy as np
import pytest
from scipy import stats

import evowalk


def breakthroughs(algorithm, searches, max_generations):
    results = (
        evowalk.search(
            "walker",
            algorithm,
            seed=seed,
            max_generations=max_generations,
            max_generations_after_breakthrough=0,
        )
        for seed in range(searches)
    )
    return np.array(
        [np.inf if r.breakthrough_generation is None else r.breakthrough_generation for r in results]
    )


def assert_rate(hits, rate):
    assert stats.binomtest(int(np.sum(hits)), len(hits), rate).pvalue > 0.001


def test_the_ga_breaks_through_at_a_median_of_65_and_nine_times_in_ten_by_250():
    generations = breakthroughs("ga", 200, 250)
    assert_rate(generations <= 65, 0.5)
    assert_rate(generations <= 250, 0.906)


def test_random_sampling_breaks_through_at_a_median_of_70():
    assert_rate(breakthroughs("random", 200, 70) <= 70, 0.5)


def test_diffusion_breaks_through_less_often_than_random_sampling():
    """The rate is that of seeds 1,000 to 1,999."""
    assert_rate(breakthroughs("diffusive", 150, 70) <= 70, 0.379)


def test_about_one_centre_crossing_circuit_in_a_hundred_breaks_through():
    algorithm = {"kind": "random", "initialization": "centre_crossing", "population_size": 20_000}
    (generation,) = evowalk.stream("walker", algorithm, seed=0, max_generations=0, record_lineage=True)
    assert (generation.fitness >= 0.126).mean() == pytest.approx(0.009, abs=0.003)
