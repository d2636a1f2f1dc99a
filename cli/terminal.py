"""A command's surroundings: signals, the encoding of its output, and the folder that it started in."""

import codecs
import io
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

INTERRUPTED_EXIT = 130
_start = Path()
_IN_ASCII = {
    "−": "-",
    "–": "-",
    "×": "x",
    "·": "*",
    "±": "+/-",
    "²": "^2",
    "³": "^3",
    "σ": "sigmoid",
    "…": "...",
}


class HungUp(KeyboardInterrupt):
    """The terminal was closed."""


def from_start(path: Path) -> Path:
    """Resolve a path against the folder in which the command started, if the user's code has left it."""
    with suppress(OSError):  # That folder may even be gone.
        if Path.cwd() == _start:
            return path
    return _start / path


def remember_start_folder() -> None:
    """Take the working folder as the one that the command's paths start from."""
    global _start
    with suppress(OSError):
        _start = Path.cwd()


def interrupt_on_signals() -> None:
    """Treat a request to stop, and a closed terminal, as Ctrl-C. Under `nohup` the command goes on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, _hang_up)
    elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)


def fall_back_to_ascii() -> None:
    """Keep output from failing where its encoding lacks a symbol, as a redirected one does on Windows."""
    codecs.register_error("evowalk", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="evowalk")


def _hang_up(number: int, frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)  # The shell sends it again.
    raise HungUp


def _in_ascii(error: Any) -> tuple[str, int]:
    symbols = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(symbol) or ascii(symbol)[1:-1] for symbol in symbols), error.end
