"""A search may not take a step so long that it would exploit Euler's errors."""

import pytest

import evowalk
from evowalk.searches.spec import SearchSpec


@pytest.mark.parametrize(
    "fields",
    [
        {"dt": 1},
        {"dt": 0.9},
        {"dt": 2, "min_time_constant": 5},
        {"min_time_constant": 0.05},
        {"dt": 0.5, "max_force": 2},
    ],
)
def test_a_new_search_is_refused_but_a_stored_one_runs(fields):
    search = {"task": {"kind": "walker", **fields}, "seed": 0, "max_generations": 1}
    with pytest.raises(evowalk.InputError, match=r"task\.dt: .*give less than"):
        evowalk.search(**search)
    result = evowalk.search(SearchSpec.from_stored(search))
    assert evowalk.replay(result).fitness == result.best_fitness


@pytest.mark.parametrize(
    "fields", [{"min_time_constant": 0.051}, {"max_force": 0}, {"max_force": 9, "max_torque": 9}]
)
def test_the_papers_step_suits_any_body_with_stable_neurons(fields):
    assert evowalk.search(evowalk.WalkerSpec(**fields), seed=0, max_generations=1).generations == 1


def test_the_longest_step_allowed_inflates_a_score_by_less_than_two_and_a_half_percent():
    task = evowalk.WalkerSpec(dt=0.548, steps=401)
    with pytest.raises(evowalk.InputError):
        task.replace(dt=0.549).check()
    best = max(evowalk.search(task, seed=seed, max_evaluations=20_000).best_fitness for seed in range(4))
    assert 0.62 < best < 1.025 * 0.628
