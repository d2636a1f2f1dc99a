"""A `cmaes` checkpoint is ours, and outlives the version of the library that made it."""

import inspect
import pickle
import re
import sys
from copy import deepcopy

import cmaes
import numpy as np
import pytest
from landscapes import landscape, sphere

import evowalk
from evowalk.core.workers import Workers
from evowalk.optimizers import cmaes as ours

full_and_diagonal = pytest.mark.parametrize("genes", [5, 70])


def start(genes):
    spec = {"task": landscape(sphere, genes), "algorithm": "cmaes", "seed": 0, "max_generations": 1000}
    return evowalk.SearchSpec.parse(spec).start(Workers(1))


def advance(loop, generations=30):
    return [loop.step() for _ in range(generations)]


def checkpoint_and_sequel(genes):
    loop = start(genes)
    advance(loop)
    loop.ask()
    return deepcopy(loop.state()), advance(loop)


def resumed(genes, state):
    loop = start(genes)
    loop.restore(state)
    return loop


def upgrade(monkeypatch, pattern, replacement):
    """Put an edited copy of the library in the place of the installed one."""
    for kind in (cmaes.CMA, cmaes.SepCMA):
        source, edits = re.subn(pattern, replacement, inspect.getsource(sys.modules[kind.__module__]))
        assert edits
        names = {"__name__": kind.__module__}
        exec(source, names)
        monkeypatch.setattr(ours.cmaes, kind.__name__, names[kind.__name__])


@full_and_diagonal
def test_the_installed_library_resumes_exactly_from_named_quantities(genes, caplog):
    state, sequel = checkpoint_and_sequel(genes)
    run = state["optimizer"]["run"]
    assert run.keys() | {"axes"} == ours.QUANTITIES.keys()
    assert (run["generation"], run["covariance"].ndim) == (30, 2 if genes == 5 else 1)
    assert advance(resumed(genes, state)) == sequel
    assert not caplog.records


@full_and_diagonal
def test_the_first_format_resumes_exactly_and_its_constants_are_ignored(genes):
    loop = start(genes)
    advance(loop)
    state = deepcopy(loop.state())
    del state["optimizer"]["run"]
    state["optimizer"]["library"] = deepcopy(vars(loop._optimizer._library)) | {"_weights": None}
    assert advance(resumed(genes, state)) == advance(loop)


@full_and_diagonal
@pytest.mark.parametrize("constant", ["_weights", "_chi_n"])
def test_a_renamed_constant_changes_nothing(genes, constant, monkeypatch, caplog):
    state, sequel = checkpoint_and_sequel(genes)
    upgrade(monkeypatch, rf"self\.{constant}\b", "self._renamed")
    assert advance(resumed(genes, state)) == sequel
    assert not caplog.records


@full_and_diagonal
@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(rf"self\.{name}\b", "self._renamed") for name in ours.QUANTITIES.values() if name != "_B"]
    + [(r"self\._g \+= 1", "self._g += 1; self._added = self._g")],
)
def test_a_search_goes_on_and_says_so_if_the_library_moves_its_state(
    genes, pattern, replacement, monkeypatch, caplog
):
    state, sequel = checkpoint_and_sequel(genes)
    upgrade(monkeypatch, pattern, replacement)
    loop = resumed(genes, state)
    assert "may differ from an unbroken one" in caplog.text
    np.testing.assert_array_equal(loop.state()["optimizer"]["run"]["mean"], state["optimizer"]["run"]["mean"])
    advance(loop)
    assert advance(resumed(genes, loop.state()), 120)[-1].best_fitness > sequel[-1].best_fitness


@full_and_diagonal
@pytest.mark.parametrize("duplicate", [deepcopy, lambda search: pickle.loads(pickle.dumps(search))])
def test_a_copy_goes_on_exactly(genes, duplicate):
    def rounds(search):
        return [search.tell(-sphere(search.ask())) for _ in range(20)]

    search = evowalk.AskTell(evowalk.objective(lower=[-1] * genes, upper=[2] * genes), "cmaes", seed=0)
    rounds(search)
    search.ask()
    assert rounds(duplicate(search)) == rounds(search)
