"""The one progress display: a bar in a terminal or a notebook, or for a command a line in its log."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import timedelta
from time import monotonic
from typing import Any, TypeAlias

from ..core.errors import InputError
from ..core.generation import Generation
from ..core.lazy import deferred

# Takes a search's `Generation` or a study's `Progress`.
Show: TypeAlias = Callable[[Any], None]
# Says what share of a search is done, if that is known.
Share: TypeAlias = Callable[[], float | None]

_REDRAW_SECONDS, _LOG_SECONDS = 0.1, 5.0
_BAR_CELLS = 12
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
    screen: _Log | None = None

    def draw() -> None:
        if screen is not None:
            part = share() if isinstance(latest, Generation) else latest.done / latest.total
            with suppress(OSError):  # The work outlives its terminal.
                screen.draw(f"{label}  {_line(latest)}".lstrip(), part)

    def show(news: Any) -> None:
        nonlocal due, latest, screen
        latest = news
        if (now := monotonic()) >= due:
            screen = screen or (_screen(is_command) if is_first else None)
            due = now + (screen.interval if screen else float("inf"))
            draw()

    is_first = _display_in_use.acquire(blocking=False)
    try:
        yield show
        draw()
    finally:
        if is_first:
            _display_in_use.release()
        if screen:
            screen.close()


class _Log:
    interval, _last = _LOG_SECONDS, ""

    def draw(self, line: str, share: float | None) -> None:
        if line != self._last:
            print(line, file=sys.stderr, flush=True)
        self._last = line

    def close(self) -> None:
        pass


class _Terminal(_Log):
    interval = _REDRAW_SECONDS

    def draw(self, line: str, share: float | None) -> None:
        if share is not None:
            line = f"{'█' * int(share * _BAR_CELLS):░<{_BAR_CELLS}} {int(share * 100):3}%  {line}"
        # A line that wrapped could not be drawn over.
        width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
        print(f"\r{line:{width}.{width}}", end="", file=sys.stderr, flush=True)

    def close(self) -> None:
        with suppress(OSError):
            print(file=sys.stderr, flush=True)


class _Notebook(_Log):
    interval = _REDRAW_SECONDS
    _output: Any = None

    def draw(self, line: str, share: float | None) -> None:
        bar = "<progress></progress>" if share is None else f'<progress value="{share:.3f}"></progress>'
        html = f'<div style="white-space: pre-wrap">{bar}  <samp>{_escape(line)}</samp></div>'
        data = {"text/plain": line, "text/html": html}
        if self._output is None:
            self._output = _display(data, raw=True, display_id=True)
        else:
            self._output.update(data, raw=True)


def _screen(is_command: bool) -> _Log | None:
    """Return where somebody may be watching."""
    if "multiprocessing" in sys.modules and sys.modules["multiprocessing"].parent_process():
        return None
    if "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        return _Notebook()
    if sys.stderr is not None and sys.stderr.isatty():
        return _Terminal()
    return _Log() if is_command else None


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
