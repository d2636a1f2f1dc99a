"""A `cmaes` checkpoint goes on exactly, also from the formats of earlier releases."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
from landscapes import landscape, sphere

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.searches.migrations.search_state import upgraded_state

FORMAT_1 = {"mean": "_mean", "step_size": "_sigma", "covariance": "_C", "axes": "_B", "axis_lengths": "_D"}
FORMAT_1 |= {"step_size_path": "_p_sigma", "covariance_path": "_pc", "generation": "_g"}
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


@full_and_diagonal
def test_it_resumes_exactly_from_the_quantities_that_it_stores(genes):
    state, sequel = checkpoint_and_sequel(genes)
    run = state["optimizer"]["run"]
    assert (run["generation"], run["covariance"].ndim) == (30, 2 if genes == 5 else 1)
    assert run.keys() == {*FORMAT_1, "recent_costs"}
    assert advance(resumed(genes, upgraded_state(state))) == sequel


@full_and_diagonal
def test_the_first_format_resumes_exactly_and_its_constants_are_ignored(genes):
    state, sequel = checkpoint_and_sequel(genes)
    run = state["optimizer"].pop("run")
    library = {theirs: run[ours] for ours, theirs in FORMAT_1.items() if run[ours] is not None}
    state["optimizer"]["library"] = library | {"_funhist_values": 7 + run["recent_costs"], "_weights": None}
    state |= {"version": 1, "waiting": None, "closing": False}
    assert advance(resumed(genes, upgraded_state(state))) == sequel


def test_it_learns_the_shape_of_a_rotated_ellipsoid():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    stretch = np.logspace(0, 2, 5)[:, None] * rotation
    task = evowalk.objective(lambda x: -sphere(x @ stretch.T), start=[1] * 5, sigma=1)
    loop = evowalk.SearchSpec.parse({"task": task, "algorithm": "cmaes", "seed": 0}).start(Workers(1))
    advance(loop, 150)
    covariance = loop.state()["optimizer"]["run"]["covariance"]
    assert np.linalg.cond(stretch @ covariance @ stretch.T) < 30 < 1000 < np.linalg.cond(covariance)


@full_and_diagonal
@pytest.mark.parametrize("duplicate", [deepcopy, lambda search: pickle.loads(pickle.dumps(search))])
def test_a_copy_goes_on_exactly(genes, duplicate):
    def rounds(search):
        return [search.tell(-sphere(search.ask())) for _ in range(20)]

    search = evowalk.AskTell(evowalk.objective(lower=[-1] * genes, upper=[2] * genes), "cmaes", seed=0)
    rounds(search)
    search.ask()
    assert rounds(duplicate(search)) == rounds(search)
