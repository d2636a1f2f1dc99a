"""A winner keeps the meaning that its task gave its genes."""

import copy
import pickle

import numpy as np
import pytest

import evowalk
from evowalk import Circuit, CTRNNPolicy, OscillatorPolicy
from evowalk.envs.oscillator.network import rollout


@pytest.fixture(scope="module")
def walker():
    return evowalk.search({"max_weight": 30, "dt": 0.05}, "random", seed=0, max_generations=1)


@pytest.fixture(scope="module")
def oscillator():
    task = evowalk.OscillatorSpec(target=[0, 1, 1], initial_output=0.1)
    return evowalk.search(task, "random", seed=0, max_generations=1)


@pytest.mark.parametrize("task", [None, "walker", {"rules": "one_way"}, evowalk.WalkerSpec(steps=9)])
def test_a_walker_keeps_its_ranges(walker, task):
    weights = 30 * walker.best_genome[6:].reshape(3, 3)
    for source in (walker, walker.best_genome):
        np.testing.assert_array_equal(Circuit.from_genome(source, task).weights, weights)
        np.testing.assert_array_equal(CTRNNPolicy(source, task).circuit.weights, weights)


def test_a_policy_keeps_its_step_and_a_range_that_is_set_is_honoured(walker):
    assert CTRNNPolicy(walker.best_genome).task == CTRNNPolicy(walker, "walker").task == walker.spec.task
    assert Circuit.from_genome(walker, {"max_weight": 16}).weights[0, 0] == 16 * walker.best_genome[6]


def test_an_oscillator_keeps_its_target_and_its_start(oscillator):
    for source in (oscillator, oscillator.best_genome):
        run = rollout(source)
        assert run.fitness == pytest.approx(oscillator.best_fitness, abs=1e-14)
        assert OscillatorPolicy(source)() == run.outputs[0]


def test_a_genome_of_no_known_task_is_never_read_in_silence(walker, oscillator, caplog):
    with pytest.raises(evowalk.InputError, match="task: genes mean nothing without it"):
        Circuit.from_genome(walker.best_genome.tolist())
    with pytest.raises(evowalk.InputError, match="not of 'oscillator'"):
        CTRNNPolicy(oscillator)
    CTRNNPolicy(Circuit.from_genome(np.zeros(15), "walker"))
    assert not caplog.records
    CTRNNPolicy(np.zeros(15))
    OscillatorPolicy(np.zeros(42))
    assert caplog.text.count("the default is assumed") == 2


def test_a_copied_policy_goes_on_alike(walker, oscillator):
    for policy in (CTRNNPolicy(walker), OscillatorPolicy(oscillator)):
        policy(np.zeros(7))
        copies = [pickle.loads(pickle.dumps(policy)), copy.deepcopy(policy)]
        action = policy(np.zeros(7)).tolist()
        assert [each(np.zeros(7)).tolist() for each in copies] == [action] * 2


@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize("asked", [{}, {"outputs_start_at_zero": False}, {"outputs_start_at_zero": True}])
def test_a_circuits_policy_starts_as_its_task_says_and_as_its_replay_does(own, asked):
    circuit = Circuit(np.ones(3), [9, 1, -1], np.ones((3, 3)), outputs_start_at_zero=own)
    output = (CTRNNPolicy(circuit, asked)(np.zeros(7))[1] + 1) / 2
    assert output == pytest.approx(evowalk.replay(circuit, steps=1, **asked).table()["output_2"][-1])
    assert (output == pytest.approx(1 / (1 + np.exp(-1)))) == asked.get("outputs_start_at_zero", own)
