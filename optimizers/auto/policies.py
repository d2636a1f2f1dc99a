"""How `auto` searches for a policy, whose episodes are noisy and may be costly."""

import math
from typing import ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ..base import Contender, Context, Optimizer, Population
from ..mirrored import Pairs, failures_last
from .episode_model import EpisodeModel
from .policy_climb import REGIMES, Kind, PolicyClimb
from .spec import MAX_GROWN_POPULATION, AutoSpec

# The share of the hint's size at which genomes are drawn at random.
REACH = 0.5
# The contender is re-evaluated beside the best after this many evaluations, or this share of all so far.
# That costs a tenth of them, within these limits on its seeds.
REEVALUATION_GAP, REEVALUATION_SHARE = 80, 0.1
LEAST_SEEDS, MOST_SEEDS = 4, 128
# After a restart, a wide climb plays each genome on this many seeds.
REPEATS = 3
# The first noise of a climb that goes on from the best.
POLISHING_NOISE = 0.08
# A body that falls gains more from frequent steps than from sure ones, so its batches are smaller.
CAREFUL_SHARE = 0.75
# In a narrow climb, the statistics of observations follow the policy: this much outlasts each batch.
OBSERVATION_MEMORY = 0.96


class PolicySearch(Optimizer[AutoSpec]):
    """Climbs narrowly from the idle policy. Then climbs in turn from the best so far and from a random draw.

    The first generation is drawn at random, which solves the easiest tasks.

    Attributes:
        restarts: The climbs given up so far.
        is_fresh: Whether the next random draw is followed by a narrow climb from the idle policy.
        ascent: The climb under way, or `None` while genomes are drawn at random.
        episodes: What has been measured of the environment.
        candidate: The genome that may be the best. Unlike the best sample, a climb's owes little to luck.
        last_reevaluation: The count of evaluations when that was last re-evaluated.
        spared: The evaluations' worth of steps that stopping early has saved since then.
    """

    is_trusted = True
    saved = ("restarts", "is_fresh", "candidate", "last_reevaluation", "spared")
    saved_records: ClassVar = {"ascent": PolicyClimb, "episodes": EpisodeModel}

    def __init__(self, spec: AutoSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._pairs = {
            kind: Pairs(self.problem, by_bounds=kind == "wide", bias_gain=regime.bias_gain)
            for kind, regime in REGIMES.items()
        }
        self._measures: dict[str, FloatArray] = {}
        self.restarts = self.last_reevaluation = 0
        self.spared, self.is_fresh = 0.0, not len(self.starts)
        self.ascent: PolicyClimb | None = None
        self.episodes, self.candidate = EpisodeModel(), self._pairs["narrow"].origin

    @property
    def repeats(self) -> int:
        if self.ascent and not self.ascent.is_wide:
            return len(self.ascent.directions)
        return self._copies

    @property
    def _copies(self) -> int:
        if not (self.ascent and self.ascent.is_wide and self.restarts and self.problem.noisy):
            return 1
        return max(min(REPEATS, MAX_GROWN_POPULATION // self._size), 1)

    @property
    def observation_memory(self) -> float:
        if not self.ascent or self.ascent.is_wide:
            return float(not self.is_fresh)
        if self.ascent.kind == "careful":  # Scales that drift upset a balance, so only the first are dropped.
            return float(bool(self.ascent.levels or self.restarts))
        return OBSERVATION_MEMORY

    @property
    def horizon(self) -> float:
        return self.episodes.horizon

    def ask(self) -> FloatArray:
        if self.ascent:
            genomes = self.ascent.ask(self._pairs[self.ascent.kind], self.rng)
            return np.concatenate([genomes] * self._copies)
        starts = len(self.starts) if self.progress.generation == 0 else 0
        genomes = REACH * self.problem.hint(self.rng, max(self._size, starts))
        genomes = genomes.clip(self.problem.lower, self.problem.upper)
        return self.with_starts(genomes) if starts else genomes

    def note_measures(self, measures: dict[str, FloatArray]) -> None:
        self._measures = measures

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population | None:
        copies, is_early = self._copies, self.horizon < 1
        merit = self.episodes.update(self.problem, fitness, self._measures) if self.ascent else fitness
        fitness, merit = (each.reshape(copies, -1).sum(axis=0) / copies for each in (fitness, merit))
        genomes = genomes[: len(fitness)]
        population = Population(genomes, fitness, details={"restarts": self.restarts})
        if not (climb := self.ascent):
            self.candidate = genomes[fitness.argmax()].copy()
            if self.is_fresh:
                self._start(self._pairs["narrow"].origin, "narrow")
            else:
                self._start(self.candidate, "wide" if self.restarts else "narrow")
            self.is_fresh = False
            return population
        returns = failures_last(merit).reshape(-1, 2)
        # On a flat start, only large weights will find anything.
        if returns.min() == returns.max() and not (climb.levels or climb.is_wide or len(self.starts)):
            self._start(climb.mean, "wide")
            return population
        if self.episodes.is_fragile and climb.kind == "narrow":
            self._start(climb.mean, "careful")
            return population
        climb.tell(self._pairs[climb.kind], genomes, returns, self.problem.hints.has_discrete_actions)
        self.candidate, horizon = climb.average, self.horizon
        self.episodes.choose_horizon(self.problem, self.rng)
        if is_early:
            self.spared += (1 - horizon) * copies * len(fitness)
            return None
        if len(finite := fitness[fitness > -math.inf]):
            climb.levels.append(float(finite.mean()))
        if climb.has_stalled():
            self._restart(climb)
        return population

    def contender(self, population: Population, is_last: bool) -> Contender | None:
        spent = self.progress.evaluations
        gap = spent - self.last_reevaluation - self.spared
        # It costs more if the best's episodes are longer than the samples'.
        lengths = self._measures.get("episode_steps", np.ones(1))
        cost = max((1 + self.progress.measures.get("episode_steps", 0) / max(lengths.mean(), 1)) / 2, 1)
        is_due = gap >= max(cost * REEVALUATION_GAP, REEVALUATION_SHARE * spent)
        if not (is_due or is_last or self.progress.best_genome is None):
            return None
        self.last_reevaluation, self.spared = spent, 0.0
        return Contender(self.candidate, min(max(int(gap / cost / 20), LEAST_SEEDS), MOST_SEEDS))

    @property
    def _size(self) -> int:
        size = self.spec.first_population
        return max(size, min(2 * size, MAX_GROWN_POPULATION)) if self.restarts else size

    def _start(self, genome: FloatArray, kind: Kind) -> None:
        size = self._size if kind == "wide" else self.spec.first_population
        if kind == "careful" and not self.restarts:
            size = max(int(CAREFUL_SHARE * size), 4)  # The noise adapts by comparing two pairs.
        self.ascent = PolicyClimb.start(genome, size, self.spec.step_size, kind)

    def _restart(self, stalled: PolicyClimb) -> None:
        self.restarts += 1
        # The bonus is measured anew where the first climb stalled. It may mislead, so later ones go without.
        steps, bonus = self.episodes.steps, None if self.restarts == 1 else 0.0
        self.ascent, self.episodes = None, EpisodeModel(bonus=bonus)
        if not self.restarts % 2 or self.progress.best_genome is None:
            return
        if stalled.kind == "narrow" and self._is_trapped(stalled):
            self.is_fresh = True
        else:
            noise = min(POLISHING_NOISE, self.spec.step_size or math.inf)
            self.ascent = PolicyClimb.start(self.progress.best_genome, self._size, noise, stalled.kind)
            self.episodes.steps = steps

    def _is_trapped(self, climb: PolicyClimb) -> bool:
        """Whether it has come less than half of the way to a solution, as a body that stands still has."""
        solved = self.problem.hints.solved_fitness
        return solved is not None and self.progress.best_fitness < (climb.levels[0] + solved) / 2
