"""Stages: a search runs on cheaper versions of its task first, and hands its population on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.limits import MAX_INTEGER
from ..core.problem import Problem
from ..core.spec import Spec

MAX_STAGES = 20


class StageEnd(Spec):
    """The fields of a stage that say when it ends. Its others are changes to the task."""

    until_fitness: float | None = None
    until_generation: int | None = Field(None, ge=0, le=MAX_INTEGER)

    @model_validator(mode="after")
    def _require_one(self) -> Self:
        if self.until_fitness is self.until_generation is None:
            raise InputError("", "give until_fitness or until_generation; the task itself is the last stage")
        return self

    @classmethod
    def of(cls, stage: Mapping[str, Any]) -> Self:
        """Return the end of one of a search's `stages`."""
        return cls.parse({name: stage.get(name) for name in cls.model_fields})

    def is_reached(self, fitness: float, generation: int, signed: Callable[[float], float]) -> bool:
        """Whether the stage ends with this generation, given its best fitness so far and `Loop.signed`."""
        if self.until_fitness is not None and fitness >= signed(self.until_fitness):
            return True
        return self.until_generation is not None and generation >= self.until_generation


class Stages(Problem):
    """The problems of a search's stages, held as one. It scores as the last does."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems, last = problems, problems[-1]
        for place, problem in enumerate(problems):
            last.check_same_genes(problem, f"stages.{place}")
        self.lower, self.upper, self.minimizes = last.lower, last.upper, last.minimizes
        self.centre, self.sigma = last.centre, last.sigma

    def evaluate(self, genomes: FloatArray, seeds: IntArray | None = None) -> Any:
        return self.problems[-1].evaluate(genomes, seeds)

    def close(self) -> None:
        with ExitStack() as opened:
            for problem in self.problems:
                opened.callback(problem.close)


def joined(problems: Sequence[Problem]) -> Problem:
    """Return the one problem that stands for those of a search's stages."""
    return Stages(problems) if len(problems) > 1 else problems[0]


def stages_of(problem: Problem) -> Sequence[Problem]:
    """The inverse of `joined`."""
    return problem.problems if isinstance(problem, Stages) else [problem]


def handed_on(
    genomes: FloatArray, fitness: FloatArray, best: FloatArray | None
) -> tuple[FloatArray, IntArray]:
    """Return a stage's last population, best first, and the row that each genome had in it.

    If the stage's `best` has been lost, it takes the place of the worst, and its row is -1.
    """
    rows = (-fitness).argsort(kind="stable")
    if best is None or (genomes == best).all(axis=1).any():
        return genomes[rows], rows
    return np.vstack([best, genomes[rows[:-1]]]), np.append(-1, rows[:-1])
