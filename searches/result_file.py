"""A result as a versioned JSON file, with checksums."""

import json
import logging
import math
import re
import zlib
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import json_data
from ..core.errors import InputError
from ..core.files import FileKind, read_text, replacing
from ..core.generation import Generation, StopReason, Summary
from .migrations.results import history_checksum
from .spec import SearchSpec

FORMAT = "evowalk-result"
FORMAT_VERSION = 2
RESULT_FILE = FileKind("a search's result", rb'\s*\{.*?"format":\s*"evowalk-result"')
_FINISHED_FILE = FileKind("a finished result", rb'.*?"stop_reason":\s*"(?!interrupted|cancelled)')
_MAX_BYTES = 16 * 2**30
_ARRAYS = {"best_genome": np.float64, "population": np.float64, "fitness": np.float64, "parents": np.int64}
_FITNESSES = ("best_fitness", "generation_best", "mean_fitness")
_HISTORY_START = re.compile(r',\s*"history":\s*\[')
_SEPARATOR = re.compile(r"[\s,]*")

_log = logging.getLogger("evowalk")


def beside_finished(path: Path) -> Path:
    """Return a path for an unfinished result: this one, unless it holds a finished result."""
    while path.is_file() and path.stat().st_size and _FINISHED_FILE.fits(path):
        _log.warning("%s holds a finished search, so this unfinished one goes beside it.", path)
        path = path.with_suffix(f".interrupted{path.suffix}")
    return path


def write_result(path: Path, head: dict[str, Any], history: list[Generation]) -> None:
    """Write a result's JSON data and then its history, a generation to a line."""
    of_generations = bytearray()
    for generation in history:
        of_generations += _generation_checksum(generation)
    head = head | {"checksums": [_head_checksum(head), of_generations.hex()]}
    encode = json.JSONEncoder(allow_nan=False).encode
    with replacing(path, RESULT_FILE) as scratch, scratch.open("w", encoding="utf-8") as file:
        file.write(encode(head)[:-1] + ', "history": [')
        for place, generation in enumerate(history):
            file.write((",\n" if place else "\n") + encode(generation_to_json(generation)))
        file.write("]}\n")


def read_result(path: Path, *, partial: bool) -> tuple[SearchSpec, Summary, list[Generation]]:
    """Return the parts of a result. See `Result.load`."""
    try:
        data, is_whole = _decoded(read_text(path, max_bytes=_MAX_BYTES, errors="replace"))
        if data["format"] != FORMAT:
            raise ValueError(f"its format is {data['format']!r}")
        if data["version"] > FORMAT_VERSION:
            raise InputError(str(path), f"format {data['version']} is from a newer evowalk; upgrade")
        history, checksums = data.pop("history", []), data.pop("checksums", None)
        if checksums and checksums[0] != _head_checksum(data):
            reason = 'it is damaged; run the search again or, if you edited it, delete its "checksums"'
            raise InputError(str(path), reason)
        if checksums:
            count, is_all = _intact_prefix(history, checksums[1], is_whole)
            history, is_whole = history[:count], is_whole and is_all
        summary = _with_arrays({f.name: data[f.name] for f in fields(Summary) if f.name in data})
        summary["stop_reason"] = StopReason(summary["stop_reason"])
        spec, ending = SearchSpec.from_stored(data["spec"]), Summary(**summary)
        if spec.task.minimizes:
            for record in (ending, *history):
                _missing_as_plus_infinity(record)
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
    return spec, ending, history


def generation_to_json(generation: Generation) -> dict[str, Any]:
    """Return a generation as strict JSON data, without the arrays that it lacks."""
    values = ((name, getattr(generation, name)) for name in Generation.__slots__)
    return {name: json_data(value) for name, value in values if value is not None}


def _decoded(text: str) -> tuple[dict[str, Any], bool]:
    """Return a file's data, as far as it can be read, and whether that is all of it."""

    def as_generation(data: dict[str, Any]) -> Any:
        # At once, so that a long history is never held as dicts.
        return Generation(**_with_arrays(data)) if data.keys() >= {"index", "generation_best"} else data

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


def _intact_prefix(history: list[Any], checksums: str | int, is_read: bool) -> tuple[int, bool]:
    """Return how many of the first generations are as they were written, and whether those are all."""
    if not isinstance(checksums, str):
        is_changed = is_read and history_checksum(history) != checksums
        return (0 if is_changed else len(history)), not is_changed
    for count, generation in enumerate(history):
        written = checksums[8 * count : 8 * count + 8]
        if not isinstance(generation, Generation) or _generation_checksum(generation).hex() != written:
            return count, False
    return len(history), 8 * len(history) == len(checksums)


def _generation_checksum(generation: Generation) -> bytes:
    """All numbers that are not finite count alike, since the file has null for each."""
    *numbers, best, details, population, fitness, parents = map(
        generation.__getattribute__, Generation.__slots__
    )
    names = sorted(details)
    checksum = zlib.crc32(ascii(names).encode())
    for place, part in enumerate(([*numbers, *map(details.get, names)], best, population, fitness, parents)):
        if part is not None:
            values = np.array(part, "<f8", order="C")
            values[~np.isfinite(values)] = math.inf
            checksum = zlib.crc32(values + 0.0, zlib.crc32(repr((place, len(values))).encode(), checksum))
    return checksum.to_bytes(4)


def _with_arrays(data: dict[str, Any]) -> dict[str, Any]:
    for name, dtype in _ARRAYS.items():
        if data.get(name) is not None:
            data[name] = np.array(data[name], dtype=dtype)
    if "fitness" in data:
        data["fitness"][np.isnan(data["fitness"])] = -math.inf
    return data | {name: -math.inf for name in _FITNESSES if data.get(name, 0) is None}


def _missing_as_plus_infinity(record: Summary | Generation) -> None:
    """A null fitness is read as minus infinity. For a task that minimises, the worst is plus infinity."""
    for name in _FITNESSES:
        if getattr(record, name, None) == -math.inf:
            setattr(record, name, math.inf)
    if (fitness := getattr(record, "fitness", None)) is not None:
        fitness[np.isinf(fitness)] = math.inf
