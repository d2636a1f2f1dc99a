"""How `auto` searches a task that has hints: sample until off the plateau, climb, and restart on a stall."""

import math
from typing import ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ...core.limits import MAX_POPULATION_GENES
from ..base import Context, Optimizer, Population
from ..descent import Descent, first_genomes
from ..levels import best_and_median
from ..starts import (
    NARROW_STEP,
    WIDE_STEP,
    given_step,
    greatest_step,
    is_flat_start,
    sample_around,
    should_retreat,
)
from .climb import Climb
from .spec import MAX_GROWN_POPULATION, AutoSpec
from .stall import StallDetector

# A climb's first step from the end of a descent.
POLISHING_STEP = 0.01
# For a climb from a genome above the plateau: how far its first samples may lie, and its `rate_boost`.
BREAKTHROUGH_RADIUS, RATE_BOOST = 1.5, 5.0
# After this many such attempts, climbs are broad: a longer step and this many times the population
# smooth out small ripples, such as those of a long walk's last stride.
QUICK_ATTEMPTS, BROAD_STEP, BROAD_SIZES = 4, 0.25, 3
# After this many draws on the plateau, the best of them is climbed from anyway.
MAX_DRAWS = 1000
# A climb adapts its step over about as many generations as it has genes. With more than these, the step is
# halved after this many generations without a record.
MANY_GENES, OVERSHOOT_PATIENCE = 400, 10
# On a flat start, the step doubles up to this.
MOST_FLAT_STEP = 1000.0
# The first attempt ends when it gains less than this share of its fitness. Later ones are finer.
LEAST_GAIN = 0.004
# A descent starts within ± this over ∜genes, takes steps of this length, and is evaluated after this many.
INITIAL_REACH, GRADIENT_STRIDE, GRADIENT_STEPS = 4.0, 1.8, 5
# Those lengths suit weights with this range. Other genes take steps in proportion to theirs.
WEIGHT_RANGE = 32.0
DESCENT_PATIENCE = 30
# Successive descents halve the stride, through this many lengths.
STRIDES = 3
# Gauss-Newton steps never lose, so their descent ends as soon as it gains less than this.
LEAST_NEWTON_GAIN = 1e-4


