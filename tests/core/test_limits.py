"""A refusal at a limit names what the user gave, the limit and the remedy."""

import numpy as np
import pytest

import evowalk

WIDEST = evowalk.objective(lambda genomes: genomes[:, 0], lower=[-1] * 100_000, upper=[1] * 100_000)


def test_the_default_algorithm_takes_as_many_genes_as_a_task_may_have():
    assert evowalk.search(WIDEST, max_generations=0).evaluations == 16


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (
            WIDEST,
            {"algorithm": {"population_size": 200}},
            "algorithm.population_size: this makes 200 individuals, and 100,000 genes allow at most 150",
        ),
        (WIDEST, {"algorithm": "cea"}, "algorithm.kind: with 100,000 genes"),
        ({"kind": "walker", "neurons": 201}, {}, "task.neurons: give at most 200, not 201$"),
        ({"kind": "walker", "neurons": "x"}, {}, "task.neurons: give a valid integer, not 'x'$"),
        ({"kind": "walker", "trials": [{}] * 20_001}, {}, "task.trials: give at most 20,000, not 20,001"),
        ("walker", {"seed": -1}, "seed: give at least 0, not -1$"),
        ("walker", {"stages": [{}] * 30}, "stages: give a list of at most 20, not 30$"),
    ],
)
def test_a_search_past_a_limit_is_refused_in_the_users_terms(task, settings, message):
    with pytest.raises(evowalk.InputError, match=message):
        evowalk.search(task, **settings)


def test_too_many_genes_are_refused_by_the_argument_that_holds_them():
    with pytest.raises(evowalk.InputError, match="x0: give a list of at most 100,000, not 100,001"):
        evowalk.minimize(np.sum, np.ones(100_001))
    with pytest.raises(evowalk.InputError, match="bounds: give at most 100,000 pairs, not 100,001"):
        evowalk.minimize(np.sum, bounds=[(0, 1)] * 100_001)
