"""The Continual Evolution Algorithm: the paper's Algorithm 1, with the pruning that may follow it."""

import math

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...core.generation import StopReason
from ..base import Context, Optimizer, Population
from ..descent import Descent, first_genomes
from ..draws import hold
from . import kernels
from .kernels import AGE, EVALUATIONS, FITNESS, GRADIENT_STEPS, LIFE_COLUMNS, TRIAL_DEVIATION
from .spec import CeaSpec

# An individual is several genomes long.
MAX_CEILING_GENES = 12_500_000
_OWN_FIGURES = {"age": AGE, "evaluations": EVALUATIONS, "gradient_steps": GRADIENT_STEPS}


class Cea(Optimizer[CeaSpec]):
    """A generation adapts the survivors, evaluates everyone, and draws the births and deaths for the next.

    While pruning, the population is copies of the best network that each lack one more connection.

    Attributes:
        instinct: The genes that each individual was born with.
        structure: 1 for each gene in use, and 0 for each missing connection.
        behaviour: The genes as adapted so far, and 0 for each missing connection.
        memory: What the gradient rule remembers of each individual.
        life: Each individual's age, counters, fitness and trial deviation.
        parents: Each individual's row, or its parent's, in the generation before.
        births: How many are new. They come last.
        deaths: How many of the generation before are gone.
        adapting: How many of the first rows adapt in this generation.
        trials_left: Rounds of trials before everyone is evaluated.
        patience: Generations left for the pruned copies to recover; `None` until pruning starts.
    """

    is_trusted = True
    saved = (
        *("instinct", "structure", "behaviour", "memory", "life", "parents"),
        *("births", "deaths", "adapting", "trials_left", "patience"),
    )

    def __init__(self, spec: CeaSpec, context: Context) -> None:
        super().__init__(spec, context)
        self._check_fit()
        problem = self.problem
        self._held = hold(self.rng)
        self._functions = spec.functions()
        self._numbers = self._functions.as_numbers()
        self._descent = Descent(problem, self.progress, adam=spec.adam, rate=spec.learning_rate)
        self._retraining = Descent(problem, self.progress, adam=True)
        if spec.adam or self._descent.uses_curvature:
            self._retraining = self._descent
        self._gradient_steps = spec.gradient_steps if problem.hints.has_gradient else 0
        self._inherits_instinct = (
            problem.hints.has_gradient if spec.inherit == "auto" else spec.inherit == "instinct"
        )
        self._prune_fitness = self._fitness_to_keep() if spec.prune else math.inf
        self._connections = (
            np.zeros(problem.genes, bool) if problem.hints.connections is None else problem.hints.connections
        )
        unit = (
            np.ones(problem.genes) if problem.hints.genes_are_weights else (problem.upper - problem.lower) / 2
        )
        self._operators = np.array(
            [
                problem.lower,
                problem.upper,
                spec.mutation_deviation * unit,
                spec.flip_probability * self._connections,
            ]
        )

        self._populate(*self._first_individuals(), self._descent)
        self.parents: IntArray | None = None
        self.births = self.deaths = self.adapting = self.trials_left = 0
        self.patience: int | None = None

    def ask(self) -> FloatArray:
        if self.trials_left:
            return self._trials()
        count = self.adapting
        if count and self._gradient_steps:
            descent = self._descent if self.patience is None else self._retraining
            descent.run(
                self.behaviour[:count], self.memory[:count], self._gradient_steps, self.structure[:count]
            )
        return self.behaviour

    def tell(self, genomes: FloatArray, fitness: FloatArray) -> Population | None:
        spec = self.spec
        if self.trials_left:
            kernels.judge_trials(genomes, fitness, spec.trial_deviation, self.behaviour, self.life)
            self.trials_left -= 1
            return None
        mean_age, max_age, within_unit = kernels.record(self.life, fitness)
        details = {"births": self.births, "deaths": self.deaths, "mean_age": mean_age, "max_age": max_age}
        if "connections" in self.progress.best_details:
            details["connections"] = self.progress.best_details["connections"]
        population = Population(genomes, fitness, self.parents, details)
        if self.patience is not None:
            self._go_on_pruning(self.patience, fitness)
        elif self.progress.best_fitness >= self._fitness_to_start_pruning:
            self._prune_best(fitness)
        else:
            self._next_generation(self._quality(fitness, within_unit), fitness)
        if self.adapting and not self.problem.hints.has_gradient:
            self.trials_left = spec.gradient_steps
        return population

    def challenger(self, fitness: FloatArray, top: int) -> int | None:
        if self.patience is None:
            return super().challenger(fitness, top)
        return top if not self.trials_left and fitness[top] >= self._prune_fitness else None

    def describe(self, row: int) -> dict[str, float]:
        life = self.life[row].tolist()
        figures: dict[str, float] = {name: int(life[column]) for name, column in _OWN_FIGURES.items()}
        figures["evaluations"] += 1
        if self.problem.hints.connections is not None:
            figures["connections"] = int(np.count_nonzero(self.structure[row][self._connections]))
        return figures

    @property
    def defers_target(self) -> bool:
        return self.spec.prune and self.stop_reason is None

    def _check_fit(self) -> None:
        spec, problem = self.spec, self.problem
        if len(self.starts) > spec.initial_population and not self.inherits:
            raise InputError("initial_population", f"raise it to hold all {len(self.starts)} initial_genomes")
        if spec.largest_population * problem.genes > MAX_CEILING_GENES:
            raise InputError(
                (*spec.changed("population_ceiling", "max_population", "initial_population"), "kind")[0],
                f"with {problem.genes:,} genes the population's ceiling can be "
                f"{MAX_CEILING_GENES // problem.genes:,} at most, not {spec.largest_population:,}; "
                "give a lower max_population or population_ceiling",
            )
        if spec.adam and not problem.hints.has_gradient:
            raise InputError("adam", "this task has no gradient for Adam to follow; leave it out")

    def _first_individuals(self) -> tuple[FloatArray, FloatArray]:
        spec, problem = self.spec, self.problem
        size = len(self.starts) if self.inherits else spec.initial_population
        instinct = first_genomes(problem, self.rng, size, spec.initial_weight)
        density = (1.0 if problem.hints.has_hint else 0.5) if problem.hints.genes_are_weights else 0.9
        if spec.connection_probability is not None:
            density = spec.connection_probability
        present = self.rng.random(instinct.shape) < density
        present[: len(self.starts)] = self.starts != 0
        return self.with_starts(instinct), (present | ~self._connections).astype(float)

    def _populate(self, instinct: FloatArray, structure: FloatArray, descent: Descent) -> None:
        self.instinct, self.structure = instinct, structure
        self.behaviour = np.where(structure, instinct, 0.0)
        self.memory = descent.new_memory(len(instinct))
        self.life = np.zeros((len(instinct), LIFE_COLUMNS))
        self.life[:, FITNESS], self.life[:, TRIAL_DEVIATION] = -math.inf, self.spec.trial_deviation

    def _trials(self) -> FloatArray:
        problem, life = self.problem, self.life[: self.adapting]
        trials = np.empty((len(life), problem.genes))
        kernels.fill_trials(
            self.behaviour, self.structure, life, self._held, problem.lower, problem.upper, trials
        )
        if (
            self.spec.redraw_on_plateau
            and problem.hints.breakthrough_fitness is not None
            and self.patience is None
        ):
            # Small steps only perfect the plateau's dead end, whereas a fresh draw may leave it.
            stuck = np.flatnonzero(life[:, FITNESS] < problem.hints.breakthrough_fitness)
            trials[stuck] = np.where(self.structure[stuck], problem.hint(self.rng, len(stuck)), 0.0)
            life[stuck, TRIAL_DEVIATION] = self.spec.trial_deviation
        return trials

    def _quality(self, fitness: FloatArray, within_unit: bool) -> FloatArray:
        """Return the fitness on the scale of 0 to 1 that the probability functions need."""
        scaling = self.spec.fitness_scaling
        if scaling == "raw" or (
            scaling == "auto" and within_unit and self.problem.hints.good_fitness is not None
        ):
            return fitness if within_unit else fitness.clip(0, 1)
        ordered = np.sort(fitness)
        # Equals share the middle of their ranks.
        ranks = (ordered.searchsorted(fitness, "left") + ordered.searchsorted(fitness, "right")) / 2
        return ranks / len(fitness)

    def _probabilities(self, quality: FloatArray) -> FloatArray:
        """Return two rows: each individual's chance of death, and of a child."""
        size, max_age = len(quality) / self.spec.max_population, self.spec.max_age
        if self._numbers is None:
            return self._functions.probabilities(size, np.minimum(self.life[:, AGE] / max_age, 1), quality)
        probabilities = np.empty((2, len(quality)))
        kernels.fill_probabilities(self.life, quality, max_age, size, probabilities, *self._numbers)
        return probabilities

    def _next_generation(self, quality: FloatArray, fitness: FloatArray) -> None:
        spec, size = self.spec, len(quality)
        probabilities = self._probabilities(quality)
        if spec.keep_best:
            probabilities[0, fitness.argmax()] = 0
        sources = np.empty(2 * size, np.int64)
        survivors, births = kernels.draw_deaths_and_births(probabilities, self._held, sources)
        if not 0 < survivors + births < spec.largest_population:
            self.stop_reason = StopReason.POPULATION_CEILING if survivors + births else StopReason.EXTINCT
            return
        inherited, structure = self.instinct, self.structure
        if not self._inherits_instinct:
            inherited = np.where(structure, self.behaviour, self.instinct)
        self._carry_over(sources[: survivors + births], survivors)
        if births:
            self.memory[survivors:] = 0
            parents = (sources[survivors : survivors + births], quality, inherited, structure)
            children = (self.instinct, self.structure, self.behaviour)
            kernels.breed(*parents, self._held, spec.mutation_probability, self._operators, *children)

    def _carry_over(self, sources: IntArray, survivors: int) -> None:
        """Start the next generation as copies of the rows `sources`. All after the survivors are newborn."""
        self.parents, self.adapting = sources, survivors
        self.births, self.deaths = len(sources) - survivors, len(self.life) - survivors
        self.instinct, self.structure = self.instinct.take(sources, 0), self.structure.take(sources, 0)
        self.behaviour, self.memory = self.behaviour.take(sources, 0), self.memory.take(sources, 0)
        self.life = self.life.take(sources, 0)
        kernels.grow_older(self.life, survivors, self._gradient_steps, self.spec.trial_deviation)

    def _fitness_to_keep(self) -> float:
        if self.problem.hints.connections is None or self.problem.noisy:
            raise InputError("prune", "this needs a task that has connections and no noise; leave it out")
        for fitness in (self.spec.prune_fitness, self.target_fitness, self.problem.hints.good_fitness):
            if fitness is not None:
                return fitness
        raise InputError("prune_fitness", "give the fitness that the pruned network must keep")

    @property
    def _fitness_to_start_pruning(self) -> float:
        target = self.target_fitness
        return self._prune_fitness if target is None else max(self._prune_fitness, target)

    def _go_on_pruning(self, patience: int, fitness: FloatArray) -> None:
        if fitness.max() >= self._prune_fitness:
            self._prune_best(fitness)
        elif patience > 1:
            self.patience = patience - 1
            self._carry_over(np.arange(len(fitness)), len(fitness))
        else:
            self.stop_reason = StopReason.CONVERGED

    def _prune_best(self, fitness: FloatArray) -> None:
        """Replace the population by copies of the best, each without one of its weakest connections."""
        best = self.progress.best_genome
        assert best is not None
        present = np.flatnonzero(self._connections & (best != 0))
        weakest = present[np.abs(best[present]).argsort(kind="stable")]
        weakest = weakest[: min(self.spec.max_population, self.spec.largest_population)]
        count = len(weakest)
        if not count:
            self.stop_reason = StopReason.CONVERGED
            return
        structure = np.tile(np.where(self._connections, best != 0, 1.0), (count, 1))
        structure[np.arange(count), weakest] = 0
        self._populate(np.tile(best, (count, 1)), structure, self._retraining)
        for name, column in _OWN_FIGURES.items():
            self.life[:, column] = self.progress.best_details[name]
        kernels.grow_older(self.life, count, self._gradient_steps, self.spec.trial_deviation)
        self.parents, self.patience = np.full(count, fitness.argmax()), self.spec.prune_patience
        self.births, self.deaths, self.adapting = count, len(fitness), count
