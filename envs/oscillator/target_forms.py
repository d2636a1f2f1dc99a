"""Turns whatever a user gives as a target into the fields of a `Target`."""

import logging
import textwrap
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from .recording import mean_cycle
from .table import Table
from .target import FIELDS_OF_KIND, MAX_JOINTS, MAX_STEPS, PAPER_STEPS, Joint, Target, is_jagged
from .target_file import read_table

MAX_NUMBERS = 2_000_000
_LONGEST_PATTERN = 40
_FILE_FIELDS = ("path", "column", "columns")

_log = logging.getLogger("evowalk")


def target_fields(given: Any, context: Mapping[str, Any], keeps_sequence: bool) -> Any:
    """Return the fields that numbers, a table, a wave's name or a file stand for.

    Args:
        given: The user's `target`.
        context: As for `Spec.parse`.
        keeps_sequence: Seek no cycle in a single signal.
    """
    # A subclass may have methods of its own, and so is never built anew.
    if isinstance(given, Target) and (given.kind != "sequence" or type(given) is not Target):
        return given
    fields = _spelled_out(given)
    kind = fields["kind"]
    # A stored cycle is complete, though it may leave out a period that is the field's default.
    if kind in ("sine", "square") or (kind == "cycle" and "defaults" in context and "joints" in fields):
        return fields
    if (
        kind == "sequence"
        and not fields.get("joints")
        and "path" not in fields
        and _is_short(fields.get("values"))
    ):
        return fields
    if kind == "csv" or "path" in fields:
        table = _from_file(fields, context["folder"], with_gaps=not keeps_sequence and kind != "cycle")
        fields = {name: value for name, value in fields.items() if name not in _FILE_FIELDS}
    elif kind in FIELDS_OF_KIND and fields.keys() & {"values", "joints"}:
        table = _from_data(fields)
    else:
        return fields
    table = table if keeps_sequence else table.evenly_spaced()
    samples = table.samples
    if samples.shape[1] == 1 and kind != "cycle" and (keeps_sequence or _is_pattern(samples[:, 0])):
        if table.gap:
            raise table.gap
        return fields | {"kind": "sequence", "values": samples[:, 0].tolist(), "joints": ()}
    fields.pop("values", None)
    return fields | _cycle_of(table, fields.get("period"), is_one=kind == "cycle")


def _is_short(values: Any) -> bool:
    is_few = isinstance(values, list | tuple) and len(values) < PAPER_STEPS
    return is_few and all(isinstance(value, int | float) for value in values)


def _spelled_out(given: Any) -> dict[str, Any]:
    if isinstance(given, Target):
        given = given.model_dump(exclude_unset=True)
    elif isinstance(given, str) and given.strip().lower() in FIELDS_OF_KIND:
        given = {"kind": given}
    elif isinstance(given, str | PurePath):
        if isinstance(given, str) and not Path(given).suffix and Path(given).name == given:
            raise InputError("", f"there is no {given!r}; give 'sine', 'square', numbers or a .csv file")
        given = {"path": given}
    elif not isinstance(given, Mapping):
        given = {"values": given}
    # Setting one field of a file's target, as `--target.period` does, leaves the path as its kind.
    if "." in (kind := str(given.get("kind", "csv" if "path" in given else "sequence"))):
        return {**given, "kind": "csv", "path": kind}
    return {**given, "kind": kind.strip().lower()}


def _from_file(fields: Mapping[str, Any], folder: Path | None, with_gaps: bool) -> Table:
    if folder is None:
        raise InputError(
            "path", "no file is read here; read it on your side and send its numbers as 'values' or 'joints'"
        )
    for name in fields.keys() - {"kind", "period", "phase", *_FILE_FIELDS}:
        raise InputError(str(name), "no such field; a CSV target has 'path', 'columns', 'period' and 'phase'")
    if not isinstance(fields.get("path"), str | PurePath):
        raise InputError("path", "give the path of a CSV file")
    chosen = [fields[name] for name in _FILE_FIELDS[1:] if fields.get(name) is not None]
    if len(chosen) > 1:
        raise InputError("column", "give this or 'columns', not both")
    columns = [] if not chosen else chosen[0] if isinstance(chosen[0], list | tuple) else chosen
    if isinstance(fields.get("columns"), str):  # As a command's option gives them.
        columns = [column.strip() for column in fields["columns"].split(",")]
    return read_table(folder / fields["path"], columns, with_gaps)


