"""Calls the user's objective: on a batch or on one genome, here or on workers."""

import inspect
import math
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import closing
from reprlib import repr as short_repr
from time import perf_counter
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray, as_scores
from ..core.errors import InputError, TaskError
from ..core.execution.executor import MAX_CRASHES, Executor
from ..core.execution.payload import CodeError, Payload, Raised
from ..core.execution.processes import CrashError
from ..core.execution.threads import Pause
from ..core.execution.workers import PIECE_SECONDS, SHARE_SECONDS, Workers
from ..core.functions import layers_of
from ..core.pieces import Pieces, PiecewiseProblem, Scores, fill_in
from ..core.problem import Problem

_FIELD = "task.function"


def problem_of(spec: Any, workers: Workers) -> Problem:
    """Return the problem of an `ObjectiveSpec`."""
    if spec.function is not None and workers.new_executor:
        return _ParallelObjective(spec, workers)
    return _Objective(spec, workers) if spec.vectorized else _SerialObjective(spec, workers)


class _Function:
    """The user's function, with its answers checked. It is all that a worker is sent."""

    def __init__(self, spec: Any) -> None:
        self._function, self.takes_one = spec.function, not spec.vectorized
        self._seed_name = _seed_parameter(spec.function, "seed" if self.takes_one else "seeds", spec.noisy)
        self._takes_batches = False

    def __call__(self, pause: Pause, genomes: FloatArray, seeds: IntArray | None) -> tuple[Any, float, Any]:
        """Return the scores of the first genomes, their seconds, and any error that the next one raised."""
        started, answers = perf_counter(), []
        scores = error = None
        try:
            if not self.takes_one:
                scores = self.of_batch(genomes, seeds)
            # Copies, so that a function which works in place or keeps its argument cannot change the search.
            for row, genome in enumerate(genomes.copy() if self.takes_one else ()):
                answer = self._call(genome, None if seeds is None else int(seeds[row]))
                answers.append(answer if isinstance(answer, float) else _checked(answer))
                if perf_counter() - started > PIECE_SECONDS:
                    break
        except BaseException as raised:
            error = Raised(raised)
        return _stacked(answers) if answers else scores, perf_counter() - started, error

    def of_batch(self, genomes: FloatArray, seeds: IntArray | None) -> Scores:
        count, genes = genomes.shape
        if count == genes > 1 and not self._takes_batches:
            # A function of one genome would answer a square batch in the right shape, with the wrong numbers.
            scores: Scores = {}
            for rows in np.split(np.arange(count), [-1]):
                fill_in(scores, count, rows, self.of_batch(genomes[rows], _part(seeds, rows)))
            return scores
        answer = self._call(genomes.copy(), _part(seeds, slice(None)))
        try:
            scores = as_scores(answer, count, _FIELD)
        except InputError as error:
            remedy = "; it gets a batch, so for a function of one genome add vectorized=False"
            raise TaskError(f"{error}{remedy if 'shape' in error.reason else ''}") from None
        self._takes_batches = True
        return scores

    def _call(self, genes: FloatArray, seeds: Any) -> Any:
        if self._function is None:
            raise InputError(_FIELD, "this objective has none; give one, or use ask and tell")
        return self._function(genes, **{self._seed_name: seeds}) if self._seed_name else self._function(genes)


class _Objective(Problem):
    """Gives the function each batch whole."""

    is_trusted = True
    evaluation_budget = 20_000

    def __init__(self, spec: Any, workers: Workers) -> None:
        self.lower, self.upper = spec.bounds()
        self.noisy, self.minimizes = spec.noisy, spec.minimize
        self.breakthrough_fitness = spec.breakthrough_fitness
        self._function, self._workers = _Function(spec), workers
        if spec.start:
            self.centre = np.clip(spec.start, self.lower, self.upper)
        elif spec.sigma:
            self.centre = (self.lower + self.upper) / 2
        width = self.upper - self.lower
        if spec.sigma:
            self.sigma = np.where(width > 0, spec.sigma, 1.0)
        elif not self.is_bounded:
            self.sigma = np.where(
                np.isfinite(width) & (width > 0), width / 4, np.maximum(np.abs(spec.start), 1) / 2
            )

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> Any:
        self._workers.pause()
        scores = self._function.of_batch(genomes, seeds)
        return scores if len(scores) > 1 else scores["fitness"]  # An array is not checked again.


class _SerialObjective(PiecewiseProblem, _Objective):
    """Gives the function one genome after another."""

    is_trusted = True
    seconds_each = math.inf

    def pieces(self, genomes: FloatArray, seeds: IntArray | None, rows: IntArray) -> Pieces:
        while len(rows):
            self._workers.pause()
            scores, seconds, raised = self._function(self._workers.pause, genomes[rows], _part(seeds, rows))
            if scores:
                done, rows = rows[: len(scores["fitness"])], rows[len(scores["fitness"]) :]
                self.seconds_each = seconds / len(done)
                yield done, scores
            if raised:
                raise raised.error


