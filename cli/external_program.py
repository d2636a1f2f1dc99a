"""Runs the user's program for `evowalk work`: it reads a genome, and prints its fitness."""

import json
import logging
import os
import re
import shutil
import subprocess
import threading
from contextlib import suppress
from reprlib import repr as short_repr
from time import monotonic
from typing import IO, Any

from ..core.arrays import FloatArray, as_scores
from ..core.errors import InputError, TaskError
from ..core.execution.children import ChildProcess
from ..core.execution.threads import POLL_SECONDS

# How long the output may stay open after the program has ended, as it does if a child of its own lives on.
_LINGER_SECONDS = 1.0
_MAX_LINE_BYTES = 2**20
_WHOLE_LINE = re.compile("(.+)")
# Fortran writes the exponent of a double with a D.
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)([ed][-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE | re.ASCII)
# A run that takes longer than this, and far longer than every earlier one, gets a warning.
_SLOW_SECONDS = 60.0
# SIGHUP, SIGINT, SIGKILL and SIGTERM come from outside, and so say nothing about the genome.
_KILLED = (-1, -2, -9, -15)

_log = logging.getLogger("evowalk")


class Program:
    """A command that is started anew for each genome.

    Its answer is its last line that is not blank or, with a `pattern`, the group in that one's last match.

    Attributes:
        unwanted: Set it, from any thread, to end the run under way.
    """

    def __init__(self, command: list[str], timeout_seconds: float | None, pattern: str | None = None) -> None:
        if not (path := shutil.which(command[0])):
            remedy = "give a path, as in ./f.sh, or a script after its interpreter, as in python f.py"
            raise InputError("COMMAND", f"cannot run {short_repr(command[0])}; {remedy}")
        self.unwanted, self._longest_seconds = threading.Event(), 0.0
        self._command, self._timeout_seconds = [path, *command[1:]], timeout_seconds
        self._pattern = _WHOLE_LINE if pattern is None else _compiled(pattern)

    def scores(self, genome: FloatArray, seed: int | None) -> dict[str, FloatArray]:
        """Return the fitness of a genome and any measures, each of shape `(1,)`, or raise `TaskError`."""
        status, output = self._run(genome, seed)
        if status in _KILLED:
            status, output = self._run(genome, seed)
        if status:
            raise TaskError(f"exited with status {status}" if status > 0 else f"died of signal {-status}")
        answer, has_pattern = output.answer, self._pattern is not _WHOLE_LINE
        if answer is None:
            raise TaskError("printed no line that matches --pattern" if has_pattern else "printed nothing")
        if (scores := _parsed(answer)) is None:
            where = "the last match of --pattern" if has_pattern else "without --pattern, its last line"
            raise TaskError(f"answered {short_repr(answer)} ({where} must be one number)")
        try:
            return as_scores({name: [value] for name, value in scores.items()}, 1)
        except InputError as error:
            raise TaskError(f"printed an unfit answer ({error})") from None

    def _run(self, genome: FloatArray, seed: int | None) -> tuple[int, "_Output"]:
        environment = {name: value for name, value in os.environ.items() if name != "EVOWALK_SEED"}
        environment |= {} if seed is None else {"EVOWALK_SEED": str(seed)}
        try:
            process = ChildProcess(self._command, environment)
        except OSError as error:
            raise TaskError(f"cannot be started ({error.strerror})") from None
        try:
            began, line = monotonic(), " ".join(map(repr, genome.tolist())) + "\n"
            threading.Thread(target=_write, args=(process.stdin, line.encode()), daemon=True).start()
            (output := _Output(process.stdout, self._pattern)).start()
            overdue = self._timeout_seconds or max(_SLOW_SECONDS, 10 * self._longest_seconds)
            while process.poll() is None:
                if self.unwanted.is_set():
                    raise TaskError("is no longer needed")
                if self._timeout_seconds and monotonic() - began > self._timeout_seconds:
                    raise TaskError(f"was stopped after {self._timeout_seconds:g} s")
                if monotonic() - began > overdue:
                    _log.warning("A run has taken %.0f s so far. If it hangs, set --timeout.", overdue)
                    overdue *= 10
                if output.is_alive():
                    output.join(POLL_SECONDS)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_SECONDS)
        except BaseException:
            process.kill_tree()
            raise
        process.release()
        self._longest_seconds = max(self._longest_seconds, monotonic() - began)
        output.join(_LINGER_SECONDS)
        return process.returncode, output


class _Output(threading.Thread):
    """Reads a program's output, and keeps only the last answer in it."""

    def __init__(self, pipe: Any, pattern: re.Pattern[str]) -> None:
        super().__init__(daemon=True)
        self._pipe, self._pattern = pipe, pattern
        self.answer: str | None = None

    def run(self) -> None:
        of_whole_lines, unfinished = None, b""
        with self._pipe:
            for chunk in iter(self._pipe.read1, b""):
                # A lone carriage return ends a line too, as in a progress bar.
                *lines, unfinished = re.split(rb"[\r\n]", unfinished + chunk)
                if len(unfinished) > _MAX_LINE_BYTES:
                    unfinished = b"(too long) "
                of_whole_lines = self._last_match(lines, of_whole_lines)
                # The end of the last line may never come, if a child of the program keeps the pipe open.
                self.answer = self._last_match([unfinished], of_whole_lines)

    def _last_match(self, lines: list[bytes], otherwise: str | None) -> str | None:
        for line in reversed(lines):
            if found := self._pattern.findall(line.decode("utf-8-sig", "replace").strip()):
                return found[-1].strip()
        return otherwise


def _compiled(pattern: str) -> re.Pattern[str]:
    remedy = r"give a regular expression with one group around the number, as in 'cost = (\S+)'"
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError("--pattern", f"{error}; {remedy}") from None
    if compiled.groups != 1:
        raise InputError("--pattern", f"this has {compiled.groups} groups; {remedy}")
    return compiled


def _parsed(answer: str) -> dict[str, Any] | None:
    """Return the fitness and measures in a number or a JSON object, or `None` for any other text."""
    if _NUMBER.fullmatch(answer):
        return {"fitness": float(answer.lower().replace("d", "e"))}
    with suppress(ValueError, RecursionError):
        if isinstance(scores := json.loads(answer), dict) and "fitness" in scores:
            return scores
    return None


def _write(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # A program need not read it all.
        pipe.write(data)
