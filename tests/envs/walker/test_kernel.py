import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from plain_walker import plain_fitness

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.envs.walker.batch_kernel import batch_kernel, needs_guards
from evowalk.envs.walker.problem import WalkerProblem
from evowalk.envs.walker.spec import WalkerSpec

CIRCUITS = Path(__file__).parent / "data" / "circuits.jsonl"
RECORDS = [json.loads(line) for line in CIRCUITS.read_text().splitlines()]

odd_specs = st.builds(
    WalkerSpec,
    neurons=st.sampled_from([3, 3, 3, 6]),
    angle_sensor=st.booleans(),
    rules=st.sampled_from(["classic", "one_way"]),
    dt=st.floats(0.02, 0.9),
    steps=st.integers(1, 600),
    leg_length=st.floats(1, 30),
    max_angle=st.floats(0.05, 1.5),
    max_force=st.floats(0.01, 2),
    max_torque=st.floats(0.005, 1),
    max_stretch=st.floats(0.5, 40),
    max_speed=st.floats(0.1, 8),
    max_angular_speed=st.floats(0.02, 2),
    min_time_constant=st.floats(0.5, 2),
    max_time_constant=st.floats(2, 12),
    max_bias=st.floats(0.5, 20),
    max_weight=st.floats(0.5, 20),
    max_sensor_weight=st.floats(0, 20),
    outputs_start_at_zero=st.booleans(),
)


def problem_of(spec, threads=1, **options):
    return WalkerProblem(spec, Workers(threads), **options)


