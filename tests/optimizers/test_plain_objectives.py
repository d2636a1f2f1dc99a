"""What `auto` and `cmaes` owe an objective of which they know nothing."""

import numpy as np
import pytest
from landscapes import landscape, rastrigin, rosenbrock, rotated_ellipsoid, sphere

import evowalk
from evowalk.optimizers.auto.bfgs_kernels import conjugate

CLIMBS_ONLY = {"kind": "auto", "population_size": 10}
each = pytest.mark.parametrize("algorithm", ["auto", CLIMBS_ONLY, "cmaes"], ids=["auto", "climbs", "cmaes"])


def cost_of(task, algorithm="auto", *, target=-1e-8, budget=6000, seed=0, **settings):
    """Return the evaluations that reach the target, or infinity."""
    result = evowalk.search(
        task, algorithm, seed=seed, target_fitness=target, max_evaluations=budget, **settings
    )
    return result.evaluations if result.best_fitness >= target else np.inf


def asked(function, algorithm, budget, **fields):
    batches = []
    task = evowalk.objective(lambda genomes: batches.append(genomes) or function(genomes), **fields)
    return evowalk.search(task, algorithm, seed=0, max_evaluations=budget), np.concatenate(batches)


@pytest.mark.parametrize("cost", [rotated_ellipsoid, rosenbrock])
def test_a_smooth_objective_takes_under_half_of_the_evaluations_of_cmaes(cost):
    ours, theirs = (
        np.median([cost_of(landscape(cost, 6), kind, seed=seed) for seed in range(3)])
        for kind in ("auto", "cmaes")
    )
    assert ours < theirs / 2 < np.inf


def test_ascents_go_side_by_side_once_they_repeat_the_best_summit():
    history = evowalk.search(landscape(rotated_ellipsoid, 4), seed=0, max_evaluations=700).history[1:-1]
    assert {each.population_size for each in history if each.details["restarts"] < 2} == {5}
    assert max(each.population_size for each in history) == 35


@pytest.mark.parametrize("genes", [3, 10])
def test_planned_workers_get_full_batches_without_delaying_the_first_ascent(genes):
    task = landscape(rotated_ellipsoid, genes)
    plain, planned = (
        evowalk.search(task, algorithm, seed=0, max_evaluations=6000).history
        for algorithm in ("auto", {"planned_workers": 8})
    )
    first = [each for each in plain if not each.details.get("restarts", 1)]
    assert first[-1].best_fitness > -1e-8
    assert [each.best_fitness for each in planned[: len(first)]] == [each.best_fitness for each in first]
    assert sum(each.population_size for each in planned if each.population_size >= 64) > 4000


def test_planned_workers_enlarge_a_climb_and_are_refused_where_they_would_do_nothing():
    task = landscape(rastrigin, 9)
    history = evowalk.search(task, {"planned_workers": 50}, seed=0, max_generations=1).history
    assert history[1].population_size == 400
    with pytest.raises(evowalk.InputError, match=r"algorithm\.planned_workers: .*population_size sets"):
        evowalk.search(task, {"planned_workers": 8, "population_size": 20})


def test_a_rugged_objective_is_climbed_with_a_large_population_and_a_smooth_one_is_not():
    sizes = [
        evowalk.search(landscape(cost, 9), seed=0, max_generations=1).history[1].population_size
        for cost in (rastrigin, rosenbrock)
    ]
    assert sizes == [45, 10]


@pytest.mark.parametrize(
    "cost",
    [
        lambda x: abs(x).max(axis=1),
        lambda x: np.array([float(f"{value:.6g}") for value in rotated_ellipsoid(x)]),
        lambda x: rosenbrock((x + 4).astype(np.float32) - 4),
        lambda x: sphere(np.round(2 * x)),
        lambda x: np.where(x.sum(axis=1) < 0, np.nan, sphere(x) + x.sum(axis=1)),
    ],
    ids=["edges", "six digits", "single precision", "steps", "a cliff at the optimum"],
)
def test_ground_that_defeats_a_gradient_is_still_solved(cost):
    assert cost_of(landscape(cost, 4), target=-1e-6) < np.inf


@each
def test_a_start_and_its_sigma_are_kept_to(algorithm):
    def two_hills(genomes):
        return np.maximum(-1 - 100 * sphere(genomes - 3.02), -sphere(genomes + 2))

    fields = {"lower": [-5] * 4, "upper": [5] * 4, "start": [3] * 4, "sigma": 0.01}
    result, genomes = asked(two_hills, algorithm, 200, **fields)
    assert abs(genomes - 3).max() < 0.2
    assert result.best_fitness > -1.01


