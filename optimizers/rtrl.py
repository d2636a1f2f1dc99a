"""Gradient descent on one fully connected network: the RTRL column of the CEA paper's Table 3."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.problem import Problem
from .base import Context, Optimizer, Population
from .descent import Descent, DescentSpec, first_genomes

DEFAULT_EVALUATIONS = 5000


class RtrlSpec(DescentSpec):
    """One network that follows the gradient of real-time recurrent learning."""

    kind: Literal["rtrl"] = "rtrl"
    gradient_steps: int = Field(1, ge=1, le=100_000, description="Gradient steps between two evaluations.")

    def default_evaluations(self, problem: Problem) -> int:
        return problem.hints.evaluation_budget if problem.hints.has_curvature else DEFAULT_EVALUATIONS

    def optimizer(self, context: Context) -> "Rtrl":
        return Rtrl(self, context)


class Rtrl(Optimizer[RtrlSpec]):
    """Each generation is the network after `gradient_steps` more steps."""

    is_trusted = True
    saved = ("network", "memory")

    def __init__(self, spec: RtrlSpec, context: Context) -> None:
        super().__init__(spec, context)
        if not self.problem.hints.has_gradient:
            raise InputError("", "rtrl follows a gradient, and this task has none; use 'cea', 'de' or 'auto'")
        if len(self.starts) > 1:
            raise InputError("initial_genomes", f"rtrl trains one network; give one, not {len(self.starts)}")
        self._descent = Descent(self.problem, self.progress, adam=spec.adam, rate=spec.learning_rate)
        self.network = self.with_starts(first_genomes(self.problem, self.rng, 1, spec.initial_weight))
        self.memory = self._descent.new_memory(1)

    def ask(self) -> FloatArray:
        if self.progress.generation:
            self._descent.run(self.network, self.memory, self.spec.gradient_steps)
        return self.network.copy()

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        return Population(genomes, fitness, np.zeros(1, np.int64) if self.progress.generation else None)

    def describe(self, row: int) -> dict[str, float]:
        return {"evaluations": self.progress.evaluations, "gradient_steps": self.progress.gradient_steps}
