import itertools
import json
import math
import pickle
import threading

import numpy as np
import pytest
import scipy.optimize
from commands import run_command
from hypothesis import given, settings
from hypothesis import strategies as st

import evowalk
from evowalk import InputError, minimize, objective
from evowalk.client.messages import spec_message
from evowalk.client.spec_messages import read_fields

X0, SHORT = [0.0, 0.0, 0.0], {"seed": 1, "max_evaluations": 120}


def bowl(x, centre=1.0):
    return ((x - centre) ** 2).sum() + 3


class Counted:
    """The bowl, which raises `error` in place of its call number `fails_at`."""

    def __init__(self, fails_at=None, error=ZeroDivisionError):
        self.values, self.fails_at, self.error = [], fails_at, error

    def __call__(self, x):
        if len(self.values) == self.fails_at:
            raise self.error
        self.values.append(bowl(x))
        return self.values[-1]


def test_it_starts_at_x0_and_stops_at_a_target_in_the_function_s_own_sign():
    function = Counted()
    found = minimize(function, X0, 0.5, seed=0, target_fitness=3 + 1e-9)
    assert function.values[0] == 6
    assert (found.fun, found.nfev) == (min(function.values), len(function.values))
    assert found.fun == bowl(found.x) <= 3 + 1e-9
    assert found.success
    assert found.search.stop_reason == "target_fitness"
    assert pickle.loads(pickle.dumps(minimize(bowl, X0, **SHORT))).nfev == 120
    assert not minimize(bowl, X0, target_fitness=0, **SHORT).success


@pytest.mark.parametrize("algorithm", ["auto", "cmaes", "ga", "de", "cea"])
@pytest.mark.parametrize("noisy", [False, True])
def test_minimising_is_maximising_the_opposite(algorithm, noisy):
    def run(sign):
        def function(genomes, seeds=None):
            noise = np.sin(seeds) / 100 if noisy else 0
            return sign * np.where(genomes[:, 1] > 1.5, np.nan, (genomes**2).sum(axis=1) + 3 + noise)

        box = {"lower": [-2] * 2, "upper": 2, "noisy": noisy, "breakthrough_fitness": sign * 3.1}
        stage = {"until_fitness": sign * 3.5, "function": lambda genomes: sign * (genomes[:, 0] ** 2 + 3)}
        limits = {"seed": 0, "target_fitness": sign * 3.0001, "max_evaluations": 700, "stages": [stage]}
        task = objective(function, minimize=sign > 0, **box)
        return evowalk.search(task, algorithm, record_lineage=True, **limits)

    least, most = run(1), run(-1)
    assert least.best_fitness == -most.best_fitness
    assert least.breakthrough_generation == most.breakthrough_generation is not None
    for ours, theirs in zip(least.history, most.history, strict=True):
        assert np.array_equal(ours.fitness, -theirs.fitness)
        assert (ours.best_fitness, ours.mean_fitness) == (-theirs.best_fitness, -theirs.mean_fitness)


_SIDES = st.sampled_from([(None, None), (None, 0.5), (-1, math.inf), (-2, 0.25), (7, 7), (-3, 3)])


