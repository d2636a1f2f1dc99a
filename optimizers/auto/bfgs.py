"""The quasi-Newton ascent that `auto` tries first on a black box: self-scaling BFGS in a trust region.

A batch is a trial point and one probe for each gene, so that all can be evaluated at once, with no line
search. The probes lie along conjugate directions, which keeps their differences exact in a narrow valley.
SciPy's BFGS would not do, as it cannot be asked and told, nor saved.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.arrays import FloatArray
from ...core.problem import Problem
from ..levels import EPSILON, ROUNDING
from ..starts import OPEN_STEP
from .bfgs_kernels import conjugate, learn, read_slope, times

# A probe is a finite difference. Its length is this share of the last step, and grows after failures.
PROBE, PROBE_GROWTH, LONGEST_PROBE = 1e-4, 5, 0.1
# In rounding errors of the fitness: the least change that a probe must show, and a gain not worth a retry.
LEAST_CHANGE, NOT_WORTH_RETRYING = 1e3, 1e4
# Shorter steps than this, in the genes' own units and in those of their radius, are not taken.
LEAST_STEP = 1e-12
# The trust region, as a multiple of a step that succeeded and of one that failed.
GROWTH, SHRINKAGE = 2.0, 0.5
# One step may lower the whole curvature to this share, and the fitness may correct what the slopes say of it
# by these factors.
LEAST_SCALE, LEAST_BEND, MOST_BEND = 0.1, 0.2, 3.0
MAX_FAILURES = 8
# An ascent that crawls makes way after this many batches, and this many more for each gene.
MAX_AGE, AGE_PER_GENE = 300, 20
# The share of `gains` that outlasts a batch, and the batches before those say anything.
MEMORY, WARM_UP = 0.6, 3


@dataclass
class Bfgs:
    """An ascent over the genes that are not fixed, in units of `Problem.radius`. Its fields are plain data.

    Attributes:
        genome: The best trial so far, and `fitness` and `slope` are its own.
        curvature: What has been learnt of minus the Hessian.
        trial: The genome to try next.
        trust_radius: The longest step that is trusted.
        probe: The probes' length, in the metric of `curvature`.
        predicted_gain: The gain that the model expects from here to its optimum.
        gains: What recent steps have gained.
        age: The batches told so far.
        flat_batches: The batches in which a probe changed nothing, as in a function that rounds its input.
        failures: The trials in a row that were no better.
        is_done: Whether it can go no further, and `has_converged` whether it is at an optimum.
    """

    genome: FloatArray
    fitness: float
    slope: FloatArray
    curvature: FloatArray
    trial: FloatArray
    trust_radius: float
    probe: float
    predicted_gain: float = math.inf
    gains: float = 0.0
    age: int = 0
    flat_batches: int = 0
    failures: int = 0
    is_done: bool = False
    has_converged: bool = False

    @classmethod
    def start(cls, problem: Problem, genome: FloatArray, trust_radius: float) -> Self:
        """Begin at `genome`, with a first step of length `trust_radius`."""
        genes = int(np.count_nonzero(problem.radius))
        return cls(
            genome.copy(),
            -math.inf,
            np.zeros(genes),
            np.eye(genes),
            genome.copy(),
            trust_radius,
            PROBE * trust_radius,
        )

    def ask(self, problem: Problem, rng: np.random.Generator) -> FloatArray:
        """Return the trial and its probes."""
        free, trial = problem.radius > 0, self.trial
        directions = np.empty_like(self.curvature)
        conjugate(self.curvature, ((trial == problem.lower) | (trial == problem.upper))[free], directions)
        if (longest := self.probe * abs(directions).max(initial=0)) > (limit := max(self.trust_radius, 1.0)):
            self.probe *= float(limit / longest)
        offsets = np.zeros((len(directions) + 1, problem.genes))
        offsets[1:, free] = directions * (self.probe * problem.radius[free])
        # Each points either way at random, so that no side of an edge is always missed, but never outside.
        offsets[rng.random(len(offsets)) < 0.5] *= -1
        probes = trial + offsets
        offsets[((probes < problem.lower) | (probes > problem.upper)).any(axis=1)] *= -1
        return (trial + offsets).clip(problem.lower, problem.upper)

    @np.errstate(all="ignore")  # A fitness near the largest number overflows, which ends the ascent.
    def tell(self, problem: Problem, genomes: FloatArray, fitness: FloatArray) -> None:
        """Learn from the last batch, and choose the next trial."""
        free, level = problem.radius > 0, float(fitness[0])
        unit = problem.radius[free]
        step = (self.trial - self.genome)[free] / unit
        length, gain = _length(step), level - self.fitness
        if level > -math.inf:
            expected = times(self.curvature, step, False)
            slope = self.slope - expected
            offsets = np.ascontiguousarray((genomes[1:] - self.trial)[:, free] / unit)
            # Once there is a model, its curvature makes these differences nearly as exact as central ones.
            read_slope(offsets, fitness[1:] - level + (self.probe**2 / 2 if self.age else 0), slope)
            self.flat_batches += bool((fitness[1:] == level).any())
            if self.age:
                self._learn(step, gain, slope, expected)
            else:
                self.curvature *= _length(slope) / self.trust_radius
        self.gains = MEMORY * self.gains + (max(gain, 0.0) if self.age else 0.0)
        self.age += 1
        if gain > 0:
            self.genome, self.fitness, self.slope, self.failures = self.trial, level, slope, 0
            if length:
                self.trust_radius = min(max(SHRINKAGE * self.trust_radius, GROWTH * length), OPEN_STEP)
        else:
            self.trust_radius, self.failures = SHRINKAGE * length, self.failures + 1
        is_spent = self.failures > MAX_FAILURES or self.age > MAX_AGE + AGE_PER_GENE * len(step)
        self.is_done = is_spent or self.fitness == -math.inf or not self._choose_trial(problem)

    @property
    def possible_gain(self) -> float:
        """An estimate of how much more it can gain."""
        return self.gains + self.predicted_gain if self.age > WARM_UP else math.inf

    def _learn(self, step: FloatArray, gain: float, slope: FloatArray, expected: FloatArray) -> None:
        before, after, foreseen = _dot(self.slope, step), _dot(slope, step), _dot(expected, step)
        if not foreseen > 0:
            return
        if before > after:
            # The cubic through both ends gives the curvature at the better one, where the next step starts.
            skew = (6 * gain - 3 * (before + after)) / (before - after)
            drop = (self.slope - slope) * min(max(1 + (skew if gain > 0 else -skew), LEAST_BEND), MOST_BEND)
        else:
            drop = expected * (LEAST_BEND if gain > 0 else MOST_BEND)
        # Too little curvature is soon put right, and too much is not, so a flatter valley lowers all of it.
        if (bend := _dot(drop, step)) > 0:
            scale = min(max(bend / foreseen, LEAST_SCALE), 1.0) if gain > 0 and before > after else 1.0
            learn(self.curvature, scale, drop, bend, expected, foreseen)

    def _choose_trial(self, problem: Problem) -> bool:
        """Aim at the model's optimum, and return whether that is worth trying."""
        free, genome = problem.radius > 0, self.genome
        is_held = np.where(self.slope < 0, (genome == problem.lower)[free], (genome == problem.upper)[free])
        directions = np.empty_like(self.curvature)
        if not conjugate(self.curvature, is_held, directions):
            return False
        pull = times(directions, np.where(is_held, 0.0, self.slope), False)
        step, error = times(directions, pull, True), EPSILON * abs(self.fitness)
        self.predicted_gain, length = _dot(pull, pull) / 2, _length(step)
        if not math.isfinite(self.predicted_gain + length):
            return False
        is_level = self.predicted_gain <= (NOT_WORTH_RETRYING if self.failures else ROUNDING) * error
        if is_level or length * max(problem.radius.max(), 1) < LEAST_STEP:
            self.has_converged = self.flat_batches <= WARM_UP
            return False
        share = min(self.trust_radius / length, 1.0)
        self.trial = genome.copy()
        self.trial[free] += share * step * problem.radius[free]
        self.trial.clip(problem.lower, problem.upper, out=self.trial)
        probe = (
            min(PROBE * PROBE_GROWTH ** min(self.failures + self.flat_batches, MAX_FAILURES), LONGEST_PROBE)
            * share
            * math.sqrt(2 * self.predicted_gain)
        )
        self.probe = max(probe, math.sqrt(LEAST_CHANGE * error))
        return bool((self.trial != genome).any())


def _dot(first: FloatArray, second: FloatArray) -> float:
    return float(np.add.reduce(first * second))


def _length(vector: FloatArray) -> float:
    return math.hypot(*vector.tolist())
