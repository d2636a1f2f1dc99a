"""The search loop that every interface drives: `BaseLoop`, within only the layers that it needs.

From the outside in, those are `Samples`, `PartialBatch`, `Minimizing`, `StagedLoop` and `NoisyLoop`.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from ..core.arrays import (
    ENVIRONMENT_STEPS,
    OBSERVATION_SUMS,
    FloatArray,
    IntArray,
    as_scores,
    without_search_data,
)
from ..core.episodes import EpisodicProblem
from ..core.errors import CancelledError, InputError, Interrupt
from ..core.generation import Generation, StopReason, Summary
from ..core.pieces import PiecewiseProblem, Scores
from ..core.problem import Problem
from .base import AlgorithmSpec, Context, Progress
from .base_loop import BaseLoop
from .checks import check_size
from .measures import add_measures
from .minimizing import Minimizing, negated, negated_problem, negated_settings
from .partial_batch import PartialBatch
from .reevaluation import new_loop
from .running_statistics import WithStatistics
from .samples import Samples
from .settings import LoopSettings
from .stages import StagedLoop, stages_of
from .stopping import StopRule

STATE_VERSION = 3


class Loop:
    """Runs an algorithm on a problem: by `ask` and `tell`, or a generation at a time by `step`.

    What it is told and what it reports have the task's sign. Its `progress` always maximises.

    Attributes:
        problem: What the caller closes. With stages, it holds them all.
        stage: The stage of the genomes last asked for, counted from 0, and `scorer` is its problem.
        samples: If it is set, it is shown every evaluation.
    """

    def __init__(self, problem: Problem, algorithm: AlgorithmSpec, settings: LoopSettings) -> None:
        self.problem, self.settings = problem, settings
        self.samples: Samples | None = None
        self._partial: PartialBatch | None = None
        starts, problems = problem.checked(settings.initial_genomes, "initial_genomes"), stages_of(problem)
        check_size(problem, algorithm)
        if problem.minimizes:
            problems, settings = [negated_problem(each) for each in problems], negated_settings(settings)
        rule, rng = StopRule(settings, problems[-1], algorithm), np.random.default_rng(settings.seed)
        context = Context(problems[0], rng, Progress(), starts, settings.target_fitness)
        self._stages = StagedLoop(problems, algorithm, context, rule) if settings.stages else None
        self._enter(0, self._stages.loop if self._stages else new_loop(algorithm, context, rule))
        inner = self._stages or self._loop
        self._layers = Minimizing(inner) if problem.minimizes else inner
        rule.set_clock(0.0)  # Compiling an optimizer does not count towards `max_seconds`.

    @property
    def stop_reason(self) -> StopReason | None:
        """`None` until the search has ended."""
        return self._loop.stop_reason

    @property
    def seeds(self) -> IntArray | None:
        """On a noisy problem, the seed for each genome last asked for."""
        return self._loop.seeds

    @property
    def progress(self) -> Progress:
        """The counters and the best of this stage."""
        return self._loop.progress

    @property
    def target(self) -> float | None:
        """The fitness at which `progress` has reached the user's target, if there is one."""
        return self._loop.rule.settings.target_fitness

    @property
    def evaluations(self) -> int:
        """The evaluations so far, with those of a batch under way."""
        return self.progress.evaluations + (int(self._partial.done.sum()) if self._partial else 0)

    def signed(self, value: Any) -> Any:
        """Turn a task's value into a fitness to maximise, or back."""
        return negated(value) if self.problem.minimizes else value

    def ask(self) -> FloatArray:
        """Return the `(n, genes)` genomes to evaluate next: the same ones until they are told."""
        genomes = self._layers.ask()
        if self._stages and self._stages.loop is not self._loop:
            self._enter(self._stages.stage, self._stages.loop)
        return genomes if self._is_trusted else genomes.copy()

    def evaluator(self) -> Callable[[FloatArray, IntArray | None], Any]:
        """Return the method of `scorer` for the genomes last asked for. Its `evaluate` would always do."""
        if self._loop.stops_early() and isinstance(self.scorer, EpisodicProblem):
            return partial(self.scorer.evaluate_early, horizon=self._loop.optimizer.horizon)
        return self.scorer.evaluate

    def tell(self, answer: Any) -> Generation | None:
        """Take what `Problem.evaluate` gives for the batch. Return the generation, if that completes one."""
        genomes = self.ask() if self._loop.batch is None else self._loop.batch
        return self.tell_checked(as_scores(answer, len(genomes)))

    def tell_checked(self, scores: Scores) -> Generation | None:
        """Do as `tell`, with what `as_scores` gave for the batch. The loop keeps the dict and its arrays."""
        if self.settings.max_environment_steps and ENVIRONMENT_STEPS not in scores:
            remedy = f"tell a dict of 'fitness' and '{ENVIRONMENT_STEPS}', or limit evaluations instead"
            raise InputError("max_environment_steps", f"no steps came with the fitness; {remedy}")
        loop, fitness, self._partial = self._loop, scores.pop("fitness"), None
        observed = scores.pop(OBSERVATION_SUMS, None)
        # A best that stands still for long episodes would swamp what the search itself sees.
        if observed is not None and isinstance(loop.optimizer, WithStatistics) and not loop.is_reevaluating():
            loop.optimizer.note(observed)
        if self.samples and loop.batch is not None and not loop.stops_early():
            self.samples.note(self.stage, loop.batch, loop.seeds, fitness, without_search_data(scores))
        return self._layers.tell(fitness, scores)

    def step(self, keep: Callable[[bool], None] = lambda is_last: None) -> Generation:
        """Evaluate on the problem itself until a generation is complete.

        Args:
            keep: Is called at moments when `state` is valid: often while a batch is evaluated in pieces, and
                with `True` when an evaluation has raised.
        """
        while True:
            genomes = self.ask()
            try:
                if self._is_piecewise:
                    self._partial = self._partial or PartialBatch(np.zeros(len(genomes), bool), {})
                    answer = self._partial.evaluate(self.scorer, genomes, self._loop.seeds, keep)
                else:
                    answer = self.evaluator()(genomes, self._loop.seeds)
            except BaseException as error:
                if self._is_piecewise or not isinstance(error, CancelledError | Interrupt):
                    keep(True)
                raise
            if type(answer) is np.ndarray and self._is_trusted and not self.samples:
                generation = self._layers.tell(answer, {})
            else:
                generation = self.tell_checked(answer) if self._is_piecewise else self.tell(answer)
            if generation:
                return generation

    def summary(self, cut_short: StopReason = StopReason.CANCELLED, *, measured: bool = True) -> Summary:
        """Sum up the search. If it has not ended, give `cut_short` as the reason and take no measures."""
        progress = self._partial.progress(self._loop, self.signed) if self._partial else self.progress
        summary = self._layers.summary(progress, cut_short)
        if measured and self.stop_reason:
            add_measures(self.scorer, [summary])
        return summary

    def state(self) -> dict[str, Any]:
        """Return the whole state as plain data (see `Optimizer.saved`), good until the next call.

        It is valid between any two calls that returned, but not after one that raised.
        """
        answers = self._partial and [self._partial.done, self._partial.scores]
        return {"version": STATE_VERSION, "answers": answers, "stages": None} | self._layers.state()

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a loop with the same spec, or with higher limits."""
        if state["version"] > STATE_VERSION:
            raise InputError("checkpoint", f"format {state['version']} is from a newer evowalk; upgrade")
        state = deepcopy(state)
        self._layers.restore(state)
        if self._stages:
            self._enter(self._stages.stage, self._stages.loop)
        self._partial = state["answers"] and PartialBatch(*state["answers"])
        if self._partial and self._loop.batch is not None:
            self._partial.grow(len(self._loop.batch))

    def _enter(self, stage: int, loop: BaseLoop) -> None:
        self.stage, self._loop, self.scorer = stage, loop, stages_of(self.problem)[stage]
        self._is_trusted, self._is_piecewise = (
            self.scorer.is_trusted,
            isinstance(self.scorer, PiecewiseProblem),
        )
