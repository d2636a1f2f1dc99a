"""The fields of the lab's experiments, against a plain implementation, and the measures of a gait."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_walker import plain_fitness, plain_walk
from scipy.special import expit

import evowalk
from evowalk import WalkerSpec
from evowalk.core.execution.workers import Workers
from evowalk.envs.standalone import Policy
from evowalk.envs.walker.body_spec import BodySpec

MIXED = {"angle_sensor": True, "trials": [{}, {"sensors_off": True}], "combine": "min"}
CHANGES = [
    {"motors": 2},
    {"motors": 1},
    {"angle_sensor": True},
    {"foot_sensor": True},
    {"rate_sensor": True},
    {"sensors_off": True, "angle_sensor": True},
    {"lesions": [3]},
    {"clamps": [[2, 0.8]]},
    {"cut_connections": [[1, 2], [3, 3]]},
    {"modulation_amplitude": 0.45, "modulation_period": 70},
    {"start_angle": -0.2},
    {"random_start_angle": True},
    {"start_states": [1, -2, 0.5]},
    {"start_state_spread": 0.1},
    {"noise": 0.3},
    {"effort_cost": 0.1},
    {"rules": "one_way", "outputs_start_at_zero": True, "max_angular_speed": 0.1},
]


def active(spec, count, seed=0):
    """Those of some hinted genomes that go furthest, since most never take a step."""
    rng = np.random.default_rng(seed)
    # An exact centre-crossing circuit may settle on an output of one half, where rounding decides the foot.
    genomes = np.clip(rng.normal(spec.problem(Workers(1)).hint(rng, 300), 0.001), -1, 1)
    return genomes[np.argsort(evowalk.evaluate(genomes, spec.replace(effort_cost=0)))[-count:]]


@pytest.fixture(scope="module")
def walkers():
    records = map(json.loads, (Path(__file__).parent / "data" / "circuits.jsonl").read_text().splitlines())
    return np.array([each["genome"] for each in records if WalkerSpec(**each["task"]) == WalkerSpec()])


@pytest.mark.parametrize(
    "fields",
    [*CHANGES, {"neurons": 2, "motors": 1}, {"neurons": 1, "motors": 1, "angle_sensor": True}],
    ids=str,
)
def test_each_field_agrees_with_a_plain_implementation(fields):
    spec = WalkerSpec(steps=900, **fields)
    genomes = active(spec, 5)
    fitness = evowalk.evaluate(genomes, spec, seed=3)
    assert abs(fitness).max() > 0.05
    np.testing.assert_allclose(fitness, [plain_fitness(each, spec, 3) for each in genomes], rtol=0, atol=1e-8)


@settings(max_examples=25)
@given(st.lists(st.sampled_from(CHANGES), min_size=2, max_size=7), st.integers(0, 2**48))
def test_the_fields_together_agree_in_the_kernel_the_replay_and_the_environment(changes, seed):
    fields = {name: value for each in changes for name, value in each.items()}
    spec = WalkerSpec(steps=500, **fields | ({"start_angle": None} if "random_start_angle" in fields else {}))
    (genome,) = active(spec, 1, seed)
    plain, measures = plain_walk(genome, spec, seed), evowalk.measure([genome], spec, seed=seed)
    expected = pytest.approx(plain_fitness(genome, spec, seed), abs=1e-8)
    assert (measures["fitness"][0], measures["falls"][0]) == (expected, plain.falls)
    assert measures["effort"][0] == pytest.approx(plain.effort / 500, abs=1e-8)
    assert spec.replay(genome, seed).fitness == expected

    body = spec.model_dump(include=set(gym.make("SingleLegWalker-v0").unwrapped.body.model_dump()))
    env, policy, total = gym.make("SingleLegWalker-v0", **body), evowalk.CTRNNPolicy(genome, spec), 0
    observation, info = env.reset(seed=seed)
    policy.reset(seed)
    for _ in range(500):
        observation, reward, _, _, info = env.step(policy(observation, info))
        total += reward
    assert (total - min(info["x"], 0)) / spec.duration == expected


@pytest.mark.parametrize("fields", [each for each in CHANGES if not WalkerSpec(**each).is_random], ids=str)
def test_a_walks_traces_are_what_its_exported_policy_meets_in_the_environment(fields):
    spec = WalkerSpec(steps=150, **fields)
    (genome,) = active(spec, 1)
    traces = {name: each.values for name, each in spec.replay(genome, 0).traces().items()}
    env = gym.make("SingleLegWalker-v0", **spec.model_dump(include=set(BodySpec.model_fields)))
    policy, (observation, _), total = Policy(evowalk.CTRNNPolicy(genome, spec).export()), env.reset(), 0
    for step in range(spec.steps):
        seen = [*observation, *(action := policy(observation)), total]
        recorded = np.hstack([traces[name][step] for name in ("observation", "action", "total_reward")])
        np.testing.assert_allclose(seen, recorded, atol=1e-4)
        observation, reward, *_ = env.step(action)
        total += reward
    free = [neuron for neuron in range(3) if neuron + 1 not in spec.levels]
    outputs = expit(traces["neuron_state"] + evowalk.Circuit.from_genome(genome, spec).biases)
    np.testing.assert_allclose(outputs[1:, free], traces["neuron_output"][1:, free], atol=1e-12)


@pytest.mark.parametrize("motors", [1, 2, 3])
def test_a_vector_environment_has_the_bodys_fields_too(motors):
    fields = {"motors": motors, "random_start_angle": True, "effort_cost": 0.2, "steps": 7}
    ours, theirs = (
        gym.make_vec("SingleLegWalker-v0", 5, mode, **fields) for mode in ("vector_entry_point", "sync")
    )
    first = ours.reset(seed=3)[0]
    np.testing.assert_array_equal(first, theirs.reset(seed=3)[0])
    assert len(set(first[:, 1])) == 5
    for actions in np.random.default_rng(0).uniform(-1.2, 1.2, (20, 5, motors)):
        for mine, other in zip(ours.step(actions)[:4], theirs.step(actions)[:4], strict=True):
            np.testing.assert_array_equal(mine, other)


@pytest.mark.parametrize(
    "fields", [{"noise": 0.2, "random_start_angle": True}, {"score": "steady"}, MIXED], ids=str
)
def test_the_contract_holds(fields):
    evowalk.check_task(fields)


def test_noise_has_the_strength_that_it_is_given_whatever_the_step():
    still = evowalk.Circuit([2.0] * 3, [0] * 3, np.zeros((3, 3)))
    for dt in (0.1, 0.02):
        output = evowalk.replay(still, noise=0.3, dt=dt, steps=int(8000 / dt)).table()["output_2"]
        assert np.log(output / (1 - output)).std() == pytest.approx(0.3 * np.sqrt(2.0 / 2), rel=0.05)


def test_the_early_exit_changes_nothing_under_lesions():
    spec = WalkerSpec(angle_sensor=True, lesions=[2], cut_connections=[[1, 3]])
    problems = [type(spec.problem(Workers(1)))(spec, Workers(1), shortcuts=each) for each in (True, False)]
    genomes = problems[0].hint(np.random.default_rng(0), 2000)
    np.testing.assert_array_equal(*(problem.evaluate(genomes) for problem in problems))


@pytest.mark.parametrize(
    "fields", [{"motors": 1}, {"start_angle": -0.5}, {"random_start_angle": True}], ids=str
)
def test_no_single_step_passes_for_a_breakthrough(fields):
    spec = WalkerSpec(**fields)
    problem = spec.problem(Workers(1))
    genomes = problem.uniform(np.random.default_rng(0), 3000)
    fitness = evowalk.evaluate(genomes, spec)
    best = np.argsort(fitness)[-12:]
    assert fitness[best[0]] > 0.05
    for genome, score in zip(genomes[best], fitness[best], strict=True):
        assert score < problem.breakthrough_fitness or plain_walk(genome, spec).landings > 1


def test_a_gaits_measures_are_those_of_a_long_walk(walkers):
    measures = evowalk.measure(walkers)
    start, end = (evowalk.evaluate(walkers, {"steps": steps}) * steps / 10 for steps in (100_000, 200_000))
    np.testing.assert_allclose(measures["steady_velocity"], np.maximum(end - start, 0) / 10_000, atol=0.003)
    walking = np.flatnonzero(measures["steady_velocity"] > 0.3)
    assert len(walking) > 10
    assert np.isnan(measures["period"][measures["fitness"] == 0]).any()
    for row in walking[:5]:
        walk = WalkerSpec(steps=40_000).replay(walkers[row], 0).table()
        lifts = np.flatnonzero(np.diff(walk["foot_down"]) < 0)[-50:]
        assert measures["period"][row] == pytest.approx(np.diff(walk["time"][lifts]).mean(), rel=1e-3)
        assert measures["stride_length"][row] == pytest.approx(np.diff(walk["x"][lifts]).mean(), rel=5e-3)
        assert measures["duty_factor"][row] == pytest.approx(
            walk["foot_down"][lifts[0] : lifts[-1]].mean(), abs=2e-3
        )


def test_an_oscillation_that_dies_away_is_no_gait():
    for self_weight, lasts in ((4.3, True), (3.99, False)):
        weights = np.array([[self_weight, -1], [1, self_weight]])
        circuit = evowalk.Circuit([1.5, 1.5], -weights.sum(axis=0) / 2, weights)
        episode = evowalk.replay(circuit, motors=1, start_states=[3, 2])
        assert np.diff(episode.table()["foot_down"]).clip(0).sum() > 3
        assert ("period" in episode.measures(), episode.measures()["steady_velocity"] > 0) == (lasts, lasts)


@pytest.mark.parametrize(
    "fields", [{}, {"angle_sensor": True}, {"neurons": 2, "motors": 1, "rules": "one_way"}], ids=str
)
def test_a_search_cannot_cheat_the_steady_score(fields):
    for seed in range(2):
        result = evowalk.search(fields | {"score": "steady"}, seed=seed, max_evaluations=6000)
        assert result.best_fitness > 0.55
        long_walk = evowalk.evaluate([result.best_genome], fields | {"steps": 220_000})
        assert result.best_fitness == pytest.approx(long_walk[0], abs=0.003)


def test_a_walker_that_dawdles_at_the_start_scores_what_a_long_walk_gives_it():
    weights = np.array([[4.4, -1], [1, 4.4]])
    circuit = evowalk.Circuit([1.5, 1.5], -weights.sum(axis=0) / 2, weights)
    still = (weights.sum(axis=0) / 2 - 1e-13).tolist()
    prompt, late = (
        evowalk.replay(circuit, motors=1, score="steady", start_states=start) for start in ([0, 0], still)
    )
    assert late.measures()["steady_velocity"] == pytest.approx(prompt.fitness, abs=5e-4)
    long_walk = evowalk.replay(circuit, motors=1, start_states=still, steps=220_000).fitness
    assert long_walk + 0.0015 > late.fitness
    assert late.fitness < prompt.fitness - 2e-4


def test_a_winner_is_shown_with_its_steady_velocity():
    result = evowalk.search(seed=0, max_evaluations=5000)
    steady = evowalk.measure([result.best_genome])["steady_velocity"][0]
    title = evowalk.replay(result).figure().axes[0].get_title("left")
    assert f"steady {steady:.4f}\nreference gait: average velocity 0.6264, steady 0.626" in title


@pytest.mark.parametrize(("combine", "rule"), [("mean", np.mean), ("min", np.min), ("product", np.prod)])
@pytest.mark.parametrize(
    ("kind", "trials"),
    [
        ("walker", [{}, {"rules": "one_way", "steps": 900}, {"lesions": 3}]),
        ("oscillator", [{}, {"target": "sine"}]),
    ],
)
def test_trials_combine_the_scores_of_any_task(kind, trials, combine, rule, tmp_path):
    task = {"kind": kind, "trials": trials, "combine": combine}
    result = evowalk.search(task, seed=0, max_generations=10)
    each = [evowalk.evaluate([result.best_genome], {"kind": kind, **changes})[0] for changes in trials]
    assert result.best_fitness == pytest.approx(rule(each), abs=1e-15)
    assert [result.measures[f"trial_{number + 1}_fitness"] for number in range(len(each))] == each
    assert evowalk.replay(result, trial=2).fitness == pytest.approx(each[1], abs=1e-8)
    assert evowalk.Result.load(result.save(tmp_path / "r.json")) == result


def test_alike_trials_have_chances_of_their_own_and_penalties_never_multiply_into_a_reward(walkers):
    scores = evowalk.measure(walkers, {"random_start_angle": True, "trials": [{}, {}]}, seed=5)
    assert (scores["trial_1_fitness"] != scores["trial_2_fitness"]).any()
    costly = evowalk.measure(walkers, {"effort_cost": 10, "trials": [{}, {}], "combine": "product"})
    assert costly["trial_1_fitness"].min() < 0
    np.testing.assert_array_equal(np.sign(costly["fitness"]), np.sign(costly["trial_1_fitness"]))


def test_auto_evolves_a_mixed_pattern_generator():
    found = [
        evowalk.search(MIXED, seed=seed, target_fitness=0.5, max_evaluations=10_000) for seed in range(30)
    ]
    assert sum(result.best_fitness >= 0.5 for result in found) >= 27


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"neurons": 2}, "neurons: .*set motors to 2"),
        ({"lesions": [0]}, "lesions: .*from 1 to 3"),
        ({"cut_connections": [[1, 4]]}, "cut_connections: .*from 1 to 3"),
        ({"clamps": [1, 2]}, "clamps: .*from 0 to 1"),
        ({"start_angle": 0.6}, "start_angle: .*limits"),
        ({"start_states": [0, 0]}, "start_states: give 3"),
        ({"score": "steady", "trials": [{"noise": 0.1}]}, r"trials\.0\.score: no state recurs"),
        ({"trials": [{}, {"foot_sensor": True}]}, r"trials\.1\.foot_sensor: this cannot differ"),
        ({"trials": [{"sensor_off": True}]}, "did you mean 'sensors_off'"),
        ({"trials": [{"dt": 2}]}, r"trials\.0\.dt"),
        ({"trials": [{}, {"sensors_off": True}]}, r"trials\.1\.sensors_off: this has no effect"),
        ({"combine": "min"}, "combine: this has no effect"),
        ({"modulation_period": 10}, "modulation_period: this has no effect"),
        ({"kind": "oscillator", "trials": [{}, {"neurons": 3}]}, r"trials\.1: this changes the genes"),
    ],
)
def test_a_mistake_is_named(fields, message):
    with pytest.raises(evowalk.InputError, match=message):
        evowalk.search(fields, max_generations=0)
