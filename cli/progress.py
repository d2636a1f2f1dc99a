"""Shows a study's progress on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import typer
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..searches.studies.results import Progress


@contextmanager
def progress_bar(label: str = "") -> Iterator[Callable[[Progress], None]]:
    """Yield the `progress` argument of a study. It redraws a bar on a terminal, and adds lines to a log."""
    console = Console(stderr=True)
    interval = 0.1 if console.is_terminal else 5.0
    due, ended = 0.0, False

    def show(progress: Progress) -> None:
        nonlocal due, ended
        if ended or (time.monotonic() < due and progress.done < progress.total):
            return
        due, ended = time.monotonic() + interval, progress.done == progress.total
        line = f"{label}  {progress.done:,} of {progress.total:,} searches".lstrip()
        if progress.seconds_left:
            line += f", {timedelta(seconds=round(progress.seconds_left))} left"
        if console.is_terminal:
            bar = Table.grid(padding=(0, 2))
            bar.add_row(ProgressBar(progress.total, progress.done, width=24), Text(line))
            live.update(bar, refresh=True)
        else:
            typer.echo(line, err=True)

    with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
        yield show
