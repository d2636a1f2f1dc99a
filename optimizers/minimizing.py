"""The search loop's layer for tasks on which lower is better: it negates fitness, so optimizers maximise."""

from copy import copy
from typing import Any

from ..core.arrays import FloatArray
from ..core.generation import Generation, StopReason, Summary
from ..core.pieces import Scores
from ..core.problem import Problem
from .base import Progress
from .base_loop import BaseLoop
from .settings import LoopSettings
from .stages import StagedLoop


def negated(value: Any) -> Any:
    """Return minus a fitness, but never a negative zero. `None` stays."""
    return None if value is None else 0.0 - value


def negated_problem(problem: Problem) -> Problem:
    """Return a copy of a problem whose hints name their levels of fitness in the other sign."""
    turned, hints = copy(problem), problem.hints
    turned.set_hints(hints._replace(**{name: negated(level) for name, level in hints.levels().items()}))
    return turned


def negated_settings(settings: LoopSettings) -> LoopSettings:
    """Return settings whose targets have the other sign."""
    stages = tuple(each | {"until_fitness": negated(each.get("until_fitness"))} for each in settings.stages)
    return settings.model_copy(update={"target_fitness": negated(settings.target_fitness), "stages": stages})


class Minimizing:
    """Negates the fitness that a loop is told, and the fitness that it reports."""

    def __init__(self, inner: BaseLoop | StagedLoop) -> None:
        self._inner, self._has_stages = inner, isinstance(inner, StagedLoop)
        self.ask, self.state, self.restore = inner.ask, inner.state, inner.restore

    def tell(self, fitness: FloatArray, measures: Scores) -> Generation | None:
        """See `BaseLoop.tell`."""
        if (generation := self._inner.tell(-fitness, measures)) is not None:
            for name in ("best_fitness", "generation_best", "mean_fitness", "fitness"):
                setattr(generation, name, negated(getattr(generation, name)))
            if self._has_stages and "stage_best" in generation.details:
                generation.details["stage_best"] = negated(generation.details["stage_best"])
        return generation

    def summary(self, progress: Progress, cut_short: StopReason) -> Summary:
        """See `BaseLoop.summary`."""
        summary = self._inner.summary(progress, cut_short)
        summary.best_fitness = negated(summary.best_fitness)
        return summary