@settings(max_examples=12)
@given(st.lists(_SIDES, min_size=1, max_size=4), st.sampled_from(["auto", "cmaes"]))
def test_any_bounds_hold_and_survive_json_and_the_wire(bounds, algorithm):
    lower, upper = np.array(
        [(-math.inf if a is None else a, math.inf if b is None else b) for a, b in bounds]
    ).T
    seen = []
    limits = {"seed": 0, "max_evaluations": 1000, "target_fitness": bowl(np.clip(1, lower, upper)) + 1e-4}
    start = np.clip(0, lower, upper)
    found = minimize(lambda x: seen.append(x) or bowl(x), start, 0.5, bounds, algorithm=algorithm, **limits)
    assert found.success
    assert ((lower <= seen) & (seen <= upper) & np.isfinite(seen)).all()
    spec = found.search.spec.replace(task=found.search.spec.task.replace(function=None))
    assert (
        evowalk.SearchSpec.from_stored(json.loads(json.dumps(spec.model_dump(mode="json"), allow_nan=False)))
        == spec
    )
    assert evowalk.SearchSpec.parse(read_fields(spec_message(spec)), folder=None) == spec


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x0": None}, "x0: give the vector"),
        ({"x0": [0, math.nan]}, r"x0\.1"),
        ({"x0": [[0, 0], [1, 1]]}, r"x0\.0"),
        ({"sigma": 0}, r"sigma\.0: give more than 0"),
        ({"sigma": [1, 1]}, "sigma: give 3 values"),
        ({"bounds": [(1, 2)] * 3}, r"x0\.0: give a number from 1 to 2"),
        ({"bounds": [(1, -1)] * 3}, r"bounds\.0"),
        ({"bounds": [(-1, 1)] * 2}, "bounds: give 3 values"),
        ({"bounds": ([-1] * 3, [1] * 3)}, "bounds: give a .low, high. pair"),
        ({"bounds": (math.nan, 1)}, r"bounds\.0"),
        ({"fun": lambda x, scale: 0, "noisy": True}, "nothing is given for its `scale`"),
        ({"algorithm": "ga"}, "needs two bounds"),
        ({"workers": 0}, "workers: give a whole number"),
        ({"workers": 2, "threads": 2}, "not both"),
        ({"max_evaluation": 5}, "did you mean 'max_evaluations'"),
        ({"constraints": [{"type": "ineq", "fun": sum}]}, "constraints"),
        ({"fun": lambda x, seed: 0}, "set noisy=True"),
        ({"fun": lambda x: x}, "return one number"),
        ({"fun": lambda x: "3"}, "return one number"),
        ({"fun": lambda x, lock=threading.Lock(): 0, "workers": 2}, "workers: .*cannot be sent"),  # noqa: B008
    ],
)
def test_a_fault_names_its_argument(arguments, message):
    with pytest.raises(evowalk.EvowalkError, match=message):
        minimize(**{"fun": bowl, "x0": X0} | arguments)


@pytest.mark.parametrize(
    ("x0", "bounds"),
    [
        ([1, 1], ([0, 0], [5, 5])),
        ([1, 1], [(0, 0), (5, 5)]),
        (None, np.array([[0, 0], [5, 5]])),
        (None, [[1, 0], [5, 5]]),
        ([0, 5], ([-5, 0], [5, 10])),
        (None, (np.array([0, 1]), np.array([5, 6]))),
        ([1, 1], ([0, 0], [None, np.inf])),
        (None, [[0, 0], [5, 6]]),
    ],
)
def test_two_sides_are_not_taken_for_two_pairs(x0, bounds):
    with pytest.raises(InputError, match=r"bounds: .*Bounds\(lower, upper\)"):
        minimize(bowl, x0, bounds=bounds, **SHORT)


@pytest.mark.parametrize(("form", "is_said"), [(list, False), (iter, False), (tuple, True), (np.array, True)])
def test_two_pairs_are_pairs_and_a_doubt_is_said(form, is_said, caplog):
    task = minimize(bowl, [0, 12], bounds=form([(-5, 10), (0, 15)]), **SHORT).search.spec.task
    assert (task.lower, task.upper) == ((-5, 0), (10, 15))
    assert ("bounds are read as" in caplog.text) == is_said


@pytest.mark.parametrize("algorithm", ["auto", "cmaes", "ga", "de", "cea", "random", "microbial"])
@pytest.mark.parametrize("others", [[], [[0.5, 0.5]]])
def test_x0_is_always_tried(algorithm, others):
    def needle(x):
        return float(x.tolist() != [0.3, 0.7])

    assert not minimize(
        needle, [0.3, 0.7], None, (0, 1), algorithm=algorithm, initial_genomes=others, **SHORT
    ).fun


@pytest.mark.parametrize(
    "bounds", [[(0, 1), (None, 0.5), (2, 2)], scipy.optimize.Bounds([0, -np.inf, 2], [1, 0.5, 2])]
)
def test_as_a_method_it_clips_the_start_as_scipy_does(bounds):
    def first_point(method):
        seen = []
        with pytest.warns(scipy.optimize.OptimizeWarning):
            scipy.optimize.minimize(
                lambda x: seen.append(x.tolist()) or 0,
                [-1, 3, 0],
                method=method,
                bounds=bounds,
                options={"maxfev": 5},
            )
        return seen[0]

    assert first_point(minimize) == first_point("Nelder-Mead")


