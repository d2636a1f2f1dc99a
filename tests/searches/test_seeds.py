"""Every seed that reaches the user's code suits NumPy's legacy generators."""

import numpy as np
import pytest
from own_models import Drift

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.core.problem import Problem, TaskSpec

BOX = {"lower": [-1, -1], "upper": [1, 1], "noisy": True}


def of_one(x, seed):
    return np.random.RandomState(seed).normal(x.sum())


def of_batch(genomes, seeds):
    return np.array(list(map(of_one, genomes, seeds)))


class Noise(Problem):
    noisy, lower, upper = True, np.full(2, -1.0), np.ones(2)

    def evaluate(self, genomes, seeds=None):
        return of_batch(genomes, seeds)

    def measure(self, genomes, seeds=None):
        return {"again": of_batch(genomes, seeds)}


class NoiseSpec(TaskSpec):
    kind: str = "seeded_noise"

    def problem(self, workers):
        return Noise()


@pytest.mark.parametrize("trials", [[], [{}, {}, {}]])
@pytest.mark.parametrize(
    "task",
    [evowalk.objective(of_one, vectorized=False, **BOX), evowalk.objective(of_batch, **BOX), NoiseSpec()],
)
def test_searches_and_evaluations(task, trials):
    task = task.replace(trials=trials)
    result = evowalk.search(task, seed=2**47, max_evaluations=80)
    assert result.non_finite == 0 < result.evaluations
    assert np.isfinite(evowalk.measure([result.best_genome], task, seed=result.seed)["fitness"]).all()


def test_a_seed_that_fits_is_passed_as_it_is():
    scores = evowalk.evaluate([[0, 0]], evowalk.objective(of_batch, **BOX), seed=2**32 - 1)
    assert scores[0] == of_one(np.zeros(2), 2**32 - 1)


def test_ask_and_tell_also_where_a_stored_batch_has_larger_seeds():
    spec = evowalk.SearchSpec.parse({"task": evowalk.objective(**BOX), "seed": 0})
    first, second = spec.start(Workers()), spec.start(Workers())
    first.ask()
    second.restore(first.state() | {"seeds": first.seeds + 2**40})
    assert second.seeds.max() == first.seeds.max() < 2**32


def test_a_replay_of_a_users_model_gets_the_long_seed_that_its_evaluation_got():
    task, seed = Drift(episodes=1, compiled=False), 2**40 + 1
    result = evowalk.search(task, "random", seed=0, max_evaluations=3)
    long, short = (evowalk.evaluate([result.best_genome], task, seed=each)[0] for each in (seed, 1))
    assert evowalk.replay(result, seed=seed).fitness == pytest.approx(long) != short
