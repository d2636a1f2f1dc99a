"""What a problem offers whose genomes are policies, and whose evaluations are episodes."""

from abc import abstractmethod
from typing import Any

from .arrays import FloatArray, IntArray
from .problem import Problem

# Among its scores, the part of each fitness that was earned within the `horizon`.
EARLY_RETURN = "return_within_horizon"


class EpisodicProblem(Problem):
    """Can stop its episodes early, which gives a cheap estimate of a policy's worth.

    Attributes:
        horizon: The steps of an evaluation whose episodes are all stopped early.
    """

    horizon: int

    @abstractmethod
    def evaluate_early(self, genomes: FloatArray, seeds: IntArray | None) -> Any:
        """Do as `evaluate`, but stop at the horizon."""
