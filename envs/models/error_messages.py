"""Says in one line what is wrong with a model, and on which of its author's lines."""

import dis
import linecache
import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import CodeType

from pydantic import ValidationError

from ...core.errors import TaskError

# How numba names a place, in an error of typing, of bytecode or of lowering.
_PLACE = re.compile(r'File "(.+?)", line (\d+)|(?:Raised from|" at) (.+?) \((\d+)\)')
_COLOUR = re.compile(r"\x1b\[\d+m")
_REASON = re.compile(r"(?:Failed in nopython mode pipeline.*\s+)+(.+)(?:\s+>>> (.+))?")
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
# What our types are called in numba's messages, and what users call them.
_TYPES = {r"\b(model|state)_[0-9a-f]{12,}": r"\1", r"state_array(\(.*?\))\w+": r"an array \1 of the state"}
_REMEDIES = {
    "'super'": "name the parent, as in Parent.step(self, s, action)",
    "setattr: (state)": "add that name to `state`",
    "to an array": "set its items one by one",
    "unify return type": "let every `return` give as many values",
    "is not defined": "define it, or correct the name",
    "": "use numbers, tuples, `math` and your own functions, or run it with compiled=False",
}


def raised(name: str, error: Exception, codes: Sequence[CodeType]) -> TaskError:
    """Explain an exception from a model's plain Python."""
    files = {code.co_filename for code in codes}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    where = "".join(f" at {line(frame.filename, frame.lineno)}" for frame in frames[-1:])
    if isinstance(error, ValidationError) and error.errors()[0]["type"] == "frozen_instance":
        return TaskError(f"the model {name} changes a constant{where}; keep what changes in its state")
    reason = str(error).partition("\n")[0]
    return TaskError(f"the model {name} raised {type(error).__name__}{where}: {reason}")


def uncompilable(name: str, error: Exception, codes: Sequence[CodeType]) -> TaskError:
    """Explain an error of the compiler's."""
    where, reason = compiler_fault(error, codes)
    remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in reason)
    return TaskError(f"the model {name} cannot be compiled{where and ' at '}{where}: {reason}; {remedy}")


def compiler_fault(error: Exception, codes: Sequence[CodeType]) -> tuple[str, str]:
    """Return the innermost line of `codes` that the compiler names, and its reason."""
    text, where = _COLOUR.sub("", str(error)), ""
    if undefined := _UNDEFINED.search(text):  # For this it names none.
        for code in codes:
            for each in dis.get_instructions(code):
                if (each.opname, each.argval) == ("LOAD_GLOBAL", undefined[1]):
                    return line(code.co_filename, each.positions and each.positions.lineno), undefined[0]
    files = {Path(code.co_filename).name: code.co_filename for code in codes}
    for place in _PLACE.finditer(text):
        if file := files.get(Path(place[1] or place[3]).name):
            text, where = text[: place.start()], line(file, int(place[2] or place[4]))
            break
    reason, call = [(text.strip().partition("\n")[0], ""), *_REASON.findall(text)][-1]
    reason = f"there is no {call}" if call else reason
    for ours, theirs in _TYPES.items():
        reason = re.sub(ours, theirs, reason)
    return where, reason.rstrip(".: ")[:200]


def line(file: str, number: int | None) -> str:
    """Name a line, and quote it if its source is at hand."""
    code = linecache.getline(file, number or 0).strip()
    return f"{Path(file).name}, line {number}" + (f", `{code}`" if code else "")
