"""A finished search, and its versioned JSON file."""

import json
import logging
import math
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..core.arrays import json_data
from ..core.display import data_frame, facts_html, side_by_side
from ..core.errors import InputError
from ..core.files import FileKind, read_text, replacing
from ..core.generation import Generation, StopReason, Summary
from ..core.genome import of_task
from ..core.lazy import deferred
from .spec import SearchSpec

FORMAT = "evowalk-result"
FORMAT_VERSION = 1
RESULT_FILE = FileKind("a search's result", rb'\s*\{.*?"format":\s*"evowalk-result"')
_FINISHED_FILE = FileKind("a finished result", rb'.*?"stop_reason":\s*"(?!interrupted|cancelled)')
_MAX_BYTES = 16 * 2**30
_ARRAYS = {"best_genome": np.float64, "population": np.float64, "fitness": np.float64, "parents": np.int64}
_FITNESSES = ("best_fitness", "generation_best", "mean_fitness")
_COUNTS = [each.name for each in fields(Generation) if each.name not in (*_ARRAYS, "details")]
_HISTORY_START = re.compile(r',\s*"history":\s*\[')
_SEPARATOR = re.compile(r"[\s,]*")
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
            "spec": self.spec.model_dump(mode="json"),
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
            while path.is_file() and path.stat().st_size and _FINISHED_FILE.fits(path):
                _log.warning("%s holds a finished search, so this unfinished one goes beside it.", path)
                path = path.with_suffix(f".interrupted{path.suffix}")
        head = self.to_json(history=False)
        head["checksums"] = [_head_checksum(head), _history_checksum(self.history)]
        encode = json.JSONEncoder(allow_nan=False).encode
        with replacing(path, RESULT_FILE) as scratch, scratch.open("w", encoding="utf-8") as file:
            file.write(encode(head)[:-1] + ', "history": [')
            for place, generation in enumerate(self.history):
                file.write((",\n" if place else "\n") + encode(generation_to_json(generation)))
            file.write("]}\n")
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
        try:
            data, is_whole = _decoded(read_text(Path(path), max_bytes=_MAX_BYTES, errors="replace"))
            if data["format"] != FORMAT:
                raise ValueError(f"its format is {data['format']!r}")
            if data["version"] > FORMAT_VERSION:
                raise InputError(str(path), f"format {data['version']} is from a newer evowalk; upgrade")
            history, checksums = data.pop("history", []), data.pop("checksums", None)
            if checksums and checksums[0] != _head_checksum(data):
                reason = 'it is damaged; run the search again or, if you edited it, delete its "checksums"'
                raise InputError(str(path), reason)
            if checksums and is_whole and history and checksums[1] != _history_checksum(history):
                history, is_whole = [], False
            summary = _restored({f.name: data[f.name] for f in fields(Summary) if f.name in data})
            summary["stop_reason"] = StopReason(summary["stop_reason"])
            result = cls(**summary, spec=SearchSpec.from_stored(data["spec"]), history=history)
            if result.spec.task.minimizes:
                for record in (result, *history):
                    _make_gaps_highest(record)
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            reason = f"this is not a whole result file ({error}); make one with `evowalk search --out`"
            raise InputError(str(path), reason) from None
        if not is_whole:
            where = f" after {len(history):,} generations" if history else ""
            damage = f"this is not a whole result file: its history is damaged{where}"
            if not partial:
                raise InputError(str(path), f"{damage}; Result.load(path, partial=True) reads the rest")
            _log.warning("%s: %s. The winner is whole.", path, damage)
        return result


def generation_to_json(generation: Generation) -> dict[str, Any]:
    """Return a generation as strict JSON data, without the arrays that it lacks."""
    values = ((name, getattr(generation, name)) for name in Generation.__slots__)
    return {name: json_data(value) for name, value in values if value is not None}


def _decoded(text: str) -> tuple[dict[str, Any], bool]:
    """Return a file's data, as far as it can be read, and whether that is all of it."""

    def as_generation(data: dict[str, Any]) -> Any:
        # At once, so that a long history is never held as dicts.
        return Generation(**_restored(data)) if data.keys() >= {"index", "generation_best"} else data

    decoder = json.JSONDecoder(object_hook=as_generation)
    try:
        return decoder.decode(text), True
    except (ValueError, TypeError):
        if not (start := _HISTORY_START.search(text)):
            raise
    data, end = json.loads(text[: start.start()] + "}") | {"history": []}, start.end()
    with suppress(ValueError, TypeError):
        while gap := _SEPARATOR.match(text, end):
            generation, end = decoder.raw_decode(text, gap.end())
            data["history"].append(generation)
    return data, False


def _head_checksum(head: dict[str, Any]) -> int:
    """Checksums are of the values, so that a file that was laid out anew still passes."""
    values = json.loads(json.dumps(head), parse_int=float)
    return zlib.crc32(json.dumps(values, sort_keys=True).encode())


def _history_checksum(history: Iterable[Generation]) -> int:
    checksum = 0
    for generation in history:
        *numbers, best, details, population, fitness, parents = map(
            generation.__getattribute__, Generation.__slots__
        )
        for part in ([*numbers, *map(details.get, sorted(details))], best, population, fitness, parents):
            if part is not None:
                values = np.array(part, "<f8")
                checksum = zlib.crc32(values[np.isfinite(values)] + 0.0, checksum)
    return checksum


def _restored(data: dict[str, Any]) -> dict[str, Any]:
    for name, dtype in _ARRAYS.items():
        if data.get(name) is not None:
            data[name] = np.array(data[name], dtype=dtype)
    if "fitness" in data:
        data["fitness"][np.isnan(data["fitness"])] = -math.inf
    return data | {name: -math.inf for name in _FITNESSES if data.get(name, 0) is None}


def _make_gaps_highest(record: Summary | Generation) -> None:
    """Where the least is best, no finite fitness is plus infinity."""
    for name in _FITNESSES:
        if getattr(record, name, None) == -math.inf:
            setattr(record, name, math.inf)
    if (fitness := getattr(record, "fitness", None)) is not None:
        fitness[np.isinf(fitness)] = math.inf
