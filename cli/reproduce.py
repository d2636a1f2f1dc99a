"""`evowalk reproduce`."""

import json
import math
import signal
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .follow import INTERRUPTED_EXIT
from .options import JsonOption
from .progress import progress_bar

if TYPE_CHECKING:
    from ..analysis.papers.report import Report


class Paper(StrEnum):
    """The papers that can be reproduced."""

    WALKING = "walking"
    CEA = "cea"


def reproduce(
    paper: Annotated[
        Paper,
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
    workers: Annotated[int | None, typer.Option(help="Cores to use. By default, all.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a paper's experiments, and write an HTML report of its values and ours. Run it again to resume."""
    from ..analysis.papers import reproduce as papers

    out = out or Path(f"{paper}-full-report" if full else f"{paper}-report")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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
        typer.echo(json.dumps({"report": str(page), "comparisons": _as_data(report)}))
    else:
        Console().print(_as_table(report))
        typer.echo(f"The report is in {page}")


def _as_data(report: "Report") -> list[dict[str, Any]]:
    return [
        {
            "section": section.title,
            "quantity": each.published.what,
            "paper": each.published.says,
            **{
                name: end if math.isfinite(end) else None
                for name, end in asdict(each.ours).items()
                if name != "limit"
            },
            "verdict": each.verdict,
        }
        for section in report.sections
        for each in section.all_comparisons
    ]


def _as_table(report: "Report") -> Table:
    table = Table("Quantity", "Paper", "Ours (95% interval)", "Verdict", box=None)
    for section in report.sections:
        counts = section.grid.rows if section.grid and not section.all_comparisons else ()
        if counts or section.comparisons:
            table.add_row(Text(f"\n{section.title}", "bold"))
        for quantity, count in counts:
            table.add_row(Text(str(quantity)), "", Text(str(count)))
        for each in section.comparisons:
            table.add_row(
                *map(Text, (each.published.what, each.published.says, each.ours_text, each.verdict))
            )
    return table
