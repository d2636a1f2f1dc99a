import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import evowalk
from evowalk.optimizers.kernels import rank_few, select_by_rank

RECORDED = {"record_population": True, "record_lineage": True}


def slope(genes=15, **fields):
    return evowalk.objective(lambda g: g[:, 0], lower=[-1] * genes, upper=[1] * genes, **fields)


def step_lengths(before, after):
    return np.linalg.norm(after.population - before.population[after.parents], axis=1)


@given(st.integers(2, 200), st.integers(1, 200), st.floats(1, 2), st.floats(0, 1, exclude_max=True))
def test_each_rank_gets_its_expected_children_to_within_one(size, children, pressure, offset):
    parents = np.empty(children, np.int64)
    select_by_rank(np.arange(size), 0, pressure, offset, parents)
    expected = np.linspace(pressure, 2 - pressure, size) * children / size
    assert np.abs(np.bincount(parents, minlength=size) - expected).max() < 1 + 1e-9


def test_mutation_length_is_normal_with_the_given_variance():
    algorithm = {"kind": "diffusive", "population_size": 5000, "mutation_variance": 0.01}
    first, second = evowalk.stream(
        slope(), algorithm, seed=0, max_generations=1, initial_genomes=np.zeros((5000, 15)), **RECORDED
    )
    assert stats.kstest(step_lengths(first, second), stats.halfnorm(scale=0.1).cdf).pvalue > 0.001
    assert np.allclose(second.population.var(axis=0), 0.01 / 15, rtol=0.25)


def test_elites_are_copied_and_not_evaluated_again():
    first, second = evowalk.stream(
        slope(), {"kind": "ga", "elites": 3}, seed=0, max_generations=1, **RECORDED
    )
    np.testing.assert_array_equal(second.population[:3], first.population[np.argsort(-first.fitness)[:3]])
    assert (first.evaluations, second.evaluations) == (100, 197)


def test_on_a_noisy_task_the_elite_is_evaluated_again():
    sizes = []
    task = evowalk.objective(lambda g: sizes.append(len(g)) or g[:, 0], lower=[0], upper=[1], noisy=True)
    evowalk.search(task, "ga", seed=0, max_generations=3)
    assert sizes.count(100) == 4


def test_a_variance_of_zero_is_honoured():
    algorithm = {"kind": "ga", "mutation_variance": 0}
    first, second = evowalk.stream(slope(), algorithm, seed=0, max_generations=1, **RECORDED)
    assert not step_lengths(first, second).any()


def test_phase_two_settings_apply_from_the_generation_after_the_breakthrough():
    algorithm = {"kind": "ga", "late_mutation_variance": 0, "late_population_size": 20}
    task = slope(breakthrough_fitness=1.0)
    result = evowalk.search(task, algorithm, seed=0, max_generations_after_breakthrough=2, **RECORDED)
    early, at, late, _ = result.history[-4:]
    assert result.breakthrough_generation == at.index
    assert [(g.phase, g.population_size) for g in (early, at, late)] == [(1, 100), (2, 100), (2, 20)]
    assert step_lengths(early, at).any()
    assert not step_lengths(at, late).any()


@pytest.mark.parametrize(("ties", "elite_moves"), [("position", False), ("random", True)])
def test_ties_decide_whether_the_elite_drifts_on_a_plateau(ties, elite_moves):
    flat = evowalk.objective(lambda g: np.zeros(len(g)), lower=[0], upper=[1])
    result = evowalk.search(flat, {"kind": "ga", "ties": ties}, seed=0, max_generations=5, **RECORDED)
    assert any(g.parents[0] != 0 for g in result.history[1:]) == elite_moves


def test_centre_crossing_needs_a_task_with_circuits():
    with pytest.raises(evowalk.InputError, match=r"algorithm\.initialization"):
        evowalk.search(slope(), {"kind": "ga", "initialization": "centre_crossing"})


@pytest.mark.parametrize("size", [1, 7, 100, 128])
def test_counting_ranks_as_a_stable_sort_does(size):
    fitness = np.random.default_rng(size).choice([-np.inf, -0.0, 0.0, *range(size // 3)], size)
    rank_few(fitness, ranking := np.empty(size, np.int64))
    assert ranking.tolist() == (-fitness).argsort(kind="stable").tolist()
