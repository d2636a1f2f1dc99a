"""How `auto` searches a black box, of which nothing is known and each call may be costly.

A scan along a line shows whether the function is smooth or rugged. A smooth one gets ascents by BFGS, which
are quick. A rugged one gets climbs by MA-ES, whose large populations average over local optima.
"""

import math
from typing import ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ..base import Context, Optimizer, Population
from ..levels import EPSILON, ROUNDING, best_and_median, is_flat
from ..starts import NARROW_STEP, WIDE_STEP, given_step, greatest_step, is_flat_start, should_retreat
from .bfgs import Bfgs
from .climb import Climb
from .spec import MAX_GROWN_POPULATION, AutoSpec
from .stall import StallDetector

# A scan's points, and the turns from convex to concave or back that make its profile rugged. The first
# scan reaches this many steps each way.
SCAN_POINTS, RUGGED_TURNS, SCAN_REACH = 24, 10, 1.5
# A climb scans again whenever its step has shrunk to this share.
SCAN_SHRINKAGE = 0.25
# The first large climb has this many individuals times the fourth root of the genes.
POPULATION = 26
# The generations that a climb may pass with no record: wide ones on a rugged function need many.
PATIENCE = 70
# Ascents get this many evaluations for each that a climb takes, on a rugged function and on a smooth
# one. On a smooth one they also get this many a gene in advance.
RUGGED_SHARE, SMOOTH_SHARE, ADVANCE = 0.1, 2.0, 200
# An attempt is given up when it trails the best by what it still seems able to gain, times this number
# plus the genes.
MARGIN = 5
# An attempt that comes within this many steps of the best has found nothing new.
NEXT_TO = 0.1
# After such an ascent, the next ones will probably do the same. They go side by side, in batches of at least
# this size, which many workers get through sooner.
FULL_BATCH = 32
# With a given start and step, restarts lie within this many steps of the best. Where a bound is missing, the
# step may grow this much.
REGION, MOST_WIDENING = 3.5, 16


