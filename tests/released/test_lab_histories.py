"""Seeded histories of stages, crossover, hill climbing and the microbial GA, which no change may alter."""

import hashlib

import numpy as np
import pytest

import evowalk


@pytest.mark.parametrize(
    ("algorithm", "gave"),
    [
        ({"kind": "ga", "crossover": "uniform"}, "a110a8ffee8df666"),
        ({"kind": "ga", "crossover": "two_point"}, "36db9e1299cc10c5"),
        ({"kind": "ga", "hill_climbing": True}, "ede4d461b8f1bb5f"),
        ({"kind": "microbial"}, "51505f92f6eeeb9f"),
    ],
)
def test_a_seed_gives_the_history_that_it_gave(algorithm, gave):
    stages = [{"steps": 500, "until_generation": 5}]
    result = evowalk.search("walker", algorithm, stages=stages, seed=1, max_generations=20)
    numbers = np.append([each.mean_fitness for each in result.history], result.best_genome)
    assert hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()[:16] == gave
