"""The settings of the default algorithm."""

from typing import Any, Literal

from pydantic import Field

from ..base import AlgorithmSpec, Context, Optimizer

MAX_AUTO_POPULATION = 10_000
MAX_GROWN_POPULATION = 256


class AutoSpec(AlgorithmSpec):
    """Explores from the task's hint, follows its gradient if it has one, climbs, and restarts."""

    kind: Literal["auto"] = "auto"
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

    def optimizer(self, context: Context) -> Optimizer[Any]:
        from .optimizer import Auto  # Loads numba, which a client can do without.

        return Auto(self, context)
