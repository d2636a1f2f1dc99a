"""Seeded histories as release e090fce gave them. A change here changes users' results: never re-pin."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import evowalk

PINNED = json.loads((Path(__file__).parent / "histories.json").read_text())


def essence(result):
    numbers = [
        (g.best_fitness, g.generation_best, g.mean_fitness, g.std_fitness, g.population_size, g.evaluations)
        for g in result.history
    ]
    bits = np.concatenate([np.ravel(numbers), result.best_genome]).astype("<f8").tobytes()
    names = ("best_fitness", "long_run_fitness", "evaluations", "gradient_steps", "breakthrough_generation")
    return {name: getattr(result, name) for name in names} | {"digest": hashlib.sha256(bits).hexdigest()[:16]}


@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_the_history_that_it_gave(name):
    assert essence(evowalk.search(**PINNED[name]["search"])) == PINNED[name]["gave"]
