"""`evowalk replay`."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from ..core.errors import InputError
from ..core.files import check_output
from ..core.lazy import deferred
from ..envs.rendering import NoPictureError
from .connect import Client, with_client
from .options import JsonOption, apply_settings
from .terminal import from_start

run_again = deferred("evowalk.analysis.replay:replay")


@with_client
def replay(
    source: Annotated[
        str, typer.Argument(help="A result, a .ns circuit, a study's table or, with --server, an id or name.")
    ],
    outs: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            help="Write a video (.gif, .mp4), the trajectory (.csv), a figure (.png, .svg, .pdf), "
            "a walker's circuit (.ns) or an oscillator's network (.json). Repeatable.",
        ),
    ] = None,
    window: Annotated[
        bool | None, typer.Option(help="Play it in a window. By default, unless --out or --json is given.")
    ] = None,
    speed: Annotated[float, typer.Option(help="Play a window or video this many times as fast.")] = 1,
    seed: Annotated[
        int, typer.Option(min=0, help="Chooses the episode of a task with chance in it, such as gym.")
    ] = 0,
    trial: Annotated[int | None, typer.Option(help="Which trial of the task, from 1.")] = None,
    row: Annotated[int | None, typer.Option(help="Which search of a study. By default, its best.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="FIELD=VALUE",
            help="Change a field of the task, such as rules=one_way. Repeatable.",
        ),
    ] = None,
    as_json: JsonOption = False,
    client: "Client | None" = None,
) -> None:
    """Run a search's best controller or a circuit file, print its fitness, and show or save the episode."""
    for out in outs or ():
        check_output(out, None, [Path(source)])
    # `evowalk search` spells the same field task.rules.
    changes = apply_settings({}, [setting.strip().removeprefix("task.") for setting in settings or ()])
    for name in sorted(changes.keys() & {"seed", "trial", "row"}):
        raise InputError("--set", f"{name} is no field of the task; use --{name}")
    given = stored_source(client, source) if client else local_source(source)
    episode = run_again(given, seed=seed, trial=trial, row=row, **changes)
    for out in outs or ():
        episode.check_output(from_start(out))
    if as_json:
        fitness = episode.fitness if math.isfinite(episode.fitness) else None
        task = episode.task.model_dump(mode="json", exclude_none=True)
        typer.echo(
            json.dumps(
                {"fitness": fitness, "steps": episode.steps, "task": task, "measures": episode.measures()}
            )
        )
    else:
        typer.echo(f"fitness {episode.fitness:.10f}")
    for out in outs or ():
        episode.save(from_start(out), speed=speed)
    if window or (window is None and not outs and not as_json):
        try:
            episode.show(speed=speed)
        except NoPictureError as error:
            if window:
                raise
            typer.echo(f"No window: {error}", err=True)


def stored_source(client: Client, job_id: str) -> Any:
    """Return a stored search, or a stored study's rows so far."""
    job = client.get_job(job_id)
    return client.study_so_far(job.id).table if job.kind == "study" else job


def local_source(source: str) -> Path:
    """Return a file's path, or refuse what looks like the name of a server's job."""
    if not ((file := from_start(Path(source))).suffix or file.exists()):
        raise InputError(
            source, "there is no such file; for a stored search or study, add --server HOST:PORT"
        )
    return file
