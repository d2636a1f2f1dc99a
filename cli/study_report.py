"""Prints tables in the terminal, such as the summary of a study."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table

from ..core.lazy import deferred
from ..searches.studies.table import StudyTable

statistics = deferred("evowalk.analysis.statistics")  # Loads scipy.


def report_table(table: StudyTable, out: Path | None, as_json: bool) -> None:
    """Print a study's summary, and where its table is."""
    seed = table.rows[0]["study_seed"]
    if as_json:
        typer.echo(json.dumps({"table": out and str(out), "seed": seed, "rows": table.rows}))
        return
    print_table(statistics.summary_rows(table), "Medians, with 95% intervals")
    typer.echo(f"{len(table):,} searches with seed {seed}" + (f" are in {out}" if out else ""))


def print_table(rows: Sequence[Mapping[str, object]], title: str, text: str = "") -> None:
    """Print a title, any text and a table. Its entries wrap to fit a terminal, but not in a file."""
    headings = (Column(heading, overflow="fold") for heading in rows[0])
    gap = 0 if len(rows[0]) > 7 else 1  # So that many columns fit.
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, gap, 0, 0))
    for row in rows:
        table.add_row(*map(str, row.values()))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(title, style="bold")
    if text:
        console.print(text)
    console.width = console.width if console.is_terminal else 1000
    console.print(table)
