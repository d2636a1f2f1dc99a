"""Gradient descent, and the `rtrl` algorithm."""

import numpy as np
import plain_cea
import pytest

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.optimizers.base import Progress
from evowalk.optimizers.descent import Descent


def slopes(genomes):
    return plain_cea.gradient(genomes.reshape(-1, 6, 7)).reshape(-1, 42)


@pytest.mark.parametrize("adam", [False, True])
def test_steps_follow_the_textbook_rule_within_mask_and_bounds(adam):
    rng, progress = np.random.default_rng(0), Progress()
    genomes, mask = rng.uniform(-0.5, 0.5, (9, 42)), rng.integers(2, size=(9, 42)).astype(float)
    expected, mean, square = genomes.copy(), 0, 0
    for step in range(1, 9):
        slope = slopes(expected)
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        adam_move = 0.2 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        expected = (expected - mask * (adam_move if adam else 0.4 * slope)).clip(-0.5, 0.5)

    descent = Descent(evowalk.OscillatorSpec(max_weight=0.5).problem(Workers(1)), progress, adam=adam)
    memory = descent.new_memory(9)
    for steps in (3, 5):
        descent.run(genomes, memory, steps, mask)
    np.testing.assert_allclose(genomes, expected, atol=1e-9)
    assert progress.gradient_steps == 72


@pytest.mark.parametrize("adam", [False, True])
def test_an_exploding_gradient_leaves_genomes_finite(adam):
    problem = evowalk.OscillatorSpec(neurons=30, steps=5000, teacher_forcing=False).problem(Workers(1))
    weights = np.random.default_rng(0).uniform(-16, 16, (8, 30, 31))
    weights[:, :, -1] = (-weights[:, :, :-1].sum(axis=2) / 2).clip(-16, 16)
    genomes = weights.reshape(8, -1)
    assert not np.isfinite(problem.gradient(genomes)).all()
    descent = Descent(problem, Progress(), adam=adam)
    descent.run(genomes, descent.new_memory(8), 2)
    assert (np.abs(genomes) <= 16).all()


def test_rtrl_reaches_fitness_095_in_about_480_steps():
    """The manual's figure. The paper's is 500."""
    results = [evowalk.search("oscillator", "rtrl", seed=seed, target_fitness=0.95) for seed in range(50)]
    assert np.median([result.gradient_steps for result in results]) == pytest.approx(480, rel=0.05)
    assert results[0].best_details["gradient_steps"] == results[0].gradient_steps


def test_both_gradient_methods_train_the_same_network():
    tasks = ({"kind": "oscillator", "gradient_method": method} for method in ("bptt", "rtrl"))
    backwards, forwards = (evowalk.search(task, "rtrl", seed=0, max_generations=200) for task in tasks)
    np.testing.assert_allclose(backwards.best_genome, forwards.best_genome, atol=1e-10)


def test_rtrl_refuses_the_walker_with_the_reason():
    with pytest.raises(
        evowalk.InputError, match="algorithm: rtrl follows a gradient, and this task has none"
    ):
        evowalk.search("walker", "rtrl")


@pytest.mark.parametrize(("fields", "count", "steps"), [({}, 77, 9), ({"neurons": 30, "steps": 1200}, 9, 40)])
def test_the_problems_own_descent_gives_the_bits_of_single_steps(fields, count, steps):
    problem = evowalk.OscillatorSpec(**fields, max_weight=1).problem(Workers(3))
    rng = np.random.default_rng(0)
    fused, mask = problem.uniform(rng, count), rng.integers(2, size=(count, problem.genes)).astype(float)
    stepwise, descent = fused.copy(), Descent(problem, Progress(), adam=False)
    descent.run(fused, descent.new_memory(count), steps, mask)
    problem.can_descend = False
    descent.run(stepwise, descent.new_memory(count), steps, mask)
    np.testing.assert_array_equal(fused, stepwise)