@pytest.mark.parametrize("limit", [{"maxfev": 20}, {"maxiter": 3}])
def test_a_tolerance_that_is_not_met_is_no_success(limit):
    ours, theirs = (
        scipy.optimize.minimize(scipy.optimize.rosen, X0, method=method, tol=1e-8, options=limit)
        for method in (minimize, "Nelder-Mead")
    )
    assert (ours.success, ours.status) == (False, theirs.status)


@pytest.mark.filterwarnings("ignore::scipy.optimize.OptimizeWarning")
def test_scipy_s_global_searches_take_it_as_their_local_one():
    def walled(x):
        return bowl(x, 0.9) if x[0] > 0.4 else math.inf

    box = [(0, 1)] * 2
    local = {"method": minimize, "bounds": box, "options": {"maxfev": 100, "seed": 0}}
    hopped = scipy.optimize.basinhopping(walled, [0.5, 0.5], 8, minimizer_kwargs=local, seed=0)
    annealed = scipy.optimize.dual_annealing(bowl, box, (0.9,), 3, minimizer_kwargs=local, seed=0)
    np.testing.assert_allclose([hopped.x, annealed.x], 0.9, atol=1e-4)


def test_with_every_gene_fixed_one_generation_is_enough():
    found = minimize(bowl, [2, 2, 2], bounds=(2, 2))
    assert (found.fun, found.nit) == (6, 1)


@pytest.mark.parametrize("algorithm", ["auto", "cmaes"])
def test_a_start_that_is_long_unbeaten_has_not_settled(algorithm):
    assert minimize(bowl, [0, 0], 100, tol=1e-6, seed=0, algorithm=algorithm).fun == pytest.approx(
        3, abs=1e-5
    )


def test_what_is_no_number_never_wins():
    answers = itertools.cycle([math.nan, None, -math.inf, 1j, np.ma.masked, np.array([4]), 5, np.float32(6)])
    found = minimize(lambda x: next(answers), X0, **SHORT)
    assert (found.fun, found.search.non_finite) == (4, 75)
    lost = minimize(lambda x: math.nan, X0, **SHORT)
    assert (lost.success, lost.fun) == (False, math.inf)
    assert minimize(lambda x: {"fitness": bowl(x), "mass": 2}, X0, **SHORT).search.measures == {"mass": 2}


def test_scipy_takes_it_as_a_method(tmp_path):
    def run(**arguments):
        return scipy.optimize.minimize(bowl, X0, (2.0,), method=minimize, **arguments)

    def stop_at_third(intermediate_result):
        values.append(intermediate_result.fun)
        if len(values) == 3:
            raise StopIteration

    points, values = [], []
    found = run(
        bounds=scipy.optimize.Bounds(-np.inf, 1.5), tol=1e-9, callback=points.append, options={"seed": 0}
    )
    assert isinstance(found, scipy.optimize.OptimizeResult)
    assert found.fun == pytest.approx(3.75, abs=1e-7)
    assert found.search.stop_reason == "converged"
    assert run(tol=1e-2, options={"seed": 0}).nfev < found.nfev < 5000
    assert len(points) == found.nit
    assert np.array_equal(points[-1], found.x)
    stopped = run(callback=stop_at_third, options={"checkpoint": tmp_path})
    assert (stopped.nit, stopped.fun, stopped.success) == (3, values[-1], False)
    with pytest.warns(RuntimeWarning, match="jac"):
        assert run(jac=np.negative, options={"maxiter": 4, "disp": False}).nit == 4


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("fails_at", [1, 57])
def test_a_failure_keeps_the_best_and_a_checkpoint_repeats_no_call(tmp_path, error, fails_at):
    for checkpoint in (None, tmp_path):
        function = Counted(fails_at, error)
        with pytest.raises(error) as caught:
            minimize(function, X0, checkpoint=checkpoint, **SHORT)
        assert (caught.value.result.fun, caught.value.result.nfev) == (min(function.values), fails_at)
    function.fails_at = None
    resumed = minimize(function, X0, checkpoint=tmp_path, max_evaluations=120)
    assert resumed.search.history == minimize(bowl, X0, **SHORT).search.history
    assert 120 < len(function.values) <= 120 + 8  # A few calls show that it is the same function.


