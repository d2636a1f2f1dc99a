"""The ancestry of a search's individuals: the winner's ancestors, and which relatives replace the elite."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..searches.result import Result

DESCENDANTS = (
    "child",
    "grandchild",
    "great-grandchild",
    "great²-grandchild",
    "great³-grandchild",
    "later descendant",
)
OTHER_RELATIVE, UNRELATED = "other relative", "unrelated"
RELATIONS = (*DESCENDANTS, OTHER_RELATIVE, UNRELATED)


@dataclass
class Succession:
    """Who replaced the elite, from the breakthrough on (or from the start, on a task that has none).

    Attributes:
        relations: How many replacements were by each of `RELATIONS`. An "other relative" descends from
            an earlier elite of phase II, but not from the one that it replaced.
        children: How many mutated children the elites had.
    """

    relations: Counter[str] = field(default_factory=Counter)
    children: int = 0

    @property
    def by_relatives(self) -> int:
        """The replacements by a descendant of the reigning elite or of an earlier one."""
        return self.relations.total() - self.relations[UNRELATED]


@dataclass(frozen=True, eq=False)
class Lineage:
    """Each generation's fitnesses, and each individual's parent as a row of the generation before, or -1.

    Attributes:
        sign: -1 if the least fitness is the best.
    """

    fitness: list[FloatArray]
    parents: list[IntArray]
    sign: int = 1

    @classmethod
    def of(cls, result: Result) -> "Lineage":
        """Return the lineage of a search that ran with `record_lineage`."""
        fitness = [each.fitness for each in result.history if each.fitness is not None]
        parents = [each.parents for each in result.history if each.parents is not None]
        if not parents:
            raise InputError("record_lineage", "this search kept no lineage; run it with record_lineage=True")
        return cls(fitness, parents, -1 if result.spec.task.minimizes else 1)

    def winning_line(self) -> list[tuple[int, int]]:
        """Return the (generation, row) of the best individual and of each of its ancestors, oldest first."""
        bests = np.array([(self.sign * each).max(initial=-np.inf) for each in self.fitness])
        generation = len(bests) - 1 - int(bests[::-1].argmax())
        line = [(generation, int((self.sign * self.fitness[generation]).argmax()))]
        while generation > 0 and (parent := int(self.parents[generation][line[-1][1]])) >= 0:
            generation -= 1
            line.append((generation, parent))
        return line[::-1]

    def succession(self, start: int) -> Succession:
        """Follow the best individual from generation `start`, and note how each successor is related."""
        found = Succession()
        record = -np.inf
        # Births between the reigning elite and each individual, or infinity; and descent from any elite.
        births = np.full(len(self.fitness[start]), np.inf)
        related = np.zeros(len(births), bool)
        for generation in range(start, len(self.fitness)):
            fitness, parents = self.sign * self.fitness[generation], self.parents[generation]
            if not len(fitness):
                break
            if generation > start:
                births = np.where(parents >= 0, births[parents] + 1, np.inf)
                related = (parents >= 0) & related[parents]
                # The elite's unchanged copy is the elite itself, not a child.
                copies = np.flatnonzero((births == 1) & (fitness == record))
                births[copies[:1]] = 0
                found.children += int((births == 1).sum())
            best = fitness.argmax()
            if fitness[best] > record:
                if generation > start:
                    found.relations[_relation(births[best], related[best])] += 1
                record = fitness[best]
                births[:], births[best], related[best] = np.inf, 0, True
        return found


def succession(results: Iterable[Result]) -> Succession:
    """Pool, over searches that ran with `record_lineage`, who replaced the elite in phase II."""
    pooled = Succession()
    for result in results:
        lineage, start = Lineage.of(result), result.breakthrough_generation
        if start is not None or breakthrough_fitness(result) is None:
            found = lineage.succession(start or 0)
            pooled.relations += found.relations
            pooled.children += found.children
    return pooled


def fitness_by_phase(results: Iterable[Result]) -> dict[int, FloatArray]:
    """Pool every individual's fitness, over searches that ran with `record_lineage`, by phase, 1 or 2."""
    pooled: dict[int, list[FloatArray]] = {}
    for result in results:
        for generation, fitness in zip(result.history, Lineage.of(result).fitness, strict=True):
            pooled.setdefault(generation.phase, []).append(fitness)
    return {phase: np.concatenate(pooled[phase]) for phase in sorted(pooled)}


def breakthrough_fitness(result: Result) -> float | None:
    """Return the least fitness above the plateau of a search's task, if it has one."""
    with closing(result.spec.task.problem(Workers(1))) as problem:
        return problem.hints.breakthrough_fitness


def _relation(births: float, related: bool) -> str:
    if np.isfinite(births):
        return DESCENDANTS[min(int(births), len(DESCENDANTS)) - 1]
    return OTHER_RELATIVE if related else UNRELATED
