"""CEA's four probability functions as data, and the paper's six sets of them (equations 7 to 30).

The two formulas take numbers or arrays, and the kernels compile them as they stand.
"""

import math
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from ...core.arrays import FloatArray
from ...core.errors import TaskError
from ...core.spec import Spec

Coefficient = Annotated[float, Field(ge=-1e6, le=1e6)]
Power = Annotated[float, Field(ge=0, le=1000)]


class Term(Spec):
    """coefficient · a^age_power · f^fitness_power · (1 − f)^shortfall_power, for age a and fitness f."""

    coefficient: Coefficient = Field(1.0, description="The term's factor.")
    age_power: Power = Field(0.0, description="Exponent of the age, which runs from 0 to 1.")
    fitness_power: Power = Field(0.0, description="Exponent of the fitness, which runs from 0 to 1.")
    shortfall_power: Power = Field(0.0, description="Exponent of 1 minus the fitness.")


class RawProbability(Spec):
    """scale · clip(sum of terms), with an optional bell in age and an optional logistic in fitness."""

    terms: tuple[Term, ...] = Field(
        min_length=1, max_length=32, description="Terms whose sum is clipped to [0, 1]."
    )
    scale: float = Field(1.0, ge=0, le=1, description="Factor applied after the clipping.")
    bell_slope: Coefficient = Field(
        0.0, description="Multiply by exp(−(bell_slope·age − bell_shift)²). 0 leaves that out."
    )
    bell_shift: Coefficient = Field(0.0, description="The bell peaks at an age of bell_shift / bell_slope.")
    logistic_slope: Coefficient = Field(
        0.0, description="Multiply by σ(logistic_slope·(fitness − logistic_midpoint)). 0 leaves that out."
    )
    logistic_midpoint: Coefficient = Field(0.5, description="The fitness at which the logistic is one half.")

    def __call__(self, age: Any, fitness: Any) -> Any:
        """Return the probability at an age and a fitness, both in [0, 1]: numbers or arrays."""
        return raw_probability(self.numbers(), age, fitness)

    def numbers(self) -> FloatArray:
        """Return the settings as `raw_probability` reads them."""
        head = [self.scale, self.bell_slope, self.bell_shift, self.logistic_slope, self.logistic_midpoint]
        terms = [(t.coefficient, t.age_power, t.fitness_power, t.shortfall_power) for t in self.terms]
        return np.concatenate([head, *terms])


class Balance(Spec):
    """scale · clip(constant + size_factor·N + raw_factor·P·clip(gate_constant + gate_size_factor·N)).

    N is the population's size over `max_population`, P is the raw probability, and clipping is to [0, 1].
    """

    constant: Coefficient = Field(0.0, description="Constant term.")
    size_factor: Coefficient = Field(0.0, description="Factor of the population's relative size.")
    raw_factor: Coefficient = Field(1.0, description="Factor of the raw probability.")
    gate_constant: Coefficient = Field(1.0, description="Constant term of the gate on the raw probability.")
    gate_size_factor: Coefficient = Field(0.0, description="The gate's factor of the relative size.")
    scale: float = Field(1.0, ge=0, le=1, description="Factor applied after the clipping.")

    def __call__(self, size: Any, raw: Any) -> Any:
        """Return the final probability for a relative size and a raw probability: numbers or arrays."""
        return balanced(self.numbers(), size, raw)

    def numbers(self) -> FloatArray:
        """Return the settings as `balanced` reads them."""
        gate = (self.gate_constant, self.gate_size_factor)
        return np.array([self.scale, self.constant, self.size_factor, self.raw_factor, *gate])


