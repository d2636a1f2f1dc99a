"""What every algorithm in the table must do, on every kind of task."""

import numpy as np
import pytest

import evowalk
from evowalk.core.registry import classes

ALGORITHMS = classes("algorithm", ours=True)

LOWER, UPPER = np.array([-3.0, 10.0, -1e-3, 0.0]), np.array([5.0, 11.0, 1e-3, 1000.0])
CENTRE = LOWER + 0.7 * (UPPER - LOWER)
WITHOUT_GRADIENT = [kind for kind in ALGORITHMS if kind != "rtrl"]


def bowl(genomes):
    return -(((genomes - CENTRE) / (UPPER - LOWER)) ** 2).sum(axis=1)


def task_of(function, **fields):
    return evowalk.objective(function, lower=LOWER, upper=UPPER, **fields)


PAIRS = [
    *((kind, "walker") for kind in WITHOUT_GRADIENT),
    *((kind, "oscillator") for kind in ALGORITHMS),
    *(pytest.param(kind, task_of(bowl), id=f"{kind}-bowl") for kind in WITHOUT_GRADIENT),
]


@pytest.mark.parametrize("kind", ALGORITHMS)
def test_every_algorithm_keeps_the_published_contract(kind):
    evowalk.check_algorithm(kind, None if kind in WITHOUT_GRADIENT else ["oscillator"])


@pytest.mark.parametrize("task", ["walker", {"neurons": 4, "angle_sensor": True}, "oscillator"])
def test_every_task_keeps_the_published_contract(task):
    evowalk.check_task(task)


@pytest.mark.parametrize(("kind", "task"), PAIRS)
def test_the_result_agrees_with_its_history_and_its_genome(kind, task):
    result = evowalk.search(
        task, kind, seed=3, max_generations=8, record_population=True, record_lineage=True
    )
    history = result.history
    assert [g.index for g in history] == list(range(9))
    assert (result.generations, result.stop_reason) == (8, "max_generations")
    assert result.best_fitness == history[-1].best_fitness == evowalk.evaluate([result.best_genome], task)[0]
    assert [g.best_fitness for g in history] == sorted(g.best_fitness for g in history)
    assert result.evaluations == history[-1].evaluations
    for before, generation in zip([None, *history], history, strict=False):
        assert len(generation.population) == len(generation.parents) == generation.population_size
        np.testing.assert_array_equal(evowalk.evaluate(generation.population, task), generation.fitness)
        assert generation.mean_fitness == pytest.approx(generation.fitness.mean())
        assert generation.std_fitness == pytest.approx(generation.fitness.std())
        assert generation.parents.max() < (before.population_size if before else 0)
        improved = before is None or generation.best_fitness > before.best_fitness
        assert (generation.best_genome is not None) == improved


@pytest.mark.parametrize("kind", WITHOUT_GRADIENT)
def test_candidates_stay_in_bounds_and_every_call_is_counted(kind):
    asked = []

    def towards_a_corner(genomes):
        asked.append(genomes)
        return ((genomes - LOWER) / (UPPER - LOWER)).sum(axis=1)

    result = evowalk.search(task_of(towards_a_corner), kind, seed=2, max_evaluations=1234)
    genomes = np.concatenate(asked)
    assert ((genomes >= LOWER) & (genomes <= UPPER)).all()
    assert (len(genomes), result.evaluations, result.stop_reason) == (1234, 1234, "max_evaluations")


@pytest.mark.parametrize("kind", WITHOUT_GRADIENT)
def test_non_finite_fitness_ranks_last_and_is_counted(kind):
    answers = []

    def broken(genomes):
        assert np.isfinite(genomes).all()
        fitness = bowl(genomes)
        fitness[::3], fitness[1::5] = np.nan, np.inf
        if len(answers) in (0, 4):
            fitness[:] = np.nan
        answers.append(fitness)
        return fitness

    result = evowalk.search(task_of(broken), kind, seed=4, max_generations=12)
    told = np.concatenate(answers)
    assert result.non_finite == (~np.isfinite(told)).sum()
    assert result.best_fitness == told[np.isfinite(told)].max()
    assert not any(np.isnan([g.mean_fitness, g.std_fitness]).any() for g in result.history)


@pytest.mark.parametrize("kind", WITHOUT_GRADIENT)
def test_a_search_that_never_sees_a_number_has_no_best(kind):
    result = evowalk.search(task_of(lambda g: np.full(len(g), np.nan)), kind, seed=0, max_generations=5)
    assert (result.best_genome, result.best_fitness, result.non_finite) == (None, -np.inf, result.evaluations)


@pytest.mark.parametrize("kind", WITHOUT_GRADIENT)
def test_starting_genomes_are_evaluated_first(kind):
    result = evowalk.search(task_of(bowl), kind, seed=0, max_generations=0, initial_genomes=[CENTRE])
    np.testing.assert_array_equal(result.best_genome, CENTRE)


@pytest.mark.parametrize("kind", WITHOUT_GRADIENT)
def test_ask_and_tell_by_hand_give_the_same_search(kind):
    by_hand = evowalk.AskTell(task_of(None), kind, seed=7, max_evaluations=700)
    while not by_hand.done:
        genomes = by_hand.ask()
        np.testing.assert_array_equal(by_hand.ask(), genomes)
        by_hand.tell(bowl(genomes).tolist())
    assert (
        by_hand.result().history == evowalk.search(task_of(bowl), kind, seed=7, max_evaluations=700).history
    )


@pytest.mark.parametrize("kind", WITHOUT_GRADIENT)
def test_pure_noise_is_not_reported_as_fitness(kind):
    """The greatest of 1,500 draws is over 3; an honest mean of ten lies within 1.3 of zero (4 sigma)."""
    rng = np.random.default_rng(0)
    noise = task_of(lambda g: rng.standard_normal(len(g)), noisy=True)
    result = evowalk.search(noise, kind, seed=0, max_evaluations=1500)
    assert abs(result.best_fitness) < 1.3
    assert result.best_fitness == result.history[-1].best_fitness
    assert result.evaluations <= 1500
