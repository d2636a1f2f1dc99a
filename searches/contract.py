"""What every task and algorithm must do, as checks that their authors can run. Ours pass the same ones."""

import json
import pickle
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import cloudpickle
import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import EvowalkError, InputError
from ..core.execution.workers import Workers
from ..core.global_generators import global_generators
from ..core.problem import task_from
from ..envs.objective import objective
from .result import Result
from .run import Algorithm, Task, score, search
from .spec import SearchSpec
from .store.codec import decode, encode

# Unlike in place and in width, so that no assumption about them holds by luck.
_LOWER, _UPPER = np.array([-3.0, 10.0, -1e-3, 0.0]), np.array([5.0, 11.0, 1e-3, 1000.0])
_CENTRE = _LOWER + 0.7 * (_UPPER - _LOWER)


class ContractError(EvowalkError, AssertionError):
    """A task or an algorithm breaks a rule that seeds, checkpoints or studies rely on."""


def check_task(task: Task) -> None:
    """Raise a `ContractError`, which names the rule and the remedy, if a task breaks one."""
    task = task_from(task)
    _check_storable(SearchSpec.parse({"task": task}))
    with closing(task.problem(Workers(1))) as problem:
        problem.checked([])
        _require(
            getattr(task, "genes", problem.genes) == problem.genes,
            "`genes` must be the length of the problem's bounds",
        )
        _require(task.minimizes == problem.minimizes, "the task and its problem must agree on `minimizes`")
        rng = np.random.default_rng(0)
        genomes = np.vstack([problem.uniform(rng, 9), *problem.box, problem.hint(rng, 8)])
        _require(_are_within(genomes, problem.lower, problem.upper), "`hint` must stay within the bounds")
        if problem.hints.has_gradient:
            _require(np.shape(problem.gradient(genomes)) == genomes.shape, "`gradient` needs a row a genome")

    def scores(rows: Any, threads: int = 1) -> FloatArray:
        found = score(genomes[rows], task, Workers(threads), seed=7, measures=True)
        return np.array([found[name] for name in sorted(found)])

    whole, rows = scores(slice(None)), list(range(len(genomes)))
    for again, rule in (
        (scores(rows, 3), "be the same every time; draw from `seeds` only, and set `noisy`"),
        (scores(rows[::-1])[:, ::-1], "not depend on its place in the batch"),
        (np.hstack([scores([row]) for row in rows]), "not depend on the rest of the batch, to the last bit"),
    ):
        _require(np.array_equal(whole, again, equal_nan=True), f"a genome's fitness and measures must {rule}")
    result = _check_search(SearchSpec.parse({"task": task, "seed": 0, "max_generations": 2}))
    _require(result.best_genome is not None, "some genome must have a finite fitness")
    try:
        json.dumps(task.describe(genomes[0]), default=np.ndarray.tolist)
    except TypeError as error:
        raise ContractError(f"`describe` must return JSON data or arrays ({error})") from None


def check_algorithm(algorithm: Algorithm, tasks: Iterable[Task] | None = None) -> None:
    """Raise a `ContractError`, which names the rule and the remedy, if an algorithm breaks one.

    Args:
        algorithm: A name, a dict with `kind`, or a spec object.
        tasks: Those to try it on. By default the walker, the oscillator, and awkward objectives.
    """
    _check_storable(SearchSpec.parse({"algorithm": algorithm}))
    if tasks is None:
        tasks = ("walker", "oscillator", objective(_bowl, lower=_LOWER, upper=_UPPER))
        _check_awkward_objectives(algorithm)
    for task in tasks:
        settings = {"seed": 3, "max_generations": 25, "record_population": True, "record_lineage": True}
        spec = SearchSpec.parse({"task": task, "algorithm": algorithm, **settings}).accepted()
        result = _check_search(spec)
        _require(search(spec, seed=4).history != result.history, "the seed must matter; draw from `self.rng`")
        with closing(spec.task.problem(Workers(1))) as problem:
            is_noisy = problem.noisy
        size = 0
        for generation in result.history:
            assert generation.parents is not None
            assert generation.fitness is not None
            _require(generation.parents.max(initial=-1) < size, "a parent is a row of the generation before")
            size = generation.population_size
            true = score(generation.population, spec.task, Workers(1))["fitness"]
            agrees = is_noisy or np.array_equal(
                np.where(np.isfinite(true), true, np.inf if spec.task.minimizes else -np.inf),
                generation.fitness,
            )
            _require(agrees, "a `Population` must hold each of its genomes' own fitness")


