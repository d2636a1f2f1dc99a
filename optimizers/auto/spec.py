"""The settings of the default algorithm."""

from typing import Any, Literal

from pydantic import Field

from ...core.lazy import deferred
from ...core.problem import Problem
from ..base import AlgorithmSpec, Context

_Auto = deferred("evowalk.optimizers.auto.optimizer:Auto")
_PolicySearch = deferred("evowalk.optimizers.auto.policies:PolicySearch")

MAX_AUTO_POPULATION = 10_000
MAX_GROWN_POPULATION = 256


class AutoSpec(AlgorithmSpec):
    """Explores from the task's hint, follows its gradient if it has one, climbs, and restarts."""

    kind: Literal["auto"] = "auto"
    needs_bounds = False

    population_size: int = Field(
        16, ge=4, le=MAX_AUTO_POPULATION, description="Individuals in a generation, until restarts add more."
    )
    step_size: float | None = Field(
        None,
        ge=1e-12,
        le=1,
        description="A climb's first standard deviation, a gene's range counting as 2; by default, to suit.",
    )
    use_gradient: bool = Field(
        True, description="Follow the task's gradient, if it has one, before climbing."
    )

    @property
    def largest_population(self) -> int:
        return max(self.population_size, MAX_GROWN_POPULATION)

    @property
    def follows_gradient(self) -> bool:
        return self.use_gradient

    def default_evaluations(self, problem: Problem) -> int:
        if problem.has_curvature and self.use_gradient:  # It never climbs, so its population never grows.
            return problem.evaluation_budget + self.population_size
        return super().default_evaluations(problem)

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        return {} if problem.has_gradient else {"use_gradient": "this task has no gradient"}

    def optimizer(self, context: Context) -> Any:
        return (_PolicySearch if context.problem.is_policy else _Auto)(self, context)
