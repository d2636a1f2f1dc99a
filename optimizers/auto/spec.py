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
# Workers wait for a batch's last call. With this many calls each, that takes about a tenth of their time.
CALLS_PER_WORKER = 8


class AutoSpec(AlgorithmSpec):
    """Uses what the task offers: a hint, a gradient, or smoothness. Climbs, and restarts."""

    kind: Literal["auto"] = "auto"
    needs_bounds = False

    population_size: int | None = Field(
        None,
        ge=4,
        le=MAX_AUTO_POPULATION,
        description=f"Individuals in a generation, until restarts add more. By default {DEFAULT_POPULATION} "
        "or, on a plain objective, what each step needs. A number rules out quasi-Newton steps.",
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
    planned_workers: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="On a plain objective, how many calls will run at once. Restarts then go side by side, "
        "and climbs are large enough to keep those workers busy.",
    )

    @property
    def planned_batch(self) -> int:
        """The batch size that keeps the planned workers busy, or 0."""
        return CALLS_PER_WORKER * (self.planned_workers or 0)

    @property
    def first_population(self) -> int:
        """The size of a generation that is drawn at random, before any restart."""
        return self.population_size or DEFAULT_POPULATION

    @property
    def largest_population(self) -> int:
        return max(self.first_population, self.planned_batch, MAX_GROWN_POPULATION)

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
        if not self._may_ascend(problem):
            idle["planned_workers"] = (
                f"it plans only for your own function, with no noise, under {MAX_GROWN_POPULATION} genes "
                "and no population_size; here, population_size sets the calls in a batch"
            )
        return idle if problem.hints.has_gradient else idle | {"use_gradient": "this task has no gradient"}

    def optimizer(self, context: Context) -> Any:
        if context.problem.hints.is_policy:
            return _PolicySearch(self, context)
        return (_Portfolio if self._may_ascend(context.problem) else _Auto)(self, context)

    def _may_ascend(self, problem: Problem) -> bool:
        hints = problem.hints
        is_blind = hints.breakthrough_fitness is None and not (hints.has_gradient and self.use_gradient)
        # An ascent's batch has a genome for each gene, and one more.
        fits = self.population_size is None and problem.genes < MAX_GROWN_POPULATION
        return hints.is_black_box and is_blind and fits and not (problem.noisy or hints.is_policy)
