"""The one search loop: stopping, the best so far, breakthrough, counters, noise and non-finite fitness."""

import math
import time
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import fields
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray, as_fitness, as_floats, as_scores
from ..core.errors import InputError, TaskError
from ..core.generation import Generation, StopReason, Summary
from ..core.lazy import deferred
from ..core.limits import MAX_POPULATION_GENES
from ..core.problem import Problem
from ..core.registry import is_ours
from .base import AlgorithmSpec, Context, Ledger, Population
from .settings import LoopSettings

kernels = deferred("evowalk.optimizers.kernels")

STATE_VERSION = 2
# Fresh evaluations behind each score that a noisy search reports.
RETRIALS = 10


class Loop:
    """Runs an algorithm on a problem, one round of `ask` and `tell` at a time.

    On a noisy problem, a generation's best becomes the search's best only if it also wins on fresh seeds,
    and the winner is scored on fresh seeds once more at the end. Those retrials are rounds like any other.

    Attributes:
        stop_reason: `None` until the search has ended.
        seeds: On a noisy problem, the seed for each genome last asked for.
    """

    def __init__(self, problem: Problem, algorithm: AlgorithmSpec, settings: LoopSettings) -> None:
        starts = problem.checked(settings.initial_genomes, "initial_genomes")
        _check_size(problem, algorithm)
        self.problem = problem
        self.settings = settings
        self.progress = Ledger()
        self.stop_reason: StopReason | None = None
        self.seeds: IntArray | None = None
        self._rng = np.random.default_rng(settings.seed)
        try:
            context = Context(problem, self._rng, self.progress, starts, settings.target_fitness)
            self._optimizer = algorithm.optimizer(context)
        except InputError as error:
            is_own = error.field.partition(".")[0] not in (*LoopSettings.model_fields, "algorithm")
            raise error.within("algorithm" if is_own else "") from None
        budget: float = settings.max_evaluations or math.inf
        if settings.max_generations is settings.max_evaluations is settings.max_seconds is None:
            budget = algorithm.default_evaluations(problem)
        self._retrials = int(min(RETRIALS, budget / 4)) if problem.noisy else 0
        # Two retrials may follow the optimizer's last batch, and they too stay within the budget.
        self._budget = budget - 2 * self._retrials
        # Our own code is trusted to stay within the bounds, and to leave genomes as they are.
        self._checks_batches = not is_ours(type(self._optimizer).__module__)
        self._copies_batches = not is_ours(type(problem).__module__)
        self._started = time.perf_counter()

        self._batch: FloatArray | None = None
        self._batch_is_cut = False
        # While a retrial is under way: the generation that waits for it, and whether it scores the winner.
        self._waiting: Population | None = None
        self._closing = False

    def ask(self) -> FloatArray:
        """Return the `(n, genes)` genomes to evaluate next: the same ones until they are told."""
        if self._batch is None:
            batch = self._optimizer.ask()
            if self._checks_batches:
                batch = self._checked(batch)
            room = self._budget - self.progress.evaluations
            self._batch_is_cut = len(batch) > room
            self._batch = batch[: int(room)] if self._batch_is_cut else batch
            if self.problem.noisy:
                # One seed for the batch, so that its rows are ranked on the same episodes.
                self.seeds = self._draw_seeds(1).repeat(len(self._batch))
        return self._batch.copy() if self._copies_batches else self._batch

    def tell(self, answer: Any) -> Generation | None:
        """Take what `Problem.evaluate` gives for the batch. Return the generation, if that completes one."""
        genomes = self.ask() if self._batch is None else self._batch
        measures = as_scores(answer, len(genomes))
        fitness, self._batch = measures.pop("fitness"), None
        top, non_finite = kernels.screen(fitness)
        self.progress.evaluations += len(fitness)
        self.progress.non_finite += non_finite
        if self._waiting is not None:
            return self._finish_retrial(self._waiting, genomes[0], fitness, measures)
        optimizer = self._optimizer
        if not self._retrials and (row := optimizer.challenger(fitness, top)) is not None:
            self._crown(genomes[row], fitness[row], optimizer.describe(row), _means(measures, [row]))
        population = None if self._batch_is_cut else optimizer.tell(genomes, fitness)
        if self._checks_batches and population is not None:
            population = _checked_population(population)
        if population is None:
            if self.progress.evaluations < self._budget:
                return None
            population = Population(genomes, fitness)
        if self._retrials and population.fitness.max(initial=-math.inf) > self.progress.best_fitness:
            self._start_retrial(population, population.genomes[population.fitness.argmax()])
            return None
        return self._close(population)

    def step(self) -> Generation:
        """Evaluate on the problem itself until a generation is complete."""
        while (generation := self.tell(self.problem.evaluate(self.ask(), self.seeds))) is None:
            pass
        return generation

    def summary(self, cut_short: StopReason = StopReason.CANCELLED, *, measured: bool = True) -> Summary:
        """Sum up the search. If it has not ended, give `cut_short` as the reason and take no measures."""
        kept = vars(self.progress)
        summary = Summary(
            stop_reason=self.stop_reason or cut_short,
            generations=max(self.progress.generation - 1, 0),
            **{each.name: kept[each.name] for each in fields(Summary) if each.name in kept},
        )
        if measured and self.stop_reason:
            add_measures(self.problem, [summary])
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
            "seeds": self.seeds,
            "waiting": self._waiting and self._waiting._asdict(),
            "closing": self._closing,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the `state` of a loop with the same spec."""
        if state["version"] > STATE_VERSION:
            raise InputError("checkpoint", f"format {state['version']} is from a newer evowalk; upgrade")
        state = deepcopy(state)
        vars(self.progress).update(state["progress"])
        self._optimizer.restore(state["optimizer"])
        self._rng.bit_generator.state = state["rng"]
        self._optimizer.stop_reason, self.stop_reason = (
            state[name] and StopReason(state[name]) for name in ("optimizer_stop", "stop_reason")
        )
        self._started = time.perf_counter() - state["seconds"]
        self._batch, self._batch_is_cut, self.seeds = state["batch"], state["batch_is_cut"], state["seeds"]
        self._waiting = state["waiting"] and Population(**state["waiting"])
        self._closing = state["closing"]

    def _draw_seeds(self, count: int) -> IntArray:
        return self._rng.integers(2**48, size=count)

    def _checked(self, batch: Any) -> FloatArray:
        name = type(self._optimizer).__name__
        try:
            genomes = self.problem.checked(batch, "")
        except InputError as error:
            raise TaskError(f"{name}.ask gave genomes that cannot be used: {error}") from None
        if not len(genomes):
            raise TaskError(f"{name}.ask gave no genome; give one or more, or set stop_reason")
        return genomes

    def _crown(
        self, genome: FloatArray, fitness: float, details: dict[str, float], measures: dict[str, float]
    ) -> None:
        progress, threshold = self.progress, self.problem.breakthrough_fitness
        progress.best_genome, progress.best_fitness = genome.copy(), float(fitness)
        progress.best_details, progress.measures = details, measures
        progress.best_generation = progress.generation
        if progress.breakthrough_generation is None and threshold is not None and fitness >= threshold:
            progress.breakthrough_generation = progress.generation

    def _start_retrial(self, population: Population, genome: FloatArray) -> None:
        self._waiting = population
        self._batch = np.tile(genome, (self._retrials, 1))
        self.seeds = self._draw_seeds(self._retrials)

    def _finish_retrial(
        self, population: Population, genome: FloatArray, fitness: FloatArray, measures: dict[str, FloatArray]
    ) -> Generation | None:
        progress, self._waiting = self.progress, None
        # A failed call says nothing of the score, though a genome that mostly fails does not win.
        rows = np.flatnonzero(fitness > -math.inf)
        score = float(fitness[rows].mean()) if len(rows) else -math.inf
        if self._closing:
            if len(rows):
                progress.best_fitness, progress.measures = score, _means(measures, rows)
            # Judged afresh: if the target was only reached by luck, the search goes on.
            self.stop_reason, self._closing = self._reason_to_stop(), False
            return self._report(population)
        if score > progress.best_fitness and 2 * len(rows) >= len(fitness):
            self._crown(genome, score, {}, _means(measures, rows))
        return self._close(population)

    def _close(self, population: Population) -> Generation | None:
        reason, progress = self._reason_to_stop(), self.progress
        if self._retrials and progress.best_genome is not None:
            # The best of many retrials is flattered by luck, and at a ceiling nothing could ever beat it.
            tied = population.fitness.max(initial=-math.inf) == progress.best_fitness
            if reason or (tied and progress.best_generation < progress.generation):
                self._closing = True
                self._start_retrial(population, progress.best_genome)
                return None
        self.stop_reason = reason
        return self._report(population)

    def _reason_to_stop(self) -> StopReason | None:
        rule, progress = self.settings, self.progress
        target, late = rule.target_fitness, rule.max_generations_after_breakthrough
        if target is not None and progress.best_fitness >= target and not self._optimizer.defers_target:
            return StopReason.TARGET_FITNESS
        if self._optimizer.stop_reason:
            return self._optimizer.stop_reason
        if progress.generation == rule.max_generations:
            return StopReason.MAX_GENERATIONS
        if late is not None and progress.generation - late == progress.breakthrough_generation:
            return StopReason.MAX_GENERATIONS_AFTER_BREAKTHROUGH
        if progress.evaluations >= self._budget:
            return StopReason.MAX_EVALUATIONS
        if rule.max_seconds is not None and time.perf_counter() - self._started >= rule.max_seconds:
            return StopReason.MAX_SECONDS
        return None

    def _report(self, population: Population) -> Generation:
        progress, settings = self.progress, self.settings
        genomes, fitness, parents, details = population
        best, mean, deviation = kernels.spread(fitness)
        generation = Generation(
            progress.generation,
            progress.best_fitness,
            best,
            mean,
            deviation,
            len(fitness),
            progress.evaluations,
            progress.gradient_steps,
            progress.non_finite,
            1 if progress.breakthrough_generation is None else 2,
            details=details or {},
        )
        # Copies, so that a reader who changes them cannot change the search.
        if progress.best_generation == progress.generation and progress.best_genome is not None:
            generation.best_genome = progress.best_genome.copy()
        if settings.record_population:
            generation.population, generation.fitness = genomes.copy(), fitness.copy()
        if settings.record_lineage:
            generation.fitness = fitness.copy()
            generation.parents = np.full(len(fitness), -1) if parents is None else parents.copy()
        progress.generation += 1
        return generation


def add_measures(problem: Problem, summaries: Iterable[Summary]) -> None:
    """Give the summaries of finished searches their winners' costly measures, taken in one batch."""
    won = [summary for summary in summaries if summary.best_genome is not None]
    if won:
        genomes = np.array([summary.best_genome for summary in won])
        measures, long_runs = problem.measures_of(genomes), problem.long_run_fitness(genomes)
        for row, summary in enumerate(won):
            summary.measures = dict(sorted((summary.measures | _means(measures, [row])).items()))
            summary.long_run_fitness = None if long_runs is None else float(long_runs[row])


def _means(measures: dict[str, FloatArray], rows: Any) -> dict[str, float]:
    """Return each measure's mean over some rows, or nothing for one that is undefined there."""
    known = {name: values[rows][np.isfinite(values[rows])] for name, values in sorted(measures.items())}
    return {name: float(values.mean()) for name, values in known.items() if len(values)}


def _checked_population(population: Any) -> Population:
    if not isinstance(population, Population):
        raise TaskError(f"tell returned a {type(population).__name__}; return evowalk.Population, or None")
    genomes, fitness, parents, details = population
    genomes = as_floats(genomes, "genomes")
    return Population(
        genomes,
        as_fitness(fitness, len(genomes)),
        None if parents is None else np.array(parents, np.int64),
        details and {name: float(value) for name, value in details.items()},
    )


def _check_size(problem: Problem, algorithm: AlgorithmSpec) -> None:
    if algorithm.largest_population * problem.genes > MAX_POPULATION_GENES:
        raise InputError(
            "algorithm",
            f"a population of {algorithm.largest_population:,} with {problem.genes:,} genes each is over the "
            f"limit of {MAX_POPULATION_GENES:,} genes; use a smaller population_size or network",
        )
