"""`evowalk record`: runs a winner over its trials or a grid of conditions, and writes netCDF or CSV."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from ..core.errors import InputError
from ..core.lazy import deferred
from ..core.toml_values import parse_value
from .connect import Client, with_client
from .sources import SeedOption, SourceArgument, TaskChangesOption, find_source, task_changes

_record = deferred("evowalk.analysis.record:record")
_files = deferred("evowalk.analysis.record_file")

_MAX_RANGE = 10_000_000
# What is no field of a task has an option of its own.
_OWN_OPTIONS = {name: f"--{name}" for name in ("over", "traces", "every", "threads")} | {
    "shared_noise": "--shared-noise"
}


@with_client
def record(
    source: SourceArgument,
    out: Annotated[Path, typer.Option("--out", "-o", help="The netCDF (.nc) or CSV (.csv) file to write.")],
    over: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=VALUES",
            help="Vary a field of the task, or the seed: over a list, such as radius=1,2,5, or over "
            "FIRST:LAST:COUNT, such as radius=0.2:1:40. Repeatable. By default, the task's trials are run.",
        ),
    ] = None,
    traces: Annotated[
        bool, typer.Option(help="Record through time, and not only scores and measures.")
    ] = True,
    variables: Annotated[
        list[str] | None,
        typer.Option("--variable", metavar="NAME", help="Record only this through time. Repeatable."),
    ] = None,
    every: Annotated[int, typer.Option(min=1, help="Keep one step in this many.")] = 1,
    seed: SeedOption = None,
    shared_noise: Annotated[
        bool, typer.Option(help="Give all cells of --over the same random numbers.")
    ] = True,
    row: Annotated[int | None, typer.Option(help="Which search of a study. By default, all.")] = None,
    settings: TaskChangesOption = None,
    threads: Annotated[int | None, typer.Option(help="Threads to use. By default, one a core.")] = None,
    client: "Client | None" = None,
) -> None:
    """Run a winner, a circuit or a study's winners in many conditions, and write all that happens."""
    _files.check_record_output(out, [Path(source)])
    if variables and not traces:
        raise InputError("--variable", "--no-traces records nothing through time; leave one of them out")
    axes = dict(map(_axis, over or ()))
    if len(axes) < len(over or ()):
        raise InputError("--over", "a field is given twice; give all its values at once")
    chosen = [name.strip() for each in variables or () for name in each.split(",")]
    options = {"traces": chosen or traces, "every": every, "seed": seed or 0, "row": row, "threads": threads}
    options["shared_noise"] = shared_noise
    try:
        data = _record(find_source(source, client), axes, **options, **task_changes(settings, **_OWN_OPTIONS))
    except InputError as error:
        raise InputError(error.field, _in_options(error.reason)) from None
    _files.save_record(data, out)
    sizes = ", ".join(f"{name} {size:,}" for name, size in data.sizes.items())
    typer.echo(f"Wrote {len(data.data_vars)} variables to {out.name}{f', by {sizes}' * bool(sizes)}.")


def _axis(text: str) -> tuple[str, Any]:
    field, equals, given = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError("--over", f"give FIELD=VALUES, such as radius=1,2,5, not {text!r}")
    name = field.removeprefix("task.").replace("-", "_")
    ends = [parse_value(part) for part in given.split(":")]
    if len(ends) == 3 and all(type(each) in (int, float) for each in ends):
        if type(ends[2]) is not int or not 1 <= ends[2] <= _MAX_RANGE:
            raise InputError("--over", f"in FIRST:LAST:COUNT, give a count from 1 to {_MAX_RANGE:,}")
        values = np.linspace(*ends)
        is_whole = type(ends[0]) is type(ends[1]) is int and (values == values.round()).all()
        return name, values.astype(int) if is_whole else values
    listed = parse_value(given)
    if isinstance(listed, str):
        return name, [parse_value(part.strip()) for part in given.split(",")]
    return name, listed if isinstance(listed, list) else [listed]


def _in_options(reason: str) -> str:
    spellings = {"traces=[...]": "--variable", "every=...": "--every", "traces=False": "--no-traces"}
    for python, option in spellings.items():
        reason = reason.replace(python, option)
    return reason
