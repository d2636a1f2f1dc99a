"""The one search loop: stopping, the best so far, breakthrough, counters, stages, noise and failures."""

import math
import time
from collections.abc import Callable
from contextlib import closing
from copy import copy, deepcopy
from dataclasses import fields
from typing import Any

import numpy as np

from ..core.arrays import SEEN, BoolArray, FloatArray, IntArray, as_scores
from ..core.errors import CancelledError, InputError
from ..core.generation import Generation, StopReason, Summary
from ..core.lazy import deferred
from ..core.pieces import PiecewiseProblem, Scores, fill_in
from ..core.problem import Problem
from ..core.registry import is_ours
from .base import AlgorithmSpec, Context, Ledger, Population
from .checks import check_size, checked_batch, checked_population
from .measures import add_measures, means_of
from .running_statistics import WithStatistics
from .samples import Samples
from .settings import LoopSettings
from .settling import Settling
from .stages import StageEnd, handed_on, stages_of

kernels = deferred("evowalk.optimizers.kernels")

STATE_VERSION = 2
# Fresh evaluations behind each score that a noisy search reports.
RETRIALS = 10
# Those behind a policy's claim to have reached its target.
CONFIRMATIONS = 100
# A task is solved with this many of an evaluation's standard deviations to spare: three standard errors.
SOLVED_MARGIN = 3 / math.sqrt(CONFIRMATIONS)


