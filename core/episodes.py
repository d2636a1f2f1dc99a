"""What a problem offers whose genomes are policies, and whose evaluations are episodes."""

from abc import abstractmethod
from typing import Any

from .arrays import FloatArray, IntArray
from .problem import Problem


class EpisodicProblem(Problem):
    """Can stop its episodes early, which gives a cheap estimate of a policy's worth.

    Attributes:
        time_limit: The steps of an evaluation whose episodes all reach their limit.
    """

    time_limit: int

    @abstractmethod
    def evaluate_early(self, genomes: FloatArray, seeds: IntArray | None, horizon: float) -> Any:
        """Do as `evaluate`, but stop each episode after the share `horizon` of its limit."""
