"""Descent on a batch of genomes: plain as in the CEA paper, Adam (Kingma and Ba, 2015), or Gauss-Newton."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ..core.arrays import FloatArray
from ..core.lazy import deferred
from ..core.problem import Problem
from .base import AlgorithmSpec, Progress

descent_kernels = deferred("evowalk.optimizers.descent_kernels")
gauss_newton = deferred("evowalk.optimizers.gauss_newton")

PLAIN_RATE, ADAM_RATE = 0.4, 0.2

InitialWeight = Annotated[
    float,
    Field(ge=0, le=1e4, description="Genes that are weights, as on the oscillator, start within ± this."),
]


class DescentSpec(AlgorithmSpec):
    """How an algorithm follows a task's gradient."""

    adam: bool = Field(False, description="Take Adam steps in place of the paper's plain gradient steps.")
    learning_rate: float | None = Field(
        None,
        ge=0,
        le=1e4,
        description=f"Size of a gradient step: {PLAIN_RATE}, or {ADAM_RATE} with Adam. "
        "Without either, a rhythm is fitted by Gauss-Newton steps.",
    )
    initial_weight: InitialWeight = 0.5

    def idle_settings(self, problem: Problem) -> dict[str, str]:
        rate = {} if problem.hints.has_gradient else {"learning_rate": "this task has no gradient"}
        start = {"initial_weight": "this task has starts of its own"} if problem.hints.has_hint else {}
        return rate | start | idle_initial_weight(problem)


def idle_initial_weight(problem: Problem) -> dict[str, str]:
    """Return what `idle_settings` says of an `InitialWeight`."""
    return {} if problem.hints.genes_are_weights else {"initial_weight": "this task's genes are not weights"}


def first_genomes(problem: Problem, rng: np.random.Generator, count: int, reach: float) -> FloatArray:
    """Draw from the task's hint or, if it has weights and no hint, within `reach` of the bounds' middle."""
    if problem.hints.genes_are_weights and not problem.hints.has_hint:
        return small_genomes(problem, rng, count, reach)
    return problem.hint(rng, count)


def small_genomes(problem: Problem, rng: np.random.Generator, count: int, reach: float) -> FloatArray:
    """Draw genomes within `reach` of the middle of the bounds, where no neuron is saturated."""
    middle = (problem.lower + problem.upper) / 2
    genomes = rng.uniform(-1, 1, (count, problem.genes))
    genomes *= np.minimum(reach, problem.upper - middle)
    genomes += middle
    return genomes.clip(problem.lower, problem.upper, out=genomes)


class Descent:
    """Moves genomes down a problem's gradient, within its bounds, and counts the steps.

    Args:
        problem: Must have a gradient.
        progress: Where the steps are counted.
        adam: Take Adam steps, and not plain ones.
        rate: The learning rate, if not the usual one. With neither, the problem's curvature is used if known.
    """

    is_constant = True

    def __init__(
        self, problem: Problem, progress: Progress, *, adam: bool, rate: float | None = None
    ) -> None:
        self._problem, self._progress, self._adam = problem, progress, adam
        self.uses_curvature = problem.hints.has_curvature and not adam and rate is None
        self._rate = (ADAM_RATE if adam else PLAIN_RATE) if rate is None else rate
        self._step = descent_kernels.adam_step if adam else descent_kernels.plain_step

    def new_memory(self, count: int) -> FloatArray:
        """Return what `count` genomes remember before their first step, one row each."""
        return np.zeros((count, 2 * self._problem.genes + 1 if self._adam else 0))

    def run(
        self, genomes: FloatArray, memory: FloatArray, steps: int, mask: FloatArray | None = None
    ) -> None:
        """Take `steps` steps, changing `genomes` and `memory` in place. Genes where `mask` is 0 stay put."""
        problem = self._problem
        rates = np.full(genomes.shape, self._rate) if mask is None else self._rate * mask
        if self.uses_curvature:
            for genome, is_free in zip(genomes, rates != 0, strict=True):
                gauss_newton.descend(
                    problem, genome, np.flatnonzero(is_free), steps, self._progress.gradient_steps
                )
        elif not self._adam and problem.hints.can_descend:
            problem.descend(genomes, rates, steps)
        else:
            for _ in range(steps):
                self._step(genomes, problem.gradient(genomes), rates, memory, problem.lower, problem.upper)
        self._progress.gradient_steps += steps * len(genomes)