def _from_data(fields: Mapping[str, Any]) -> Table:
    if joints := fields.get("joints"):
        if isinstance(joints, Mapping):
            joints = [{"name": name, "values": values} for name, values in joints.items()]
        try:
            joints = [dict(joint) for joint in joints]
            if any(joint.keys() - Joint.model_fields.keys() for joint in joints):
                raise KeyError
            samples = as_floats([joint["values"] for joint in joints], "joints").T
        except (TypeError, KeyError, ValueError):
            reason = "give each joint a 'name' and its 'values', with as many numbers in each"
            raise InputError("joints", reason) from None
        field, names = "joints", [str(joint.get("name", "")) for joint in joints]
    else:
        given = fields.get("values", Target.model_fields["values"].default)
        samples, field = as_floats(given, "values"), "values"
        samples = samples[:, None] if samples.ndim == 1 and np.ndim(given) else samples
        if samples.ndim == 2 and samples.shape[1] >= max(PAPER_STEPS, len(samples) + 1):
            samples = samples.T  # A list of joints.
        names = [str(name) for name in getattr(given, "columns", ())]
    if samples.ndim != 2 or not samples.size:
        raise InputError(field, "give a list of numbers, or a table with a row for each sample")
    if (abs(samples) > 1e100).any():
        raise InputError(field, "give finite numbers within ±1e100")
    table = Table(names or [""] * samples.shape[1], samples)
    if np.isnan(samples).any():
        row = np.isnan(samples).any(axis=1).argmax() + 1
        table = table._replace(gap=InputError(field, f"sample {row} is missing; give a finite number"))
    return table.chosen(table.joints()) if field == "values" else table


def _is_pattern(values: FloatArray) -> bool:
    """Return whether this is a pattern like the paper's: one that soon repeats, or is brief and jagged."""
    count = len(values)
    if count < PAPER_STEPS or (count <= _LONGEST_PATTERN and is_jagged(values)):
        return True
    lags = (lag for lag in range(1, PAPER_STEPS) if count % lag == 0)
    return any(np.array_equal(values[lag:], values[:-lag]) for lag in lags)


def _cycle_of(table: Table, period: Any, is_one: bool) -> dict[str, Any]:
    samples, joints = table.samples.shape
    if joints > MAX_JOINTS:
        names = textwrap.shorten(", ".join(filter(None, table.names)), 500, placeholder=" and more")
        remedy = f"set 'columns' to some of {names}" if names else "choose 'columns'"
        raise InputError("", f"there are {joints} columns, and the limit is {MAX_JOINTS}; {remedy}")
    if samples > (most := MAX_NUMBERS // joints):
        raise InputError("", f"there are {samples:,} samples, and the limit is {most:,}; give fewer")
    if period is not None:
        try:
            period = Target.parse({"kind": "sine", "period": period}).period
        except InputError as error:
            raise InputError("period", f"{error.reason}; it counts samples, not seconds") from None
    if is_one:
        points, found = table.samples, {"period": period or samples}
    else:
        points, lengths = mean_cycle(table.samples, period, table.is_closed)
        found = {"period": period or round(float(lengths.mean()), 3)}
        if len(lengths) > 1:
            found |= {"recorded_cycles": len(lengths), "recorded_period_sd": round(lengths.std(ddof=1), 3)}
    if np.isnan(points).any():
        raise table.gap or InputError("period", "the recording is too short for this; give less")
    if found["period"] > MAX_STEPS / 2:
        reason = f"no cycle of up to {MAX_STEPS // 2:,} samples was found; state it, or set rhythm to 'off'"
        raise InputError("period", reason)
    if not is_one:
        _report(table, found)
    named = zip(table.names, points.T.tolist(), strict=True)
    return found | {"kind": "cycle", "joints": [{"name": name, "values": values} for name, values in named]}


def _report(table: Table, found: dict[str, Any]) -> None:
    samples, joints = table.samples.shape
    what = ", ".join(table.names) if all(table.names) else f"{joints} joint{'s' * (joints > 1)}"
    cycle = f"one cycle of {found['period']:g} steps"
    if count := found.get("recorded_cycles"):
        cycle = f"the mean of {count} cycles of {found['period']:g} ± {found['recorded_period_sd']:.2g} steps"
    _log.info("The target is %s, from %s samples of %s.", cycle, f"{samples:,}", what)