@each
@pytest.mark.parametrize("outside", [np.nan, -1e9])
def test_it_improves_inside_a_small_feasible_region(algorithm, outside):
    def inside_a_ball(genomes):
        return np.where(sphere(genomes - 2) < 1e-4, -sphere(genomes - 2.002), outside)

    task = evowalk.objective(inside_a_ball, lower=[-5] * 6, upper=[5] * 6)
    assert cost_of(task, algorithm, target=-1e-10, initial_genomes=[[2.0] * 6]) < 2000


@each
def test_an_optimum_on_many_bounds_is_found_quickly(algorithm):
    weights = np.geomspace(1, 10, 20)
    slope = evowalk.objective(lambda g: (g - 1) @ weights, lower=[-1] * 20, upper=[1] * 20)
    assert cost_of(slope, algorithm) < 3500


@each
@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e30, 0), (1, 1e6), (1e-9, -1e-5)])
def test_the_answer_does_not_depend_on_units_or_offset(algorithm, scale, offset):
    task = landscape(lambda x: scale * rosenbrock(x), 2, offset=offset)
    result = evowalk.search(task, algorithm, seed=0, max_evaluations=1200)
    np.testing.assert_allclose(result.best_genome, [-2, 3], atol=1e-3)


@each
def test_units_that_round_alike_change_no_genome(algorithm):
    box = {"lower": [-5] * 2, "upper": [5] * 2}
    plain, scaled = (
        asked(lambda g, k=k: -k * rosenbrock(g), algorithm, 1500, **box)[1] for k in (1, 4.0**-30)
    )
    np.testing.assert_array_equal(plain, scaled)


@each
@pytest.mark.parametrize("bound", [None, 1e20])
def test_a_far_optimum_is_reached_from_a_small_sigma(algorithm, bound):
    box = {} if bound is None else {"lower": [-bound] * 3, "upper": [bound] * 3}
    task = evowalk.objective(lambda g: -sphere(g - 1e4), start=[0] * 3, sigma=1e-3, **box)
    assert cost_of(task, algorithm, target=-1e-6) < np.inf


@each
@pytest.mark.parametrize("unit", [1, 1e250])
def test_genomes_stay_finite_on_a_slope_without_end(algorithm, unit):
    result, genomes = asked(lambda g: unit * g.sum(axis=1), algorithm, 2000, start=[0, 0], sigma=1)
    assert np.isfinite(genomes).all()
    assert result.best_fitness > 1e10 * unit


@pytest.mark.parametrize("seed", range(12))
def test_random_quadratics_with_open_fixed_and_active_bounds_are_solved(seed):
    rng = np.random.default_rng(seed)
    genes = int(rng.integers(2, 9))
    units, mixing = 10 ** rng.uniform(-3, 3, genes), rng.standard_normal((2 * genes, genes))
    # Each gene is free, held by its lower bound, held by its upper one, or fixed. The optimum is at 0.
    role = rng.permutation(np.append(0, rng.integers(4, size=genes - 1)))
    lower, upper = np.where(role % 2, 0, -np.inf), np.where(role >= 2, 0, np.inf)
    push = np.choose(role, [0, 1, -1, 1]) * rng.uniform(0.1, 5, genes)
    start = (rng.standard_normal(genes) * units).clip(lower, upper)

    def fitness(genomes):
        assert ((genomes >= lower) & (genomes <= upper)).all()
        return -sphere(genomes / units @ mixing.T) - genomes / units @ push

    task = evowalk.objective(fitness, lower=lower, upper=upper, start=start, sigma=units)
    assert cost_of(task, seed=seed) < 60 * genes


def test_conjugate_directions_whiten_the_curvature_and_keep_held_genes_apart():
    factor = np.random.default_rng(0).standard_normal((9, 6))
    curvature, directions = factor.T @ factor, np.empty((6, 6))
    assert conjugate(curvature, np.zeros(6, bool), directions)
    np.testing.assert_allclose(directions @ curvature @ directions.T, np.eye(6), atol=1e-12)
    assert conjugate(curvature, np.arange(6) == 2, directions)
    assert np.count_nonzero(directions[2]) == np.count_nonzero(directions[:, 2]) == 1
    assert not conjugate(-curvature, np.zeros(6, bool), directions)


@pytest.mark.parametrize("kind", ["auto", "cmaes"])
def test_a_step_size_beside_a_sigma_is_refused(kind):
    with pytest.raises(evowalk.InputError, match=r"step_size.*sigma"):
        evowalk.search(evowalk.objective(sphere, start=[1, 1], sigma=1), {"kind": kind, "step_size": 0.1})
