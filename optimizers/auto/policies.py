"""How `auto` searches for a policy, whose episodes are noisy and may be costly."""

import math
from typing import ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ..base import Contender, Context, Optimizer, Population
from ..mirrored import Pairs, failures_last
from .episode_model import EpisodeModel
from .policy_climb import PolicyClimb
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
# A body that falls keeps this noise. With more, it learns to dive forward and never to balance.
FRAGILE_NOISE = 0.035
# In a narrow climb, the statistics of observations follow the policy: this much outlasts each batch.
OBSERVATION_MEMORY = 0.9


class PolicySearch(Optimizer[AutoSpec]):
    """Climbs narrowly from the idle policy. Then climbs in turn from the best so far and from a random draw.

    The first generation is drawn at random, which solves the easiest tasks.

    Attributes:
        restarts: The climbs given up so far.
        ascent: The climb under way, or `None` while genomes are drawn at random.
        episodes: What has been measured of the environment.
        candidate: The genome that may be the best. Unlike the best sample, a climb's owes little to luck.
        last_reevaluation: The count of evaluations when that was last re-evaluated.
    """

    is_trusted = True
    saved = ("restarts", "candidate", "last_reevaluation")
    saved_records: ClassVar = {"ascent": PolicyClimb, "episodes": EpisodeModel}

    def __init__(self, spec: AutoSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._pairs = {is_wide: Pairs(self.problem, by_bounds=is_wide) for is_wide in (False, True)}
        self._measures: dict[str, FloatArray] = {}
        self.restarts = self.last_reevaluation = 0
        self.ascent: PolicyClimb | None = None
        self.episodes, self.candidate = EpisodeModel(), self._pairs[False].origin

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
            return 1.0
        if self.episodes.is_fragile:  # Scales that drift upset a balance, so only the first are dropped.
            return float(len(self.ascent.levels) != 1)
        return OBSERVATION_MEMORY

    @property
    def stops_early(self) -> bool:
        return self.episodes.early_batches > 0

    def ask(self) -> FloatArray:
        if self.ascent:
            genomes = self.ascent.ask(self._pairs[self.ascent.is_wide], self.rng)
            return np.concatenate([genomes] * self._copies)
        starts = len(self.starts) if self.progress.generation == 0 else 0
        genomes = REACH * self.problem.hint(self.rng, max(self._size, starts))
        genomes = genomes.clip(self.problem.lower, self.problem.upper)
        return self.with_starts(genomes) if starts else genomes

    def note_measures(self, measures: dict[str, FloatArray]) -> None:
        self._measures = measures

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population | None:
        copies, is_early = self._copies, self.stops_early
        merit = self.episodes.update(self.problem, fitness, self._measures) if self.ascent else fitness
        fitness, merit = (each.reshape(copies, -1).sum(axis=0) / copies for each in (fitness, merit))
        genomes = genomes[: len(fitness)]
        population = Population(genomes, fitness, details={"restarts": self.restarts})
        if not (climb := self.ascent):
            self.candidate = genomes[fitness.argmax()].copy()
            is_fresh = not (self.restarts or len(self.starts))
            self._start(self._pairs[False].origin if is_fresh else self.candidate, is_wide=self.restarts > 0)
            return population
        returns = failures_last(merit).reshape(-1, 2)
        # On a flat start, only large weights will find anything.
        if returns.min() == returns.max() and not (climb.levels or climb.is_wide or len(self.starts)):
            self._start(climb.mean, is_wide=True)
            return population
        climb.tell(self._pairs[climb.is_wide], genomes, returns, self.problem.hints.has_discrete_actions)
        if self.episodes.is_fragile and not climb.is_wide and returns.min() < returns.max():
            climb.noise = self.spec.step_size or FRAGILE_NOISE
        self.candidate = climb.average
        if is_early:
            return None
        if len(finite := fitness[fitness > -math.inf]):
            climb.levels.append(float(finite.mean()))
        if climb.has_stalled():
            self._restart(climb.is_wide)
        return population

    def contender(self, population: Population, is_last: bool) -> Contender | None:
        spent, gap = self.progress.evaluations, self.progress.evaluations - self.last_reevaluation
        # It costs more if the best's episodes are longer than the samples'.
        lengths = self._measures.get("episode_steps", np.ones(1))
        cost = max((1 + self.progress.measures.get("episode_steps", 0) / max(lengths.mean(), 1)) / 2, 1)
        is_due = gap >= max(cost * REEVALUATION_GAP, REEVALUATION_SHARE * spent)
        if not (is_due or is_last or self.progress.best_genome is None):
            return None
        self.last_reevaluation = spent
        return Contender(self.candidate, min(max(int(gap / cost / 20), LEAST_SEEDS), MOST_SEEDS))

    @property
    def _size(self) -> int:
        size = self.spec.first_population
        return max(size, min(2 * size, MAX_GROWN_POPULATION)) if self.restarts else size

    def _start(self, genome: FloatArray, *, is_wide: bool) -> None:
        self.ascent = PolicyClimb.start(genome, self._size, self.spec.step_size, is_wide=is_wide)

    def _restart(self, is_wide: bool) -> None:
        self.restarts += 1
        # The bonus is measured anew where the first climb stalled. It may mislead, so later ones go without.
        self.ascent, self.episodes = None, EpisodeModel(bonus=None if self.restarts == 1 else 0.0)
        if self.restarts % 2 and self.progress.best_genome is not None:
            noise = min(POLISHING_NOISE, self.spec.step_size or math.inf)
            self.ascent = PolicyClimb.start(self.progress.best_genome, self._size, noise, is_wide=is_wide)
