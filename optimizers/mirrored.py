"""Mirrored sampling, which `ars` and the default search for policies share."""

import numpy as np

from ..core.arrays import FloatArray
from ..core.problem import Problem
from .starts import greatest_step


class Pairs:
    """Makes genomes from directions, which are in a policy's weights or else in units of `Problem.radius`.

    Attributes:
        origin: Where the search for a policy starts.
    """

    def __init__(self, problem: Problem, *, by_bounds: bool = False, bias_gain: float = 1.0) -> None:
        hints, genes = problem.hints, problem.genes
        self._bounds = problem.lower, problem.upper
        # The hints also cover any statistic genes, which an algorithm does not see.
        origin = np.zeros(genes) if hints.idle_policy is None else hints.idle_policy[:genes]
        self.origin = origin.clip(*self._bounds)
        self._units = (
            problem.radius if by_bounds or hints.weight_units is None else hints.weight_units[:genes]
        )
        if hints.biases is not None:
            self._units = np.where(hints.biases[:genes], bias_gain * self._units, self._units)
        self._widest = greatest_step(problem)

    def about(self, mean: FloatArray, directions: FloatArray) -> FloatArray:
        """Return two adjacent rows for each direction: `mean` moved along it, and against it."""
        return self.moved(mean, np.stack([directions, -directions], axis=1).reshape(-1, len(mean)))

    def moved(self, mean: FloatArray, step: FloatArray) -> FloatArray:
        """Return `mean` after a step, within the bounds."""
        return np.minimum(np.maximum(mean + step * self._units, self._bounds[0]), self._bounds[1])

    def widened(self, noise: float) -> float:
        """Return the noise to try after one at which all pairs tied."""
        return min(2 * noise, self._widest)


def failures_last(fitness: FloatArray) -> FloatArray:
    """Return fitness scaled to lie within ±1, with -2 for each failure, so that any sum of it is finite."""
    is_finite = np.isfinite(fitness)
    _, exponent = np.frexp(np.abs(fitness[is_finite]).max(initial=0))
    return np.where(is_finite, np.ldexp(fitness, -exponent), -2.0)


def find_on_plateau(returns: FloatArray) -> int | None:
    """Return the row of a sample that beats all others but its equals, if most of the `(pairs, 2)` tie."""
    pair, side = divmod(row := int(returns.argmax()), 2)
    is_tied = returns[:, 0] == returns[:, 1]
    is_rare = 2 * is_tied.sum() >= len(returns) - 1 and returns[pair, side] > np.median(returns)
    return row if is_rare and not is_tied[pair] else None
