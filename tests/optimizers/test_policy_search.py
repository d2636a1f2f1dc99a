"""The default search for policies, and the limit on environment steps, on a problem that counts its steps."""

import numpy as np
import pytest

import evowalk
from evowalk.core.episodes import EARLY_RETURN, EpisodicProblem
from evowalk.core.errors import InputError
from evowalk.optimizers.auto.episode_model import EpisodeModel
from evowalk.optimizers.auto.spec import AutoSpec
from evowalk.optimizers.loop import Loop
from evowalk.optimizers.reevaluation import REEVALUATIONS
from evowalk.optimizers.settings import LoopSettings
from evowalk.searches.store.codec import decode, encode

STEPS = "environment_steps"


class Runner(EpisodicProblem):
    """Earns the same in each of 100 steps or, if it is not steady, everything in the last."""

    noisy = is_policy = counts_steps = True
    lower, upper, horizon = -np.ones(6), np.ones(6), 20

    def __init__(self, is_steady):
        self.is_steady, self.lengths = is_steady, []

    def evaluate(self, genomes, seeds=None, length=100):
        self.lengths += [length] * len(genomes)
        rate = -1 - ((genomes - 0.5) ** 2).sum(axis=1)
        early = self.horizon * rate * self.is_steady
        fitness = 100 * rate if length == 100 else early
        return {"fitness": fitness, EARLY_RETURN: early, STEPS: np.full(len(genomes), length)}

    def evaluate_early(self, genomes, seeds):
        return self.evaluate(genomes, seeds, self.horizon)


def loop_on(problem, **settings):
    return Loop(problem, AutoSpec(), LoopSettings(seed=0, record_population=True, **settings))


@pytest.mark.parametrize("is_steady", [True, False])
@pytest.mark.parametrize("limit", [{"max_environment_steps": 50_000}, {"max_evaluations": 700}], ids=str)
def test_episodes_stop_early_only_if_that_predicts_the_rest_and_are_never_reported(is_steady, limit):
    loop = loop_on(problem := Runner(is_steady), **limit)
    while not loop.stop_reason:
        generation = loop.step()
        assert generation.environment_steps == sum(problem.lengths)
        assert generation.fitness == pytest.approx(Runner(True).evaluate(generation.population)["fitness"])
    assert (20 in problem.lengths) == is_steady
    assert -102 < loop.summary().best_fitness < -100
    assert not loop.summary().measures


def test_it_goes_on_from_a_checkpoint_amid_early_batches():
    unbroken, loop = (loop_on(Runner(True), max_environment_steps=20_000) for _ in range(2))
    while not unbroken.stop_reason:
        unbroken.step()
    while not loop.stop_reason:
        state, loop = decode(encode(loop.state())), loop_on(loop.problem, max_environment_steps=20_000)
        loop.restore(state)
        genomes = loop.ask()
        loop.tell(loop.evaluator()(genomes, loop.seeds))
    assert 20 in loop.problem.lengths
    assert loop.summary() == unbroken.summary()


@pytest.mark.parametrize(("reward", "fine", "bonus"), [(1, 0, 1), (-1, 0, 0), (0, 100, 100 / 950)])
def test_the_survival_bonus_is_measured(reward, fine, bonus):
    model = EpisodeModel()
    for steps in (np.array([40.0, 50, 50, 60]), np.array([50.0, 50, 1000, 1000])):
        merit = model.update(None, reward * steps - fine * (steps < 1000), {STEPS: steps})
    assert model.bonus == pytest.approx(bonus, rel=0.03)
    assert (merit[2] > merit[0]) == (reward >= 0)


@pytest.mark.parametrize("limit", [1, 1650, 1700, 2500, 4000, 9999])
def test_the_limit_is_passed_only_to_give_a_first_result(limit):
    loop = loop_on(problem := Runner(True), max_environment_steps=limit)
    while not loop.stop_reason:
        loop.step()
    summary = loop.summary()
    assert (summary.stop_reason, summary.evaluation_budget) == ("max_environment_steps", None)
    assert limit - 1100 <= summary.environment_steps == sum(problem.lengths) <= max(limit, 1700)
    assert summary.best_genome is not None


@pytest.mark.parametrize("algorithm", ["auto", "ars", "ga"])
@pytest.mark.parametrize("stages", [[], [{"max_episode_steps": 3, "until_generation": 2}]], ids=str)
def test_steps_are_counted_over_episodes_trials_and_stages(algorithm, stages, tmp_path):
    # No pole falls within five steps.
    task = evowalk.GymSpec(max_episode_steps=5, episodes=3, trials=[{}, {"episodes": 1}])
    result = evowalk.search(task, algorithm, seed=0, stages=stages, max_environment_steps=12_000)
    early = result.history[2].evaluations if stages else 0
    assert (
        12_000 - 3 * REEVALUATIONS * 20
        < result.environment_steps
        == 20 * result.evaluations - 8 * early
        <= 12_000
    )
    assert result.stop_reason == "max_environment_steps"
    assert evowalk.Result.load(result.save(tmp_path / "result.json")) == result


def test_a_study_has_a_column_of_steps():
    table = evowalk.study(
        search={"task": "gym", "max_environment_steps": 9000}, seed=0, replicates=2, workers=1
    )
    for place, row in enumerate(table.rows):
        assert row[STEPS] == evowalk.search(table.search_spec(place)).environment_steps > 0


def test_a_limit_on_steps_that_nothing_counts_is_refused():
    with pytest.raises(InputError, match="counts none"):
        evowalk.search("walker", max_environment_steps=1000)
    search = evowalk.AskTell("gym", seed=0, max_environment_steps=100)
    ones = np.ones(len(search.ask()))
    with pytest.raises(InputError, match="no steps came"):
        search.tell(ones)
    search.tell({"fitness": ones, STEPS: 3 * ones})
    assert search.result().environment_steps == 48
