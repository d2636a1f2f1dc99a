"""`evowalk analyze`: explains one circuit, or adds the dynamics of each winner to a study's table."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from ..core.errors import InputError
from ..core.files import check_output
from ..core.lazy import deferred
from ..searches.studies.table import StudyTable
from ..searches.studies.table_file import TABLE_FILE
from .connect import Client, with_client
from .options import JsonOption, apply_settings
from .sources import (
    SeedOption,
    SourceArgument,
    TaskChangesOption,
    TrialOption,
    find_source,
    is_table,
    task_changes,
)
from .terminal import from_start

analysis = deferred("evowalk.analysis.dynamics.analysis")
study_columns = deferred("evowalk.analysis.dynamics.study_columns")

_MAX_KINDS = 10


@with_client
def analyze(
    source: SourceArgument,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The .html page to write; by default NAME.html, unless --json is given. "
            "For a whole table, the .csv to write; by default NAME-dynamics.csv."
        ),
    ] = None,
    row: Annotated[int | None, typer.Option(help="Explain the winner of this row of a table.")] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            metavar="NAME",
            help="Draw a bifurcation diagram over this, such as bias_2, weight_1_2, time_constant_1, "
            "gain_1 or input_3. A few sensors always get one. Repeatable.",
        ),
    ] = None,
    chart: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="NAME NAME", help="Chart where it oscillates over these two parameters."),
    ] = None,
    layers: Annotated[
        list[str] | None,
        typer.Option(
            "--layer",
            metavar="NAME",
            help="Explain only this layer of a declared network, with the rest as inputs. Repeatable.",
        ),
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="NAME=VALUE",
            help="Hold an input of the continuous equations, such as angle=0.5 or input_2=-1. Repeatable.",
        ),
    ] = None,
    effort: Annotated[
        float | None,
        typer.Option(help="Work this many times as long for a proof, and from as many more starts."),
    ] = None,
    max_seconds: Annotated[
        float | None,
        typer.Option(help="Leave out the parts that would take longer than this; by default 60."),
    ] = None,
    seed: SeedOption = None,
    trial: TrialOption = None,
    settings: TaskChangesOption = None,
    as_json: JsonOption = False,
    client: "Client | None" = None,
) -> None:
    """Explain a circuit in one web page: its dynamics, and what matters to its gait.

    Given a study's table and no --row, add each winner's dynamics to a copy of it as columns.
    """
    file = Path(source)
    changes = task_changes(settings, effort="--effort", max_seconds="--max-seconds", inputs="--input")
    for each in inputs or ():
        if "=" not in each:
            raise InputError("--input", f"give NAME=VALUE, such as angle=0.5, not {each!r}")
    held = apply_settings({}, inputs) or None
    options = {
        "row": row,
        "trial": trial,
        "seed": seed,
        "effort": effort,
        "max_seconds": max_seconds,
        "inputs": held,
        "layer": layers or None,
    }
    options = {name: value for name, value in options.items() if value is not None}
    given = find_source(source, client)
    if row is None and is_table(given):
        if options or changes or parameters or chart:
            raise InputError("--row", "these options are for one circuit; name its row, or leave them out")
        _add_columns(given, file, out, as_json)
        return
    found = analysis.analyze(given, **options, **changes)
    if out or not as_json:
        name = f"{file.stem}.html" if row is None else f"{file.stem}-row-{row}.html"
        out = found.save(from_start(Path(out or name)), parameters or None, chart)
    if as_json:
        typer.echo(json.dumps(found.to_json(parameters or None, chart)))
    else:
        typer.echo("\n".join([*found.summary(), f"The report is in {out}"]))


def _add_columns(source: StudyTable | Path, file: Path, out: Path | None, as_json: bool) -> None:
    out = out or (None if as_json else Path(f"{file.stem}-dynamics.csv"))
    if out and not is_table(out):
        raise InputError(str(out), "a whole table gives a table; end the name in .csv, or name a --row")
    if out:
        check_output(out, TABLE_FILE, [file])
    table = study_columns.with_dynamics(source)
    if out:
        table.to_csv(from_start(out))
    if as_json:
        typer.echo(json.dumps({"table": out and str(out), "rows": table.rows}))
        return
    kinds = Counter(
        (row["dynamics_kind"], row["dynamics_portrait"]) for row in table.rows if row["dynamics_kind"]
    )
    typer.echo(f"{'winners':>7}  {'settles into':<14} continuous equations")
    for (kind, portrait), count in kinds.most_common(_MAX_KINDS):
        typer.echo(f"{count:>7,}  {kind:<14} {portrait}")
    if rest := kinds.most_common()[_MAX_KINDS:]:
        typer.echo(f"{sum(count for _, count in rest):>7,}  of {len(rest)} rarer kinds")
    typer.echo(f"The table is in {out}")