class Loop:
    """Runs an algorithm on a problem, one round of `ask` and `tell` at a time.

    On a noisy problem, a generation's best becomes the search's best only if it also wins on fresh seeds,
    and the winner is scored on fresh seeds once more at the end. Those retrials are rounds like any other.

    Each stage starts the algorithm anew on the population of the one before. Only the last stage can end the
    search or give it a best fitness, so the loop skips to that one when a limit draws near.

    Optimizers and `progress` always maximise. What the loop is told and what it reports have the task's sign.

    Attributes:
        target: The fitness at which `progress` has reached the target, if there is one.
        problem: What the caller closes. With stages, it holds them all.
        stage: The stage of the genomes last asked for, counted from 0, and `scorer` is its problem.
        stop_reason: `None` until the search has ended.
        seeds: On a noisy problem, the seed for each genome last asked for.
        samples: If it is set, it is shown every evaluation.
    """

    def __init__(self, problem: Problem, algorithm: AlgorithmSpec, settings: LoopSettings) -> None:
        self.problem = problem
        self.settings = settings
        self.stop_reason: StopReason | None = None
        self.seeds: IntArray | None = None
        self.samples: Samples | None = None
        self._algorithm, self._problems = algorithm, stages_of(problem)
        self._minimizes = problem.minimizes
        self.target = None if settings.target_fitness is None else self.signed(settings.target_fitness)
        self._ends = [StageEnd.of(stage) for stage in settings.stages]
        starts = problem.checked(settings.initial_genomes, "initial_genomes")
        check_size(problem, algorithm)
        self._is_fixed = np.array_equal(problem.lower, problem.upper)
        has_limit = not (settings.max_generations is settings.max_evaluations is settings.max_seconds is None)
        self._default_budget = None if has_limit else algorithm.default_evaluations(self._problems[-1])
        self._whole_budget: float = settings.max_evaluations or self._default_budget or math.inf
        has_rule = has_limit or settings.target_fitness is not None
        solved = self._problems[-1].solved_fitness
        self._solved_fitness = None if has_rule or solved is None else self.signed(solved)
        # Backwards to the first, so that a stage that the algorithm does not suit is refused now.
        for stage in reversed(range(len(self._problems))):
            self._rng = np.random.default_rng(settings.seed)
            self._enter(stage, Ledger(), starts)
        # The genomes and fitness of an early stage's last generation, and the rows that the starts had in it.
        self._latest: list[FloatArray] = []
        self._origins = np.empty(0, np.int64)
        self._started = time.perf_counter()

        self._batch: FloatArray | None = None
        self._batch_is_cut = False
        # All of a batch that was cut, so that a checkpoint can go on under a larger budget.
        self._uncut: FloatArray | None = None
        # While a batch is evaluated in pieces: the rows that are done, and their scores.
        self._answered: BoolArray | None = None
        self._answers: Scores = {}
        # While a retrial is under way: the generation that waits for it, and whether it scores the winner.
        self._waiting: Population | None = None
        self._closing = self._is_duel = False
        # The standard deviation of the evaluations behind the best fitness.
        self._deviation = 0.0
        self._settling = Settling()

    @property
    def evaluations(self) -> int:
        """The evaluations so far, with those of a batch under way."""
        return self.progress.evaluations + (0 if self._answered is None else int(self._answered.sum()))

    def signed(self, value: Any) -> Any:
        """Turn a task's value into a fitness to maximise, or back."""
        return 0.0 - value if self._minimizes else value

    def ask(self) -> FloatArray:
        """Return the `(n, genes)` genomes to evaluate next: the same ones until they are told."""
        if self._batch is None:
            if self._is_early and (stage := self._stage_due()) > self.stage:
                self._move_to(stage)
            batch = (
                checked_batch(self._optimizer, self.scorer) if self._checks_batches else self._optimizer.ask()
            )
            room = self._budget - self.progress.evaluations
            if self._is_early and len(batch) + len(self._latest[0] if self._latest else batch) > room:
                # After this batch, too little would be left to score the population on the task itself.
                self._move_to(len(self._ends))
                return self.ask()
            self._batch_is_cut = len(batch) > room
            self._batch = batch[: int(room)] if self._batch_is_cut else batch
            self._uncut = batch if self._batch_is_cut and not self.scorer.noisy else None
            # One seed for each repeat of the batch, so that its rows are ranked on the same episodes.
            self.seeds = None
            if self.scorer.noisy:
                repeats = self._optimizer.repeats
                self.seeds = self._draw_seeds(repeats).repeat(len(batch) // repeats)[: len(self._batch)]
        return self._batch.copy() if self._copies_batches else self._batch

    def tell(self, answer: Any) -> Generation | None:
        """Take what `Problem.evaluate` gives for the batch. Return the generation, if that completes one."""
        genomes = self.ask() if self._batch is None else self._batch
        return self.tell_checked(as_scores(answer, len(genomes)))

    def tell_checked(self, scores: dict[str, FloatArray]) -> Generation | None:
        """Do as `tell`, with what `as_scores` gave for the batch. The loop keeps the dict and its arrays."""
        if (seen := scores.pop(SEEN, None)) is not None and isinstance(self._optimizer, WithStatistics):
            self._optimizer.note(seen)
        assert self._batch is not None
        return self._take(self._batch, scores.pop("fitness"), scores)

    def _take(
        self, genomes: FloatArray, fitness: FloatArray, measures: dict[str, FloatArray]
    ) -> Generation | None:
        self._batch = self._answered = None
        if self.samples:
            self.samples.note(self.stage, genomes, self.seeds, fitness)
        if self._minimizes:
            fitness = -fitness
        top, non_finite = kernels.screen(fitness)
        self.progress.evaluations += len(fitness)
        self.progress.non_finite += non_finite
        if self._waiting is not None:
            return self._finish_retrial(self._waiting, genomes, fitness, measures)
        optimizer = self._optimizer
        if not self._retrials and (row := optimizer.challenger(fitness, top)) is not None:
            self._crown(
                genomes[row],
                fitness[row],
                optimizer.describe(row),
                means_of(measures, [row]) if measures else {},
            )
        population = None if self._batch_is_cut else optimizer.tell(genomes, fitness)
        if self._checks_batches and population is not None:
            population = checked_population(population)
        if population is None:
            if self.progress.evaluations < self._budget:
                return None
            population = Population(genomes, fitness)
        if self._retrials and (contender := optimizer.contender(population, bool(self._reason_to_stop()))):
            genome, duels = contender
            best = self.progress.best_genome
            # Room is left for the winner's last retrial.
            duels = int(min(duels, (self._budget + self._retrials - self.progress.evaluations) / 2))
            if duels and best is not None:
                self._start_retrial(population, [genome, best], duels)
            else:
                self._start_retrial(population, [genome], self._retrials)
            return None
        return self._close(population)

    def step(self, keep: Callable[[bool], None] = lambda is_last: None) -> Generation:
        """Evaluate on the problem itself until a generation is complete.

        Args:
            keep: Is called at moments when `state` is valid: often while a batch is evaluated in pieces, and
                with `True` when an evaluation has raised.
        """
        while True:
            genomes = self.ask()
            if self._is_piecewise:
                if generation := self.tell_checked(self._evaluate_in_pieces(self.scorer, genomes, keep)):
                    return generation
                continue
            try:
                answer = self.scorer.evaluate(genomes, self.seeds)
            except BaseException as error:
                if not isinstance(error, CancelledError):
                    keep(True)
                raise
            is_plain = type(answer) is np.ndarray and not self._copies_batches  # Ours need no checking.
            if generation := self._take(genomes, answer, {}) if is_plain else self.tell(answer):
                return generation

    def _evaluate_in_pieces(self, problem: Any, genomes: FloatArray, keep: Callable[[bool], None]) -> Scores:
        if self._answered is None:
            self._answers, self._answered = {}, np.zeros(len(genomes), bool)
        try:
            with closing(problem.pieces(genomes, self.seeds, (~self._answered).nonzero()[0])) as pieces:
                for piece in pieces:
                    if piece:
                        fill_in(self._answers, len(genomes), *piece)
                        self._answered[piece[0]] = True
                    keep(False)
        except BaseException:
            keep(True)
            raise
        return self._answers

    def _unfinished_batch(self) -> dict[str, Any]:
        """Return what the evaluations of a batch under way change in a summary."""
        if self._batch is None or self._answered is None or not self._answered.any():
            return {}
        progress, rows, measures = self.progress, self._answered.nonzero()[0], dict(self._answers)
        fitness = self.signed(measures.pop("fitness")[rows])
        top, non_finite = kernels.screen(fitness)
        changes: dict[str, Any] = {
            "evaluations": self.evaluations,
            "non_finite": progress.non_finite + non_finite,
        }
        if fitness[top] > progress.best_fitness and not (self._retrials and progress.best_genome is not None):
            changes |= {"best_fitness": float(fitness[top]), "best_genome": self._batch[rows[top]].copy()}
            changes |= {"best_details": {}, "measures": means_of(measures, [rows[top]])}
        return changes

    def summary(self, cut_short: StopReason = StopReason.CANCELLED, *, measured: bool = True) -> Summary:
        """Sum up the search. If it has not ended, give `cut_short` as the reason and take no measures."""
        progress = self.progress
        kept: dict[str, Any] = vars(progress) | {
            "generations": max(self._index - 1, 0),
            "evaluation_budget": self._default_budget,
            **self._unfinished_batch(),
        }
        if progress.breakthrough_generation is not None:
            kept["breakthrough_generation"] += progress.earlier_generations
        if self._is_early:
            kept |= {"best_fitness": -math.inf, "breakthrough_generation": None, "measures": {}}
        if progress.best_genome is None and self._optimizer.inherits and not self.stop_reason:
            kept["best_genome"] = self._starts[0].copy()
        kept["best_fitness"] = self.signed(kept["best_fitness"])
        summary = Summary(
            stop_reason=self.stop_reason or cut_short,
            **{each.name: kept[each.name] for each in fields(Summary) if each.name in kept},
        )
        if measured and self.stop_reason:
            add_measures(self.scorer, [summary])
        return summary

    def state(self) -> dict[str, Any]:
        """Return the whole state as plain data (see `Optimizer.saved`), good until the next call.

        It is valid between any two calls that returned, but not after one that raised.
        """
        return {
            "version": STATE_VERSION,
            "rng": self._rng.bit_generator.state,
            "progress": dict(vars(self.progress)),
            "optimizer": self._optimizer.state(),
            "optimizer_stop": self._optimizer.stop_reason,
            "stop_reason": self.stop_reason,
            "seconds": time.perf_counter() - self._started,
            "batch": self._batch,
            "batch_is_cut": self._batch_is_cut,
            "uncut": self._uncut,
            "seeds": self.seeds,
            "answers": None if self._answered is None else [self._answered, self._answers],
            "waiting": self._waiting and self._waiting._asdict(),
            "closing": self._closing,
            "is_duel": self._is_duel,
            "deviation": self._deviation,
            "settling": dict(vars(self._settling)),
            "stages": self._ends and [self.stage, self._starts, self._latest, self._origins],
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a loop with the same spec."""
        if state["version"] > STATE_VERSION:
            raise InputError("checkpoint", f"format {state['version']} is from a newer evowalk; upgrade")
        state = deepcopy(state)
        if self._ends:
            stage, starts, self._latest, self._origins = state["stages"]
            self._enter(stage, Ledger(earlier_generations=state["progress"]["earlier_generations"]), starts)
        vars(self.progress).update(state["progress"])
        self._optimizer.restore(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
        self._optimizer.stop_reason, self.stop_reason = (
            state[name] and StopReason(state[name]) for name in ("optimizer_stop", "stop_reason")
        )
        self._started = time.perf_counter() - state["seconds"]
        self._batch, self._batch_is_cut = state["batch"], state["batch_is_cut"]
        self.seeds = None if state["seeds"] is None else self.scorer.usable_seeds(state["seeds"])
        self._waiting = state["waiting"] and Population(**state["waiting"])
        self._closing = state["closing"]
        self._settling = Settling(**state.get("settling", {}))
        self._answered, self._answers = state.get("answers") or (None, {})
        self._is_duel, self._deviation = state.get("is_duel", False), state.get("deviation", 0.0)
        self._uncut = state.get("uncut")
        if self._uncut is not None and self._batch is not None:
            self._cut_again(self._uncut)

    def _cut_again(self, uncut: FloatArray) -> None:
        room = int(min(len(uncut), self._budget - self.progress.evaluations))
        self._batch, self._batch_is_cut = uncut[:room], room < len(uncut)
        self._uncut = uncut if self._batch_is_cut else None
        if self._answered is not None:
            more = (0, room - len(self._answered))
            self._answered = np.pad(self._answered, more)
            self._answers = {
                name: np.pad(values, more, constant_values=np.nan) for name, values in self._answers.items()
            }

    @property
    def _index(self) -> int:
        """The index, in the whole search, of the generation under way."""
        return self.progress.earlier_generations + self.progress.generation

    def _enter(self, stage: int, progress: Ledger, starts: FloatArray) -> None:
        self.stage, self.progress, self._starts = stage, progress, starts
        self.scorer, self._is_early = self._problems[stage], stage < len(self._ends)
        self._is_piecewise = isinstance(self.scorer, PiecewiseProblem)
        maximised = _maximised(self.scorer)
        self._breakthrough_fitness = maximised.breakthrough_fitness
        try:
            context = Context(maximised, self._rng, progress, starts, self.target)
            self._optimizer = (
                WithStatistics(self._algorithm, context, checked_batch)
                if self.scorer.statistic_genes
                else self._algorithm.optimizer(context)
            )
        except InputError as error:
            is_own = error.field.partition(".")[0] not in (*LoopSettings.model_fields, "algorithm")
            raise error.within("algorithm" if is_own else "") from None
        retrials = int(min(RETRIALS, self._whole_budget / 4))
        self._retrials = retrials if self.scorer.noisy else 0
        self._last_retrials = self._retrials
        if self.scorer.is_policy and self._whole_budget < math.inf and not self._is_early:
            self._last_retrials = max(self._retrials, min(int(self._whole_budget / 100), CONFIRMATIONS))
        # Two retrials may follow a stage's last batch, and they too stay within the budget.
        self._budget = self._whole_budget - self._retrials - self._last_retrials
        if self._is_early and self._problems[-1].noisy:
            self._budget -= 2 * retrials
        # Our own code is trusted to stay within the bounds, and to leave genomes as they are.
        self._checks_batches = not is_ours(
            type(getattr(self._optimizer, "inner", self._optimizer)).__module__
        )
        self._copies_batches = not is_ours(type(self.scorer).__module__)

    def _stage_due(self) -> int:
        progress = self.progress
        if self._index == self.settings.max_generations or self._is_out_of_time():
            return len(self._ends)
        # A best that was found in a generation still under way waits for that to end.
        is_settled = progress.generation > max(progress.best_generation, 0)
        end = self._ends[self.stage]
        is_reached = is_settled and end.is_reached(progress.best_fitness, self._index - 1, self.signed)
        return self.stage + bool(is_reached or self._optimizer.stop_reason)

    def _move_to(self, stage: int) -> None:
        progress, starts = self.progress, self._starts
        if progress.generation:
            genomes, fitness = self._latest
            starts, self._origins = handed_on(genomes, fitness, progress.best_genome)
        work = progress.evaluations, progress.gradient_steps, progress.non_finite
        self._enter(stage, Ledger(0, *work, earlier_generations=self._index), starts)

    def _is_out_of_time(self) -> bool:
        limit = self.settings.max_seconds
        return limit is not None and time.perf_counter() - self._started >= limit

    def _draw_seeds(self, count: int) -> IntArray:
        return self.scorer.usable_seeds(self._rng.integers(2**48, size=count))

    def _crown(
        self, genome: FloatArray, fitness: float, details: dict[str, float], measures: dict[str, float]
    ) -> None:
        progress, threshold = self.progress, self._breakthrough_fitness
        progress.best_genome, progress.best_fitness = genome.copy(), float(fitness)
        progress.best_details, progress.measures = details, measures
        progress.best_generation = progress.generation
        if progress.breakthrough_generation is None and threshold is not None and fitness >= threshold:
            progress.breakthrough_generation = progress.generation

    def _start_retrial(self, population: Population, genomes: list[FloatArray], count: int) -> None:
        self._waiting, self._is_duel = population, len(genomes) > 1
        self._batch = np.repeat(genomes, count, axis=0)
        self.seeds = np.tile(self._draw_seeds(count), len(genomes))

    def _finish_retrial(
        self,
        population: Population,
        genomes: FloatArray,
        fitness: FloatArray,
        measures: dict[str, FloatArray],
    ) -> Generation | None:
        progress, self._waiting, count = self.progress, None, len(fitness)
        if self._is_duel:  # The second half is the best so far, on the same seeds.
            count //= 2
            self._rescore(fitness, measures, count + np.flatnonzero(fitness[count:] > -math.inf))
        # A failed call says nothing of the score, though a genome that mostly fails does not win.
        rows = np.flatnonzero(fitness[:count] > -math.inf)
        if self._closing:
            self._rescore(fitness, measures, rows)
            # Judged afresh: if the target was only reached by luck, the search goes on.
            self.stop_reason, self._closing = self._reason_to_stop(), False
            return self._report(population)
        if 2 * len(rows) >= count and (score := fitness[rows].mean()) > progress.best_fitness:
            self._crown(genomes[0], score, {}, {})
            self._rescore(fitness, measures, rows)
        return self._close(population)

    def _rescore(self, fitness: FloatArray, measures: dict[str, FloatArray], rows: IntArray) -> None:
        if len(rows):
            self.progress.best_fitness = float(fitness[rows].mean())
            self.progress.measures, self._deviation = (
                means_of(measures, rows),
                kernels.spread(fitness[rows])[2],
            )

    def _close(self, population: Population) -> Generation | None:
        if self.settings.tolerance is not None and not self._is_early:
            _, mean, deviation = kernels.spread(population.fitness)
            self._settling.note(
                self.progress, len(population.fitness), mean, deviation, self.settings.tolerance
            )
        reason, progress = self._reason_to_stop(), self.progress
        if self._retrials and progress.best_genome is not None:
            # The best of many retrials is flattered by luck, and at a ceiling nothing could ever beat it.
            tied = population.fitness.max(initial=-math.inf) == progress.best_fitness
            if reason or (tied and progress.best_generation < progress.generation):
                self._closing, count = True, self._last_retrials if reason else self._retrials
                if reason is StopReason.TARGET_FITNESS and self.scorer.is_policy:
                    count = CONFIRMATIONS
                count = int(min(count, self._whole_budget - progress.evaluations))
                self._start_retrial(population, [progress.best_genome], count)
                return None
        self.stop_reason = reason
        return self._report(population)

    def _reason_to_stop(self) -> StopReason | None:
        if self._is_early:
            return None
        rule, progress = self.settings, self.progress
        target, late = self.target, rule.max_generations_after_breakthrough
        if self._solved_fitness is not None:
            target = self._solved_fitness + SOLVED_MARGIN * self._deviation
        if target is not None and progress.best_fitness >= target and not self._optimizer.defers_target:
            return StopReason.TARGET_FITNESS
        if self._optimizer.stop_reason:
            return self._optimizer.stop_reason
        if self._is_fixed or (
            rule.tolerance is not None and self._settling.has_settled(progress, self.scorer.genes)
        ):
            return StopReason.CONVERGED
        if progress.earlier_generations + progress.generation == rule.max_generations:
            return StopReason.MAX_GENERATIONS
        if late is not None and progress.generation - late == progress.breakthrough_generation:
            return StopReason.MAX_GENERATIONS_AFTER_BREAKTHROUGH
        if progress.evaluations >= self._budget:
            return StopReason.MAX_EVALUATIONS
        return StopReason.MAX_SECONDS if rule.max_seconds and self._is_out_of_time() else None

    def _report(self, population: Population) -> Generation:
        progress, settings = self.progress, self.settings
        genomes, fitness, parents, details = population
        best, mean, deviation = kernels.spread(fitness)
        generation = Generation(
            progress.earlier_generations + progress.generation,
            progress.best_fitness,
            best,
            mean,
            deviation,
            len(fitness),
            progress.evaluations,
            progress.gradient_steps,
            progress.non_finite,
            1 if progress.breakthrough_generation is None else 2,
            None,
            details or {},
        )
        # Copies, so that a reader who changes them cannot change the search.
        if progress.best_generation == progress.generation and progress.best_genome is not None:
            generation.best_genome = progress.best_genome.copy()
        if settings.record_population:
            generation.population, generation.fitness = genomes.copy(), fitness.copy()
        if settings.record_lineage:
            generation.fitness = fitness.copy()
            generation.parents = np.full(len(fitness), -1) if parents is None else parents.copy()
        if self._ends:
            self._note_stage(generation, population)
        if self._minimizes:
            self._turn_sign(generation)
        progress.generation += 1
        return generation

    def _turn_sign(self, generation: Generation) -> None:
        for name in ("best_fitness", "generation_best", "mean_fitness", "fitness"):
            if (value := getattr(generation, name)) is not None:
                setattr(generation, name, self.signed(value))

    def _note_stage(self, generation: Generation, population: Population) -> None:
        generation.details = generation.details | {"stage": self.stage + 1}
        if generation.parents is not None and self.progress.generation == 0:
            # Whichever of the starts the algorithm kept in their places descend from their earlier selves.
            count = min(len(self._origins), len(population.genomes))
            is_kept = (population.genomes[:count] == self._starts[:count]).all(axis=1)
            generation.parents[:count] = np.where(is_kept, self._origins[:count], -1)
        if self._is_early:
            self._latest = [population.genomes.copy(), population.fitness.copy()]
            if generation.best_fitness > -math.inf:
                generation.details["stage_best"] = self.signed(generation.best_fitness)
            generation.best_fitness, generation.phase = -math.inf, 1


def _maximised(problem: Problem) -> Problem:
    """Return a problem as optimizers see it, with its levels of fitness in their sign."""
    if not problem.minimizes:
        return problem
    turned = copy(problem)
    for name in ("breakthrough_fitness", "good_fitness", "solved_fitness"):
        if (level := getattr(problem, name)) is not None:
            setattr(turned, name, -level)
    return turned
