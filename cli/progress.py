"""Shows progress on standard error: a line that is redrawn on a terminal, or added to a log now and then."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

import typer
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from ..core.generation import Generation


@contextmanager
def progress_bar(label: str = "") -> Iterator[Callable[[Any], None]]:
    """Yield a function that takes a search's `Generation` or a study's `Progress`."""
    console = Console(stderr=True)
    live = Live(console=console, auto_refresh=False, redirect_stdout=False)
    interval, due, unshown = 0.1 if console.is_terminal else 5.0, 0.0, None

    def draw(news: Any) -> None:
        line, row = f"{label}  {_line(news)}".lstrip(), Table.grid(padding=(0, 2))
        bars = [] if isinstance(news, Generation) else [ProgressBar(news.total, news.done, width=24)]
        row.add_row(*bars, Text(line))
        with suppress(OSError):  # The work outlives its terminal.
            live.update(row, refresh=True) if console.is_terminal else typer.echo(line, err=True)

    def show(news: Any) -> None:
        nonlocal due, unshown
        unshown = news
        if (now := time.monotonic()) >= due:
            due, unshown = now + interval, None
            draw(news)

    live.start()
    try:
        yield show
        if unshown is not None:
            draw(unshown)
    finally:
        with suppress(OSError):
            live.stop()


def _line(news: Any) -> str:
    if isinstance(news, Generation):
        stage = f"stage {news.details['stage']:.0f}  " if "stage" in news.details else ""
        best = news.details.get("stage_best", news.best_fitness)
        return (
            f"generation {news.index:,}  {stage}best {best:.4f}  mean {news.mean_fitness:.4f}  "
            f"evaluations {news.evaluations:,}  phase {news.phase}"
        )
    left = f", {timedelta(seconds=round(news.seconds_left))} left" if news.seconds_left else ""
    return f"{news.done:,} of {news.total:,} searches{left}"