class Portfolio(Optimizer[AutoSpec]):
    """Makes attempts. Each is an ascent, or a climb that an ascent may finish.

    Attributes:
        restarts: The attempts that have ended, and `climbs` the large climbs that have begun.
        earlier_best: The best fitness of those attempts, and `is_optimum` whether an ascent converged to it.
        step: The first step of the next one.
        is_rugged: What the first scan found.
        ascent_budget: The evaluations that ascents may take before the next climb.
        scan_step: The climb is scanned when its step is below this.
        smooth_scans: Its latest scans in a row that found the function smooth.
    """

    is_trusted = True
    saved = (
        "restarts",
        "climbs",
        "earlier_best",
        "is_optimum",
        "step",
        "is_rugged",
        "ascent_budget",
        "scan_step",
        "smooth_scans",
    )
    saved_records: ClassVar = {"ascents": Bfgs, "climb": Climb, "stall": StallDetector}

    def __init__(self, spec: AutoSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._genes = int(np.count_nonzero(self.problem.radius))
        self._given_step = given_step(self.problem, spec.step_size)
        self.step = self._given_step or (NARROW_STEP if len(self.starts) else WIDE_STEP)
        self._widest = WIDE_STEP * greatest_step(self.problem)
        if not self.problem.is_bounded:
            self._widest = MOST_WIDENING * self.step
        self.restarts = self.climbs = self.smooth_scans = 0
        self.earlier_best, self.is_rugged, self.ascent_budget, self.scan_step = -math.inf, False, 0.0, 0.0
        self.is_optimum = False
        self.ascents: list[Bfgs] = []
        self.climb: Climb | None = None
        self.stall = StallDetector(0, 0)

    def ask(self) -> FloatArray:
        problem = self.problem
        if self.ascents:
            return np.concatenate([ascent.ask(problem, self.rng) for ascent in self.ascents])
        if self.climb and self.climb.step >= self.scan_step:
            return self.climb.ask(problem, self.rng)
        if self.climb:
            return self._line(self.climb.mean, self.climb.points[0] - self.climb.points[1])
        if self._opens_with_starts:
            return self.starts.copy()
        centre = self.progress.best_genome
        if centre is None:
            centre = self.starts[0] if len(self.starts) else problem.uniform(self.rng, 1)[0]
        line = self._line(
            centre, SCAN_REACH * self.step * problem.radius * self.rng.standard_normal(problem.genes)
        )
        return line if self.progress.generation else np.concatenate([self.starts, line])

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        population = Population(genomes, fitness, details={"restarts": self.restarts})
        if self.ascents:
            self._tell_ascents(genomes, fitness)
        elif self.climb and self.climb.step >= self.scan_step:
            self._tell_climb(self.climb, fitness)
        elif self.climb:
            self.scan_step = SCAN_SHRINKAGE * self.climb.step
            self.smooth_scans = 0 if _turns(fitness) else self.smooth_scans + 1
            # Ripples can hide at a finer scale, so each later climb needs more such scans.
            if self.smooth_scans >= self.climbs:
                self._start_ascent(genomes[fitness.argmax()], self.climb.step)
        elif self.step < self._widest and not self._opens_with_starts and is_flat_start(self, fitness):
            self.step = min(2 * self.step, self._widest)
        elif not self._opens_with_starts:
            self.is_rugged = _turns(fitness[-SCAN_POINTS:]) >= RUGGED_TURNS
            best = genomes[0] if self.progress.best_genome is None else self.progress.best_genome
            if self.is_rugged:
                self._start_large_climb(best)
            else:
                self.ascent_budget = ADVANCE * self._genes
                self._start_ascent(best, self.step)
        return population

    @property
    def _opens_with_starts(self) -> bool:
        """Whether several starts must be scored, to see which one to scan."""
        return self.progress.generation == 0 and len(self.starts) > 1

    def _ends(self, centre: FloatArray, reach: FloatArray) -> FloatArray:
        return np.array([centre - reach, centre + reach]).clip(self.problem.lower, self.problem.upper)

    def _line(self, centre: FloatArray, reach: FloatArray) -> FloatArray:
        first, last = self._ends(centre, reach)
        return np.linspace(first, last, SCAN_POINTS).clip(self.problem.lower, self.problem.upper)

    def _start_ascent(self, genome: FloatArray, step: float) -> None:
        self.ascents.append(Bfgs.start(self.problem, genome, step * self._genes**0.25))

    def _tell_ascents(self, genomes: FloatArray, fitness: FloatArray) -> None:
        if not self.climb:
            self.ascent_budget -= len(fitness)
        told, self.ascents, size = self.ascents, [], self._genes + 1
        for first, ascent in zip(range(0, len(fitness), size), told, strict=True):
            ascent.tell(self.problem, genomes[first : first + size], fitness[first : first + size])
            if ascent.fitness > self.earlier_best and not is_flat(ascent.fitness, self.earlier_best):
                self.is_optimum = ascent.has_converged
            if not (ascent.is_done or self._is_hopeless(ascent) or self._is_repeat(ascent)):
                self.ascents.append(ascent)
        if len(self.ascents) == len(told):
            return
        if ascent.has_converged or self._is_hopeless(ascent) or (self.restarts and not self.climb):
            self.restarts += len(told) - len(self.ascents) - 1
            self._restart(ascent.genome, FULL_BATCH if any(map(self._is_repeat, told)) else 1)
            return
        # Edges, noise or failures have stopped it. Only a climb can go on, and a small one is quickest.
        if not self.climb:
            size = 4 + int(3 * math.log(max(self._genes, 1)))
            self._start_climb(ascent.genome, max(size, self.spec.planned_workers or 0))
        self.scan_step = 0.0

    def _is_hopeless(self, ascent: Bfgs) -> bool:
        return (MARGIN + self._genes) * ascent.possible_gain < self.earlier_best - ascent.fitness

    def _is_repeat(self, ascent: Bfgs) -> bool:
        is_behind = self.is_optimum and not self.climb and ascent.fitness <= self.earlier_best
        return is_behind and self._is_near_best(ascent.genome)

    def _is_near_best(self, genome: FloatArray) -> bool:
        best, near = self.progress.best_genome, NEXT_TO * self.step * self.problem.radius
        return best is not None and bool((abs(genome - best) <= near).all())

    def _start_large_climb(self, genome: FloatArray) -> None:
        size = int(POPULATION * max(self._genes, 1) ** 0.25) << self.climbs
        self.climbs += 1
        self._start_climb(genome, max(min(size, MAX_GROWN_POPULATION), self.spec.planned_batch))

    def _start_climb(self, genome: FloatArray, size: int) -> None:
        self.climb = Climb.start(genome, self.step, size, 0.0)
        self.stall = StallDetector(PATIENCE + 30 * self._genes / size, 0)
        self.scan_step, self.smooth_scans = SCAN_SHRINKAGE * self.step, 0

    def _tell_climb(self, climb: Climb, fitness: FloatArray) -> None:
        from_start = bool(len(self.starts)) and not self.restarts
        if should_retreat(self, fitness, from_start, not (self._given_step or climb.age)):
            climb.retreat(self.progress.best_genome)
        else:
            climb.tell(self.problem, fitness)
        self.ascent_budget += len(fitness) * (RUGGED_SHARE if self.is_rugged else SMOOTH_SHARE)
        best, median = best_and_median(fitness)
        is_level = is_flat(best, median) and self.stall.idle > 3
        possible_gain = (MARGIN + self._genes) * (best - median)
        is_hopeless = climb.step < self.step / 3 and possible_gain < self.earlier_best - best
        if self.stall.update(best, median) or is_level or is_hopeless:
            self._restart(climb.mean)

    def _restart(self, end: FloatArray, batch: int = 1) -> None:
        is_lost = self.progress.best_genome is None
        if not (len(self.starts) and self._given_step):
            self.step = self._given_step or WIDE_STEP
        elif is_lost or (self.climb and self.restarts and self._is_near_best(end)):
            # The user's step holds until nothing is found, or a climb finds only what was known.
            self.step = max(self.step, min(2 * self.step, self._widest))
        self.restarts += 1
        self.climb, self.earlier_best = None, self.progress.best_fitness
        batch = max(batch, self.spec.planned_batch)
        while self.ascent_budget > 0 and len(self.ascents) * (self._genes + 1) < batch:
            self._start_ascent(self._new_place(), self.step)
        if not self.ascents:
            self._start_large_climb(self._new_place())

    def _new_place(self) -> FloatArray:
        if not (len(self.starts) and self._given_step):
            return self.problem.uniform(self.rng, 1)[0]
        best, reach = self.progress.best_genome, REGION * self.step * self.problem.radius
        least, greatest = self._ends(self.starts[0] if best is None else best, reach)
        return self.rng.uniform(least, greatest, len(reach))


@np.errstate(all="ignore")
def _turns(profile: FloatArray) -> int:
    """Return how often the fitness along a line turns from convex to concave, or back."""
    levels = profile[profile > -math.inf]
    bends = np.diff(levels, 2)
    is_convex = bends[abs(bends) > ROUNDING * EPSILON * abs(levels).max(initial=0)] > 0
    return int(np.count_nonzero(is_convex[1:] != is_convex[:-1]))