@pytest.mark.parametrize("algorithm", ["auto", "cmaes"])
@pytest.mark.parametrize("is_slow", [False, True])
def test_a_checkpoint_goes_on_under_a_larger_budget_as_if_it_always_had_it(
    tmp_path, monkeypatch, algorithm, is_slow
):
    if is_slow:  # Then each evaluation is committed.
        monkeypatch.setattr("evowalk.searches.store.runner.MAX_COMMIT_SECONDS", 0)
    calls = []

    def function(x):
        calls.append(x)
        return {"fitness": bowl(x), "first": x[0]}

    for budget in (1, 3, 4, 30, 31, 59):
        search = {"algorithm": algorithm, "seed": 1, "max_evaluations": budget}
        found = minimize(function, X0, checkpoint=tmp_path, **search).search
        assert found.history == minimize(bowl, X0, **search).search.history
        assert found.measures == {"first": found.best_genome[0]}
    assert len(calls) <= 59 + 5 * 4 or not is_slow  # Each time that it goes on, a few are made again.


def test_a_noisy_search_keeps_its_budget(tmp_path):
    minimize(bowl, X0, noisy=True, checkpoint=tmp_path, **SHORT)
    with pytest.raises(InputError, match=r"max_evaluations: .* has noise"):
        minimize(bowl, X0, noisy=True, checkpoint=tmp_path, max_evaluations=200)


def test_a_checkpoint_keeps_a_batch_function_s_calls_up_to_its_failure(tmp_path):
    sizes = []

    def function(genomes):
        if len(sizes) == 6:
            raise OSError
        sizes.append(len(genomes))
        return genomes[:, 0]

    with pytest.raises(OSError) as caught:  # noqa: PT011
        minimize(function, [0], bounds=(0, 1), algorithm="de", vectorized=True, checkpoint=tmp_path, seed=0)
    assert caught.value.result.nfev == sum(sizes) == caught.value.result.search.history[-1].evaluations


def test_a_checkpoint_is_refused_to_another_function_or_other_data(tmp_path):
    centre, calls = np.ones(3), []

    def function(x):
        calls.append(x)
        return bowl(x, centre)

    found = minimize(function, X0, checkpoint=tmp_path, **SHORT)
    assert minimize(function, X0, checkpoint=tmp_path, **SHORT).fun == found.fun
    assert 120 < len(calls) <= 124
    centre += 1
    for other, args in ((function, ()), (bowl, (5,))):
        with pytest.raises(InputError, match=r"task\.function: differs"):
            minimize(other, X0, args=args, checkpoint=tmp_path, **SHORT)


@pytest.mark.parametrize("vectorized", [False, True])
def test_threads_call_at_once_and_only_when_asked(vectorized):
    meeting, threads = threading.Barrier(2, timeout=30), set()

    def function(x):
        if threading.current_thread() not in threads | {threading.main_thread()}:
            threads.add(threading.current_thread())
            meeting.wait()
        return (x**2).sum(axis=-1)

    task = objective(function, lower=[-1, -1], upper=1, minimize=True, vectorized=vectorized)
    alone = evowalk.search(task, "de", **SHORT)
    assert not threads
    assert evowalk.search(task, "de", threads=2, **SHORT) == alone
    assert len(threads) == 2


def test_a_noisy_function_gets_the_seeds_that_ask_gives():
    def noisy(x, centre, seed):
        return bowl(x, centre) + np.random.default_rng(seed).normal()

    by_hand = evowalk.AskTell(objective(start=X0, minimize=True, noisy=True), **SHORT)
    while not by_hand.done:
        by_hand.tell([noisy(x, 2, seed) for x, seed in zip(by_hand.ask(), by_hand.seeds, strict=True)])
    assert minimize(noisy, X0, args=2, noisy=True, **SHORT).search.history == by_hand.result().history


