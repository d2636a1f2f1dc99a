"""The settings of the default algorithm."""

from typing import Any, Literal

from pydantic import Field

from ...core.lazy import deferred
from ...core.problem import Problem
from ..base import AlgorithmSpec, Context
from ..starts import idle_step_size

_Auto = deferred("evowalk.optimizers.auto.optimizer:Auto")
_Portfolio = deferred("evowalk.optimizers.auto.portfolio:Portfolio")
_PolicySearch = deferred("evowalk.optimizers.auto.policies:PolicySearch")

DEFAULT_POPULATION = 16
MAX_AUTO_POPULATION = 10_000
MAX_GROWN_POPULATION = 256


class AutoSpec(AlgorithmSpec):
    """Uses what the task offers: a hint, a gradient, or smoothness. Climbs, and restarts."""

    kind: Literal["auto"] = "auto"
    needs_bounds = False

    population_size: int | None = Field(
        None,
        ge=4,
        le=MAX_AUTO_POPULATION,
        description=f"Individuals in a generation, until restarts add more. By default {DEFAULT_POPULATION} "
        "or, on a plain objective, what each step needs. A number keeps that many workers busy, with no "
        "quasi-Newton steps.",
    )
    step_size: float | None = Field(
        None,
        ge=1e-12,
        le=1,
        description="A climb's first standard deviation, a gene's range counting as 2. By default up to "
        "0.01 after a descent, up to 0.07 from a breakthrough or a given genome, "
        "and otherwise about 0.4. For a policy it is in weights, and 0.06.",
    )
    use_gradient: bool = Field(
        True, description="Follow the task's gradient, if it has one, before climbing."
    )

    @property
    def first_population(self) -> int:
        """The size of a generation that is drawn at random, before any restart."""
        return self.population_size or DEFAULT_POPULATION

    @property
    def largest_population(self) -> int:
        return max(self.first_population, MAX_GROWN_POPULATION)

    def required_population(self, problem: Problem) -> int:
        # But for a policy's, its population grows only as far as there is room.
        return self.largest_population if problem.hints.is_policy else self.first_population

    @property
    def follows_gradient(self) -> bool:
        return self.use_gradient

    def default_evaluations(self, problem: Problem) -> int:
        # It then never climbs, so its population never grows.
        if problem.hints.has_curvature and self.use_gradient:
            return problem.hints.evaluation_budget + self.first_population
        return super().default_evaluations(problem)

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        idle = idle_step_size(problem)
        return idle if problem.hints.has_gradient else idle | {"use_gradient": "this task has no gradient"}

    def optimizer(self, context: Context) -> Any:
        problem = context.problem
        if problem.hints.is_policy:
            return _PolicySearch(self, context)
        is_blind = problem.hints.breakthrough_fitness is None and not (
            problem.hints.has_gradient and self.use_gradient
        )
        # An ascent's batch has a genome for each gene, and one more.
        may_ascend = (
            self.population_size is None and problem.genes < MAX_GROWN_POPULATION and not problem.noisy
        )
        return (_Portfolio if problem.hints.is_black_box and is_blind and may_ascend else _Auto)(
            self, context
        )
