"""CEA: its probability functions, its generations, its endings, and what it achieves."""

import numpy as np
import pytest

import evowalk
from evowalk import InputError, TaskError
from evowalk.core.execution.workers import Workers
from evowalk.optimizers.cea.spec import CeaSpec

NEVER, ALWAYS = {"scale": 0}, {"constant": 1}


def cea(task="oscillator", seed=0, stop=None, **fields):
    return evowalk.search(
        task, {"kind": "cea", **fields}, seed=seed, threads=1, **(stop or {"max_generations": 30})
    )


def clip(x):
    return np.clip(x, 0, 1)


def papers_functions(number):
    """Equations 7 to 30."""

    def death(a, f):
        return clip(a**10 + (1 - f) ** 4 * a if number == 4 else a**4 + (1 - f) * a) / (
            2 if number < 3 else 1
        )

    def reproduction(a, f):
        if number == 1:
            return np.exp(-((3 * a - 1.6) ** 2)) / (1 + np.exp(-6 * (f - 0.5)))
        return clip(f**2 * (1 - a / 2))

    def death_balance(n, p):
        if number == 6:
            return clip(p if n > 0.5 else 2 * n * p) / 2
        return clip(2 * n + p - 1) / (1 if number in (3, 4) else 10)

    def reproduction_balance(n, p):
        if number == 6:
            return clip(p if n < 0.5 else (2 - 2 * n) * p) / 2
        return clip(1 - 2 * n + p) / (1 if number in (3, 4) else 5)

    return {each.__name__: each for each in (death, reproduction, death_balance, reproduction_balance)}


@pytest.mark.parametrize("number", range(1, 7))
def test_each_set_is_the_papers_equations(number):
    grid, functions = np.linspace(0, 1, 11), CeaSpec(function_set=number).functions()
    for name, equation in papers_functions(number).items():
        for first in np.linspace(0, 1.5 if "balance" in name else 1, 13):
            np.testing.assert_allclose(
                getattr(functions, name)(first, grid), equation(first, grid), atol=1e-14
            )
    assert cea(**papers_functions(number)).history == cea(function_set=number).history


def test_functions_stated_as_data_survive_json_and_callables_do_not_pass_for_data():
    stated = {
        name: function.model_dump()
        for name, function in CeaSpec(function_set=6).functions()._asdict().items()
    }
    spec = CeaSpec.model_validate_json(CeaSpec.parse(stated).model_dump_json())
    assert cea(**dict(spec)).history == cea(function_set=6).history != cea().history
    assert list(spec.replace(death=lambda age, fitness: 0).python_only_fields()) == ["death_callable"]


@pytest.mark.parametrize("function", [lambda a, f: 1 / 0, lambda a, f: None, lambda a, f: np.nan])
def test_a_faulty_callable_is_named(function):
    with pytest.raises(TaskError, match=r"reproduction\(0, 0\.\d+\)"):
        cea(reproduction=function)


def test_generations_account_for_every_individual_and_step():
    result = cea(stop={"max_generations": 60, "record_lineage": True}, gradient_steps=7)
    ages = np.zeros(10)
    for before, now in zip(result.history, result.history[1:], strict=False):
        births, survivors = now.details["births"], before.population_size - now.details["deaths"]
        assert now.population_size == survivors + births == now.evaluations - before.evaluations
        assert now.gradient_steps - before.gradient_steps == 7 * survivors
        ages = np.append(ages[now.parents[:survivors]] + 1, np.zeros(births))
        assert (now.details["mean_age"], now.details["max_age"]) == pytest.approx((ages.mean(), ages.max()))
    own = result.best_details
    assert (own["evaluations"], own["gradient_steps"]) == (own["age"] + 1, 7 * own["age"])
    assert own["connections"] == now.details["connections"] == np.count_nonzero(result.best_genome)


@pytest.mark.parametrize("inherit", ["instinct", "behaviour"])
def test_a_structure_is_for_life_and_children_take_what_inherit_says(inherit):
    stop = {"max_generations": 2, "record_population": True, "record_lineage": True}
    faithful = {"mutation_probability": 0, "flip_probability": 0, "initial_population": 1}
    fates = {"death_balance": NEVER, "reproduction_balance": ALWAYS}
    first, second, third = (
        g.population for g in cea(stop=stop, inherit=inherit, **faithful, **fates).history
    )
    assert ((third != 0) == (first != 0)).all()
    assert (second[0] != first[0]).any()
    np.testing.assert_array_equal(second[1], first[0])
    assert (third[2:] == first[0]).all() == (inherit == "instinct")


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"death_balance": {"constant": 0.5}, "reproduction_balance": NEVER}, "extinct"),
        ({"death_balance": NEVER, "reproduction_balance": ALWAYS}, "population_ceiling"),
        ({"population_ceiling": 20}, "population_ceiling"),
    ],
)
def test_a_population_that_ends_the_search_leaves_its_best(fields, reason):
    result = cea(**fields)
    assert result.stop_reason == reason
    assert result.best_fitness == evowalk.evaluate([result.best_genome], "oscillator")[0]
    assert max(g.population_size for g in result.history) < fields.get("population_ceiling", 200)


