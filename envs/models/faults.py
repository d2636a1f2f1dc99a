"""Says in one line what is wrong with a model, and on which of its author's lines."""

import linecache
import re
import traceback
from collections.abc import Collection
from pathlib import Path
from typing import Any

from ...core.errors import TaskError

# How numba names a place, in a typing error and in an error about bytecode.
_PLACE = re.compile(r'File "(.+?)", line (\d+)|Raised from (.+?) \((\d+)\)')
_COLOUR = re.compile(r"\x1b\[\d+m")
_REASON = re.compile(r"Failed in nopython mode pipeline.*\n\s*(.+)(?:\n\s*\n\s*>>> (.+))?")


def raised(name: str, error: Exception, files: Collection[str]) -> TaskError:
    """Explain an exception from a model's plain Python."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    where = "".join(f" at {_line(frame.filename, frame.lineno or 0)}" for frame in frames[-1:])
    return TaskError(f"the model {name} raised {type(error).__name__}{where}: {error}")


def uncompilable(name: str, error: Exception, files: Collection[str]) -> TaskError:
    """Explain an error of the compiler's."""
    where, reason = compiler_fault(error, files)
    remedy = "use numbers, tuples, `math` and your own functions, or run it with compiled=False"
    return TaskError(f"the model {name} cannot be compiled{where and ' at '}{where}: {reason}; {remedy}")


def compiler_fault(error: Exception, files: Collection[str]) -> tuple[str, str]:
    """Return the innermost line within `files` that the compiler names, and its reason."""
    text, where = _COLOUR.sub("", str(error)), ""
    by_name = {Path(file).name: file for file in files}
    for place in _PLACE.finditer(text):
        if file := by_name.get(Path(place[1] or place[3]).name):
            text, where = text[: place.start()], _line(file, int(place[2] or place[4]))
            break
    reason, call = [(text.strip().partition("\n")[0], ""), *_REASON.findall(text)][-1]
    reason = f"there is no {call}" if call else reason
    return where, re.sub(r"\b(model|state)_[0-9a-f]{12,}", r"\1", reason).rstrip(".: ")[:200]


def defined_at(function: Any) -> str:
    """Return where a function's definition starts."""
    return f"{Path(function.__code__.co_filename).name}, line {function.__code__.co_firstlineno}"


def _line(file: str, number: int) -> str:
    code = linecache.getline(file, number).strip()
    return f"{Path(file).name}, line {number}" + (f", `{code}`" if code else "")
