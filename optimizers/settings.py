"""The part of a search's spec that belongs to neither its task nor its algorithm."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from ..core.limits import MAX_INTEGER, MAX_POPULATION
from ..core.spec import Spec
from .stages import MAX_STAGES


def _array_to_lists(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value


def _one_to_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class LoopSettings(Spec):
    """The seed, the stop rule, and what each generation records.

    The first limit reached stops the search. With no limit on generations, evaluations or seconds, it gets
    a number of evaluations that suits its task and algorithm.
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