def test_the_fittest_can_be_spared():
    result = cea(death_balance=ALWAYS, reproduction_balance=NEVER, keep_best=True)
    assert [g.population_size for g in result.history] == [10] + [1] * 30


@pytest.mark.parametrize(
    ("task", "fields", "message"),
    [
        (
            "oscillator",
            {"function_set": 3, "initial_population": 50},
            "initial_population.*certain to die out",
        ),
        ("oscillator", {"death_balance": ALWAYS, "reproduction_balance": NEVER}, "certain to die out"),
        ("oscillator", {"population_ceiling": 10}, "population_ceiling"),
        ("oscillator", {"death": {"terms": [{"age_power": -1}]}}, "death.terms.0.age_power"),
        ("oscillator", {"prune_fitness": 0.9}, "prune_fitness"),
        ("walker", {"prune": True}, "prune_fitness"),
        ("oscillator", {"max_population": 80_000}, "ceiling can be 297,619 at most"),
        ("walker", {"adam": True}, "no gradient"),
    ],
)
def test_bad_settings_are_refused(task, fields, message):
    with pytest.raises(InputError, match=message):
        cea(task, **fields)


def test_fitness_outside_the_unit_range_is_ranked():
    def run(shift, scale):
        bowl = evowalk.objective(lambda g: shift - scale * (g**2).sum(axis=1), lower=[-1] * 4, upper=[2] * 4)
        return cea(bowl, stop={"max_generations": 8})

    negative, large = run(-5, 1), run(1000, 64)
    np.testing.assert_array_equal(negative.best_genome, large.best_genome)
    assert negative.best_fitness > -5.001
    assert negative.history[-1].population_size > 10


@pytest.mark.parametrize(
    ("number", "steps", "generations", "evaluations", "best"),
    [(1, 10, 100, 3098, 0.961), (2, 10, 50, 1553, 0.948), (3, 10, 50, 1481, 0.668), (6, 10, 99, 4478, 0.960)],
)
def test_cells_that_need_learning_come_close_to_table_1(number, steps, generations, evaluations, best):
    """A constant output scores 0.607. Our evaluations are lower than the paper's, as the manual says."""
    stop = {"max_generations": generations}
    results = [cea(seed=seed, stop=stop, function_set=number, gradient_steps=steps) for seed in range(50)]
    assert np.median([result.best_fitness for result in results]) == pytest.approx(best, abs=0.05)
    assert 0.9 * evaluations < np.median([result.evaluations for result in results]) < evaluations


def test_adam_needs_under_600_evaluations_and_steps():
    results = [cea(seed=seed, stop={"target_fitness": 0.95}, adam=True) for seed in range(50)]
    assert np.median([result.evaluations + result.gradient_steps for result in results]) <= 600


@pytest.mark.parametrize("adam", [False, True])
def test_pruning_keeps_the_target_with_six_connections(adam):
    results = [cea(seed=seed, stop={"target_fitness": 0.95}, prune=True, adam=adam) for seed in range(50)]
    genomes = np.array([result.best_genome for result in results])
    assert evowalk.evaluate(genomes, "oscillator").min() >= 0.95
    assert np.median(np.count_nonzero(genomes, axis=1)) <= 6


@pytest.mark.parametrize(("task", "keep"), [("oscillator", 0.9), ("walker", 0.3)])
def test_pruning_ends_by_itself_and_can_be_resumed(task, keep):
    algorithm = {"kind": "cea", "prune": True, "prune_fitness": keep, "prune_patience": 10}
    spec = evowalk.SearchSpec.parse({"task": task, "algorithm": algorithm, "seed": 0})
    result, loop, history = evowalk.search(spec), spec.start(Workers(1)), []
    while loop.stop_reason is None:
        state, loop = loop.state(), spec.start(Workers(1))
        loop.restore(state)
        history.append(loop.step())
    assert history == result.history
    assert result.stop_reason == "converged"
    assert result.best_fitness >= keep
    counts = [g.details["connections"] for g in history if g.best_fitness >= keep]
    assert counts == sorted(counts, reverse=True)
    assert counts[-1] < counts[0]


def test_thirty_neurons_learn_a_long_sine():
    task = {"kind": "oscillator", "neurons": 30, "target": "sine", "steps": 120}
    assert cea(task, stop={"target_fitness": 0.95}, adam=True).best_fitness >= 0.95


def test_it_walks_and_evolves_which_connections_exist():
    results = [cea("walker", seed, {"target_fitness": 0.5, "max_evaluations": 100_000}) for seed in range(10)]
    assert sum(result.best_fitness >= 0.5 for result in results) >= 8
    assert {result.gradient_steps for result in results} == {0}
    counts = [result.best_details["connections"] for result in results]
    assert counts == [np.count_nonzero(result.best_genome[6:]) for result in results]
    assert min(counts) < 9
