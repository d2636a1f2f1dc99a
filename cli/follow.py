"""Follows a search in the terminal: progress on standard error, the result on standard output."""

import errno
import json
import signal
from contextlib import suppress
from inspect import getattr_static
from pathlib import Path
from secrets import token_hex

import typer

from ..core.errors import InputError
from ..core.generation import Generation
from ..core.problem import TaskSpec
from ..core.registry import as_task_error
from ..searches.progress import progress_bar
from ..searches.result import Result
from ..searches.stream import Stream
from .terminal import INTERRUPTED_EXIT, HungUp, from_start

# A longer genome would fill the screen, so it is printed only if it is not saved.
_SHOWN_GENES = 40


def follow(stream: Stream, *, as_json: bool, out: Path | None) -> Result | None:
    """Show a search's progress, then save and print its result: however it ends, what was found."""
    history: list[Generation] = []
    failure: BaseException | None = None
    try:
        with progress_bar(share=stream.share_done) as show:
            for generation in stream:
                if out is not None:
                    history.append(generation)
                show(generation)
    except BaseException as error:  # A task may even call `sys.exit`.
        failure = as_task_error(error)
    # A second Ctrl-C must not cost the result.
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    with stream:
        if result := stream.so_far():
            result.history = history
            report(result, as_json=as_json, out=out, is_watched=not isinstance(failure, HungUp))
    signal.signal(signal.SIGINT, on_interrupt)
    if failure:
        raise typer.Exit(INTERRUPTED_EXIT) if isinstance(failure, KeyboardInterrupt) else failure
    return result


def report(result: Result, *, as_json: bool, out: Path | None, is_watched: bool = True) -> None:
    """Print a result, and save it to `out`. Neither failing stops the other."""
    try:
        typer.echo(json.dumps(result.to_json(history=False)) if as_json else _describe(result, out))
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        is_watched = False
    finally:
        if out is None and not is_watched:  # The terminal is gone, and the result would go with it.
            out = Path(f"evowalk-{result.seed}-{token_hex(2)}.json")
        if out is not None:
            saved = _saved(result, from_start(out))
            with suppress(OSError):
                typer.echo(f"Saved {saved}{_how_to_replay(result.spec.task, saved)}", err=True)


def _saved(result: Result, out: Path) -> Path:
    try:
        return result.save(out)
    except InputError:
        if result.best_genome is not None:  # A long one has not been printed.
            typer.echo(f"best genome {result.best_genome.tolist()}", err=True)
        raise


def _how_to_replay(task: TaskSpec, file: Path) -> str:
    if getattr_static(task, "replay") is TaskSpec.replay:
        return ""
    imports = "".join(f" --import {stamp.partition(':')[0]}" for stamp in task.stamp().values())
    return f"; see it with: evowalk replay {file}{imports}"


def _describe(result: Result, out: Path | None) -> str:
    rows = result.facts()
    for label, figures in {"the winner's": result.best_details, "measures": result.measures}.items():
        rows[label] = ", ".join(f"{name} {value:g}" for name, value in figures.items())
    if (genome := result.best_genome) is not None:
        is_long = out is not None and len(genome) > _SHOWN_GENES
        rows["best genome"] = f"{len(genome):,} genes" if is_long else str(genome.tolist())
    return "\n".join(f"{name:<15} {value}" for name, value in rows.items() if value)
