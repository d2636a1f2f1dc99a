"""Runs a program that reads a vector and prints a number."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partial
from reprlib import repr as short_repr
from time import monotonic
from typing import IO

from ..core.arrays import FloatArray, as_scores
from ..core.errors import InputError, TaskError

_POLL_SECONDS = 0.1
# How long the output may stay open after the program has ended, as it does if a child of its own lives on.
_LINGER_SECONDS = 1.0
_MAX_LINE_BYTES = 2**20
# A run that takes longer than this, and far longer than every earlier one, is remarked on.
_PATIENT_SECONDS = 60.0
# SIGHUP, SIGINT, SIGKILL and SIGTERM come from outside, and so say nothing about the genome.
_KILLED = (-1, -2, -9, -15)

_log = logging.getLogger("evowalk")


class Program:
    """A command that is started anew for each genome.

    Attributes:
        unwanted: Set it, from any thread, to end the run under way.
    """

    def __init__(self, command: list[str], timeout_seconds: float | None) -> None:
        if not (path := shutil.which(command[0])):
            remedy = "give a path, as in ./f.sh, or a script after its interpreter, as in python f.py"
            raise InputError("COMMAND", f"cannot run {short_repr(command[0])}; {remedy}")
        self.unwanted, self._longest_seconds = threading.Event(), 0.0
        self._command, self._timeout_seconds = [path, *command[1:]], timeout_seconds

    def scores(self, genome: FloatArray, seed: int | None) -> dict[str, FloatArray]:
        """Return the fitness of a genome and any measures, each of shape `(1,)`, or raise `TaskError`."""
        status, output = self._run(genome, seed)
        if status in _KILLED:
            status, output = self._run(genome, seed)
        if status:
            raise TaskError(f"exited with status {status}" if status > 0 else f"died of signal {-status}")
        if output.answer is None:
            last = f"its last line is {short_repr(output.last)}" if output.last else "it printed nothing"
            raise TaskError(f"printed no line with a number alone ({last})")
        try:
            return as_scores({name: [value] for name, value in output.answer.items()}, 1)
        except InputError as error:
            raise TaskError(f"printed an unfit answer ({error})") from None

    def _run(self, genome: FloatArray, seed: int | None) -> tuple[int, "_Output"]:
        environment = {name: value for name, value in os.environ.items() if name != "EVOWALK_SEED"}
        try:
            process = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment if seed is None else environment | {"EVOWALK_SEED": str(seed)},
                # So that Ctrl-C is for the worker to act on, which can then end all that the program started.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise TaskError(f"cannot be started ({error.strerror})") from None
        try:
            began, line = monotonic(), " ".join(map(repr, genome.tolist())) + "\n"
            threading.Thread(target=_write, args=(process.stdin, line.encode()), daemon=True).start()
            (output := _Output(process.stdout)).start()
            overdue = self._timeout_seconds or max(_PATIENT_SECONDS, 10 * self._longest_seconds)
            while process.poll() is None:
                if self.unwanted.is_set():
                    raise TaskError("is no longer needed")
                if self._timeout_seconds and monotonic() - began > self._timeout_seconds:
                    raise TaskError(f"was stopped after {self._timeout_seconds:g} s")
                if monotonic() - began > overdue:
                    _log.warning("A run has taken %.0f s so far. If it hangs, set --timeout.", overdue)
                    overdue *= 10
                if output.is_alive():
                    output.join(_POLL_SECONDS)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(_POLL_SECONDS)
        except BaseException:
            _end(process)
            raise
        self._longest_seconds = max(self._longest_seconds, monotonic() - began)
        output.join(_LINGER_SECONDS)
        return process.returncode, output


class _Output(threading.Thread):
    """Reads a program's output, and keeps only its `last` line and its last `answer`."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self.last = ""
        self.answer: dict[str, object] | None = None

    def run(self) -> None:
        assert self._pipe is not None
        with self._pipe:
            for line in iter(partial(self._pipe.readline, _MAX_LINE_BYTES), b""):
                # A progress bar returns to the start of its line.
                if text := line.decode("utf-8-sig", "replace").strip().rpartition("\r")[2]:
                    self.last = text
                    with suppress(ValueError, RecursionError):
                        told = json.loads(text) if text[0] == "{" else {"fitness": float(text)}
                        self.answer = told if "fitness" in told else self.answer


def _write(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # A program need not read it all.
        pipe.write(data)


def _end(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
