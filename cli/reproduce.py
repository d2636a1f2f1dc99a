"""`evowalk reproduce`: runs a paper's experiments, and prints its values beside ours."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..core.lazy import deferred
from ..searches.progress import progress_bar
from .options import ClusterOption, CoresOption, JsonOption
from .terminal import INTERRUPTED_EXIT

papers = deferred("evowalk.analysis.papers.reproduce")
print_table = deferred("evowalk.cli.study_report:print_table")


def reproduce(
    paper: Annotated[
        Literal["walking", "cea"],
        typer.Argument(
            case_sensitive=False, help="'Evolving Walking', or the Continual Evolution Algorithm."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(help="The folder to write in. By default, PAPER-report or PAPER-full-report."),
    ] = None,
    full: Annotated[
        bool, typer.Option("--full", help="Run at full size: the paper's 10,000 searches.")
    ] = False,
    replicates: Annotated[int | None, typer.Option(help="Searches in each cell of every study.")] = None,
    figure_format: Annotated[
        str, typer.Option("--format", help="png, svg or pdf, for the figures' own files.")
    ] = "png",
    workers: CoresOption = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a paper's experiments, and write an HTML report of its values and ours. Run it again to resume."""
    out = out or Path(f"{paper}-full-report" if full else f"{paper}-report")
    try:
        report = papers.reproduce(
            paper,
            out,
            full=full,
            replicates=replicates,
            figure_format=figure_format.lower().lstrip("."),
            workers=workers,
            cluster=cluster,
            progress=progress_bar,
        )
    except KeyboardInterrupt:
        typer.echo("Interrupted. Finished searches are kept; run the command again to go on.", err=True)
        raise typer.Exit(INTERRUPTED_EXIT) from None
    page = out / papers.REPORT_FILE
    if as_json:
        typer.echo(json.dumps({"report": str(page), **report.to_data()}))
        return
    for section in report.sections:
        if rows := section.overview:
            print_table(rows, section.title, section.text)
    typer.echo("In all: " + ", ".join(f"{count} {verdict}" for verdict, count in report.verdicts.items()))
    typer.echo(f"The report is in {page}")
