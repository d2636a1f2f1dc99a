"""Turns whatever a user gives as a target into the fields of a `Target`."""

import logging
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, as_floats
from ...core.errors import InputError
from .cycles import mean_cycle
from .file_formats import read_table
from .recording import Recording
from .table import Table, unmasked
from .target import FIELDS_OF_KIND, MAX_STEPS, PAPER_STEPS, Joint, Target, is_jagged

_LONGEST_PATTERN = 40
# These say how to read a table, and are not stored.
_READING_FIELDS = ("path", "column", "columns", "time")


def target_fields(given: Any, context: Mapping[str, Any], keeps_sequence: bool) -> Any:
    """Return the fields that numbers, a table, a wave's name or a file stand for.

    Args:
        given: The user's `target`.
        context: As for `Spec.parse`. Any list under "notices" gets a copy of what is logged.
        keeps_sequence: Seek no cycle in a single signal.
    """
    # A subclass may have methods of its own, and so is never built anew.
    if isinstance(given, Target) and (given.kind != "sequence" or type(given) is not Target):
        return given
    fields = _as_dict(given)
    try:
        return _read(fields, context, keeps_sequence)
    except InputError as error:
        # In a study there may be many files.
        if fields.get("path") and not error.field:
            raise InputError("", f"{fields['path']}: {error.reason}") from None
        raise


def _read(fields: dict[str, Any], context: Mapping[str, Any], keeps_sequence: bool) -> dict[str, Any]:
    kind = fields["kind"]
    is_file = kind == "csv" or "path" in fields
    is_short = kind == "sequence" and not fields.get("joints") and _is_short(fields.get("values"))
    has_samples = kind in ("sequence", "cycle") and fields.keys() & {"values", "joints"} and not is_short
    if kind in ("sine", "square") or not (is_file or has_samples):
        return fields

    columns = _columns(fields)
    time = False if keeps_sequence else fields.get("time")
    if is_file:
        table = read_table(_path(fields, context["folder"]), columns, time)
    elif fields.get("joints"):
        table, columns = _table_of_joints(fields["joints"], "joints")
    elif isinstance(fields.get("values"), Mapping):
        table, _ = _table_of_joints(fields["values"], "values")
    else:
        table = Table.of(fields.get("values", Target.model_fields["values"].default))
    recording = Recording.of(table, columns, time, is_literal=keeps_sequence or kind == "cycle")

    fields = {name: value for name, value in fields.items() if name not in (*_READING_FIELDS, "values")}
    samples, summary = recording.samples, []
    if samples.shape[1] == 1 and kind != "cycle" and (keeps_sequence or _is_pattern(samples[:, 0])):
        if np.isnan(samples).any():
            raise InputError("", recording.gap)
        fields |= {"kind": "sequence", "values": samples[:, 0].tolist(), "joints": ()}
    else:
        fields |= _cycle_fields(recording, fields.get("period"), is_one=kind == "cycle")
        summary = [] if kind == "cycle" else [_summary(recording, fields)]
    # Python shows only warnings by default, and what needs checking is best read beside the outcome.
    if notice := " ".join(summary + recording.notices):
        logging.getLogger("evowalk").log(logging.WARNING if recording.notices else logging.INFO, "%s", notice)
        context.get("notices", []).append(notice)
    return fields


def _is_short(values: Any) -> bool:
    is_few = isinstance(values, list | tuple) and len(values) < PAPER_STEPS
    return is_few and all(isinstance(value, int | float) for value in values)


def _as_dict(given: Any) -> dict[str, Any]:
    if isinstance(given, Target):
        given = given.model_dump(exclude_unset=True)
    elif isinstance(given, str) and given.strip().lower() in FIELDS_OF_KIND:
        given = {"kind": given}
    elif isinstance(given, str | PurePath):
        if isinstance(given, str) and not Path(given).suffix and Path(given).name == given:
            raise InputError("", f"there is no {given!r}; give 'sine', 'square', numbers or a .csv file")
        given = {"path": given}
    elif not isinstance(given, Mapping) or _holds_columns(given):
        given = {"values": given}
    # Setting one field of a file's target, as `--target.period` does, leaves the path as its kind.
    if "." in (kind := str(given.get("kind", "csv" if "path" in given else "sequence"))):
        return {**given, "kind": "csv", "path": kind}
    return {**given, "kind": kind.strip().lower()}


def _holds_columns(given: Mapping[Any, Any]) -> bool:
    """Return whether a dict is a table, and not a target's fields. A short list may be a mistyped field."""
    lists = [each for each in given.values() if isinstance(each, list | tuple) or np.ndim(each) > 0]
    is_table = len(lists) == len(given) and sum(map(len, lists)) >= PAPER_STEPS
    return is_table and not given.keys() & {"values", "joints", "columns"}


