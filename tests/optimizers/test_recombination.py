"""Crossover, hill climbing and the microbial GA."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import evowalk
from evowalk.optimizers.draws import hold
from evowalk.optimizers.recombination import hold_tournaments

GENES, SIZE = 6, 3000
SLOPE = evowalk.objective(lambda g: g[:, 0], lower=[-1] * GENES, upper=[1] * GENES)
CLIMBING = {"kind": "ga", "hill_climbing": True}


def generations(algorithm, task=SLOPE, last=1, **settings):
    recorded = {"record_population": True, "record_lineage": True}
    return evowalk.search(task, algorithm, seed=0, max_generations=last, **recorded, **settings).history


def crossed(crossover, probability):
    """Return which genes each child that is no elite has from its own parent, and from the next one's."""
    algorithm = {"kind": "ga", "population_size": SIZE, "elites": 10, "selection_pressure": 1}
    before, after = generations(algorithm | {"crossover": crossover, "crossover_probability": probability})
    np.testing.assert_array_equal(after.population[:10], before.population[np.argsort(-before.fitness)[:10]])
    children, parents = after.population[10:], after.parents[10:]
    assert abs(stats.spearmanr(before.fitness[parents], range(SIZE - 10)).statistic) < 0.06
    return children == before.population[parents], children == before.population[np.roll(parents, -1)]


def is_likely(count, trials, chance):
    return stats.binomtest(int(count), trials, chance).pvalue > 0.001


def test_uniform_crossover_mixes_neighbours_and_the_rest_are_mutated():
    own, other = crossed("uniform", 0.3)
    is_crossed = (own | other).all(axis=1)
    assert not own.all(axis=1).any()
    assert not (own | other)[~is_crossed].any()
    # A cross that took nothing from the second parent is mutated.
    assert is_likely(is_crossed.sum(), len(own), 0.3 * (1 - 2**-GENES))
    assert is_likely(other[is_crossed].sum(), other[is_crossed].size, 0.5 / (1 - 2**-GENES))


def test_two_point_crossover_takes_any_one_run_of_genes_equally_often():
    own, other = crossed("two_point", 1)
    assert (own ^ other).all()
    runs = Counter(tuple(np.flatnonzero(row)) for row in other)
    assert set(runs) == {tuple(range(a, b)) for b in range(GENES + 1) for a in range(1, b)}
    assert stats.chisquare(list(runs.values())).pvalue > 0.001


def test_a_cross_of_equal_parents_is_mutated():
    algorithm = {"kind": "ga", "crossover": "uniform", "crossover_probability": 1}
    _, after = generations(algorithm, initial_genomes=np.zeros((100, GENES)))
    assert after.population[1:].all()


def test_hill_climbing_selects_everyone_by_rank_and_keeps_the_better():
    before, after = generations(CLIMBING | {"population_size": SIZE, "selection_pressure": 2})
    expected = np.linspace(2, 0, SIZE)
    assert (
        np.abs(np.bincount(after.parents, minlength=SIZE)[np.argsort(-before.fitness)] - expected).max() < 1
    )
    stayed = (after.population == before.population[after.parents]).all(axis=1)
    assert is_likely(stayed.sum(), SIZE, 0.5)
    assert (after.fitness > before.fitness[after.parents])[~stayed].all()
    assert after.evaluations == 2 * SIZE


def test_a_lone_hill_climber_drifts_on_a_plateau():
    flat = SLOPE.replace(function=lambda g: np.zeros(len(g)))
    for before, after in pairwise(generations(CLIMBING | {"population_size": 1}, flat, last=5)):
        assert (before.population != after.population).any()


@pytest.mark.parametrize("rate", [0.5, 0.8])
def test_a_microbial_loser_takes_its_share_of_the_winners_genes(rate):
    algorithm = {"kind": "microbial", "population_size": SIZE, "infection_rate": rate, "mutation_variance": 0}
    before, after = generations(algorithm)
    losers = np.flatnonzero(after.parents != np.arange(SIZE))
    winners = after.parents[losers]
    assert sorted([*winners, *losers]) == list(range(SIZE))
    assert (before.fitness[winners] > before.fitness[losers]).all()
    np.testing.assert_array_equal(after.population[winners], before.population[winners])
    taken, kept = (after.population[losers] == before.population[rows] for rows in (winners, losers))
    assert (taken ^ kept).all()
    assert is_likely(taken.sum(), taken.size, rate)
    assert after.evaluations == 1.5 * SIZE


def test_a_microbial_loser_is_mutated():
    algorithm = {"kind": "microbial", "population_size": SIZE, "mutation_variance": 0.01}
    lengths = np.linalg.norm(
        generations(algorithm, initial_genomes=np.zeros((SIZE, GENES)))[1].population, axis=1
    )
    assert np.count_nonzero(lengths) == SIZE / 2
    assert stats.kstest(lengths[lengths > 0], stats.halfnorm(scale=0.1).cdf).pvalue > 0.001


@settings(deadline=None, derandomize=True)
@given(st.integers(2, 60), st.integers(1, 70), st.integers(0, 1000))
def test_tournaments_are_disjoint_and_within_a_deme(size, reach, seed):
    winners, losers = np.empty((2, size // 2), np.int64)
    hold_tournaments(np.zeros(size), hold(np.random.default_rng(seed)), reach, winners, losers)
    assert len({*winners, *losers} & set(range(size))) == size // 2 * 2
    assert np.minimum((winners - losers) % size, (losers - winners) % size).max() <= reach


def test_without_demes_all_meet_equally_often_and_ties_are_fair():
    held, (winners, losers), met = hold(np.random.default_rng(0)), np.empty((2, 3), np.int64), Counter()
    for _ in range(3000):
        hold_tournaments(np.zeros(6), held, 6, winners, losers)
        met.update(zip(winners, losers, strict=True))
    assert len(met) == 30
    assert stats.chisquare(list(met.values())).pvalue > 0.001


@pytest.mark.parametrize("algorithm", [CLIMBING, "microbial"], ids=str)
def test_on_a_noisy_task_no_one_lives_on_an_old_score(algorithm):
    calls = []
    falling = SLOPE.replace(noisy=True, function=lambda g: calls.append(0) or g[:, 0] - 10 * len(calls))
    for before, after in pairwise(generations(algorithm, falling, last=4)):
        assert after.fitness.max() < before.fitness.min()
        assert np.ptp(after.fitness - after.population[:, 0]) < 1e-9


@pytest.mark.parametrize(
    "algorithm",
    [CLIMBING, {"kind": "ga", "crossover": "two_point"}, {"kind": "microbial", "deme_size": 3}],
    ids=str,
)
def test_they_keep_the_published_contract(algorithm):
    evowalk.check_algorithm(algorithm | {"population_size": 21})


@pytest.mark.parametrize(
    ("algorithm", "field"),
    [
        ({"kind": "ga", "crossover_probability": 0.9}, "crossover_probability"),
        (CLIMBING | {"elites": 3}, "elites"),
        (CLIMBING | {"crossover": "uniform"}, "crossover"),
        ({"kind": "microbial", "deme_size": 99}, "deme_size"),
    ],
)
def test_a_setting_without_effect_is_refused(algorithm, field):
    with pytest.raises(evowalk.InputError, match=f"algorithm.{field}: this has no effect"):
        evowalk.search(SLOPE, algorithm)
