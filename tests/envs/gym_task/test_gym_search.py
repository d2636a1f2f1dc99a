"""Searches for policies: their statistics, their stop rule, and what the release's still do."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from gym_episodes import unseen_return

import evowalk
from evowalk.core.execution.workers import Workers
from evowalk.optimizers.reevaluation import CONFIRMATIONS

SHORT = evowalk.GymSpec(max_episode_steps=60)
STATISTICS = slice(-8, None)


def test_with_no_stop_rule_a_search_ends_once_it_has_solved_the_environment():
    result = evowalk.search("gym", seed=0)
    assert (result.stop_reason, result.evaluation_budget) == ("target_fitness", 150_000)
    assert result.history[-1].evaluations - result.history[-2].evaluations > CONFIRMATIONS
    assert result.measures["compiled"] == 1
    assert unseen_return(result, 20) >= 475


def test_a_stop_rule_or_another_limit_on_steps_sets_the_threshold_aside():
    result = evowalk.search("gym", seed=0, max_evaluations=1500)
    assert (result.stop_reason, result.evaluation_budget, result.best_fitness) == (
        "max_evaluations",
        None,
        500,
    )
    assert result.evaluations <= 1500
    assert SHORT.problem(None).solved_fitness is None


@pytest.mark.parametrize(
    ("fields", "threshold"),
    [
        ({"env_kwargs": {"sutton_barto_reward": False}, "max_episode_steps": 500}, 475),
        ({"env_id": "FrozenLake-v1", "env_kwargs": {"map_name": "4x4", "desc": None}}, 0.7),
        ({"wrappers": ["TimeAwareObservation"]}, 475),
    ],
)
def test_what_changes_no_return_keeps_the_threshold(fields, threshold):
    with closing(evowalk.GymSpec(**fields).problem(Workers(1))) as problem:
        assert (problem.solved_fitness, problem.stop_notice) == (threshold, None)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"env_id": "MountainCar-v0", "env_kwargs": {"goal_velocity": 0.05}}, "env_kwargs.goal_velocity"),
        ({"env_id": "FrozenLake8x8-v1", "env_kwargs": {"map_name": "4x4"}}, "env_kwargs.map_name"),
        ({"wrappers": [{"name": "odd_envs:Novelty", "kwargs": {"steps": []}}]}, "the wrapper Novelty"),
        ({"trials": [{}, {"max_episode_steps": 60}]}, "max_episode_steps"),
    ],
)
def test_a_search_with_no_stop_rule_says_why_the_threshold_is_set_aside(fields, cause, caplog):
    for rule in ({"target_fitness": 1}, {}):
        assert not caplog.text
        spec = evowalk.SearchSpec(task=evowalk.GymSpec(**fields), seed=0, **rule)
        with closing(spec.start(Workers(1)).problem) as problem:
            assert problem.solved_fitness is None
    assert f"may not hold with {cause}, " in caplog.text
    assert "Give target_fitness" in caplog.text


def test_the_task_keeps_the_published_contract():
    evowalk.check_task(SHORT)
    evowalk.check_task(SHORT.replace(trials=[{}, {"env_kwargs": {"sutton_barto_reward": True}}]))


@pytest.mark.parametrize("algorithm", ["auto", {"kind": "ga", "population_size": 8}])
def test_statistics_and_duels_go_on_from_any_checkpoint(algorithm):
    evowalk.check_algorithm(algorithm, [SHORT])


def test_the_statistics_are_those_of_all_earlier_evaluations():
    task = SHORT.replace(max_episode_steps=1)
    result = evowalk.search(task, seed=0, max_generations=300, record_population=True)
    first, last = result.history[0].population, result.history[-1].population
    assert not first[:, STATISTICS].any()
    assert (last[:, STATISTICS] == last[0, STATISTICS]).all()
    # Each start is uniform within ±0.05.
    assert task.make_policy(last[0]).weights["input_scales"] == pytest.approx(0.1 / 12**0.5, rel=0.15)


def test_a_search_from_a_winner_keeps_its_statistics():
    winner = evowalk.search(SHORT, seed=0, max_generations=12).best_genome
    further = evowalk.search(
        SHORT, seed=1, max_generations=3, initial_genomes=[winner], record_population=True
    )
    assert winner[STATISTICS].all()
    assert np.array_equal(further.history[0].population[0], winner)
    assert (further.history[-1].population[:, STATISTICS] == winner[STATISTICS]).all()


def test_a_row_of_a_lockstep_study_is_its_search_run_alone():
    table = evowalk.study(search={"task": SHORT, "max_evaluations": 400}, replicates=4, seed=0, workers=1)
    for place, row in enumerate(table.rows):
        alone = evowalk.search(table.search_spec(place))
        assert json.loads(row["best_genome"]) == alone.best_genome.tolist()
        assert (row["best_fitness"], row["compiled"]) == (alone.best_fitness, 1)


def test_a_search_of_the_release_runs_as_it_did():
    path = Path(__file__).parents[2] / "released/e090fce/result-gym.json"
    stored, spec = json.loads(path.read_text()), evowalk.Result.load(path).spec
    again = evowalk.search(spec, threads=1)
    assert (again.best_fitness, again.best_genome.tolist()) == (stored["best_fitness"], stored["best_genome"])
    unlimited = evowalk.AskTell(spec.replace(max_evaluations=None))
    assert unlimited.result().evaluation_budget == 5120