class Auto(Optimizer[AutoSpec]):
    """Makes attempts. Each samples at random or, given a gradient, descends, and then climbs.

    Attributes:
        restarts: The attempts given up so far.
        attempt_best: This attempt's best genome before its climb, which starts there.
        sampled: The genomes that this attempt has drawn at random.
        network: While descending, the one genome that moves, and `memory` is Adam's.
        climb: While climbing, its state.
        stall: While descending or climbing, what tells when to stop.
    """

    is_trusted = True
    saved = ("restarts", "attempt_best", "attempt_fitness", "sampled", "network", "memory")
    saved_records: ClassVar = {"climb": Climb, "stall": StallDetector}

    attempt_best: FloatArray
    attempt_fitness: float
    sampled: int
    network: FloatArray
    memory: FloatArray
    climb: Climb | None
    stall: StallDetector

    def __init__(self, spec: AutoSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._follows_gradient = spec.use_gradient and self.problem.hints.has_gradient
        self._given_step = given_step(self.problem, spec.step_size)
        self.restarts = 0
        self._start_attempt()

    def ask(self) -> FloatArray:
        if self.climb:
            return self.climb.ask(self.problem, self.rng)
        if len(self.network):
            self._descent().run(self.network, self.memory, GRADIENT_STEPS)
            return self.network.copy()
        starts = len(self.starts) if self.progress.generation == 0 else 0
        if self._follows_gradient:
            reach = INITIAL_REACH / self.problem.genes**0.25
            count = self.spec.first_population if self.problem.hints.has_curvature else 1
            genomes = first_genomes(self.problem, self.rng, max(count, starts), reach)
        elif starts and self._keeps_to_start:
            step = self._given_step or NARROW_STEP
            genomes = sample_around(
                self.problem, self.rng, self.starts[0], step, max(self.spec.first_population, starts)
            )
        else:
            genomes = self.problem.hint(self.rng, max(self.spec.first_population, starts))
        return self.with_starts(genomes) if starts else genomes

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population:
        population = Population(genomes, fitness, details={"restarts": self.restarts})
        best, median = best_and_median(fitness)
        if self.climb:
            if should_retreat(self, fitness, self._keeps_to_start, not (self._given_step or self.climb.age)):
                self.climb.retreat(self.progress.best_genome)
            elif self.problem.hints.is_black_box and is_flat_start(self, fitness):
                self.climb.step = min(2 * self.climb.step, greatest_step(self.problem), MOST_FLAT_STEP)
            elif self._overshoots:
                self.climb.retreat(self.progress.best_genome)
                self.stall = StallDetector(self.stall.patience, self.stall.least_gain)
            else:
                self.climb.tell(self.problem, fitness)
            if self.stall.update(best, median):
                self._restart()
            return population

        if best >= self.attempt_fitness:
            self.attempt_best, self.attempt_fitness = genomes[fitness.argmax()].copy(), best
        if len(self.network):
            if self.stall.update(best, median):
                self._end_descent()
        elif self._follows_gradient:
            self._start_descent()
        else:
            self.sampled += len(fitness)
            plateau = self.problem.hints.breakthrough_fitness
            has_lead = (
                (best > median and not self._seeks_breakthrough) if plateau is None else best >= plateau
            )
            if has_lead or self.sampled >= MAX_DRAWS or (self._keeps_to_start and self._given_step):
                self._end_sampling()
        return population

    def _start_attempt(self) -> None:
        self.attempt_best, self.attempt_fitness, self.sampled = self.problem.lower, -math.inf, 0
        self.network = self.memory = np.empty((0, 0))
        self.climb, self.stall = None, StallDetector(0, 0)

    def _restart(self) -> None:
        self.restarts += 1
        self._start_attempt()
        # Better hills tend to lie near good ones, so every other broad climb starts from the best.
        if self._is_broad and self.restarts % 2 and self.progress.best_genome is not None:
            self.attempt_best = self.progress.best_genome
            self._start_climb()

    @property
    def _keeps_to_start(self) -> bool:
        return bool(len(self.starts)) and not (self.restarts or self.inherits or self._follows_gradient)

    @property
    def _overshoots(self) -> bool:
        """Whether a climb from the start gains nothing, and would take too long to shorten its own step."""
        is_slow = self.problem.genes > MANY_GENES and self.problem.hints.is_black_box
        return is_slow and self._keeps_to_start and self.stall.idle >= OVERSHOOT_PATIENCE

    @property
    def _least_gain(self) -> float:
        # A share of the fitness means nothing where its zero may lie anywhere.
        return 0.0 if self.problem.hints.is_black_box else LEAST_GAIN / (1 + self.restarts)

    @property
    def _seeks_breakthrough(self) -> bool:
        """Whether this attempt samples until it is off the plateau. If its level is unknown, half do."""
        is_guessing = self.problem.hints.may_have_plateau and self.restarts % 2 == 1
        return self.problem.hints.breakthrough_fitness is not None or is_guessing

    @property
    def _is_broad(self) -> bool:
        has_plateau = self.problem.hints.breakthrough_fitness is not None and not self._follows_gradient
        return has_plateau and self.restarts >= QUICK_ATTEMPTS

    def _descent(self) -> Descent:
        if self.problem.hints.has_curvature:
            return Descent(self.problem, self.progress, adam=False)
        # Adam moves every gene by about its rate.
        rate = GRADIENT_STRIDE / math.sqrt(self.problem.genes) / 2 ** (self.restarts % STRIDES)
        if not self.problem.hints.genes_are_weights:
            rate *= float(np.mean(self.problem.upper - self.problem.lower)) / WEIGHT_RANGE
        return Descent(self.problem, self.progress, adam=True, rate=rate)

    def _end_sampling(self) -> None:
        is_guess = self.problem.hints.may_have_plateau and self.problem.hints.breakthrough_fitness is None
        # If no draw has beaten the first climb, that climb did not end on a plateau.
        if is_guess and self.restarts == 1 and self.attempt_fitness < self.progress.best_fitness:
            self._restart()
        else:
            self._start_climb()

    def _start_descent(self) -> None:
        self.network, self.memory = np.array([self.attempt_best]), self._descent().new_memory(1)
        self.stall = StallDetector(DESCENT_PATIENCE, self._least_gain)
        if self.problem.hints.has_curvature:
            self.stall = StallDetector(1, LEAST_NEWTON_GAIN)

    def _end_descent(self) -> None:
        # A climb costs as much as ten descents, so it waits until each stride has been tried.
        if self.problem.hints.has_curvature or (self.restarts + 1) % STRIDES:
            self._restart()
        else:
            self._start_climb()

    def _start_climb(self) -> None:
        size, genes = self.spec.first_population, self.problem.genes
        most = min(MAX_GROWN_POPULATION, MAX_POPULATION_GENES // genes)
        if self._follows_gradient or self._seeks_breakthrough:
            # Each attempt finds another way off the plateau, so many are tried before any is polished.
            step = POLISHING_STEP if self._follows_gradient else NARROW_STEP
            patience = 5 * math.sqrt(genes)
            if self._is_broad:
                step, patience = BROAD_STEP, 0.7 * patience
                size = max(size, min(BROAD_SIZES * size, most))
            step = min(step, BREAKTHROUGH_RADIUS / math.sqrt(genes))
            self.stall, boost = StallDetector(patience, self._least_gain), RATE_BOOST
        else:
            # Nothing is known: converge in full, with a population that doubles to see past local optima.
            step = NARROW_STEP if len(self.starts) and not self.restarts else WIDE_STEP
            doublings, least_gain = self.restarts, 0.0
            if self.problem.hints.may_have_plateau:  # Creeping along it would hold up the next attempt.
                doublings, least_gain = self.restarts // 2, self._least_gain
            size = max(size, min(size << doublings, most))
            self.stall, boost = StallDetector(20 + 30 * genes / size, least_gain), 0.0
        self.climb = Climb.start(self.attempt_best, self._given_step or step, size, boost)
