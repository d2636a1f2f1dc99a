"""`evowalk study`."""

import json
import logging
import signal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..core.errors import InputError
from ..core.files import check_writable
from ..core.workers import Workers
from ..searches.run import local_stream
from ..searches.spec import SearchSpec, read_toml
from ..searches.studies import run
from ..searches.studies.spec import StudySpec
from ..searches.studies.table import StudyTable
from .connect import with_client
from .follow import INTERRUPTED_EXIT, follow
from .options import JsonOption, apply_settings
from .progress import progress_bar

if TYPE_CHECKING:
    from ..client.client import Client


@with_client
def study(
    file: Annotated[Path, typer.Argument(help="The study's TOML file. With --row, its CSV table will do.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV table to write. By default, the file's name with .csv.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Discard the results at --out and start again.")
    ] = False,
    replicates: Annotated[int | None, typer.Option(help="Searches in each cell of the grid.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the seed of every search.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="Set any field, such as search.task.neurons=5."),
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Cores to use. By default, all.")] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
    ] = None,
    row: Annotated[int | None, typer.Option(help="Run only the search of this row, and print it.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="With --row, save the result and its history in this JSON file.")
    ] = None,
    as_json: JsonOption = False,
    client: "Client | None" = None,
) -> None:
    """Run a grid of searches, and write a table with a row for each. Run it again to resume."""
    is_table = file.suffix.lower() == ".csv"
    out = out or Path(f"{file.stem}.csv")
    given = {
        name: value for name, value in {"replicates": replicates, "seed": seed}.items() if value is not None
    }

    def load() -> StudySpec:
        return StudySpec.parse(apply_settings(read_toml(file), settings) | given, folder=file.parent)

    if client is not None and (workers is not None or cluster is not None):
        raise InputError("--server", "its operator chooses the cores; leave out --workers and --cluster")
    if row is not None:
        if save is not None:
            check_writable(save)
        search = _row_of_table(file, row) if is_table else _row_of_study(load(), out, row)
        stream = client.stream(search) if client else local_stream(search, Workers(workers))
        follow(stream, as_json=as_json, out=save)
        return
    if save is not None:
        raise InputError("--save", "this goes with --row; name a study's table with --out")

    if is_table:
        raise InputError(
            str(file), "this is a table; give the study's TOML file, or --row to rerun one search"
        )
    spec = load()
    run_study = client.study if client else partial(run.study, workers=workers, cluster=cluster)
    # Dask logs a lost scheduler with tracebacks, and our own error says it plainly.
    logging.getLogger("distributed.client").disabled = True
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bar() as progress:
            table = run_study(spec, output=out, overwrite=overwrite, progress=progress)
    except KeyboardInterrupt:
        again = "without --overwrite" if overwrite else "again"
        typer.echo(f"Interrupted. Finished searches are kept; run the command {again} to go on.", err=True)
        raise typer.Exit(INTERRUPTED_EXIT) from None
    _report(table, out, as_json)
    if table.failed:
        raise typer.Exit(1)


def _row_of_study(spec: StudySpec, table: Path, row: int) -> SearchSpec:
    """A seed that was drawn is known to the table only."""
    return _row_of_table(table, row) if spec.seed is None else spec.search_spec(row)


def _row_of_table(path: Path, row: int) -> SearchSpec:
    table = StudyTable.from_csv(path)
    numbers = [each["row"] for each in table.rows]
    if row not in numbers:
        raise InputError("row", f"{path} has no row {row}; give a number from its column 'row'")
    return table.search_spec(numbers.index(row))


def _report(table: StudyTable, out: Path, as_json: bool) -> None:
    seed = table.rows[0]["study_seed"]
    if as_json:
        typer.echo(json.dumps({"table": str(out), "seed": seed, "rows": table.rows}))
        return
    from ..analysis.statistics import summary_rows  # Loads scipy.

    cells = summary_rows(table)
    summary = Table(box=box.SIMPLE_HEAD, title="Medians, with 95% intervals", title_justify="left")
    for heading in cells[0]:
        summary.add_column(Text(heading), overflow="fold")
    for cell in cells:
        summary.add_row(*map(Text, cell.values()))
    console = Console()
    Console(width=console.width if console.is_terminal else 1000).print(summary)
    typer.echo(f"{len(table):,} searches with seed {seed} are in {out}")
