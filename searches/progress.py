"""Shows the progress of a search or a study: a bar in a terminal or a notebook, or lines in a log."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from datetime import timedelta
from functools import lru_cache, partial
from time import monotonic
from typing import Any, TypeAlias

from ..core.errors import InputError
from ..core.generation import Generation
from ..core.lazy import deferred

# Takes a search's `Generation` or a study's `Progress`.
Show: TypeAlias = Callable[[Any], None]
# Says what share of a search is done, if that is known.
Share: TypeAlias = Callable[[], float | None]
# Shows a line of text and that share.
Draw: TypeAlias = Callable[[str, float | None], None]

_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 5.0
_rich = deferred("rich.progress")
_Console, _Column = deferred("rich.console:Console"), deferred("rich.table:Column")
_escape, _display = deferred("html:escape"), deferred("IPython.display:display")
# Searches inside a search, or on other threads, leave the display to the first.
_display_in_use = threading.Lock()


def reporting(
    progress: bool | Show | None, share: Share = lambda: None
) -> AbstractContextManager[Show | None]:
    """Turn the `progress` argument of a search or a study into the function to report to, if any."""
    if progress is True:
        return progress_bar(share=share, is_command=False)
    if progress and not callable(progress):
        raise InputError("progress", f"give True, False or a function, not {progress!r}")
    return nullcontext(progress or None)


@contextmanager
def progress_bar(label: str = "", *, share: Share = lambda: None, is_command: bool = True) -> Iterator[Show]:
    """Yield a function that shows progress.

    Args:
        is_command: Start at once, and write to a log too. Otherwise work that ends in a blink shows nothing.
    """
    due = 0.0 if is_command else monotonic() + 2 * _REDRAW_SECONDS
    latest: Any = None
    draw: Draw | None = None
    interval = math.inf

    def redraw() -> None:
        if draw:
            done = share() if isinstance(latest, Generation) else latest.done / latest.total
            with suppress(OSError):  # The work outlives its terminal.
                draw(f"{label}  {_line(latest)}".lstrip(), done)

    def show(news: Any) -> None:
        nonlocal due, latest, draw, interval
        latest = news
        if (now := monotonic()) >= due:
            if is_first and draw is None:
                draw, interval = _open_display(cleanup, is_command)
            due = now + interval
            redraw()

    with ExitStack() as cleanup:
        if is_first := _display_in_use.acquire(blocking=False):
            cleanup.callback(_display_in_use.release)
        yield show
        redraw()


def _open_display(cleanup: ExitStack, is_command: bool) -> tuple[Draw | None, float]:
    """Return what draws where somebody may be watching, and the seconds between drawings."""
    if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process():
        return None, math.inf
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        output = _display({"text/plain": ""}, raw=True, display_id=True)
        return partial(_draw_in_notebook, output), _REDRAW_SECONDS
    if sys.stderr is not None and sys.stderr.isatty() and (console := _Console(stderr=True)).is_interactive:
        return cleanup.enter_context(_terminal_bar(console)), _REDRAW_SECONDS
    log = lru_cache(maxsize=1)(partial(print, file=sys.stderr, flush=True))  # No line twice running.
    return (lambda line, done: log(line), _LOG_SECONDS) if is_command else (None, math.inf)


@contextmanager
def _terminal_bar(console: Any) -> Iterator[Draw]:
    # On a narrow terminal the text is cut, and the bar stays whole.
    text = _rich.TextColumn("{task.description}", markup=False, table_column=_Column(ratio=1, no_wrap=True))
    columns = _rich.BarColumn(12), _rich.TaskProgressColumn(), text
    bar = _rich.Progress(
        *columns,
        console=console,
        expand=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    task = bar.add_task("", total=None)

    def draw(line: str, done: float | None) -> None:
        bar.update(task, description=line, completed=done, total=None if done is None else 1, refresh=True)

    try:
        with suppress(OSError):
            bar.start()
            console.show_cursor()  # A program that is killed would leave it hidden.
        yield draw
    finally:
        with suppress(OSError):
            bar.stop()


def _draw_in_notebook(output: Any, line: str, done: float | None) -> None:
    """Use the browser's own bar. Those of rich and tqdm need ipywidgets."""
    bar = "<progress></progress>" if done is None else f'<progress value="{done:.3f}"></progress>'
    html = f'<div style="white-space: pre-wrap">{bar}  <samp>{_escape(line)}</samp></div>'
    output.update({"text/plain": line, "text/html": html}, raw=True)


def _line(news: Any) -> str:
    if isinstance(news, Generation):
        stage = f"stage {news.details['stage']:.0f}  " if "stage" in news.details else ""
        best = news.details.get("stage_best", news.best_fitness)
        return (
            f"generation {news.index:,}  {stage}best {best:.5g}  evaluations {news.evaluations:,}  "
            f"mean {news.mean_fitness:.5g}{'  phase 2' if news.phase == 2 else ''}"
        )
    left = f", {timedelta(seconds=round(news.seconds_left))} left" if news.seconds_left else ""
    return f"{news.done:,} of {news.total:,} searches{left}"
