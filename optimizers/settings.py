"""The part of a search's spec that belongs to neither its task nor its algorithm."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from ..core.errors import InputError
from ..core.limits import MAX_INTEGER, MAX_POPULATION
from ..core.spec import Spec

MAX_STAGES = 20


def _array_to_lists(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _one_to_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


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

    def is_reached(self, fitness: float, generation: int) -> bool:
        """Whether the stage ends with this generation, given its best fitness so far."""
        if self.until_fitness is not None and fitness >= self.until_fitness:
            return True
        return self.until_generation is not None and generation >= self.until_generation


class LoopSettings(Spec):
    """The seed, the stop rule, and what each generation records.

    The first limit reached stops the search. With no limit on generations, evaluations, steps or seconds,
    it gets a number of evaluations that suits its task and algorithm.
    """

    seed: int | None = Field(
        None,
        ge=0,
        le=MAX_INTEGER,
        description="Fixes every random draw. If omitted, one is drawn and reported.",
    )
    max_generations: int | None = Field(
        None, ge=0, le=MAX_INTEGER, description="Index of the last generation; the initial population is 0."
    )
    max_evaluations: int | None = Field(
        None, ge=1, le=MAX_INTEGER, description="Most fitness calls; the last generation is cut to fit."
    )
    max_environment_steps: int | None = Field(
        None,
        ge=1,
        le=MAX_INTEGER,
        description="Most steps of a Gymnasium environment, over all episodes. After the first batch, "
        "episodes are played only if they would fit were each as long as the longest so far.",
    )
    target_fitness: float | None = Field(None, description="Stop once the best fitness reaches this.")
    tolerance: float | None = Field(
        None,
        ge=0,
        description="Stop once the best has not gained this much in 200 × (genes + 1) evaluations, or in a "
        "tenth as many if a whole generation has come this near it.",
    )
    max_seconds: float | None = Field(
        None, gt=0, description="Stop with the generation that ends after this long. Not reproducible."
    )
    max_generations_after_breakthrough: int | None = Field(
        None, ge=0, le=MAX_INTEGER, description="Longest phase II; 0 stops at the breakthrough."
    )
    initial_genomes: Annotated[tuple[tuple[float, ...], ...], BeforeValidator(_array_to_lists)] = Field(
        (), max_length=MAX_POPULATION, description="Genomes to put in the initial population."
    )
    stages: Annotated[tuple[dict[str, Any], ...], BeforeValidator(_one_to_list)] = Field(
        (),
        max_length=MAX_STAGES,
        description="Cheaper versions of the task to search on first. Each is a table that changes fields of "
        "the task, and has until_fitness or until_generation.",
    )
    record_population: bool = Field(False, description="Report every genome and its fitness.")
    record_lineage: bool = Field(False, description="Report every individual's fitness and parent.")