class _ParallelObjective(_SerialObjective):
    """Calls the function on an executor's workers."""

    is_trusted = True

    def __init__(self, spec: Any, workers: Workers) -> None:
        super().__init__(spec, workers)
        assert workers.new_executor
        self._executor: Executor = workers.new_executor()
        self._payload, self.takes_one = Payload(self._function, is_noisy=spec.noisy), not spec.vectorized

    def pieces(self, genomes: FloatArray, seeds: IntArray | None, rows: IntArray) -> Pieces:
        is_quick = not self.takes_one and self.seconds_each * len(rows) < SHARE_SECONDS
        if is_quick and self._executor.is_in_this_process:
            yield from super().pieces(genomes, seeds, rows)
            return
        queue = _RowQueue(self, genomes, seeds, rows)
        with closing(self._executor.run(self._payload, queue, self._workers.pause)) as pieces:
            for piece in pieces:
                yield piece
                if queue.error and not piece:  # Calls that have ended meanwhile are kept first.
                    break
        if queue.error:
            raise queue.error

    def close(self) -> None:
        self._executor.close()


class _RowQueue:
    """The rows of a batch, as a `WorkQueue`. A worker gets one if they are slow, and else more."""

    def __init__(
        self, problem: _ParallelObjective, genomes: FloatArray, seeds: IntArray | None, rows: IntArray
    ) -> None:
        self._problem, self._genomes, self._seeds, self._count = problem, genomes, seeds, len(rows)
        self.waiting = deque(rows.tolist())
        self.error: BaseException | None = None

    def take(self, workers: int) -> list[int]:
        size = min(-(-self._count // workers), len(self.waiting))
        if self._problem.takes_one:
            size = max(1, int(min(size, PIECE_SECONDS / 2 / (self._problem.seconds_each + 1e-9))))
        return [self.waiting.popleft() for _ in range(size)]

    def arguments(self, batch: list[int]) -> tuple[Any, ...]:
        return self._genomes[batch], _part(self._seeds, batch)

    def settle(self, batch: list[int], call: Future[Any]) -> tuple[IntArray, Scores] | None:
        try:
            scores, seconds, raised = call.result()
        except CodeError as error:
            remedy = "open files, locks and connections inside it, or use threads"
            raise InputError(
                "workers", f"your function cannot be sent to a process: {error}; {remedy}"
            ) from None
        except CrashError as crash:
            where = short_repr(self._genomes[batch[0]].tolist())
            reason = f"{MAX_CRASHES} times it {crash}, at {where}; mend it, or give it more memory"
            scores, seconds, raised = None, 0.0, Raised(TaskError(f"{_FIELD}: {reason}"))
        count = len(scores["fitness"]) if scores else 0
        self._problem.seconds_each = seconds / count if count else math.inf
        self.waiting.extendleft(reversed(batch[count:]))
        if raised or self.error:
            self.error = self.error or raised.error
            self.waiting.clear()
        return (np.array(batch[:count]), scores) if scores else None


def _part(seeds: IntArray | None, rows: Any) -> IntArray | None:
    return None if seeds is None else seeds[rows].copy()


def _checked(answer: Any) -> dict[str, float]:
    """Return the scores in the answer for one genome. As in SciPy, a number may come in an array."""
    named = answer if isinstance(answer, Mapping) else {"fitness": answer}
    try:
        scores = as_scores({name: _as_batch(value) for name, value in named.items()}, 1, _FIELD)
    except (InputError, ValueError) as error:
        reason = error.reason if named is answer and isinstance(error, InputError) else ""
        raise TaskError(f"{_FIELD}: {reason or f'return one number, not {short_repr(answer)}'}") from None
    return {name: values[0] for name, values in scores.items()}


def _as_batch(value: Any) -> Any:
    return np.ravel(value) if hasattr(value, "__array__") or isinstance(value, list | tuple) else [value]


def _stacked(answers: list[Any]) -> Scores:
    if all(isinstance(answer, float) for answer in answers):
        return {"fitness": np.array(answers)}
    rows = [answer if isinstance(answer, dict) else {"fitness": answer} for answer in answers]
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in set().union(*rows)}


def _seed_parameter(function: Any, name: str, noisy: bool) -> str | None:
    """Return `name` if the function is to be given the noise's seeds under that name."""
    *wrappers, inner = layers_of(function)
    try:
        parameters = list(inspect.signature(inner).parameters.values())
    except (TypeError, ValueError):
        return None
    taken = 1 + sum(len(wrapper.args) for wrapper in wrappers)
    given = {keyword for wrapper in wrappers for keyword in getattr(wrapper, "keywords", ())}
    free = [each for each in parameters[taken:] if each.kind is each.POSITIONAL_OR_KEYWORD]
    free += [each for each in parameters if each.kind is each.KEYWORD_ONLY]
    is_required = {each.name: each.default is each.empty for each in free if each.name not in given}
    if not noisy:
        if is_required.get(name):
            raise InputError("task.noisy", f"only a noisy function is given its `{name}`; set noisy=True")
        return None
    if name in is_required:
        return name
    for other in filter(is_required.get, is_required):
        raise InputError(
            _FIELD, f"nothing is given for its `{other}`; if that takes the {name}, call it `{name}`"
        )
    return None
