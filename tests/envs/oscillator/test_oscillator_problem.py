"""The oscillator's kernels, against plain NumPy, RTRL and finite differences."""

import numpy as np
import plain_cea
import pytest

import evowalk
from evowalk import InputError, OscillatorSpec
from evowalk.core.execution.workers import Workers
from evowalk.envs.oscillator.network import rollout


def problem_of(threads=1, **fields):
    return OscillatorSpec(**fields).problem(Workers(threads))


def weights(count, n, reach=2):
    return np.random.default_rng(n).uniform(-reach, reach, (count, n, n + 1))


def flat(networks):
    return networks.reshape(len(networks), -1)


def test_a_constant_half_scores_as_the_papers_untrained_networks():
    assert evowalk.evaluate(np.zeros((1, 42)), "oscillator")[0] == pytest.approx(0.6065, abs=1e-4)


@pytest.mark.parametrize(("n", "count"), [(1, 1), (6, 77), (6, 8), (30, 13)])
def test_fitness_and_gradient_equal_plain_numpy(n, count):
    problem, networks = problem_of(neurons=n), weights(count, n)
    np.testing.assert_allclose(problem.evaluate(flat(networks)), plain_cea.fitness(networks), atol=1e-12)
    np.testing.assert_allclose(
        problem.gradient(flat(networks)), flat(plain_cea.gradient(networks)), atol=1e-12
    )


@pytest.mark.parametrize("forced", [True, False])
@pytest.mark.parametrize("n", [3, 6])
def test_backpropagation_equals_rtrl(n, forced):
    fields = {"neurons": n, "teacher_forcing": forced, "target": "sine", "initial_output": 0.2}
    genomes = flat(weights(5, n))
    forwards = problem_of(**fields, gradient_method="rtrl").gradient(genomes)
    np.testing.assert_allclose(problem_of(**fields).gradient(genomes), forwards, atol=1e-14)


@pytest.mark.parametrize("forced", [True, False])
@pytest.mark.parametrize("steps", [12, 30])
def test_the_gradient_equals_finite_differences(steps, forced):
    target = np.resize(plain_cea.TARGET, steps)

    def loss(genomes):
        inputs, total = np.tile([0.5] * 6 + [1], (len(genomes), 1)), 0
        for wanted in target:
            inputs[:, :6] = plain_cea.step(genomes.reshape(-1, 6, 7), inputs)
            total += (inputs[:, 0] - wanted) ** 2 / 2
            if forced:
                inputs[:, 0] = wanted
        return total * 12 / steps

    genome, nudges = flat(weights(1, 6)), 1e-6 * np.eye(42)
    slopes = problem_of(steps=steps, teacher_forcing=forced).gradient(genome)[0]
    np.testing.assert_allclose(slopes, (loss(genome + nudges) - loss(genome - nudges)) / 2e-6, atol=1e-8)


def test_a_row_depends_on_neither_its_place_nor_the_threads():
    genomes, alone, shared = flat(weights(2001, 6, 16)), problem_of(steps=120), problem_of(7, steps=120)
    for method in ("evaluate", "gradient"):
        backwards = getattr(shared, method)(genomes[::-1].copy())
        np.testing.assert_array_equal(backwards[::-1], getattr(alone, method)(genomes))


def test_the_long_run_is_twenty_times_as_long():
    networks = weights(1, 6, 8)
    expected = plain_cea.fitness(networks, np.tile(plain_cea.TARGET, 20))[0]
    assert problem_of().long_run_fitness(networks.reshape(1, -1)) == pytest.approx(expected)


def test_the_long_run_exposes_a_network_that_only_fits_the_window():
    task = {"kind": "oscillator", "target": [0] * 6 + [1] * 6, "rhythm": False}
    results = [
        evowalk.search(task, {"kind": "rtrl", "adam": True}, seed=s, target_fitness=0.95) for s in range(5)
    ]
    assert np.median([result.best_fitness for result in results]) >= 0.95
    assert np.median([result.long_run_fitness for result in results]) < 0.7


def test_a_scaled_target_is_learnt_and_reported_in_its_own_units():
    spec = OscillatorSpec(target=[-40, 10, 260])
    result = evowalk.search(spec, {"kind": "cea", "adam": True}, seed=0, target_fitness=0.99)
    run, described = rollout(result.best_genome, spec), spec.describe(result.best_genome)
    assert run.fitness == pytest.approx(result.best_fitness, abs=1e-14)
    assert described["target"] == [-40, 10, 260] * 4
    assert described["outputs"] == pytest.approx(described["target"], abs=15)
    assert described["rmse"] == pytest.approx(np.sqrt(np.mean((run.outputs - run.target) ** 2)))


@pytest.mark.parametrize("genome", [np.zeros(41), np.full(42, np.nan)])
def test_a_bad_genome_is_not_run(genome):
    with pytest.raises(InputError, match="genome"):
        rollout(genome)
