"""Search states that 0.2.0 saved go on as a search does that was never stopped."""

import pickle
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.searches.migrations.search_state import upgraded_state
from evowalk.searches.store.codec import decode

STATES = Path(__file__).with_name("264fa34-states.zip")
BOX = {"lower": [-2] * 2, "upper": [2] * 2, "vectorized": True}


def valley(genomes):
    return -((genomes[:, 0] - 1) ** 2) - 10 * (genomes[:, 1] - genomes[:, 0] ** 2) ** 2


# The batches that had been told, and the search. The last waits for a paired re-evaluation.
CASES = {
    "ascent": (4, {"task": evowalk.objective(valley, **BOX), "tolerance": 1e-3}),
    "climb": (6, {"task": evowalk.objective(valley, **BOX, breakthrough_fitness=-5)}),
    "policy": (6, {"task": {"kind": "gym", "env_id": "CartPole-v1"}}),
}


def start(name):
    return evowalk.SearchSpec.parse(CASES[name][1] | {"seed": 0, "max_generations": 40}).start(Workers(1))


def rounds(loop, count):
    told = (
        loop.tell(loop.scorer.evaluate(loop.ask(), loop.seeds)) for _ in range(count) if not loop.stop_reason
    )
    return list(filter(None, told))


def finished(search):
    while not search.done:
        search.tell(valley(search.ask()))
    return search.result()


def test_a_pickled_ask_tell_goes_on():
    with ZipFile(STATES) as states:
        found = finished(pickle.loads(states.read("ask_tell")))
    wanted = finished(evowalk.AskTell(evowalk.objective(**BOX), seed=0, max_evaluations=60))
    assert [each.population_size for each in found.history] == [
        each.population_size for each in wanted.history
    ]
    assert found.best_fitness == pytest.approx(wanted.best_fitness)


@pytest.mark.parametrize("is_asked", [False, True])
def test_a_policy_search_goes_on_from_what_it_had_with_a_notice(is_asked, caplog):
    with ZipFile(STATES) as states:
        state = decode(states.read("policy"))
    if is_asked:
        state["waiting"] = None
    loop, before = start("policy"), state["progress"]
    loop.restore(upgraded_state(state))
    assert "goes on from what it had" in caplog.text
    np.testing.assert_array_equal(loop.progress.best_genome, before["best_genome"])
    np.testing.assert_array_equal(loop.ask(), state["batch"])
    later = rounds(loop, 100)
    assert later[0].index == before["generation"]
    assert (loop.stop_reason, later[-1].best_fitness) == ("max_generations", 500)


@pytest.mark.parametrize("name", ["ascent", "climb"])
def test_auto_goes_on_from_format_2(name):
    resumed, unbroken = start(name), start(name)
    with ZipFile(STATES) as states:
        resumed.restore(upgraded_state(decode(states.read(name))))
    rounds(unbroken, CASES[name][0])
    found, wanted = (
        [(each.evaluations, each.best_fitness, each.mean_fitness) for each in rounds(loop, 8)]
        for loop in (resumed, unbroken)
    )
    assert len(wanted) > 3
    np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-9)
