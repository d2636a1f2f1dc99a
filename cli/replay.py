"""`evowalk replay`: runs one episode of a winner or a circuit, and shows or saves it."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ..core.arrays import json_data
from ..core.files import check_output
from ..core.lazy import deferred
from ..envs.rendering import NoPictureError
from .connect import Client, with_client
from .options import JsonOption
from .sources import SeedOption, SourceArgument, TaskChangesOption, TrialOption, find_source, task_changes
from .terminal import from_start

run_again = deferred("evowalk.analysis.replay:replay")


@with_client
def replay(
    source: SourceArgument,
    outs: Annotated[
        list[Path] | None,
        typer.Option(
            "--out",
            help="Write a video (.gif, .mp4), the trajectory (.csv), a figure (.png, .svg, .pdf), "
            "a circuit (.ns), or the network as data (.json) or as a module (.py). Repeatable.",
        ),
    ] = None,
    window: Annotated[
        bool | None, typer.Option(help="Play it in a window. By default, unless --out or --json is given.")
    ] = None,
    speed: Annotated[float, typer.Option(help="Play a window or video this many times as fast.")] = 1,
    seed: SeedOption = None,
    trial: TrialOption = None,
    row: Annotated[int | None, typer.Option(help="Which search of a study. By default, its best.")] = None,
    settings: TaskChangesOption = None,
    as_json: JsonOption = False,
    client: "Client | None" = None,
) -> None:
    """Run a search's best controller or a circuit file, print its fitness, and show or save the episode."""
    for out in outs or ():
        check_output(out, None, [Path(source)])
    changes = task_changes(settings)
    episode = run_again(find_source(source, client), seed=seed or 0, trial=trial, row=row, **changes)
    for out in outs or ():
        episode.check_output(from_start(out))
    if as_json:
        task = episode.task.model_dump(mode="json", exclude_none=True)
        data = {"fitness": episode.fitness, "steps": episode.steps, "task": task}
        typer.echo(json.dumps(json_data(data | {"measures": episode.measures()})))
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
