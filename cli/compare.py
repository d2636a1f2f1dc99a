"""`evowalk compare`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.lazy import deferred
from .connect import Client, with_client
from .options import JsonOption
from .tables import ByOption, MeasureOption, read_tables

groups = deferred("evowalk.analysis.groups")  # Loads scipy.


@with_client
def compare(
    files: Annotated[list[Path], typer.Argument(help="Studies' CSV tables or, with --server, ids or names.")],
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
    client: "Client | None" = None,
) -> None:
    """Compare a study's cells on any column, with rank tests and effect sizes."""
    if client is None:
        tables = read_tables(files)
    else:
        tables = {str(name) if files[1:] else "": client.study_so_far(str(name)).table for name in files}
    found = groups.compare(tables, measure, by=by or None, over=over, against=against)
    typer.echo(json.dumps(found.to_dict()) if as_json else found)
