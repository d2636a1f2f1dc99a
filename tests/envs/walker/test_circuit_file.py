import logging
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evowalk.core.errors import InputError
from evowalk.core.execution.workers import Workers
from evowalk.envs.oscillator.spec import OscillatorSpec
from evowalk.envs.walker.circuit import Circuit
from evowalk.envs.walker.circuit_file import read_circuit, write_circuit
from evowalk.envs.walker.circuit_task import start_from
from evowalk.envs.walker.replay import WalkerReplay
from evowalk.envs.walker.spec import WalkerSpec

TEXT = "3\n\n0.25 2 30\n\n-1 20 3\n\n1 2 -0.5\n\n1 2 3\n4 5 6\n7 8 9\n"


def read(tmp_path, text):
    path = tmp_path / "circuit.ns"
    path.write_bytes(text.encode())
    return read_circuit(path)


def parameters(circuit):
    return [
        part.tolist() for part in (circuit.time_constants, circuit.biases, circuit.gains, circuit.weights)
    ]


def wild_circuit(seed, n=3):
    rng = np.random.default_rng(seed)
    return Circuit(
        rng.uniform(0.2, 15, n), rng.normal(0, 12, n), rng.normal(0, 12, (n, n)), gains=rng.normal(0, 2, n)
    )


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", "\r"),
        "\ufeff" + TEXT.replace("\n", " \r\n"),
        TEXT.replace(" ", "\t"),
        TEXT.replace(" ", "\u00a0"),
        " ".join(TEXT.split()),
        TEXT + "\n0.25 2 30 -1 20 3 1 2 3 4 5 6 7 8 9\n",
        TEXT.replace("3\n", "3.0\n", 1).replace("0.25 2 30", ".25 +2. 3E+01"),
    ],
)
def test_values_are_read_as_written_however_the_file_was_saved(tmp_path, text):
    weights = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert parameters(read(tmp_path, text)) == [[0.25, 2, 30], [-1, 20, 3], [1, 2, -0.5], weights]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "the file is empty"),
        ("3", "ends on line 1 before the time constant of neuron 1, 18 short"),
        (
            TEXT.removesuffix("7 8 9\n"),
            "ends on line 10 before the weight from neuron 3 to neuron 1, 3 short",
        ),
        (TEXT.replace("-1 20 3", "-1 20"), "line 5 has 2 numbers, not 3"),
        (TEXT + TEXT, "19 more follow"),
        (TEXT + "1 " * 14 + "end", "15 more follow"),
        (TEXT + "1 2 3", "3 more follow, from line 12"),
        (
            TEXT.replace("0.25", "0,25"),
            "line 3: found '0,25' in place of the time constant of neuron 1; write dec",
        ),
        (TEXT.replace("20", "nan"), "line 5: found 'nan' in place of the bias of neuron 2"),
        (TEXT.replace("20", "2_0"), "line 5: found '2_0'"),
        (TEXT.replace("-0.5", "1e999"), "line 7: found '1e999' in place of the gain of neuron 3"),
        (TEXT.replace("30", "0"), "line 3: the time constant of neuron 3 is 0"),
        ("My circuit\n" + TEXT, "line 1: found 'My' in place of N"),
        ("0 1 1 0 0 1 1 0 0 0 0", "N is 0, but a circuit needs"),
        ("3.5" + TEXT[1:], "N is 3.5"),
        ("1e12", "N is 1e12"),
    ],
)
def test_a_malformed_file_says_what_and_where(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        read(tmp_path, text)
    assert caught.value.field.endswith("circuit.ns")


@settings(max_examples=20, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**32), n=st.integers(3, 9))
def test_a_written_circuit_reads_back_to_the_same_bits(tmp_path_factory, seed, n):
    path = tmp_path_factory.mktemp("circuit") / "circuit.ns"
    write_circuit(wild_circuit(seed, n), path)
    assert parameters(read_circuit(path)) == parameters(wild_circuit(seed, n))


def test_sensor_weights_are_not_dropped_in_silence(tmp_path):
    circuit = Circuit(np.ones(3), np.zeros(3), np.eye(3), sensor_weights=np.ones(3))
    with pytest.raises(InputError, match="no place for sensor weights"):
        write_circuit(circuit, tmp_path / "circuit.ns")
    assert not list(tmp_path.iterdir())


def test_a_starting_genome_walks_as_its_circuit_does():
    moved = 0
    for seed in range(40):
        circuit = wild_circuit(seed)
        task, genome = start_from(circuit, WalkerSpec(rules="one_way"))
        problem = task.problem(Workers(1))
        fitness = WalkerReplay(circuit, task).fitness
        assert task.rules == "one_way"
        assert problem.evaluate(problem.checked([genome]))[0] == pytest.approx(fitness, abs=1e-8)
        moved += fitness > 0.01
    assert moved >= 5


def test_a_circuit_replaces_only_a_circuit(tmp_path):
    for seed in (0, 1):
        write_circuit(wild_circuit(seed), tmp_path / "a.ns")
    (tmp_path / "target.ns").write_text("3\n4\n5\n")
    with pytest.raises(InputError, match="not a circuit"):
        write_circuit(wild_circuit(0), tmp_path / "target.ns")


def test_a_start_keeps_the_class_of_its_task():
    class Laden(WalkerSpec):
        loads: list[float] = [1.0]

    task, _ = start_from(wild_circuit(0, 4), Laden(loads=[2, 3]))
    assert (type(task), task.loads, task.neurons) == (Laden, [2, 3], 4)


def test_ranges_are_widened_with_a_notice(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "evowalk"):
        task, _ = start_from(read(tmp_path, TEXT))
    assert (task.min_time_constant, task.max_time_constant, task.max_bias, task.max_weight) == (
        0.25,
        30,
        40,
        16,
    )
    assert "task.max_bias is 40, not 16" in caplog.text
    assert "max_weight" not in caplog.text


@pytest.mark.parametrize("spec", [WalkerSpec(), WalkerSpec(neurons=5, angle_sensor=True)])
def test_a_circuit_within_the_ranges_gives_its_genome_back(spec):
    genome = np.random.default_rng(0).uniform(-1, 1, spec.genes)
    task, found = start_from(Circuit.from_genome(genome, spec))
    assert task == spec
    np.testing.assert_allclose(found, genome, atol=1e-15)


@pytest.mark.parametrize(
    ("text", "task", "field"),
    [
        (TEXT, WalkerSpec(max_bias=16), "task.max_bias"),
        (TEXT, WalkerSpec(neurons=4), "task.neurons"),
        (TEXT, OscillatorSpec(), "task"),
        (TEXT.replace("20", "1e308"), WalkerSpec(), "task.max_bias"),
    ],
)
def test_a_circuit_that_cannot_fit_is_refused(tmp_path, text, task, field):
    with pytest.raises(InputError) as caught:
        start_from(read(tmp_path, text), task)
    assert caught.value.field == field
