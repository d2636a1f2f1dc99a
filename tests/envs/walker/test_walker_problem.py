import json
import subprocess
import sys

import numpy as np
import pytest
from plain_walker import PlainBody, plain_walk

from evowalk.core.errors import CancelledError, InputError
from evowalk.core.execution.workers import Workers
from evowalk.envs.walker.circuit import Circuit
from evowalk.envs.walker.spec import WalkerSpec

OTHER_TASKS = [
    {},
    {"steps": 2000},
    {"steps": 600},
    {"dt": 0.02, "steps": 11_000},
    {"dt": 0.5, "steps": 440},
    {"rules": "one_way"},
    {"leg_length": 10, "max_stretch": 12},
    {"max_force": 2, "dt": 0.4, "steps": 500},
]


def problem_of(**task):
    return WalkerSpec(**task).problem(Workers(1))


def test_the_papers_task_breaks_through_at_the_papers_fitness():
    assert problem_of().breakthrough_fitness == 0.126


@pytest.mark.parametrize("task", OTHER_TASKS, ids=str)
def test_breakthrough_lies_just_above_one_full_step(task):
    problem = problem_of(**task)
    body = PlainBody(problem.spec)
    for _ in range(problem.spec.steps):
        body.step(1, 1, 0)
    one_step = body.x / problem.spec.duration
    assert one_step < problem.breakthrough_fitness < 1.15 * one_step

    genomes = problem.uniform(np.random.default_rng(0), 20_000)
    fitness = problem.evaluate(genomes)
    assert np.mean(fitness > 0.98 * one_step) > 0.02
    for genome in genomes[fitness >= problem.breakthrough_fitness]:
        assert plain_walk(genome, problem.spec).landings > 1


def test_hints_are_centre_crossing_within_the_bounds():
    problem = problem_of(neurons=4, angle_sensor=True, max_bias=10)
    for genome in problem.checked(problem.hint(np.random.default_rng(0), 50)):
        circuit = Circuit.from_genome(genome, problem.spec)
        assert circuit.biases == pytest.approx(np.clip(-circuit.weights.sum(axis=0) / 2, -10, 10))


def test_connections_are_the_weights():
    assert problem_of(angle_sensor=True).connections.tolist() == [False] * 6 + [True] * 12


@pytest.mark.parametrize("task", [{}, {"angle_sensor": True, "outputs_start_at_zero": True}], ids=str)
def test_a_long_run_is_one_walk_of_twenty_horizons(task):
    problem = problem_of(steps=150, **task)
    genomes = problem.hint(np.random.default_rng(0), 200)
    expected = problem_of(steps=3000, **task).evaluate(genomes)
    assert expected.max() > 0
    assert problem.long_run_fitness(genomes).tolist() == expected.tolist()


def test_a_long_run_can_be_cancelled_part_way():
    allowed = iter(range(3))

    def pause():
        if next(allowed, None) is None:
            raise CancelledError

    # With no bias or weight the foot's output stays at exactly 0.5, so the walk is never proved settled.
    with pytest.raises(CancelledError):
        WalkerSpec().problem(Workers(1, pause)).long_run_fitness(np.zeros((1, 15)))


def test_a_genome_is_described_in_physical_units():
    genome = np.array([-1, 0, 1, 0.5, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, -0.25])
    assert json.loads(json.dumps(WalkerSpec(angle_sensor=True).describe(genome))) == {
        "time_constants": [0.5, 5.25, 10],
        "biases": [8, 0, 0],
        "weights": [[0, 16, 0], [0, 0, 0], [0, 0, 0]],
        "sensor_weights": [0, 0, -4],
    }


@pytest.mark.parametrize(
    ("task", "field"),
    [
        ({"neurons": 2}, "neurons"),
        ({"neurons": 201}, "neurons"),
        ({"dt": 0}, "dt"),
        ({"dt": float("nan")}, "dt"),
        ({"rules": "modern"}, "rules"),
        ({"neurons": 100, "steps": 100_000}, "steps"),
        ({"min_time_constant": 11}, "max_time_constant"),
        ({"leg_lenght": 3}, "leg_lenght"),
    ],
)
def test_a_bad_spec_names_its_field(task, field):
    with pytest.raises(InputError) as caught:
        WalkerSpec.parse(task)
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"time_constants": []}, "time_constants"),
        ({"time_constants": [1, 0, 1]}, "time_constants"),
        ({"biases": [0, np.inf, 0]}, "biases"),
        ({"weights": np.zeros(9)}, "weights"),
        ({"gains": "high"}, "gains"),
    ],
)
def test_a_bad_circuit_names_its_field(change, field):
    with pytest.raises(InputError) as caught:
        Circuit(**{"time_constants": np.ones(3), "biases": np.zeros(3), "weights": np.eye(3)} | change)
    assert caught.value.field == field


def test_validating_a_spec_loads_no_compiler():
    script = (
        "import sys; from evowalk.envs.walker.spec import WalkerSpec\n"
        "WalkerSpec.parse({'steps': 1_000_000}).describe([0] * 15); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
