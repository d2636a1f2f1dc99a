"""What a search has found, with the spec that finds it again."""

import logging
import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from ..core.arrays import json_data
from ..core.display import data_frame, facts_html, side_by_side
from ..core.generation import Generation, StopReason, Summary
from ..core.genome import of_task
from ..core.lazy import deferred
from .result_file import (
    FORMAT,
    FORMAT_VERSION,
    beside_finished,
    generation_to_json,
    read_result,
    write_result,
)
from .spec import SearchSpec

_COUNTS = [each.name for each in fields(Generation) if each.type in (int, float)]
_LABELS = {"stop_reason": "stopped by", "long_run_fitness": "in a 20× run", "non_finite": "not finite"}
_LABELS |= {"breakthrough_generation": "breakthrough", "evaluation_budget": "default budget"}
_SHOWN_IF_ZERO = ("best_fitness", "long_run_fitness", "generations", "breakthrough_generation")

_curves_figure = deferred("evowalk.searches.curves:curves_figure")
_figure_html = deferred("evowalk.envs.rendering.style:figure_html")
_log = logging.getLogger("evowalk")


@dataclass(eq=False, repr=False, kw_only=True)
class Result(Summary):
    """A `Summary` with the spec that reproduces it, and its generations."""

    spec: SearchSpec
    history: list[Generation]

    def __post_init__(self) -> None:
        if self.best_genome is not None:
            of_task(self.best_genome, self.spec.task)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __repr__(self) -> str:
        return (
            f"<Result of {self.facts()['search']}: best fitness {self.best_fitness:.6g} "
            f"after {self.evaluations:,} evaluations, stopped by {self.stop_reason}>"
        )

    def _repr_html_(self) -> str:
        measures = {f"winner's {name}".replace("_", " "): value for name, value in self.measures.items()}
        curve = _figure_html(self.figure(), "Best fitness by generation") if self.history else ""
        return side_by_side(facts_html(self.facts() | measures), curve)

    @classmethod
    def of(cls, spec: SearchSpec, summary: Summary, history: list[Generation]) -> Self:
        """Put the parts together."""
        return cls(spec=spec, history=history, **{f.name: getattr(summary, f.name) for f in fields(Summary)})

    @property
    def seed(self) -> int | None:
        """The seed that was given or drawn."""
        return self.spec.seed

    def facts(self) -> dict[str, str]:
        """Return which search this was and how it ended, as labelled text."""
        rows = {"search": f"{self.spec.algorithm.kind} on {self.spec.task.kind}, seed {self.seed}"}
        for name, value in self.scalars().items():
            if value or (value == 0 and name in _SHOWN_IF_ZERO):
                style = ".6g" if isinstance(value, float) else "," if isinstance(value, int) else ""
                rows[_LABELS.get(name, name.replace("_", " "))] = format(value, style)
        return rows

    def figure(self) -> Any:
        """Return a Matplotlib figure of the best fitness by generation."""
        return _curves_figure([(f"Seed {self.seed}", self)])

    def to_dataframe(self) -> Any:
        """Return the history as a pandas DataFrame: a row for each generation, and its `details` too."""
        history = self.history
        columns = {name: [getattr(each, name) for each in history] for name in _COUNTS}
        for name in dict.fromkeys(name for each in history for name in each.details):
            heading = f"detail_{name}" if name in columns else name
            columns[heading] = [each.details.get(name, math.nan) for each in history]
        return data_frame(columns).set_index("index").rename_axis("generation")

    def to_json(self, *, history: bool = True) -> dict[str, Any]:
        """Return strict JSON data, in which `null` stands for a fitness that is not finite."""
        data = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "spec": self.spec.to_stored(),
            "seed": self.seed,
            **{f.name: json_data(getattr(self, f.name)) for f in fields(Summary)},
            "best_circuit": None,
        }
        if self.best_genome is not None:
            try:
                data["best_circuit"] = json_data(self.spec.task.describe(self.best_genome))
            except Exception as error:  # A fault in the user's own method must not cost the result.
                _log.warning("The winner is not described, since that raised %r.", error)
        return data | {"history": list(map(generation_to_json, self.history))} if history else data

    def save(self, path: str | Path) -> Path:
        """Write a result file, and return its path. An earlier one stays until the new one is whole.

        An interrupted result does not replace a finished one, but goes beside it as `NAME.interrupted.json`.
        """
        path = Path(path)
        if self.stop_reason in (StopReason.INTERRUPTED, StopReason.CANCELLED):
            path = beside_finished(path)
        # The path first, since the user's `describe` may change the working folder.
        write_result(path.absolute(), self.to_json(history=False), self.history)
        return path

    @classmethod
    def load(cls, path: str | Path, *, partial: bool = False) -> Self:
        """Read a result file. No code is imported.

        Args:
            path: The file.
            partial: If only the history is damaged, say so and return the rest.

        Raises:
            InputError: It is no result file, is damaged, or comes from a newer evowalk.
        """
        return cls.of(*read_result(Path(path), partial=partial))
