"""What the search for a policy measures of an environment: its survival bonus, and how soon episodes tell."""

import math
from dataclasses import dataclass, field

import numpy as np

from ...core.arrays import CURVE_SHARES, ENVIRONMENT_STEPS, RETURN_CURVE, FloatArray
from ...core.episodes import EpisodicProblem
from ...core.problem import Problem

# The share of the bonus that is taken off. Where survival is all that is paid, the rest still ranks policies.
BONUS_SHARE = 0.99
# The bonus is the first step's reward, but at most this times the best rate of a whole episode, since a first
# step may also be paid something once. Where that step is not known, it is this quantile of the rates.
GREATEST_BONUS, BONUS_QUANTILE = 1.25, 0.6
# Episodes may stop once the pairs' differences so far have this correlation with their final ones. The other
# number is the share of a new batch in that correlation.
LEAST_CORRELATION, SMOOTHING = 0.4, 0.4
# Short episodes favour a sprint. So the least horizon grows with the root of the steps taken, counted in
# whole episodes. It also varies by this much in its logarithm, so that no policy can aim for it.
FIRST_HORIZON, HORIZON_GROWTH, HORIZON_SPREAD = 0.12, 0.013, 0.3
# Fewer steps than these are not worth saving.
LEAST_STEPS = 100
# After a whole batch, those that stop early get this many times its steps.
EARLY_STEPS = 4


@dataclass
class EpisodeModel:
    """Learns from each batch of mirrored pairs. Its fields are plain data.

    Attributes:
        bonus: What a step pays a policy that merely survives, once that is known. Left in, it would make
            standing still better than any first attempt to move.
        is_fragile: Whether its first episodes were paid for each step, and ended early.
        correlations: For each of `CURVE_SHARES`, how well the return so far predicts the whole.
        steps: The steps that its policies have learnt from.
        early_steps: The steps that are left for batches that stop early.
        horizon: The share of their limit at which the next batch's episodes stop.
    """

    bonus: float | None = None
    is_fragile: bool = False
    correlations: FloatArray = field(default_factory=lambda: np.zeros(len(CURVE_SHARES)))
    steps: float = 0.0
    early_steps: float = 0.0
    horizon: float = 1.0

    def update(self, problem: Problem, fitness: FloatArray, measures: dict[str, FloatArray]) -> FloatArray:
        """Take note of a batch, and return its fitness without the survival bonus."""
        if (steps := measures.get(ENVIRONMENT_STEPS)) is None:
            return fitness
        curve = measures.get(RETURN_CURVE)
        is_sound = bool(np.isfinite(fitness).all() and (steps > 0).all())
        lengths = measures.get("episode_steps", steps)
        self.steps += float(steps.sum()) if is_sound else 0.0
        if is_sound and self.bonus is None:
            self._measure_bonus(fitness, lengths, curve)
        merit = fitness - self.bonus * lengths if self.bonus else fitness
        if self.horizon < 1:
            self.early_steps = self.early_steps - steps.sum() if is_sound else 0.0
        # A body that falls must be seen to stay up.
        elif is_sound and curve is not None and isinstance(problem, EpisodicProblem) and not self.is_fragile:
            share = SMOOTHING if self.correlations.any() else 1.0
            self.correlations += share * (_correlations(curve[:, 1:], fitness) - self.correlations)
            self.early_steps = EARLY_STEPS * float(steps.sum())
        return merit

    def choose_horizon(self, problem: Problem, rng: np.random.Generator) -> None:
        """Set `horizon` for the next batch."""
        telling = CURVE_SHARES[self.correlations > LEAST_CORRELATION]
        self.horizon = 1.0
        if self.early_steps > 0 and len(telling) and isinstance(problem, EpisodicProblem):
            least = FIRST_HORIZON + HORIZON_GROWTH * math.sqrt(self.steps / problem.time_limit)
            horizon = max(telling[0], least) * math.exp(HORIZON_SPREAD * rng.standard_normal())
            self.horizon = float(min(max(horizon, LEAST_STEPS / problem.time_limit), 1.0))

    def _measure_bonus(self, fitness: FloatArray, lengths: FloatArray, curve: FloatArray | None) -> None:
        self.is_fragile = bool(fitness.sum() > 0 and lengths.min() < lengths.max())
        rates = fitness / lengths
        if curve is None:
            bonus = np.quantile(rates, BONUS_QUANTILE)
        else:
            bonus = np.clip(curve[:, 0].mean(), 0, GREATEST_BONUS * rates.max())
        self.bonus = BONUS_SHARE * float(bonus) * self.is_fragile


def _correlations(parts: FloatArray, whole: FloatArray) -> FloatArray:
    """Return how each column's differences within pairs correlate with those of `whole`."""
    parts, whole = parts[::2] - parts[1::2], (whole[::2] - whole[1::2])[:, None]
    with np.errstate(all="ignore"):
        scales = np.sqrt((parts * parts).sum(axis=0) * (whole * whole).sum())
        return np.nan_to_num((parts * whole).sum(axis=0) / scales, posinf=0, neginf=0)
