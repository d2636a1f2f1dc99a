"""`evowalk compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.lazy import deferred
from .options import JsonOption
from .tables import ByOption, MeasureOption, read_tables

groups = deferred("evowalk.analysis.groups")  # Loads scipy.


def compare(
    files: Annotated[list[Path], typer.Argument(help="Studies' CSV tables.")],
    measure: MeasureOption = None,
    by: ByOption = None,
    over: Annotated[
        str | None, typer.Option(metavar="FIELD", help="Compare only groups that differ in this field alone.")
    ] = None,
    against: Annotated[
        int | None,
        typer.Option(metavar="GROUP", help="Compare the others only with the group of this number."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Compare a study's cells on any column, with rank tests and effect sizes."""
    found = groups.compare(read_tables(files), measure, by=by or None, over=over, against=against)
    typer.echo(json.dumps(found.to_dict()) if as_json else found)
