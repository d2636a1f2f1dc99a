"""What the search for a policy measures of an environment: its survival bonus, and whether it is steady."""

import math
from dataclasses import dataclass

import numpy as np

from ...core.arrays import ENVIRONMENT_STEPS, FloatArray
from ...core.episodes import EARLY_RETURN, EpisodicProblem
from ...core.problem import Problem

# The share of the bonus that is taken off. Where survival is all that is paid, the rest still ranks policies.
BONUS_SHARE = 0.98
# It is this quantile of the first episodes' rewards a step.
BONUS_QUANTILE = 0.6
# An episode has ended in a fall if the time limit is this many times as long.
SURVIVAL_RATIO = 4
# While the early returns have this correlation with the later ones, each whole batch is followed by this many
# that stop early. The last is the share of a new batch in that correlation.
LEAST_CORRELATION, EARLY_BATCHES, SMOOTHING = 0.5, 5, 0.4


@dataclass
class EpisodeModel:
    """Learns from each batch of mirrored pairs. Its fields are plain data.

    Attributes:
        bonus: What a step pays a policy that merely survives, once that is known. Left in, it would make
            standing still better than any first attempt to move.
        is_new: Whether no batch has been measured yet.
        is_fragile: Whether its first episodes were paid for each step, and ended early.
        correlation: That of what is earned before the horizon with what is earned after it.
        early_batches: The batches that may still stop at the horizon.
    """

    bonus: float | None = None
    is_new: bool = True
    is_fragile: bool = False
    correlation: float = 0.0
    early_batches: int = 0

    def update(self, problem: Problem, fitness: FloatArray, measures: dict[str, FloatArray]) -> FloatArray:
        """Take note of a batch, and return its fitness without the survival bonus."""
        was_early, self.early_batches = self.early_batches > 0, max(self.early_batches - 1, 0)
        if (steps := measures.get(ENVIRONMENT_STEPS)) is None:
            return fitness
        is_whole = not was_early and bool(np.isfinite(fitness).all() and (steps > 0).all())
        if is_whole and self.bonus is None:
            self._measure_bonus(fitness, steps)
        bonus = self.bonus or 0.0
        merit = fitness - bonus * steps
        if is_whole and EARLY_RETURN in measures and isinstance(problem, EpisodicProblem):
            early = measures[EARLY_RETURN] - bonus * np.minimum(steps, problem.horizon)
            self.correlation += SMOOTHING * (_correlation(early, merit - early) - self.correlation)
            self.early_batches = EARLY_BATCHES * (self.correlation > LEAST_CORRELATION)
        return merit

    def _measure_bonus(self, fitness: FloatArray, steps: FloatArray) -> None:
        is_first, self.is_new = self.is_new, False
        survived, fell = steps == steps.max(), SURVIVAL_RATIO * steps < steps.max()
        if is_first and fitness.sum() > 0 and not survived.all():
            self.is_fragile = True
            self.bonus = BONUS_SHARE * float(np.quantile(fitness / steps, BONUS_QUANTILE))
        elif 4 * survived.sum() >= max(len(steps), 8) and fell.sum() > 1:
            # A fine for falling pays for survival too, but shows only once episodes tie at the time limit.
            gain, time = (np.median(each[survived]) - np.median(each[fell]) for each in (fitness, steps))
            self.bonus = max(BONUS_SHARE * float(gain / time), 0.0)


def _correlation(first: FloatArray, second: FloatArray) -> float:
    first, second = first - first.mean(), second - second.mean()
    scale = math.sqrt((first * first).sum() * (second * second).sum())
    return float((first * second).sum() / scale) if 0 < scale < math.inf else 0.0