def raw_probability(numbers: FloatArray, age: Any, fitness: Any) -> Any:
    """Evaluate a `RawProbability`."""
    total = 0.0 * (age + fitness)
    for at in range(5, len(numbers), 4):
        term = numbers[at]
        for base, power in (
            (age, numbers[at + 1]),
            (fitness, numbers[at + 2]),
            (1 - fitness, numbers[at + 3]),
        ):
            if power != 0:
                term = term * base**power
        total = total + term
    total = numbers[0] * np.minimum(np.maximum(total, 0.0), 1.0)
    if numbers[1]:
        total = total * np.exp(-((numbers[1] * age - numbers[2]) ** 2))
    if numbers[3]:
        total = total * (1 + np.tanh(numbers[3] * (fitness - numbers[4]) / 2)) / 2
    return total


def balanced(numbers: FloatArray, size: Any, raw: Any) -> Any:
    """Evaluate a `Balance`."""
    gate = np.minimum(np.maximum(numbers[4] + numbers[5] * size, 0.0), 1.0)
    total = numbers[1] + numbers[2] * size + numbers[3] * raw * gate
    return numbers[0] * np.minimum(np.maximum(total, 0.0), 1.0)


class FunctionSet(NamedTuple):
    """The paper's DP*, RP*, BAL_DP and BAL_RP. Each is a spec from this module, or the user's callable."""

    death: Any
    reproduction: Any
    death_balance: Any
    reproduction_balance: Any

    @property
    def is_constant(self) -> bool:
        """No checkpoint need hold it."""
        return True

    def as_numbers(self) -> tuple[FloatArray, ...] | None:
        """Return each function's numbers, or `None` if one of them is Python code."""
        is_data = all(isinstance(function, RawProbability | Balance) for function in self)
        return tuple(function.numbers() for function in self) if is_data else None

    def probabilities(self, size: float, ages: FloatArray, fitness: FloatArray) -> FloatArray:
        """Return two rows, each individual's DP and RP (equations 5 and 6), calling with plain numbers."""
        individuals = list(zip(ages.tolist(), fitness.tolist(), strict=True))
        return np.array(
            [
                [self._call(f"{name}_balance", size, self._call(name, *each)) for each in individuals]
                for name in ("death", "reproduction")
            ]
        )

    def _call(self, name: str, first: float, second: float) -> float:
        try:
            value = float(getattr(self, name)(first, second))
        except Exception as error:
            fault = f"{type(error).__name__}: {error}"
            raise TaskError(f"{name}({first:g}, {second:g}) gave no number ({fault})") from error
        if math.isnan(value):
            raise TaskError(f"{name}({first:g}, {second:g}) returned NaN; return a number from 0 to 1")
        return value


@cache
def paper_set(number: int) -> FunctionSet:
    """Return the paper's set 1 to 6."""

    def raw(*terms: dict[str, float], **fields: float) -> RawProbability:
        return RawProbability.parse({"terms": terms, **fields})

    def balance(**fields: float) -> Balance:
        return Balance.parse(fields)

    ageing = ({"age_power": 4.0}, {"age_power": 1.0, "shortfall_power": 1.0})
    death, mild_death = raw(*ageing), raw(*ageing, scale=1 / 2)
    late_death = raw({"age_power": 10}, {"age_power": 1, "shortfall_power": 4})
    fertility = raw({"fitness_power": 2}, {"coefficient": -1 / 2, "fitness_power": 2, "age_power": 1})
    midlife_fertility = raw({}, bell_slope=3, bell_shift=1.6, logistic_slope=6)
    firm = balance(constant=-1, size_factor=2), balance(constant=1, size_factor=-2)
    gentle = firm[0].replace(scale=1 / 10), firm[1].replace(scale=1 / 5)
    gated = (
        balance(gate_constant=0, gate_size_factor=2, scale=1 / 2),
        balance(gate_constant=2, gate_size_factor=-2, scale=1 / 2),
    )
    return {
        1: FunctionSet(mild_death, midlife_fertility, *gentle),
        2: FunctionSet(mild_death, fertility, *gentle),
        3: FunctionSet(death, fertility, *firm),
        4: FunctionSet(late_death, fertility, *firm),
        5: FunctionSet(death, fertility, *gentle),
        6: FunctionSet(death, fertility, *gated),
    }[number]
