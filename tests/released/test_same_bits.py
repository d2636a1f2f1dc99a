"""No history on the walker or the oscillator, `cmaes` apart, hangs on code that is chosen by processor.

`check_same_bits.py` runs these and the other pinned histories again, compiled for other processors.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.introspect import opt_func_info

import evowalk
from evowalk.optimizers.auto.climb import rates_for

HERE = Path(__file__).parent
# Release e090fce gave these on x86-64. They take the paths that `histories.json` leaves out.
PINNED = json.loads((HERE / "more_histories.json").read_text())
# NumPy has several versions of each, which round differently. Its `sin` and `cos` are the C library's.
BY_PROCESSOR = ["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "power", "tan", "tanh", "arctan2"]
BY_PROCESSOR += ["einsum", "dot", "matmul", "tensordot", "inner"]


def digest(search):
    result = evowalk.search(**search)
    numbers = [(g.generation_best, g.mean_fitness, g.std_fitness, g.evaluations) for g in result.history]
    return hashlib.sha256(np.append(numbers, result.best_genome).astype("<f8").tobytes()).hexdigest()[:16]


@pytest.mark.parametrize("name", PINNED)
def test_a_seed_gives_the_history_that_it_gave(name):
    assert digest(PINNED[name]["search"]) == PINNED[name]["gave"]


def test_it_does_not_matter_how_numpy_rounds(monkeypatch):
    pinned = PINNED | json.loads((HERE / "histories.json").read_text())
    before = {name: digest(each["search"]) for name, each in pinned.items()}

    def rounding_up(function):
        return lambda *arguments, **keywords: np.nextafter(function(*arguments, **keywords), np.inf)

    for name in BY_PROCESSOR:
        monkeypatch.setattr(np, name, rounding_up(getattr(np, name)))
    rates_for.cache_clear()
    try:
        assert {name: digest(each["search"]) for name, each in pinned.items()} == before
    finally:
        rates_for.cache_clear()


def test_it_does_not_matter_which_instructions_numpy_uses():
    loops = (loop for function in opt_func_info().values() for loop in function.values())
    targets = {name for loop in loops for name in loop["available"].partition("baseline")[0].split()}
    disabled = " ".join(targets).replace("__", " ")
    command = [sys.executable, "-m", "pytest", "-q", "-k", "history_that_it_gave", __file__]
    command.append(HERE / "test_pinned_histories.py")
    subprocess.run(command, env=os.environ | {"NPY_DISABLE_CPU_FEATURES": disabled}, check=True)
