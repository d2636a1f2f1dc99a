"""How `auto` searches for a policy, whose episodes are noisy and may be costly."""

import math
from statistics import fmean
from typing import ClassVar

import numpy as np

from ...core.arrays import FloatArray
from .. import kernels
from ..base import Contender, Context, Optimizer, Population
from .climb import Climb
from .optimizer import MAX_DRAWS
from .spec import MAX_GROWN_POPULATION, AutoSpec

# The share of the hint's size at which the first genomes are drawn, and a climb's first step.
REACH, STEP = 0.5, 0.3
# A batch is repeated on this many seeds for each time that the seed's effect exceeds the genomes' spread.
REPEATS_PER_NOISE, MAX_REPEATS = 6.0, 8
# The share of a new generation in the running means of those two.
SMOOTHING = 0.1
# The mean is re-evaluated beside the best after this many evaluations, or this share of all so far.
# That costs a tenth of them, within these limits on its seeds.
REEVALUATION_GAP, REEVALUATION_SHARE = 80, 0.1
LEAST_SEEDS, MOST_SEEDS = 4, 128
# A climb gets this many generations a gene, within these limits.
PATIENCE, LEAST_PATIENCE, MOST_PATIENCE = 1.5, 60, 500
# Then it ends when its last third has brought less than this share of its gain.
LEAST_GAIN = 0.25
# One attempt in this many climbs on from the best so far, with this share of the first step.
POLISHING_PERIOD, POLISHING_SHARE = 2, 0.3


class PolicySearch(Optimizer[AutoSpec]):
    """Makes attempts. Each samples until returns differ, and then climbs until they no longer rise.

    Attributes:
        restarts: The attempts given up so far.
        sampled: The genomes that this attempt has drawn at random.
        climb: While climbing, its state, and `levels` has each of its generations' mean fitness.
        noise: How much a generation's fitness varies with one seed, and `spread` with the genome.
        mean: The centre of the climb. Unlike the best sample, it owes little to luck.
        last_reevaluation: The count of evaluations when the mean was last re-evaluated.
    """

    is_trusted = True
    saved = ("restarts", "sampled", "levels", "noise", "spread", "mean", "last_reevaluation")
    saved_records: ClassVar = {"climb": Climb}

    climb: Climb | None

    def __init__(self, spec: AutoSpec, context: Context) -> None:
        super().__init__(spec, context)
        self.restarts = self.last_reevaluation = 0
        self.mean = self.problem.lower
        self._start_attempt()

    @property
    def repeats(self) -> int:
        if not (self.climb and self.spread):
            return 1
        most = min(MAX_REPEATS, MAX_GROWN_POPULATION // len(self.climb.points))
        return int(max(min(REPEATS_PER_NOISE * self.noise / self.spread, most), 1))

    def ask(self) -> FloatArray:
        if self.climb:
            return np.concatenate([self.climb.ask(self.problem, self.rng)] * self.repeats)
        starts = len(self.starts) if self.progress.generation == 0 else 0
        genomes = REACH * self.problem.hint(self.rng, max(self.spec.first_population, starts))
        return self.with_starts(genomes) if starts else genomes

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        repeats = self.repeats
        fitness = fitness.reshape(repeats, -1).sum(axis=0) / repeats
        population = Population(genomes[: len(fitness)], fitness, details={"restarts": self.restarts})
        if self.climb:
            self.climb.tell(self.problem, fitness)
            self.mean = self.climb.mean.clip(self.problem.lower, self.problem.upper)
            self._note_level(fitness, repeats)
            if self._stalls():
                self._restart()
            return population
        self.sampled += len(fitness)
        self.mean = genomes[fitness.argmax()].copy()
        # The first generation is blind: nothing is known yet of the observations' scale.
        is_first = self.progress.generation == 0
        has_lead = len(self.starts) if is_first else fitness.max() > np.sort(fitness)[len(fitness) // 2]
        if has_lead or self.sampled >= MAX_DRAWS:
            self._start_climb(self.mean, self.spec.step_size or STEP)
        return population

    def contender(self, population: Population, is_last: bool) -> Contender | None:
        spent, gap = self.progress.evaluations, self.progress.evaluations - self.last_reevaluation
        if (
            is_last
            or self.progress.best_genome is None
            or gap >= max(REEVALUATION_GAP, REEVALUATION_SHARE * spent)
        ):
            self.last_reevaluation = spent
            return Contender(self.mean, min(max(gap // 20, LEAST_SEEDS), MOST_SEEDS))
        return None

    def _start_attempt(self) -> None:
        self.sampled, self.noise, self.spread = 0, 0.0, 0.0
        self.climb = None
        self.levels: list[float] = []

    def _restart(self) -> None:
        self.restarts += 1
        self._start_attempt()
        if self.restarts % POLISHING_PERIOD == 0 and self.progress.best_genome is not None:
            self._start_climb(self.progress.best_genome, (self.spec.step_size or STEP) * POLISHING_SHARE)

    def _start_climb(self, genome: FloatArray, step: float) -> None:
        size = self.spec.first_population
        if self.restarts:
            size = max(size, min(2 * size, MAX_GROWN_POPULATION))
        self.climb = Climb.start(genome, step, size, 0.0)

    def _note_level(self, fitness: FloatArray, repeats: int) -> None:
        best, level, spread = kernels.spread(fitness)
        if best > -math.inf:
            jump = abs(level - self.levels[-1]) if self.levels else 0.0
            self.noise += SMOOTHING * (jump * math.sqrt(repeats) - self.noise)
            self.spread += SMOOTHING * (spread - self.spread)
            self.levels.append(level)

    def _stalls(self) -> bool:
        levels, third = self.levels, len(self.levels) // 3
        patience = min(max(PATIENCE * self.problem.genes, LEAST_PATIENCE), MOST_PATIENCE)
        if len(levels) < patience or len(levels) % 10:
            return False
        first, before, now = map(fmean, (levels[:5], levels[-2 * third : -third], levels[-third:]))
        return now - before <= LEAST_GAIN * abs(now - first)
