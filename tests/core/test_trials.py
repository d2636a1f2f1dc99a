import numpy as np
import pytest
from seeker import GENOME, Seeker, Shaky

import evowalk
from evowalk import InputError, TaskError

TRIALS = [{"goal": 1.0}, {"goal": -3.0, "side": "left"}, {"goal": 2.0}, {"side": "left"}, {"goal": 3.0}]
WEIGHTS = [1, 2, 3, 4, 5]
RIGHT, LEFT = [0, 2, 4], [1, 3]
GENOMES = np.array([GENOME, -GENOME, GENOME / 2])


@pytest.fixture(scope="module")
def each():
    return np.column_stack([evowalk.evaluate(GENOMES, Seeker(**trial)) for trial in TRIALS])


def test_weights_and_groups(each):
    def fitness(**fields):
        return evowalk.evaluate(GENOMES, Seeker(trials=TRIALS, **fields))

    def mean(group, weights):
        return np.average(each[:, group], axis=1, weights=np.take(weights, group))

    np.testing.assert_allclose(fitness(trial_weights=WEIGHTS), mean(RIGHT + LEFT, WEIGHTS))
    np.testing.assert_allclose(
        fitness(group_by="side", combine="product"), mean(RIGHT, [1] * 5) * mean(LEFT, [1] * 5)
    )
    np.testing.assert_allclose(
        fitness(group_by=["side"], combine="min", trial_weights=WEIGHTS),
        np.minimum(mean(RIGHT, WEIGHTS), mean(LEFT, WEIGHTS)),
    )


def test_a_class_may_combine_scores_in_its_own_way(each):
    class Median(Seeker):
        def combine_scores(self, scores):
            return np.median(scores, axis=1)

    class Wrong(Seeker):
        def combine_scores(self, scores):
            return scores[:, 9]

    np.testing.assert_allclose(evowalk.evaluate(GENOMES, Median(trials=TRIALS)), np.median(each, axis=1))
    with pytest.raises(TaskError, match="combine_scores of 'wrong'"):
        evowalk.evaluate(GENOMES, Wrong(trials=TRIALS))


def test_each_trial_has_its_measures():
    measures = evowalk.measure(GENOMES, Seeker(trials=TRIALS))
    for number, trial in enumerate(TRIALS, 1):
        alone = evowalk.measure(GENOMES, Seeker(**trial))
        for name in ("fitness", "miss", "episode_steps"):
            np.testing.assert_allclose(measures[f"trial_{number}_{name}"], alone[name])


def test_thousands_of_trials_are_searched_and_stored(tmp_path):
    task = Shaky(trials=[{"goal": goal} for goal in np.linspace(1, 3, 1000)])
    evowalk.search(task, {"kind": "random", "population_size": 2}, max_generations=0, seed=0).save(
        tmp_path / "a.json"
    )
    assert evowalk.Result.load(tmp_path / "a.json").spec.task == task
    by_trial = evowalk.record(GENOME, task=task, traces=False, seed=5)["fitness"]
    assert evowalk.evaluate([GENOME], task, seed=5)[0] == pytest.approx(by_trial.mean().item())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"trials": [{}] * 20_001}, "trials: give at most 20,000, not 20,001"),
        ({"trials": TRIALS, "trial_weights": [1, 2]}, "one for each of the 5 trials"),
        ({"trials": TRIALS, "trial_weights": [1, 2, 3, 4, 0]}, "trial_weights.4: give more than 0"),
        ({"trials": TRIALS, "trial_weights": WEIGHTS, "combine": "min"}, "weights act on means"),
        ({"trials": TRIALS, "group_by": "sid"}, "no trial sets 'sid'; did you mean"),
        ({"trials": TRIALS, "combine": np.median}, "its method `combine_scores`"),
        ({"group_by": "side"}, "there are no trials"),
        ({"trials": [{"group_by": "side"}]}, "cannot differ between trials"),
    ],
)
def test_mistakes(fields, message):
    with pytest.raises(InputError, match=message):
        evowalk.search(Seeker(**fields), max_generations=0)
