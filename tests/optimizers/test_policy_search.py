"""The default search for policies, and the limit on environment steps, on a problem that counts its steps."""

import numpy as np
import pytest

import evowalk
from evowalk.core.arrays import CURVE_SHARES, RETURN_CURVE
from evowalk.core.episodes import EpisodicProblem
from evowalk.core.errors import InputError
from evowalk.optimizers.auto.episode_model import EpisodeModel
from evowalk.optimizers.auto.spec import AutoSpec
from evowalk.optimizers.loop import Loop
from evowalk.optimizers.reevaluation import REEVALUATIONS
from evowalk.optimizers.settings import LoopSettings
from evowalk.searches.store.codec import decode, encode

STEPS = "environment_steps"


class Runner(EpisodicProblem):
    """Earns the same in each of its steps or, if it is not steady, everything in the last."""

    noisy = is_policy = counts_steps = True
    lower, upper = -np.ones(6), np.ones(6)

    def __init__(self, is_steady, time_limit=1000):
        self.is_steady, self.time_limit, self.lengths = is_steady, time_limit, []

    def evaluate(self, genomes, seeds=None):
        return self.evaluate_early(genomes, seeds, 1.0)

    def evaluate_early(self, genomes, seeds, horizon):
        lengths = np.full(len(genomes), np.ceil(horizon * self.time_limit))
        self.lengths += lengths.tolist()
        whole = -100 - 100 * ((genomes - 0.5) ** 2).sum(axis=1)
        curve = self.is_steady * np.outer(whole, [1 / self.time_limit, *CURVE_SHARES])
        fitness = whole if horizon == 1 else self.is_steady * horizon * whole
        return {"fitness": fitness, RETURN_CURVE: curve, STEPS: lengths}


class Trap(Runner):
    """Soon earns all that it can, which is -100."""

    def __init__(self, solved_fitness):
        super().__init__(is_steady=False)
        self.solved_fitness = solved_fitness


def loop_on(problem, **settings):
    return Loop(problem, AutoSpec(), LoopSettings(seed=0, record_population=True, **settings))


@pytest.mark.parametrize("is_steady", [True, False])
@pytest.mark.parametrize("limit", [{"max_environment_steps": 500_000}, {"max_evaluations": 700}], ids=str)
def test_episodes_stop_early_only_if_that_predicts_the_rest_and_are_never_reported(is_steady, limit):
    loop = loop_on(problem := Runner(is_steady), **limit)
    while not loop.stop_reason:
        generation = loop.step()
        assert generation.environment_steps == sum(problem.lengths)
        assert generation.fitness == pytest.approx(Runner(True).evaluate(generation.population)["fitness"])
    assert (min(problem.lengths) < 1000) == is_steady
    assert -102 < loop.summary().best_fitness < -100
    assert not loop.summary().measures


def test_it_goes_on_from_a_checkpoint_amid_early_batches():
    unbroken, loop = (loop_on(Runner(True), max_environment_steps=200_000) for _ in range(2))
    while not unbroken.stop_reason:
        unbroken.step()
    while not loop.stop_reason:
        state, loop = decode(encode(loop.state())), loop_on(loop.problem, max_environment_steps=200_000)
        loop.restore(state)
        genomes = loop.ask()
        loop.tell(loop.evaluator()(genomes, loop.seeds))
    assert min(loop.problem.lengths) < 1000
    assert loop.summary() == unbroken.summary()


@pytest.mark.parametrize("has_curve", [True, False])
@pytest.mark.parametrize(("reward", "longest", "bonus"), [(1, 60, 1), (5, 60, 5), (-1, 60, 0), (1, 50, 0)])
def test_a_survival_bonus_is_measured_where_paid_episodes_end_early(reward, longest, bonus, has_curve):
    model, steps = EpisodeModel(), np.array([50.0, 50, 50, longest])
    curve = {RETURN_CURVE: np.full((4, 1 + len(CURVE_SHARES)), reward)} if has_curve else {}
    merit = model.update(None, reward * steps, {STEPS: steps} | curve)
    assert model.bonus == pytest.approx(bonus, rel=0.02)
    assert model.is_fragile == (bonus > 0)
    assert np.sign(merit[3] - merit[0]) == np.sign(reward * (longest - 50))


def test_a_prize_for_the_first_step_is_not_taken_for_a_survival_bonus():
    model, steps = EpisodeModel(), np.array([1000.0, 1000, 1000, 2000])
    model.update(None, 99 + steps, {STEPS: steps, RETURN_CURVE: np.full((4, 1 + len(CURVE_SHARES)), 100)})
    assert 1 < model.bonus < 1.5


@pytest.mark.parametrize(("solved", "start"), [(1000, 0), (-90, 0.5), (None, 0.5)])
def test_a_stalled_climb_starts_afresh_if_it_is_far_from_a_solution_and_else_from_its_best(solved, start):
    loop = loop_on(Trap(solved), max_evaluations=20_000)
    while not loop.step().details["restarts"]:
        pass
    population = [loop.step().population for _ in range(2)][-1]
    assert population.mean(axis=0) == pytest.approx([start] * 6, abs=0.1)
    assert loop.summary().best_fitness > -102


@pytest.mark.parametrize("limit", [1, 1650, 1700, 2500, 4000, 9999])
def test_the_limit_is_passed_only_to_give_a_first_result(limit):
    loop = loop_on(problem := Runner(True, time_limit=100), max_environment_steps=limit)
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