def _path(fields: Mapping[str, Any], folder: Path | None) -> Path:
    if folder is None:
        raise InputError(
            "path", "no file is read here; read it on your side and send its numbers as 'values' or 'joints'"
        )
    for name in fields.keys() - {"kind", "period", "phase", *_READING_FIELDS}:
        raise InputError(
            str(name), "no such field; a file has 'path', 'columns', 'time', 'period' and 'phase'"
        )
    if not isinstance(fields.get("path"), str | PurePath):
        raise InputError("path", "give the path of a file")
    return Path(folder, fields["path"])


def _columns(fields: Mapping[str, Any]) -> list[Any]:
    one, several = fields.get("column"), fields.get("columns")
    if one is not None and several is not None:
        raise InputError("column", "give this or 'columns', not both")
    if isinstance(several, str):  # As a command's option gives them.
        return [column.strip() for column in several.split(",")]
    given = one if several is None else several
    return [] if given is None else list(given) if np.iterable(given) and given is not one else [given]


def _table_of_joints(joints: Any, field: str) -> tuple[Table, list[int]]:
    """Return a table of named signals, and their positions in it."""
    if isinstance(joints, Mapping):
        joints = [{"name": name, "values": values} for name, values in joints.items()]
    try:
        joints = [dict(joint) for joint in joints]
        samples = as_floats([unmasked(joint["values"]) for joint in joints], field).T
        if samples.ndim != 2 or any(joint.keys() - Joint.model_fields.keys() for joint in joints):
            raise KeyError
    except (TypeError, KeyError, ValueError):
        raise InputError(field, "give each a 'name' and its 'values', with as many numbers in each") from None
    table = Table([("", str(joint.get("name", ""))) for joint in joints], samples)
    if series := [joint["values"] for joint in joints if hasattr(joint["values"], "iloc")]:
        if not all(each.index.equals(series[0].index) for each in series):
            raise InputError(field, "these Series have different indexes; align them, or give arrays")
        table = table.beside(Table.of(series[0].to_frame().iloc[:, :0]))
    return table, list(range(len(joints)))


def _is_pattern(values: FloatArray) -> bool:
    """Return whether this is a pattern like the paper's: one that soon repeats, or is brief and jagged."""
    count = len(values)
    if count < PAPER_STEPS or (count <= _LONGEST_PATTERN and is_jagged(values)):
        return True
    lags = (lag for lag in range(1, PAPER_STEPS) if count % lag == 0)
    return any(np.array_equal(values[lag:], values[:-lag]) for lag in lags)


def _cycle_fields(recording: Recording, period: Any, is_one: bool) -> dict[str, Any]:
    if period is not None:
        try:
            period = Target.parse({"kind": "sine", "period": period}).period
        except InputError as error:
            raise InputError("period", f"{error.reason}; it counts samples, not seconds") from None
    points, lengths = recording.samples, np.array([len(recording.samples)])
    if is_one and len(points) > (most := MAX_STEPS if period else MAX_STEPS // 2):
        raise InputError("", f"one cycle may have {most:,} samples, not {len(points):,}; give fewer")
    if not is_one:
        points, lengths = mean_cycle(recording, period)
    if np.isnan(points).any() and recording.gap:
        raise InputError("", recording.gap)
    if np.isnan(points).any():
        raise InputError("period", "the recording is too short for this; give less")
    if not is_one and not np.ptp(points, axis=0).any():
        recording.notices.append("Nothing in it moves.")
    fields: dict[str, Any] = {"kind": "cycle", "period": period or round(float(lengths.mean()), 3)}
    if fields["period"] > MAX_STEPS / 2:
        reason = f"no cycle of up to {MAX_STEPS // 2:,} samples was found; state it, or set rhythm to 'off'"
        raise InputError("period", reason)
    if len(lengths) > 1:
        fields |= {"recorded_cycles": len(lengths), "recorded_period_sd": round(lengths.std(ddof=1), 3)}
    named = zip(recording.names, points.T.tolist(), strict=True)
    return fields | {"joints": [{"name": name, "values": values} for name, values in named]}


def _summary(recording: Recording, fields: dict[str, Any]) -> str:
    samples, joints = recording.samples.shape
    what = ", ".join(recording.names) if all(recording.names) else f"{joints} joint{'s' * (joints > 1)}"
    cycle = f"one cycle of {fields['period']:g} steps"
    if count := fields.get("recorded_cycles"):
        cycle = (
            f"the mean of {count} cycles of {fields['period']:g} ± {fields['recorded_period_sd']:.2g} steps"
        )
    timed = f", timed by {recording.clock}" if recording.clock else ""
    return f"The target is {cycle}, from {samples:,} samples of {what}{timed}."
