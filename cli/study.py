"""`evowalk study`: runs the searches of a study, and writes their table."""

import logging
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..analysis.rerun import Finished
from ..core.errors import InputError
from ..core.execution.workers import Workers
from ..core.files import check_output
from ..searches.progress import progress_bar
from ..searches.result_file import RESULT_FILE
from ..searches.run import local_stream
from ..searches.spec import SearchSpec
from ..searches.spec_file import read_toml
from ..searches.studies import run
from ..searches.studies.row_matching import is_row_of
from ..searches.studies.spec import StudySpec, files_named
from ..searches.studies.table import StudyTable
from ..searches.studies.table_file import TABLE_FILE
from . import sources
from .connect import Client, with_client
from .follow import follow
from .options import (
    ClusterOption,
    CoresOption,
    JsonOption,
    LabelsOption,
    NameOption,
    apply_settings,
    parse_labels,
)
from .study_report import report_table
from .terminal import from_start

_logger = logging.getLogger("evowalk")


@with_client
def study(
    file: Annotated[Path, typer.Argument(help="The study's TOML file. With --row, its CSV table will do.")],
    out: Annotated[
        Path | None, typer.Option(help="The CSV table to write. By default, the file's name with .csv.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Start again, and in the end replace the table at --out.")
    ] = False,
    replicates: Annotated[int | None, typer.Option(help="Searches in each cell of the grid.")] = None,
    seed: Annotated[int | None, typer.Option(help="Fixes the seed of every search.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="FIELD=VALUE", help="Set any field, such as search.task.neurons=5."),
    ] = None,
    workers: CoresOption = None,
    cluster: ClusterOption = None,
    row: Annotated[int | None, typer.Option(help="Run only the search of this row, and print it.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="With --row, save the result and its history in this JSON file.")
    ] = None,
    name: NameOption = "",
    labels: LabelsOption = None,
    as_json: JsonOption = False,
    client: "Client | None" = None,
) -> None:
    """Run a grid of searches, and write a table with a row for each. Run it again to resume."""
    is_table = sources.is_table(file)
    out = out or Path(f"{file.stem}.csv")
    given = {
        field: value for field, value in {"replicates": replicates, "seed": seed}.items() if value is not None
    }
    is_changed = bool(given or settings)
    if is_table and is_changed:
        raise InputError(
            str(file), "a table's rows are as they ran; leave out --seed, --replicates and --set"
        )
    fields = {} if is_table else apply_settings(read_toml(file), settings) | given
    spec = None if is_table else StudySpec.parse(fields, folder=file.parent, elsewhere=client is not None)
    file, out = from_start(file), from_start(out)
    inputs = [file, *files_named(fields, folder=file.parent)]
    if client is not None and (workers is not None or cluster is not None):
        raise InputError("--server", "its operator chooses the cores; leave out --workers and --cluster")
    if (name or labels) and (client is None or row is not None):
        reason = "this is for a whole study on a server; add --server, or leave it out"
        raise InputError("--name" if name else "--label", reason)
    if row is not None:
        if save is not None:
            check_output(save, RESULT_FILE, [*inputs, out])
        search, finished = _rerun_of(row, file if is_table else out, spec, is_changed)
        stream = client.stream(search) if client else local_stream(search, Workers(workers))
        if (result := follow(stream, as_json=as_json, out=save)) and finished:
            finished.check(result)
        return
    if save is not None:
        raise InputError("--save", "this goes with --row; name a study's table with --out")

    if spec is None:
        raise InputError(
            str(file), "this is a table; give the study's TOML file, or --row to rerun one search"
        )
    check_output(out, None, inputs)
    run_study = (
        partial(client.study, name=name, labels=parse_labels(labels))
        if client
        else partial(run.study, workers=workers, cluster=cluster)
    )
    # Dask logs a lost scheduler with tracebacks, and our own error says it plainly.
    logging.getLogger("distributed.client").disabled = True
    try:
        with progress_bar() as progress:
            table = run_study(spec, output=out, overwrite=overwrite, progress=progress)
    except KeyboardInterrupt:
        again = "without --overwrite" if overwrite else "again"
        with suppress(OSError):  # The terminal may be gone.
            typer.echo(
                f"Interrupted. Finished searches are kept; run the command {again} to go on.", err=True
            )
        raise
    report_table(table, out, as_json)
    if table.failed:
        raise typer.Exit(1)


def _rerun_of(
    row: int, path: Path, spec: StudySpec | None, is_changed: bool
) -> tuple[SearchSpec, Finished | None]:
    """Return the search of a row and, if the table at `path` has it, how it ended.

    The table knows of options that were given earlier, so it prevails over a spec unless some are given now.
    """
    is_needed = spec is None or spec.seed is None
    is_there = path.is_file() and path.stat().st_size and TABLE_FILE.fits(path)
    table = StudyTable.from_csv(path) if is_needed or is_there else StudyTable([])
    position = next((at for at, each in enumerate(table.rows) if each["row"] == row), None)
    found = {} if position is None else table.rows[position]
    if spec and isinstance(drawn := found.get("study_seed"), int):
        spec = spec.seeded(drawn)
    if spec and spec.seed is not None:
        if found and row < spec.size and is_row_of(spec, row, found):
            found.update(spec.heading(row))
        elif found and not is_changed:
            _logger.warning("%s was made with other settings than the file's. Its row %d runs.", path, row)
        else:
            search = spec.search_spec(row)
            _logger.warning("This search is not row %d of %s, so it is compared with none.", row, path)
            return search, None
    if position is None:
        raise InputError("row", f"{path} has no row {row}; give a number from its column 'row'")
    if table.rows[position]["best_genome"] is None:
        return table.search_spec(position), None
    finished = Finished.of_row(table, position)
    return finished.repeated, finished
