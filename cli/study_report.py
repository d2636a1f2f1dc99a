"""Prints what a study has found."""

import json
from pathlib import Path

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..core.lazy import deferred
from ..searches.studies.table import StudyTable

statistics = deferred("evowalk.analysis.statistics")  # Loads scipy.


def report_table(table: StudyTable, out: Path | None, as_json: bool) -> None:
    """Print a study's summary, and where its table is."""
    seed = table.rows[0]["study_seed"]
    if as_json:
        typer.echo(json.dumps({"table": out and str(out), "seed": seed, "rows": table.rows}))
        return
    cells = statistics.summary_rows(table)
    summary = Table(box=box.SIMPLE_HEAD, title="Medians, with 95% intervals", title_justify="left")
    for heading in cells[0]:
        summary.add_column(Text(heading), overflow="fold")
    for cell in cells:
        summary.add_row(*map(Text, cell.values()))
    console = Console()
    Console(width=console.width if console.is_terminal else 1000).print(summary)
    typer.echo(f"{len(table):,} searches with seed {seed}" + (f" are in {out}" if out else ""))
