"""The columns of a study's table, a row's seed, and the checksum that shows if a row was altered."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

from ...core.kinds import STAMP
from ...core.registry import ROLES
from ..spec import SEED_BITS, SearchSpec

Value: TypeAlias = bool | int | float | str | None
Row: TypeAlias = dict[str, Value]

# The grid's columns follow the leading ones. The winner's figures and measures follow the results.
LEADING = ("row", "cell")
RESULTS = (
    "replicate",
    "seed",
    "stop_reason",
    "best_fitness",
    "generations",
    "evaluations",
    "gradient_steps",
    "non_finite",
    "breakthrough_generation",
    "reached_target",
    "target_generation",
    "target_evaluations",
    "long_run_fitness",
    "mean_population",
    "min_population",
    "max_population",
)
TRAILING = ("error", "best_genome", "spec", "study_seed", "version")
CHECKSUM = "checksum"
FIXED = (*LEADING, *RESULTS, *TRAILING, CHECKSUM)
TEXTS = ("stop_reason", "error", "best_genome", "spec", "version", CHECKSUM)
WINNER_PREFIX = "winner_"
# Only the rows of a search that runs outside code have it. See `row_samples`.
SAMPLES = "recheck_samples"
_MEASURE_PREFIX = "measure_"
_SEALED = (*RESULTS[1:], "best_genome")
_HEADING = ("replicate", "study_seed", "version", "error")
_NUMERIC = (int, float)
_SEARCH_FIELDS = frozenset(SearchSpec.model_fields) - {"seed"}
_sorted_json = json.JSONEncoder(sort_keys=True).encode


@lru_cache(maxsize=4096)
def is_grid_path(name: str) -> bool:
    """Return whether a column's name is a dotted path into a search."""
    return name.partition(".")[0] in _SEARCH_FIELDS


def measure_columns(measures: Mapping[str, float]) -> Row:
    """Return measures by their columns' names: their own, with a prefix if that could be another column's."""
    return {
        (name if _is_free(name.strip().lower()) else _MEASURE_PREFIX + name): value
        for name, value in measures.items()
    }


def measures_of(row: Row) -> dict[str, float]:
    """The inverse of `measure_columns`."""
    return {
        name.removeprefix(_MEASURE_PREFIX): float(value)
        for name in figures_of(row)
        if not name.startswith(WINNER_PREFIX) and name != SAMPLES and (value := row.get(name)) is not None
    }


def figures_of(row: Row) -> Sequence[str]:
    """Return the columns that describe a row's winner. Without a checksum to list them, any extra ones."""
    if row.get(CHECKSUM):
        return _unquoted(str(row[CHECKSUM]).strip().partition(" ")[2])
    return sorted(name for name in row.keys() - FIXED if not (is_grid_path(name) or row[name] is None))


def sealed(row: Row) -> Row:
    """Return a row that a search has just given, or that has moved to another cell, with its checksum."""
    labels = sorted(name for name, value in row.items() if is_grid_path(name) and value is not None)
    return row | {CHECKSUM: _checksum(row, [*_HEADING, *labels])}


def checksum(row: Row) -> str:
    """Return what a row's checksum should be, over the columns that it lists."""
    _, *labels = str(row.get(CHECKSUM)).strip().partition(" ")[0].split("+")
    return _checksum(row, [*_HEADING, *map(unquote, filter(None, labels))] if labels else [])


def _checksum(row: Row, heading: list[str]) -> str:
    """Return a row's CRC and the optional columns that it covers: `crc:1a2b3c4d+task.neurons winner_age`.

    The grid's columns each follow a plus, and the winner's each follow a space. A checksum without any plus
    covers only the results. None covers `row` and `cell`, which change as a study grows. Twelve digits of a
    number count, since pandas and R do not save every bit.
    """
    figures = figures_of(row)
    values: Iterable[Any] = map(row.get, (*_SEALED, *figures, *heading))
    text = ",".join([f"{each + 0.0:.12g}" if type(each) in _NUMERIC else f"{each}" for each in values])
    crc = zlib.crc32(
        f"{row.get('seed')},{_with_sorted_keys(row.get('spec'))},{text}".encode(errors="replace")
    )
    labels = "+" + "+".join(map(_quoted, heading[len(_HEADING) :])) if heading else ""
    return " ".join([f"crc:{crc:08x}{labels}", *map(_quoted, figures)])


def row_seed(study_seed: Value, labels: Row, replicate: Value) -> int:
    """Return the seed of a cell's replicate."""
    identity = _sorted_json([study_seed, labels, replicate])
    return int.from_bytes(hashlib.sha256(identity.encode()).digest()[: SEED_BITS // 8])


def stamps_in(spec_text: Value) -> dict[str, str]:
    """Return, by role, the stamps of the users' classes in a row's `spec`."""
    try:
        fields = json.loads(str(spec_text))
        return {role: str(fields[role][STAMP]) for role in ROLES if STAMP in fields[role]}
    except (ValueError, LookupError, TypeError):
        return {}


def genome_text(genes: Iterable[float]) -> str:
    """Return a genome as its column holds it."""
    return json.dumps(list(genes), separators=(",", ":"))


@lru_cache(maxsize=16)
def _with_sorted_keys(spec_text: Value) -> Value:
    with suppress(ValueError):
        return _sorted_json(json.loads(str(spec_text)))
    return spec_text


_quoted = lru_cache(maxsize=256)(quote)


@lru_cache(maxsize=16)
def _unquoted(names: str) -> tuple[str, ...]:
    return tuple(map(unquote, names.split()))


@lru_cache(maxsize=256)
def _is_free(name: str) -> bool:
    return not (
        name in (*FIXED, SAMPLES, "")
        or is_grid_path(name)
        or name.startswith((WINNER_PREFIX, _MEASURE_PREFIX))
    )
