"""The layer for stages: a search runs on cheaper versions of its task first, and hands its population on."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.generation import Generation, StopReason, Summary
from ..core.pieces import Scores
from ..core.problem import Problem
from .base import AlgorithmSpec, Context, Population, Progress
from .checks import checked_ask
from .reevaluation import new_loop, reevaluations
from .settings import StageEnd
from .stopping import StopRule


class StagedLoop:
    """Runs a loop for each stage, each on the last population of the one before.

    Only the last stage can end the search or give it a best fitness, so when a limit draws near, the
    stages between are skipped.

    Attributes:
        stage: The stage under way, counted from 0, and `loop` is its loop.
    """

    def __init__(
        self, problems: Sequence[Problem], algorithm: AlgorithmSpec, context: Context, rule: StopRule
    ) -> None:
        self._problems, self._algorithm, self._context, self._rule = problems, algorithm, context, rule
        self._ends = [StageEnd.of(stage) for stage in rule.settings.stages]
        # The genomes and fitness of an early stage's last generation, and the rows that the starts had in it.
        self._latest: list[FloatArray] = []
        self._origins = np.empty(0, np.int64)
        # Backwards to the first, so that a stage that the algorithm does not suit is refused now.
        for stage in reversed(range(len(problems))):
            self._context = context._replace(rng=deepcopy(context.rng))
            self._enter(stage, Progress(), context.starts)

    def ask(self) -> FloatArray:
        """See `BaseLoop.ask`."""
        if self.loop.batch is None and self._is_early and (stage := self._stage_due()) > self.stage:
            self._move_to(stage)
        if self.loop.batch is None and self._is_early:
            genomes = checked_ask(self.loop.optimizer)
            # After this batch, enough must be left to score the population on the task itself.
            needed = len(genomes) + len(self._latest[0] if self._latest else genomes)
            if needed <= self.loop.budget - self.loop.progress.evaluations:
                return self.loop.start_batch(genomes)
            self._move_to(len(self._ends))
        return self.loop.ask()

    def tell(self, fitness: FloatArray, measures: Scores) -> Generation | None:
        """See `BaseLoop.tell`."""
        if (generation := self.loop.tell(fitness, measures)) is not None:
            self._note_stage(generation, self.loop.population)
        return generation

    def summary(self, progress: Progress, cut_short: StopReason) -> Summary:
        """See `BaseLoop.summary`."""
        summary = self.loop.summary(progress, cut_short)
        if self._is_early:
            summary.best_fitness, summary.breakthrough_generation, summary.measures = -math.inf, None, {}
        if summary.best_genome is None and progress.earlier_generations and not self.loop.stop_reason:
            summary.best_genome = self._starts[0].copy()
        return summary

    def state(self) -> dict[str, Any]:
        """See `BaseLoop.state`."""
        return self.loop.state() | {"stages": [self.stage, self._starts, self._latest, self._origins]}

    def restore(self, state: dict[str, Any]) -> None:
        """See `BaseLoop.restore`."""
        stage, starts, self._latest, self._origins = state["stages"]
        self._enter(stage, Progress(earlier_generations=state["progress"]["earlier_generations"]), starts)
        self.loop.restore(state)

    def _enter(self, stage: int, progress: Progress, starts: FloatArray) -> None:
        self.stage, self._starts, self._is_early = stage, starts, stage < len(self._ends)
        self._rule.applies = not self._is_early
        context = self._context._replace(problem=self._problems[stage], progress=progress, starts=starts)
        self.loop = new_loop(self._algorithm, context, self._rule)
        if self._is_early and self._problems[-1].noisy:
            self.loop.hold_back(2 * reevaluations(self._rule))

    def _stage_due(self) -> int:
        progress = self.loop.progress
        if progress.index == self._rule.settings.max_generations or self._rule.is_out_of_time():
            return len(self._ends)
        # A best that was found in a generation still under way waits for that to end.
        is_reported = progress.generation > max(progress.best_generation, 0)
        is_reached = is_reported and self._ends[self.stage].is_reached(
            progress.best_fitness, progress.index - 1
        )
        return self.stage + bool(is_reached or self.loop.optimizer.stop_reason)

    def _move_to(self, stage: int) -> None:
        progress, starts = self.loop.progress, self._starts
        if progress.generation:
            genomes, fitness = self._latest
            starts, self._origins = _handed_on(genomes, fitness, progress.best_genome)
        work = progress.evaluations, progress.gradient_steps, progress.non_finite
        carried = Progress(0, *work, earlier_generations=progress.index)
        carried.environment_steps = progress.environment_steps
        self._enter(stage, carried, starts)

    def _note_stage(self, generation: Generation, population: Population) -> None:
        generation.details = generation.details | {"stage": self.stage + 1}
        if generation.parents is not None and generation.index == self.loop.progress.earlier_generations:
            # Whichever of the starts the algorithm kept in their places descend from their earlier selves.
            count = min(len(self._origins), len(population.genomes))
            is_kept = (population.genomes[:count] == self._starts[:count]).all(axis=1)
            generation.parents[:count] = np.where(is_kept, self._origins[:count], -1)
        if self._is_early:
            self._latest = [population.genomes.copy(), population.fitness.copy()]
            if generation.best_fitness > -math.inf:
                generation.details["stage_best"] = generation.best_fitness
            generation.best_fitness, generation.phase = -math.inf, 1


class Stages(Problem):
    """The problems of a search's stages, held as one. It scores as the last does."""

    is_trusted = True

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems, last = problems, problems[-1]
        for place, problem in enumerate(problems):
            last.check_same_genes(problem, f"stages.{place}")
        self.lower, self.upper, self.minimizes = last.lower, last.upper, last.minimizes
        self.centre, self.sigma = last.centre, last.sigma

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> Any:
        return self.problems[-1].evaluate(genomes, seeds)

    def close(self) -> None:
        with ExitStack() as opened:
            for problem in self.problems:
                opened.callback(problem.close)


def joined(problems: Sequence[Problem]) -> Problem:
    """Return the one problem that stands for those of a search's stages."""
    return Stages(problems) if len(problems) > 1 else problems[0]


def stages_of(problem: Problem) -> Sequence[Problem]:
    """The inverse of `joined`."""
    return problem.problems if type(problem) is Stages else [problem]


def _handed_on(
    genomes: FloatArray, fitness: FloatArray, best: FloatArray | None
) -> tuple[FloatArray, IntArray]:
    """Return a stage's last population, best first, and the row that each genome had in it.

    If the stage's `best` has been lost, it takes the place of the worst, and its row is -1.
    """
    rows = (-fitness).argsort(kind="stable")
    if best is None or (genomes == best).all(axis=1).any():
        return genomes[rows], rows
    return np.vstack([best, genomes[rows[:-1]]]), np.append(-1, rows[:-1])
