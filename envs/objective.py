"""The user's own objective as a task."""

import logging
import math
from collections.abc import Callable
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_serializer, field_validator, model_validator

from ..core.arrays import FloatArray, json_data
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.functions import function_named
from ..core.lazy import deferred
from ..core.limits import MAX_GENES
from ..core.problem import Needs, Problem, TaskSpec
from ..core.spec import context_of

# Keeps widths, and their squares, finite.
MAX_BOUND = 1e100

_Bound = Annotated[float, Field(allow_inf_nan=True)]
_OPEN = {"lower": -math.inf, "upper": math.inf}
_problem_of = deferred("evowalk.envs.objective_problem:problem_of")


class ObjectiveSpec(TaskSpec):
    """Anything to maximise or minimise: a Python function, or a program that uses ask and tell."""

    kind: Literal["objective"] = "objective"
    layout_fields = ("lower", "upper", "start", "sigma", "minimize")
    named_fields = ("function",)

    lower: tuple[_Bound, ...] = Field(
        (), max_length=MAX_GENES, description="Each gene's least value, or one for all. It may be -inf."
    )
    upper: tuple[_Bound, ...] = Field(
        (),
        max_length=MAX_GENES,
        description="Each gene's greatest value, or one for all. It may be inf. Equal bounds fix a gene.",
    )
    start: tuple[float, ...] = Field(
        (), max_length=MAX_GENES, description="The genome to start at. Needed unless all bounds are finite."
    )
    sigma: tuple[float, ...] = Field(
        (),
        max_length=MAX_GENES,
        description="The standard deviation of the first steps, for each gene or one for all. By default it "
        "comes from the bounds or, if they are open, from the size of the start.",
    )
    minimize: bool = Field(
        False, description="Lower is better. Every fitness, target_fitness included, keeps its own sign."
    )
    noisy: bool = Field(False, description="Whether one genome's fitness varies from call to call.")
    breakthrough_fitness: float | None = Field(
        None, description="The first fitness beyond a plateau, if the objective has one."
    )
    function: Callable[..., Any] | None = Field(
        None, exclude=True, description="The function, or its `module:name`. Omit it to use ask and tell."
    )
    vectorized: bool = Field(True, description="Whether a Python function takes a batch, and not one genome.")

    @field_validator("lower", "upper", "start", "sigma", mode="before")
    @classmethod
    def _listed(cls, given: Any, info: ValidationInfo) -> Any:
        values = np.asarray(given).tolist() if hasattr(given, "__array__") else given
        values = () if values is None else [values] if isinstance(values, Real) else values
        if info.field_name in _OPEN and isinstance(values, list | tuple):
            return [_OPEN[info.field_name] if value is None else value for value in values]
        return values

    @field_validator("function", mode="before")
    @classmethod
    def _find_function(cls, given: Any, info: ValidationInfo) -> Any:
        return function_named(given, context_of(info)) if isinstance(given, str) else given

    @field_validator("trials")
    @classmethod
    def _keep_one_function(cls, trials: tuple[dict[str, Any], ...]) -> Any:
        if any("function" in trial for trial in trials):
            raise InputError("", "trials share one function; combine several in a function of your own")
        return trials

    @field_serializer("lower", "upper", when_used="json")
    def _with_nulls(self, values: tuple[float, ...]) -> Any:
        return json_data(values)

    @model_validator(mode="after")
    def _check_genes(self) -> Self:
        if self.trials and self.function is None:
            raise InputError("trials", "with ask and tell, combine your own trials; leave this out")
        longest = "start" if self.start else "upper" if len(self.lower) == 1 else "lower"
        for name in () if self.start else ("lower", "upper"):
            if not getattr(self, name):
                raise InputError(name, "give both bounds for each gene, or a start")
        genes = len(getattr(self, longest))
        for name in ("lower", "upper", "sigma"):
            if (count := len(getattr(self, name))) not in (0, 1, genes):
                raise InputError(name, f"give {genes} values, as in {longest}, not {count}")
        for gene, (low, high) in enumerate(zip(*(side.tolist() for side in self.bounds()), strict=True)):
            self._check_gene(gene, low, high)
        return self

    def _check_gene(self, gene: int, low: float, high: float) -> None:
        start = self.start[gene] if self.start else 0.0
        sigma = self.sigma[gene % len(self.sigma)] if self.sigma else 1.0
        for name, value in {"lower": low, "upper": high, "start": start, "sigma": sigma}.items():
            if not (abs(value) <= MAX_BOUND or value == _OPEN.get(name)):
                other = f", or {_OPEN[name]} for no bound" if name in _OPEN else ""
                raise InputError(
                    f"{name}.{gene}", f"give a number within ±{MAX_BOUND:g}{other}, not {value:g}"
                )
        if low > high:
            raise InputError(f"upper.{gene}", f"must not be less than lower ({low:g}), as {high:g} is")
        if not self.start and math.isinf(high - low):
            raise InputError("start", f"gene {gene} lacks a bound; give the genome to start at")
        if self.start and low < high and not low <= start <= high:
            raise InputError(f"start.{gene}", f"give a number from {low:g} to {high:g}, not {start:g}")
        if sigma < 0 or (sigma == 0 and low < high):
            raise InputError(f"sigma.{gene}", f"give more than 0, not {sigma:g}; equal bounds fix a gene")

    def check(self) -> None:
        if genes := self.genes_fixed_off_start():
            logging.getLogger("evowalk").warning("Equal bounds fix genes %s, whatever the start says.", genes)

    def genes_fixed_off_start(self) -> list[int]:
        """Return the genes that equal bounds fix at another value than the start's."""
        sides = enumerate(zip(self.start, *self.bounds(), strict=False))
        return [gene for gene, (start, low, high) in sides if low == high != start]

    @property
    def genes(self) -> int:
        return max(len(self.lower), len(self.upper), len(self.start))

    @property
    def minimizes(self) -> bool:
        return self.minimize

    @property
    def needs(self) -> Needs:
        return Needs(caller=self.function is None)

    def bounds(self) -> tuple[FloatArray, FloatArray]:
        """Return each gene's least and greatest value."""
        lower, upper = (np.full(self.genes, getattr(self, side) or _OPEN[side], float) for side in _OPEN)
        return lower, upper

    def idle_settings(self) -> dict[str, str]:
        return {"vectorized": "there is no function"} if self.function is None else {}

    def problem(self, workers: Workers) -> Problem:
        return _problem_of(self, workers)


def objective(function: Callable[..., Any] | str | None = None, **fields: Any) -> ObjectiveSpec:
    """Make a task of a function.

    Args:
        function: Maps `(n, genes)` genomes to their `(n,)` fitness or, with `vectorized=False`, one genome to
            a number. It may return a dict of that "fitness" and of measures. With `noisy=True` it is given
            `seeds`, or one `seed`, if it has that parameter. Omit it to use ask and tell.
        fields: `lower` and `upper`, or `start`, or all three. Also `sigma`, `minimize`, `noisy`,
            `vectorized` and `breakthrough_fitness`.
    """
    return ObjectiveSpec.parse({"function": function, **fields})
