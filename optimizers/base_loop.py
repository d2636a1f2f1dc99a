"""The heart of a search: ask, tell, keep the best and stop. `loop.py` puts the layers around it."""

from dataclasses import fields
from typing import Any

import numpy as np

from ..core.arrays import ENVIRONMENT_STEPS, RETURN_CURVE, FloatArray, IntArray
from ..core.errors import InputError
from ..core.generation import Generation, StopReason, Summary
from ..core.lazy import deferred
from ..core.pieces import Scores
from .base import AlgorithmSpec, Context, Optimizer, Population, Progress
from .checks import checked_ask, checked_tell
from .measures import means_of
from .running_statistics import WithStatistics
from .settings import LoopSettings
from .stopping import StopRule

kernels = deferred("evowalk.optimizers.kernels")


class BaseLoop:
    """Maximises one problem with one optimizer, a batch at a time. A generation may take several batches.

    Attributes:
        batch: The genomes that wait for their fitness, if any.
        seeds: On a noisy problem, the seed for each of them.
        population: That of the generation last reported.
        budget: The count of evaluations at which the optimizer gets no more. The rule allows `reserve` more.
        stop_reason: `None` until the search has ended.
    """

    seeds: IntArray | None = None
    population: Population

    def __init__(self, algorithm: AlgorithmSpec, context: Context, rule: StopRule) -> None:
        self.problem, self.rng, self.progress = context.problem, context.rng, context.progress
        self.optimizer = _started(algorithm, context)
        self._is_trusted = self.optimizer.is_trusted  # Even a call that checks nothing would show.
        self.rule, self.budget, self.reserve = rule, rule.max_evaluations, 0
        self.stop_reason: StopReason | None = None
        self.batch: FloatArray | None = None
        self._is_cut = False
        # All of a batch that was cut to the budget, so that a checkpoint can go on under a larger one.
        self._uncut: FloatArray | None = None

    def ask(self) -> FloatArray:
        """Return the `(n, genes)` genomes to evaluate next: the same ones until they are told."""
        if self.batch is not None:
            return self.batch
        return self.start_batch(self.optimizer.ask() if self._is_trusted else checked_ask(self.optimizer))

    def start_batch(self, genomes: FloatArray) -> FloatArray:
        """Make the optimizer's genomes the batch, or as many of them as the budget allows."""
        remaining = max(self.budget - self.progress.evaluations, 1)
        self._is_cut = len(genomes) > remaining
        self.batch, self._uncut = (genomes[: int(remaining)], genomes) if self._is_cut else (genomes, None)
        return self.batch

    def hold_back(self, evaluations: int = 0) -> None:
        """Add to the reserve, and bring the budget up to date."""
        self.reserve += evaluations
        self.budget = self.rule.max_evaluations - self.reserve

    def tell(self, fitness: FloatArray, measures: Scores) -> Generation | None:
        """Take the batch's scores, and keep the arrays. Return the generation, if that completes one."""
        genomes, top = self._end_batch(fitness, measures)
        if (row := self.optimizer.challenger(fitness, top)) is not None:
            own_measures = means_of(measures, [row]) if measures else {}
            self._set_best(genomes[row], fitness[row], self.optimizer.describe(row), own_measures)
        if (population := self._tell_optimizer(genomes, fitness)) is None:
            return None
        self.stop_reason = self.rule.reason(self.progress, self.optimizer, self.budget, population)
        return self._report(population)

    def accepts_unconfirmed_best(self) -> bool:
        """Whether a single evaluation is enough for a genome to be reported as the best."""
        return True

    def is_reevaluating(self) -> bool:
        """Whether the batch is the loop's own, and not the optimizer's."""
        return False

    def stops_early(self) -> bool:
        """Whether the batch's episodes may stop early. Such a fitness is never reported."""
        return False

    def summary(self, progress: Progress, cut_short: StopReason) -> Summary:
        """Sum up `progress`. If the search has not ended, give `cut_short` as the reason."""
        names = {each.name for each in fields(Summary)}
        summary = Summary(
            stop_reason=self.stop_reason or cut_short,
            generations=max(progress.index - 1, 0),
            evaluation_budget=self.rule.default_budget,
            **{name: value for name, value in vars(progress).items() if name in names},
        )
        if summary.breakthrough_generation is not None:
            summary.breakthrough_generation += progress.earlier_generations
        return summary

    def state(self) -> dict[str, Any]:
        """Return its state as plain data, which shares memory with it."""
        return self.rule.state() | {
            "rng": self.rng.bit_generator.state,
            "progress": dict(vars(self.progress)),
            "optimizer": self.optimizer.state(),
            "optimizer_stop": self.optimizer.stop_reason,
            "stop_reason": self.stop_reason,
            "batch": self.batch,
            "batch_is_cut": self._is_cut,
            "uncut": self._uncut,
            "seeds": self.seeds,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a `state`, and keep its arrays."""
        self.rule.restore(state)
        self.hold_back()
        vars(self.progress).update(state["progress"])
        saved = state["optimizer"]
        if state.get("optimizer_is_partial"):  # What a migration could not supply stays as it starts.
            saved = self.optimizer.state() | saved
        self.optimizer.restore(saved)
        self.rng.bit_generator.state = state["rng"]
        self.optimizer.stop_reason, self.stop_reason = (
            state[name] and StopReason(state[name]) for name in ("optimizer_stop", "stop_reason")
        )
        self.batch, self._is_cut, self._uncut = state["batch"], state["batch_is_cut"], None
        if state["uncut"] is not None and self.batch is not None:
            BaseLoop.start_batch(self, state["uncut"])  # The budget may have been raised.

    def _end_batch(self, fitness: FloatArray, measures: Scores) -> tuple[FloatArray, int]:
        """Count the evaluations, and turn failures into minus infinity. Return the batch and its best row."""
        genomes, self.batch, self._uncut = self.batch, None, None
        assert genomes is not None
        top, non_finite = kernels.screen(fitness)
        self.progress.evaluations += len(fitness)
        self.progress.non_finite += non_finite
        if ENVIRONMENT_STEPS in measures:
            self.optimizer.note_measures(dict(measures))
            measures.pop(RETURN_CURVE, None)
            self._count_steps(np.nan_to_num(measures.pop(ENVIRONMENT_STEPS), posinf=0, neginf=0))
        return genomes, top

    def _count_steps(self, steps: FloatArray) -> None:
        self.progress.environment_steps += int(steps.sum())
        # A budget that is spent stays spent, even if its last episodes were short.
        if self.rule.settings.max_environment_steps and self.progress.evaluations < self.budget:
            self.rule.fit_to_steps(self.progress, steps)
            self.hold_back()

    def _tell_optimizer(self, genomes: FloatArray, fitness: FloatArray) -> Population | None:
        """Return the generation that a batch completes. The budget's last batch always completes one."""
        if self._is_cut:
            population = None
        elif self._is_trusted:
            population = self.optimizer.tell(genomes, fitness)
        else:
            population = checked_tell(self.optimizer, genomes, fitness)
        if population is None and self.progress.evaluations >= self.budget:
            return Population(genomes, fitness)
        return population

    def _set_best(
        self, genome: FloatArray, fitness: float, details: dict[str, float], measures: dict[str, float]
    ) -> None:
        progress, threshold = self.progress, self.problem.hints.breakthrough_fitness
        progress.best_genome, progress.best_fitness = genome.copy(), float(fitness)
        progress.best_details, progress.measures = details, measures
        progress.best_generation = progress.generation
        if progress.breakthrough_generation is None and threshold is not None and fitness >= threshold:
            progress.breakthrough_generation = progress.generation

    def _report(self, population: Population) -> Generation:
        """End the generation, and return its record."""
        progress, settings = self.progress, self.rule.settings
        genomes, fitness, parents, details = self.population = population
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
        if progress.environment_steps:
            generation.details = generation.details | {ENVIRONMENT_STEPS: progress.environment_steps}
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


def _started(algorithm: AlgorithmSpec, context: Context) -> Optimizer[Any]:
    try:
        if context.problem.statistic_genes:
            return WithStatistics(algorithm, context)
        return algorithm.optimizer(context)
    except InputError as error:
        is_own = error.field.partition(".")[0] not in (*LoopSettings.model_fields, "algorithm")
        raise error.within("algorithm" if is_own else "") from None