def mixed_genomes(problem, count, seed=0):
    """Uniform genomes, which mostly settle, and centre-crossing ones, which often oscillate."""
    rng = np.random.default_rng(seed)
    return np.concatenate([problem.uniform(rng, count // 2), problem.hint(rng, count // 2)])


def test_recorded_circuits_earn_their_fitness():
    fitness = [evowalk.evaluate([record["genome"]], task=record["task"])[0] for record in RECORDS]
    assert fitness == pytest.approx([record["fitness"] for record in RECORDS], abs=1e-8, rel=0)


@pytest.mark.parametrize(
    "task",
    [{}, {"rules": "one_way"}, {"angle_sensor": True}, {"neurons": 5}, {"neurons": 7, "angle_sensor": True}],
    ids=str,
)
def test_random_and_evolved_genomes_match_the_plain_walker(task):
    spec = WalkerSpec(**task)
    *_, last = evowalk.stream(task=spec, algorithm="ga", seed=1, max_generations=150, record_population=True)
    evolved = last.population[np.argsort(evowalk.evaluate(last.population, task=spec))[-6:]]
    genomes = np.concatenate([mixed_genomes(problem_of(spec), 12), evolved])
    expected = [plain_fitness(genome, spec) for genome in genomes]
    assert max(expected) > 0.1
    assert evowalk.evaluate(genomes, task=spec) == pytest.approx(expected, abs=1e-8, rel=0)


@settings(max_examples=40)
@given(odd_specs, st.integers(0, 2**32))
def test_odd_bodies_match_the_plain_walker(spec, seed):
    # Short walks, since a circuit with a coarse step can be chaotic, and then magnifies rounding errors.
    spec = spec.replace(steps=min(spec.steps, int(40 / spec.dt)))
    problem = problem_of(spec)
    genomes = mixed_genomes(problem, 10, seed)
    expected = [plain_fitness(genome, spec) for genome in genomes]
    assert problem.evaluate(genomes) == pytest.approx(expected, abs=1e-8, rel=0)


@pytest.mark.parametrize("task", [{}, {"rules": "one_way"}, {"angle_sensor": True}, {"neurons": 5}], ids=str)
def test_shortcuts_change_no_bit(task):
    spec = WalkerSpec(**task)
    genomes = mixed_genomes(problem_of(spec), 40_000)
    full = problem_of(spec, shortcuts=False).evaluate(genomes)
    np.testing.assert_array_equal(problem_of(spec).evaluate(genomes), full)


@settings(max_examples=150)
@given(odd_specs, st.integers(0, 2**32))
def test_shortcuts_change_no_bit_of_odd_bodies(spec, seed):
    genomes = mixed_genomes(problem_of(spec), 2_000, seed)
    full = problem_of(spec, shortcuts=False).evaluate(genomes)
    np.testing.assert_array_equal(problem_of(spec).evaluate(genomes), full)


@settings(max_examples=40)
@given(odd_specs, st.integers(0, 2**32))
def test_caps_that_are_skipped_are_never_reached(spec, seed):
    spec = spec.replace(
        neurons=3, rules="classic", dt=min(spec.dt, 0.5), max_speed=1e4, max_angular_speed=1e4
    )
    assume(not needs_guards(spec))
    for cap in ("max_speed", "max_angular_speed"):
        while not needs_guards(tighter := spec.replace(**{cap: getattr(spec, cap) * 0.8})):
            spec = tighter
    genomes = mixed_genomes(problem_of(spec), 2_000, seed)
    full = problem_of(spec, shortcuts=False).evaluate(genomes)
    np.testing.assert_array_equal(problem_of(spec).evaluate(genomes), full)


@pytest.mark.parametrize("task", [{}, {"neurons": 6, "angle_sensor": True}], ids=str)
def test_bits_do_not_depend_on_batch_place_or_threads(task):
    spec = WalkerSpec(**task)
    problem = problem_of(spec)
    genomes = mixed_genomes(problem, 5_002)
    fitness = problem.evaluate(genomes)
    order = np.random.default_rng(1).permutation(len(genomes))
    for threads in (1, 2, 7):
        np.testing.assert_array_equal(problem_of(spec, threads).evaluate(genomes[order]), fitness[order])
    for count in (0, 1, 7, 8, 9, 33, 99):
        np.testing.assert_array_equal(problem.evaluate(genomes[order[:count]]), fitness[order[:count]])


@pytest.mark.parametrize(
    "task",
    [
        {"dt": 10},
        {"dt": 1e-6, "max_time_constant": 1e4},
        {"max_weight": 1e4, "max_bias": 1e4, "min_time_constant": 1e-3, "angle_sensor": True},
        {"max_weight": 0, "max_bias": 0, "max_force": 0, "max_torque": 0},
    ],
    ids=str,
)
def test_extreme_settings_give_a_possible_fitness(task):
    spec = WalkerSpec(**task)
    genomes = mixed_genomes(problem_of(spec), 400)
    fitness = problem_of(spec).evaluate(genomes)
    assert ((fitness >= 0) & (fitness <= spec.max_speed)).all()
    np.testing.assert_array_equal(problem_of(spec, shortcuts=False).evaluate(genomes), fitness)


def test_a_hundred_neurons_match_the_plain_walker():
    spec = WalkerSpec(neurons=100, steps=40, max_weight=1)
    genomes = mixed_genomes(problem_of(spec), 18)
    expected = [plain_fitness(genome, spec) for genome in genomes]
    assert max(expected) > 0
    assert problem_of(spec).evaluate(genomes) == pytest.approx(expected, abs=1e-8, rel=0)


def test_large_networks_share_one_kernel():
    assert len({batch_kernel(n, False, n % 2 == 0) for n in range(6, 201)}) == 1


def test_a_processor_with_narrow_vectors_gets_the_same_fitness():
    records = [record for record in RECORDS if record["task"]["neurons"] == 3]
    script = (
        "import json, sys, evowalk\n"
        "records = json.load(sys.stdin)\n"
        "print([evowalk.evaluate([r['genome']] * 5, task=r['task'])[-1].item() for r in records])"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script],
        input=json.dumps(records),
        text=True,
        env=os.environ | {"NUMBA_CPU_NAME": "generic"},
    )
    assert json.loads(output) == pytest.approx([record["fitness"] for record in records], abs=1e-8, rel=0)


def test_starting_outputs_at_zero_moves_fitness_a_little():
    genomes = [record["genome"] for record in RECORDS if WalkerSpec(**record["task"]) == WalkerSpec()]
    change = abs(evowalk.evaluate(genomes, task={"outputs_start_at_zero": True}) - evowalk.evaluate(genomes))
    assert change.max() > 1e-6
    assert np.median(change) < 0.004
