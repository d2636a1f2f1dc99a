"""No number stands for "not set", but one that did so in a stored search keeps that meaning."""

import shutil
import sys
from pathlib import Path

import pytest
import scipy.optimize

import evowalk

RELEASED = Path(__file__).parents[1] / "released" / "264fa34"


@pytest.mark.parametrize("size", [15, 16, 17])
def test_auto_keeps_to_any_given_population(size):
    algorithm = {"population_size": size}
    found = evowalk.minimize(scipy.optimize.rosen, [0] * 4, 0.5, algorithm=algorithm, seed=0, maxiter=6)
    assert {each.population_size for each in found.search.history} == {size}


def test_cmaes_keeps_to_any_given_step():
    def last_mean(step):
        task = evowalk.objective(lambda x: -(x**2).sum(axis=1), lower=[-1] * 4, upper=1, start=[0.01] * 4)
        result = evowalk.search(task, {"kind": "cmaes", "step_size": step}, seed=0, max_generations=4)
        return result.history[-1].mean_fitness

    assert last_mean(0.5) == pytest.approx(last_mean(0.5 + 1e-9), rel=1e-6)
    assert last_mean(None) > last_mean(0.5)


@pytest.mark.parametrize(
    ("kind", "name", "former", "other"),
    [("auto", "population_size", 16, 17), ("cmaes", "step_size", 0.5, 0.4)],
)
def test_only_in_an_old_spec_is_the_former_default_unset(kind, name, former, other):
    def opened(**fields):
        return getattr(
            evowalk.SearchSpec.from_stored({"algorithm": {"kind": kind, **fields}}).algorithm, name
        )

    assert (opened(), opened(**{name: former}), opened(**{name: other})) == (None, None, other)
    new = evowalk.SearchSpec.parse({"algorithm": {"kind": kind, name: former}})
    assert evowalk.SearchSpec.from_stored(new.to_stored()) == new


def test_a_released_checkpoint_goes_on_as_an_unbroken_search(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(RELEASED)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    valley = __import__("mine").valley
    del sys.modules["mine"]
    folder = shutil.copytree(RELEASED / "minimize", tmp_path / "minimize")
    resumed, unbroken = (
        evowalk.minimize(valley, [0] * 4, 0.5, seed=0, max_evaluations=300, checkpoint=checkpoint)
        for checkpoint in (folder, None)
    )
    assert resumed.search.history == unbroken.search.history


@pytest.mark.parametrize("task", ["walker", "oscillator", {"kind": "gym", "env_id": "CartPole-v1"}])
@pytest.mark.parametrize(
    "spelled", [{"kind": "auto", "population_size": 16}, {"kind": "cmaes", "step_size": 0.5}]
)
def test_where_a_former_default_acts_as_unset_either_goes_on_from_the_other(task, spelled, tmp_path):
    def history(algorithm, **more):
        return evowalk.search(task, algorithm, seed=0, max_generations=3, **more).history

    assert history(spelled["kind"], checkpoint=tmp_path) == history(spelled)
    assert history(spelled, checkpoint=tmp_path) == history(spelled)
