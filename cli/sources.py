"""Opens what `replay`, `analyze`, `plot` and `compare` are given: files or, with a client, stored jobs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from ..core.lazy import deferred
from .connect import Client
from .options import apply_settings
from .terminal import from_start

_read_table = deferred("evowalk.searches.studies.table:StudyTable.from_csv")

SourceArgument = Annotated[
    str, typer.Argument(help="A result, a .ns circuit, a study's table or, with --server, an id or name.")
]
SeedOption = Annotated[
    int | None, typer.Option(min=0, help="The random seed of a noisy task, such as gym. By default, 0.")
]
TrialOption = Annotated[int | None, typer.Option(help="Which trial of the task, from 1.")]
TaskChangesOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="FIELD=VALUE", help="Change a field of the task, such as dt=0.01. Repeatable."
    ),
]
MeasureOption = Annotated[
    str | None,
    typer.Option(
        help="A study's target, evaluations, breakthrough, phase-two or best-fitness: by default, the first "
        "of these that it has. Or any column of numbers, such as steady_velocity."
    ),
]
ByOption = Annotated[
    list[str] | None,
    typer.Option(metavar="FIELD", help="Group searches by this column, not by the whole grid. Repeatable."),
]


def task_changes(settings: list[str] | None, **own_options: str) -> dict[str, Any]:
    """Return the fields of `--set`. `own_options` names the option to use for what is no field of a task."""
    # `evowalk search` spells the same field task.rules.
    changes = apply_settings({}, [setting.strip().removeprefix("task.") for setting in settings or ()])
    own_options |= {"seed": "--seed", "trial": "--trial", "row": "--row"}
    for name in sorted(changes.keys() & own_options.keys()):
        raise InputError("--set", f"{name} is no field of the task; use {own_options[name]}")
    return changes


def find_source(name: str, client: "Client | None", *, with_history: bool = False) -> Any:
    """Return a file's path or, from a server, a study's rows so far or a search."""
    if client:
        job = client.get_job(name, full=not with_history)
        if job.kind == "study":
            return client.study_so_far(job.id).table
        return client.result_so_far(job.id) if with_history else job
    if not ((file := from_start(Path(name))).suffix or file.exists()):
        raise InputError(name, "there is no such file; for a stored search or study, add --server HOST:PORT")
    return file


def find_sources(files: list[Path], client: "Client | None") -> dict[str, Any]:
    """Return several sources, each under a name for a legend: a file's stem, unless stems repeat."""
    if not files:
        raise InputError("files", "name a study's CSV table or a search's JSON result")
    use_stems = client is None and len({file.stem for file in files}) == len(files)
    return {
        file.stem if use_stems else str(file): find_source(str(file), client, with_history=True)
        for file in files
    }


def is_table(source: Any) -> bool:
    """Return whether a source is a study's table, or a file that is named as one."""
    return source.suffix.lower() == ".csv" if isinstance(source, Path) else hasattr(source, "grid_columns")


def read_tables(sources: dict[str, Any]) -> Any:
    """Return the only table, or several by name."""
    tables = {}
    for name, source in sources.items():
        if not is_table(source):
            raise InputError(name, "this is no study; it needs the .csv table that `evowalk study` writes")
        tables[name] = _read_table(source) if isinstance(source, Path) else source
    return tables if len(tables) > 1 else next(iter(tables.values()))
