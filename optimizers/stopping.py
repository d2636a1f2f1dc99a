"""`StopRule`: decides when a search ends, by its limits, its target or convergence."""

import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.generation import StopReason
from ..core.lazy import deferred
from ..core.problem import Problem
from .base import AlgorithmSpec, Optimizer, Population, Progress
from .settings import LoopSettings

kernels = deferred("evowalk.optimizers.kernels")

# A search has converged after this many evaluations a gene without a gain: if a whole generation has come
# within the tolerance of the best, and if none has.
PATIENCE, LONG_PATIENCE = 20, 200


@dataclass
class Convergence:
    """The last gain of more than `tolerance`. Its fields are plain data.

    Attributes:
        fitness: The best fitness then, and `evaluations` the count.
        has_gathered: Whether a whole generation has since lain within the tolerance of the best.
    """

    fitness: float = -math.inf
    evaluations: int = 0
    has_gathered: bool = False

    def update(self, progress: Progress, fitness: FloatArray, tolerance: float) -> None:
        """Take note of a generation's fitness."""
        if progress.best_fitness > self.fitness + tolerance:
            self.fitness, self.evaluations = progress.best_fitness, progress.evaluations
            self.has_gathered = False
        _, mean, deviation = kernels.spread(fitness)
        if len(fitness) > 1 and max(abs(progress.best_fitness - mean), deviation) <= tolerance:
            self.has_gathered = True

    def is_reached(self, progress: Progress, genes: int) -> bool:
        """Return whether the search has gone too long without a gain."""
        patience = (genes + 1) * (PATIENCE if self.has_gathered else LONG_PATIENCE)
        return self.fitness > -math.inf and progress.evaluations - self.evaluations >= patience


class StopRule:
    """The user's limits and target or, where there are none, the task's.

    Attributes:
        given_evaluations: The whole search's budget, which may be infinite.
        max_evaluations: That, or as many as fit within a limit on environment steps.
        default_budget: The budget, if the user set no limit.
        applies: False during an early stage, which cannot end the search.
        longest: The most environment steps that an evaluation has taken.
        margin: By how much a noisy search's best must exceed the task's `solved_fitness`.
    """

    def __init__(self, settings: LoopSettings, problem: Problem, algorithm: AlgorithmSpec) -> None:
        limits = settings.max_generations, settings.max_evaluations, settings.max_seconds
        has_limit = any(limit is not None for limit in (*limits, settings.max_environment_steps))
        self.settings, self.applies, self.margin = settings, True, 0.0
        self.default_budget = None if has_limit else algorithm.default_evaluations(problem)
        self.given_evaluations = settings.max_evaluations or self.default_budget or math.inf
        self.max_evaluations: float = self.given_evaluations
        self.longest = 1.0
        has_rule = has_limit or settings.target_fitness is not None
        self._solved_fitness = None if has_rule else problem.hints.solved_fitness
        self._genes, self._is_fixed = problem.genes, np.array_equal(problem.lower, problem.upper)
        self._convergence = Convergence()
        self.set_clock(0.0)

    def set_clock(self, seconds: float) -> None:
        """Say how long the search has run."""
        self._started = time.perf_counter() - seconds

    def is_out_of_time(self) -> bool:
        """Return whether `max_seconds` have passed."""
        limit = self.settings.max_seconds
        return limit is not None and time.perf_counter() - self._started >= limit

    def fit_to_steps(self, progress: Progress, steps: FloatArray) -> None:
        """Allow as many more evaluations as are sure to fit, unless they are longer than any so far."""
        assert self.settings.max_environment_steps
        self.longest = max(self.longest, float(steps.max()))
        left = max(self.settings.max_environment_steps - progress.environment_steps, 0)
        self.max_evaluations = min(self.given_evaluations, progress.evaluations + left // self.longest)

    def reason(
        self, progress: Progress, optimizer: Optimizer[Any], budget: float, finished: Population | None = None
    ) -> StopReason | None:
        """Return the reason to stop now, if any. Give each generation once, as `finished`."""
        if not self.applies:
            return None
        settings = self.settings
        if settings.tolerance is not None and finished is not None:
            self._convergence.update(progress, finished.fitness, settings.tolerance)
        target = (
            settings.target_fitness if self._solved_fitness is None else self._solved_fitness + self.margin
        )
        if target is not None and progress.best_fitness >= target and not optimizer.defers_target:
            return StopReason.TARGET_FITNESS
        if optimizer.stop_reason:
            return optimizer.stop_reason
        if self._is_fixed or (
            settings.tolerance is not None and self._convergence.is_reached(progress, self._genes)
        ):
            return StopReason.CONVERGED
        if progress.earlier_generations + progress.generation == settings.max_generations:
            return StopReason.MAX_GENERATIONS
        late = settings.max_generations_after_breakthrough
        if late is not None and progress.generation - late == progress.breakthrough_generation:
            return StopReason.MAX_GENERATIONS_AFTER_BREAKTHROUGH
        if progress.evaluations >= budget:
            is_lowered = self.max_evaluations < self.given_evaluations
            return StopReason.MAX_ENVIRONMENT_STEPS if is_lowered else StopReason.MAX_EVALUATIONS
        return StopReason.MAX_SECONDS if settings.max_seconds and self.is_out_of_time() else None

    def state(self) -> dict[str, Any]:
        """Return its part of the loop's state."""
        seconds = time.perf_counter() - self._started
        state = {"seconds": seconds, "margin": self.margin, "convergence": dict(vars(self._convergence))}
        if self.settings.max_environment_steps:
            state["step_limit"] = [self.longest, self.max_evaluations]
        return state

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from the loop's state."""
        self.set_clock(state["seconds"])
        self.margin, self._convergence = state["margin"], Convergence(**state["convergence"])
        if self.settings.max_environment_steps:
            self.longest, self.max_evaluations = state["step_limit"]