def test_a_study_tells_its_functions_apart_and_resumes_only_with_the_same(tmp_path):
    def run(*centres):
        functions = [lambda x, centre=centre: bowl(x, centre) for centre in centres]
        task = objective(bowl, start=X0, lower=[None, 0, 0], minimize=True, vectorized=False)
        search = {"task": task, "target_fitness": 3.01, "max_evaluations": 1500}
        grid = {"task.function": functions, "task.upper": [[math.inf], [1.5]]}
        return evowalk.study(search=search, grid=grid, seed=0, workers=1, output=tmp_path / "t.csv")

    table = run(1, 2)
    assert [row["reached_target"] for row in table.rows] == [True, True, True, False]
    assert run(1, 2) == table
    with pytest.raises(InputError, match=r"task\.function: differs"):
        run(1, 3)


def test_a_spec_file_names_a_function_but_a_request_cannot(tmp_path, capsys):
    (tmp_path / "my_cost.py").write_text("def cost(x):\n    return (x[0] + 1) ** 2 + x[1]\n")
    task = 'kind = "objective"\nfunction = "my_cost:cost"\nvectorized = false\nminimize = true'
    (tmp_path / "s.toml").write_text(f"seed = 0\n[task]\n{task}\nstart = [1, 3]\nlower = [-inf, 2]")
    out = tmp_path / "r.json"
    assert not run_command("search", tmp_path / "s.toml", "--target-fitness", 2.001, "--out", out)
    result = evowalk.Result.load(out)
    assert not run_command(
        "search", tmp_path / "s.toml", "--start", "[-1, 2]", "--max-evaluations", 1, "--json"
    )
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["best_fitness"] == 2
    assert 2 <= result.best_fitness <= 2.001
    assert evowalk.search(result.spec) == result
    with pytest.raises(InputError, match="cannot be sent"):
        spec_message(result.spec)
    request = {"task": {"kind": "objective", "start": [0]}}
    for fields in (
        {"search": request, "grid": {"task.function": ["my_cost:cost"]}},
        {"search": request | {"stages": [{"until_generation": 1, "function": "my_cost:cost"}]}},
    ):
        with pytest.raises(InputError, match="a request cannot name code"):
            evowalk.StudySpec.parse(fields, folder=None)


def test_an_objective_keeps_the_contract_of_a_task():
    evowalk.check_task(
        objective(bowl, start=[0, 0, 2], lower=[None, 0, 2], upper=2, minimize=True, vectorized=False)
    )


def test_equal_bounds_overrule_the_start_and_say_so(caplog):
    found = minimize(lambda x: x @ x, [0, 0, 0], bounds=[(0, 1), (2, 2), (0, 1)], seed=0, max_evaluations=5)
    assert found.x[1] == 2
    assert "fix genes [1]" in caplog.text


def test_an_infinite_limit_is_none():
    assert minimize(np.linalg.norm, [1.0], seed=0, maxiter=np.inf, maxfev=70).nfev == 70
    assert minimize(np.linalg.norm, [1.0], seed=0, maxiter=3, maxfev=np.inf).nit == 3
    found = minimize(np.linalg.norm, [1.0], seed=0, maxiter=np.inf, maxfev=np.inf, tol=1e-3)
    assert found.success
    assert found.search.evaluation_budget is None


@pytest.mark.parametrize("name", ["maxiter", "maxfev", "tol", "max_evaluations"])
def test_an_error_names_an_argument_as_the_caller_did(name):
    with pytest.raises(InputError, match=f"^{name}: "):
        minimize(np.linalg.norm, [1.0], **{name: "many"})


def test_a_list_of_tuples_is_read_as_pairs():
    assert minimize(np.linalg.norm, [1, 2], bounds=[(1, 1), (2, 2)]).x.tolist() == [1, 2]
    with pytest.raises(InputError, match=r"^bounds") as refused:
        minimize(np.linalg.norm, bounds=[(0, 1), (3, 2)])
    assert "list of tuples" not in str(refused.value)
    with pytest.raises(InputError, match=r"give \[\(0, 5\), \(0, 5\)\]"):
        minimize(np.linalg.norm, bounds=[(0, 0), (5, 5)])


def test_complex_answers_are_named():
    assert "complex" in minimize(lambda x: x[0] + 1j, [1.0], maxfev=9).message