def _check_storable(spec: SearchSpec) -> None:
    for path in spec.python_only_fields(unless_named=True):
        raise ContractError(f"{path} is a Python object, which no result or row can hold; make it data")
    stored = SearchSpec.from_stored(json.loads(json.dumps(spec.to_stored())))
    _require(stored == spec, "the spec must be the same when read back from JSON; use plain fields")
    try:
        pickle.loads(cloudpickle.dumps(spec))
    except Exception as error:
        raise ContractError(f"the spec's class must be fit to pickle for a worker ({error})") from None


def _check_search(spec: SearchSpec) -> Result:
    before, result = global_generators(), search(spec, threads=1)
    _require(
        before == global_generators(), "draw from the generator or the seeds given, not from global ones"
    )
    _require(search(spec, threads=7) == result, "a seed must fix the result, whatever the threads")
    for asks_first in (False, True):
        rule = "a search must go on from any checkpoint as if unbroken; list all that changes in `saved`"
        _require(_restored_at_every_round(spec, asks_first) == result, rule)
    return result


def _restored_at_every_round(spec: SearchSpec, asks_first: bool) -> Result:
    loop, history = spec.start(Workers(1)), []
    with closing(problem := loop.problem):
        while loop.stop_reason is None:
            if asks_first:
                loop.ask()
            try:
                state = decode(encode(loop.state()))
            except (TypeError, EvowalkError) as error:
                raise ContractError(f"the optimizer's state must be plain data: {error}") from None
            loop = type(loop)(problem, spec.algorithm, spec)
            loop.restore(state)
            genomes = loop.ask()
            if generation := loop.tell(loop.evaluator()(genomes, loop.seeds)):
                history.append(generation)
        return Result.of(spec, loop.summary(), history)


def _check_awkward_objectives(algorithm: Algorithm) -> None:
    asked: list[FloatArray] = []

    def run(function: Any, noisy: bool = False, **settings: Any) -> Result:
        def recorded(genomes: FloatArray) -> Any:
            asked.append(genomes)
            return function(genomes)

        asked.clear()
        task = objective(recorded, lower=_LOWER, upper=_UPPER, noisy=noisy)
        try:
            result = search(
                SearchSpec.parse({"task": task, "algorithm": algorithm, "seed": 2, **settings}).accepted()
            )
        except InputError as error:
            raise ContractError(
                f"it refuses a plain objective ({error}); give the `tasks` it suits"
            ) from None
        _require(_are_within(np.concatenate(asked), _LOWER, _UPPER), "`ask` must stay within the bounds")
        _require(
            result.evaluations == sum(map(len, asked)), "fitness must come through `ask` and `tell` only"
        )
        return result

    def with_gaps(genomes: FloatArray) -> FloatArray:
        fitness = _bowl(genomes) * (np.nan if len(asked) in (1, 5) else 1)
        fitness[2::3], fitness[1::5] = np.nan, np.inf
        return fitness

    run(lambda genomes: ((genomes - _LOWER) / (_UPPER - _LOWER)).sum(axis=1), max_evaluations=1234)
    run(lambda genomes: np.full(len(genomes), np.nan), max_generations=5)
    run(lambda genomes: np.zeros(len(genomes)), max_generations=12)
    run(_bowl, noisy=True, max_evaluations=500)
    _require(np.isfinite(run(with_gaps, max_generations=12).best_fitness), "it must go on after a failure")
    first = run(_bowl, max_generations=0, initial_genomes=[_CENTRE])
    _require(first.best_fitness == 0, "generation 0 must hold the initial_genomes; use `self.with_starts`")


def _bowl(genomes: FloatArray) -> FloatArray:
    return -(((genomes - _CENTRE) / (_UPPER - _LOWER)) ** 2).sum(axis=1)


def _are_within(genomes: FloatArray, lower: FloatArray, upper: FloatArray) -> bool:
    return bool(((genomes >= lower) & (genomes <= upper)).all())


def _require(holds: Any, rule: str) -> None:
    if not holds:
        raise ContractError(rule)
