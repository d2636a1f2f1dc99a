"""What a user's task or optimizer may declare to the loop, and what holds when it declares nothing."""

import numpy as np
import pytest

import evowalk
from evowalk.core.errors import TaskError
from evowalk.core.execution.workers import Workers
from evowalk.optimizers.auto.spec import AutoSpec
from evowalk.optimizers.cea.optimizer import Cea
from evowalk.optimizers.cea.spec import CeaSpec
from evowalk.optimizers.ga import Ga, GaSpec
from evowalk.optimizers.loop import Loop
from evowalk.optimizers.settings import LoopSettings
from evowalk.searches.store.codec import decode, encode


class Bowl(evowalk.Problem):
    lower, upper = np.full(3, -1.0), np.full(3, 1.0)

    def evaluate(self, genomes, seeds=None):
        self.seeds = seeds
        return -(genomes**2).sum(axis=1)


def loop_on(problem, algorithm=None, **settings):
    return Loop(problem, algorithm or GaSpec(), LoopSettings(seed=0, **settings))


def running(spec, optimizer):
    """Return an algorithm that has the settings of one of ours, and another optimizer."""

    class Algorithm:
        largest_population, default_evaluations = spec.largest_population, spec.default_evaluations
        required_population = spec.required_population

        def optimizer(self, context):
            return optimizer(spec, context)

    return Algorithm()


def test_hints_are_read_from_the_class_the_instance_or_a_property():
    class Hinted(Bowl):
        has_hint = True

        @property
        def evaluation_budget(self):
            return 12_345

    problem = Hinted()
    problem.breakthrough_fitness = -0.5
    assert problem.hints == evowalk.Hints(has_hint=True, evaluation_budget=12_345, breakthrough_fitness=-0.5)
    assert problem.has_gradient is False
    assert loop_on(problem).summary().evaluation_budget == 12_345


def test_any_task_may_take_its_own_gradient_steps():
    class Descending(Bowl):
        has_gradient = can_descend = True

        def descend(self, genomes, rates, steps):
            genomes[:] = 0.25

    loop = loop_on(Descending(), CeaSpec())
    loop.step()
    assert (loop.ask()[0] == 0.25).all()


def test_only_a_problem_that_says_so_itself_gets_the_optimizers_own_array():
    class Trusted(Bowl):
        is_trusted = True

    class Heir(Trusted):
        pass

    loops = [loop_on(kind()) for kind in (Bowl, Trusted, Heir)]
    assert [loop.ask() is loop.ask() for loop in loops] == [False, True, False]


@pytest.mark.parametrize("is_long", [False, True])
def test_any_task_may_take_long_seeds(is_long):
    problem = Bowl()
    problem.noisy, problem.takes_long_seeds = True, is_long
    loop_on(problem).step()
    assert (problem.seeds.max() >= 2**32) == is_long


def test_a_subclass_of_a_trusted_optimizer_is_checked():
    class Wild(Ga):
        def ask(self):
            return super().ask() + 5

    with pytest.raises(TaskError, match=r"Wild\.ask gave genomes that cannot be used"):
        loop_on(Bowl(), running(GaSpec(), Wild)).ask()


@pytest.mark.parametrize(("spec", "parent"), [(GaSpec(), Ga), (CeaSpec(gradient_steps=1), Cea)])
def test_a_subclass_of_one_of_ours_is_saved_with_its_own_attributes(spec, parent):
    class Counting(parent):
        rounds = 0

        def tell(self, genomes, fitness):
            self.rounds += 1
            population = super().tell(genomes, fitness)
            return population and population._replace(details={"rounds": self.rounds})

    first, second = (loop_on(Bowl(), running(spec, Counting)) for _ in range(2))
    for _ in range(3):
        first.step()
    second.restore(decode(encode(first.state())))
    assert [second.step() for _ in range(3)] == [first.step() for _ in range(3)]


def test_a_policy_without_noise_keeps_nothing_back_for_reevaluation():
    problem = Bowl()
    problem.is_policy = True
    loop = loop_on(problem, AutoSpec(), max_evaluations=500)
    while not loop.stop_reason:
        loop.step()
    assert loop.evaluations == 500


def test_a_batch_that_fails_in_a_new_stage_reports_a_genome_with_its_own_fitness():
    seen = []

    def drifting(genome):
        if len(seen) == 25:
            raise RuntimeError("the rig is down")
        seen.append(genome[0] * (1 if len(seen) < 20 else -1))
        return seen[-1]

    task = evowalk.objective(drifting, lower=[0, 0], upper=[1, 1], vectorized=False)
    stage = {"breakthrough_fitness": 9, "until_generation": 0}
    spec = {"task": task, "algorithm": {"kind": "ga", "population_size": 20}, "stages": [stage], "seed": 0}
    loop = evowalk.SearchSpec.parse(spec).start(Workers(1))
    loop.step()
    with pytest.raises((RuntimeError, TaskError), match="the rig is down"):
        loop.step()
    summary = loop.summary()
    assert summary.evaluations == 25
    assert summary.best_fitness == max(seen[20:]) == -summary.best_genome[0]
