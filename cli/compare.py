"""`evowalk compare`: prints the medians and rank tests of a study's cells."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.lazy import deferred
from .connect import Client, with_client
from .options import JsonOption
from .sources import ByOption, MeasureOption, find_sources, read_tables

compare_groups = deferred("evowalk.analysis.compare:compare")  # Loads scipy.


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
    tables = read_tables(find_sources(files, client))
    found = compare_groups(tables, measure, by=by or None, over=over, against=against)
    typer.echo(json.dumps(found.to_dict()) if as_json else found)
