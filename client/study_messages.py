"""Converts studies and their rows to messages, and back."""

import json
from typing import Any

from ..core.errors import InputError
from ..searches.spec import STORED
from ..searches.studies.columns import WINNER_PREFIX, Row, genome_text, measure_columns, measures_of, sealed
from ..searches.studies.spec import StudySpec
from ..v1 import study_service_pb2 as pb
from .messages import spec_message
from .spec_messages import json_from, json_message, read_fields

_SCALARS = set(pb.StudyRow.DESCRIPTOR.fields_by_name) - {"grid", "winner", "best_genome", "measures"}


def study_spec_message(spec: StudySpec) -> pb.StudySpec:
    """Return a study's spec."""
    grid = [pb.GridAxis(path=path, values=map(json_message, values)) for path, values in spec.grid.items()]
    kept = {key: cell.model_dump() for key, cell in spec.kept_cells.items()}
    return pb.StudySpec(
        search=spec_message(spec.search),
        grid=grid,
        replicates=spec.replicates,
        seed=spec.seed,
        kept_cells=json_message(kept) if kept else None,
    )


def study_spec_from(message: pb.StudySpec) -> StudySpec:
    """Return the study that a server has sent. No file is read, and no code imported."""
    return StudySpec.parse(study_fields(message), **STORED)


def study_fields(message: pb.StudySpec) -> dict[str, Any]:
    """Return the fields of the spec in a message."""
    grid = {
        axis.path: [json_from(value, f"grid.{axis.path}") for value in axis.values] for axis in message.grid
    }
    if len(grid) < len(message.grid):
        raise InputError("grid", "two axes have the same path; give each field one list")
    given = {name: getattr(message, name) for name in ("replicates", "seed") if message.HasField(name)}
    if message.HasField("kept_cells"):
        given["kept_cells"] = json_from(message.kept_cells, "kept_cells")
    return {"search": read_fields(message.search, "search."), "grid": grid} | given


def row_message(row: dict[str, Any], spec: StudySpec) -> pb.StudyRow:
    """Return a row of the study `spec`."""
    winner = (name for name in row if name.startswith(WINNER_PREFIX))
    return pb.StudyRow(
        grid={path: json_message(row[path]) for path in spec.grid},
        winner={name.removeprefix(WINNER_PREFIX): row[name] for name in winner},
        measures=measures_of(row),
        best_genome=json.loads(row.get("best_genome") or "[]"),
        **{name: row[name] for name in _SCALARS if name in row},
    )


def row_from(message: pb.StudyRow, spec: StudySpec) -> Row:
    """The inverse of `row_message`."""
    row: Row = {
        **spec.heading(message.row),
        **{field.name: value for field, value in message.ListFields() if field.has_presence},
        **{WINNER_PREFIX + name: value for name, value in message.winner.items()},
        **measure_columns(dict(sorted(message.measures.items()))),
        "best_genome": genome_text(message.best_genome) if message.best_genome else None,
    }
    return sealed(row)
