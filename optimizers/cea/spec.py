"""The settings of the Continual Evolution Algorithm (CEA)."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ...core.errors import InputError
from ...core.lazy import deferred
from ...core.limits import MAX_POPULATION
from ...core.problem import Problem
from ...core.spec import Spec
from ..descent import DescentSpec
from .functions import Balance, FunctionSet, RawProbability, paper_set

# The paper's sets level off at or below `max_population`, so only a runaway gets this far past it.
CEILING_FACTOR = 4
MAX_SCALE = MAX_POPULATION // CEILING_FACTOR

PythonFunction = Callable[[float, float], float]


class CeaSpec(DescentSpec):
    """A population of varying size, whose structures evolve while each individual adapts as it ages.

    Each of the four probability functions may be given as data or, in Python, as a callable of two numbers.
    """

    kind: Literal["cea"] = "cea"
    function_set: int = Field(
        2, ge=1, le=6, description="Which of the paper's sets of probability functions."
    )
    max_population: int = Field(
        50, ge=1, le=MAX_SCALE, description="The size that the balancing functions count as 1. Not a cap."
    )
    initial_population: int = Field(10, ge=1, le=MAX_SCALE, description="Individuals at the start.")
    population_ceiling: int | None = Field(
        None,
        ge=2,
        le=MAX_POPULATION,
        description="The search ends if the population reaches this. "
        f"By default {CEILING_FACTOR} times the greater of the two sizes above.",
    )
    gradient_steps: int = Field(
        20,
        ge=0,
        le=100_000,
        description="Adaptation steps of each survivor in a generation. "
        "Without a gradient a step is a random trial, counted as an evaluation.",
    )
    max_age: int = Field(70, ge=1, le=10**9, description="The age that the probability functions count as 1.")
    connection_probability: float | None = Field(
        None,
        ge=0,
        le=1,
        description="Chance that a connection exists at the start: 0.9, or 0.5 if genes are weights, "
        "or 1 in a rhythm.",
    )
    mutation_probability: float = Field(
        0.05, ge=0, le=1, description="Chance that a child's gene is mutated."
    )
    mutation_deviation: float = Field(
        0.1,
        ge=0,
        le=1e4,
        description="Standard deviation of a mutation. Unless genes are weights, a gene's range counts as 2.",
    )
    flip_probability: float = Field(
        0.05, ge=0, le=1, description="Chance that a child's connection is switched on or off."
    )
    inherit: Literal["auto", "instinct", "behaviour"] = Field(
        "auto",
        description="What children take: the genes that their parents were born with, or those they learnt. "
        "'auto' is 'instinct' on a task with a gradient, and 'behaviour' on others.",
    )
    keep_best: bool = Field(False, description="Spare each generation's fittest from death.")
    fitness_scaling: Literal["auto", "raw", "rank"] = Field(
        "auto",
        description="What the probability functions see: fitness clipped to [0, 1], or its rank. "
        "'auto' is 'raw' on a task whose fitness runs from 0 to 1, such as the oscillator, and else 'rank'.",
    )
    trial_deviation: float = Field(
        0.3,
        ge=1e-9,
        le=2,
        description="Without a gradient: the first and greatest standard deviation of an individual's "
        "trials, a gene's range counting as 2.",
    )
    redraw_on_plateau: bool = Field(
        True,
        description="Without a gradient: an individual below the task's breakthrough fitness tries fresh "
        "genes (on the walker, centre-crossing ones) in place of small changes.",
    )
    prune: bool = Field(
        False, description="Once a network is fit enough, remove connections for as long as it stays so."
    )
    prune_fitness: float | None = Field(
        None,
        description="The fitness that pruning keeps: by default target_fitness, or 0.95 on the oscillator.",
    )
    prune_patience: int = Field(
        25, ge=1, le=100_000, description="Generations of retraining in vain after which pruning ends."
    )
    death: RawProbability | None = Field(None, description="Replaces the set's DP*(age, fitness).")
    reproduction: RawProbability | None = Field(None, description="Replaces the set's RP*(age, fitness).")
    death_balance: Balance | None = Field(None, description="Replaces the set's BAL_DP(size, raw).")
    reproduction_balance: Balance | None = Field(None, description="Replaces the set's BAL_RP(size, raw).")
    death_callable: PythonFunction | None = Field(None, exclude=True, description="`death` as code.")
    reproduction_callable: PythonFunction | None = Field(
        None, exclude=True, description="`reproduction` as code."
    )
    death_balance_callable: PythonFunction | None = Field(
        None, exclude=True, description="`death_balance` as code."
    )
    reproduction_balance_callable: PythonFunction | None = Field(
        None, exclude=True, description="`reproduction_balance` as code."
    )

    @model_validator(mode="before")
    @classmethod
    def _set_callables_apart(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        fields = dict(given)
        for name in FunctionSet._fields:
            if fields.get(name) is not None:
                is_code = callable(fields[name]) and not isinstance(fields[name], Spec)
                fields[f"{name}_callable"] = fields.pop(name) if is_code else None
        return fields

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.initial_population >= self.largest_population:
            raise InputError(
                "population_ceiling", f"give more than initial_population, {self.initial_population}"
            )
        if self.prune_fitness is not None and not self.prune:
            raise InputError("prune_fitness", "this has no effect unless prune is true; set that too")
        if self._dies_out_at_once():
            raise InputError(
                "initial_population",
                f"{self.initial_population} with a max_population of {self.max_population} is certain to die "
                "out, as none survives and none is born; start with fewer, or raise the maximum",
            )
        return self

    def _dies_out_at_once(self) -> bool:
        functions = self.functions()
        if self.keep_best or any(self.python_only_fields()):
            return False
        size, fitness = self.initial_population / self.max_population, np.linspace(0, 1, 1001)
        return bool(
            (functions.death_balance(size, functions.death(0.0, fitness)) == 1).all()
            and not functions.reproduction_balance(size, functions.reproduction(0.0, fitness)).any()
        )

    def functions(self) -> FunctionSet:
        """Return the four functions in force: the set's, unless replaced."""
        return FunctionSet(
            *(
                getattr(self, f"{name}_callable") or getattr(self, name) or function
                for name, function in paper_set(self.function_set)._asdict().items()
            )
        )

    @property
    def largest_population(self) -> int:
        return self.population_ceiling or CEILING_FACTOR * max(self.max_population, self.initial_population)

    def required_population(self, problem: Problem) -> int:
        return 1  # It checks a lower limit of its own.

    def default_evaluations(self, problem: Problem) -> int:
        if problem.hints.has_curvature:  # Its steps are so costly, and go so far, that a few generations do.
            return max(problem.hints.evaluation_budget // 2, 4 * self.initial_population)
        # With a gradient, most of the work lies in steps that are not evaluations.
        budget = (
            problem.hints.evaluation_budget // 5
            if problem.hints.has_gradient
            else problem.hints.evaluation_budget
        )
        return max(budget, 50 * self.largest_population)

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        idle = super().idle_settings(problem)
        if problem.hints.breakthrough_fitness is None:
            idle["redraw_on_plateau"] = "this task has no breakthrough"
        if problem.hints.has_gradient:
            idle |= dict.fromkeys(["trial_deviation", "redraw_on_plateau"], "this task has a gradient")
        if problem.hints.connections is None:
            idle |= dict.fromkeys(
                ["connection_probability", "flip_probability"], "this task has no connections"
            )
        if not self.gradient_steps:
            idle |= dict.fromkeys(["learning_rate", "adam", "trial_deviation"], "gradient_steps is 0")
        return idle if self.prune else idle | {"prune_patience": "prune is false"}

    optimizer: ClassVar[Any] = deferred("evowalk.optimizers.cea.optimizer:Cea")
