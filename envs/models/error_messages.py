"""Says in one line what is wrong with a model, and on which of its author's lines."""

import linecache
import re
import traceback
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core.errors import TaskError
from ...core.stamps import is_installed
from ...core.tracing.graph import takes_values
from ...core.tracing.loops import EndlessLoopError
from ...core.tracing.stage import StageError


def raised(model: type, error: Exception) -> TaskError:
    """Explain an exception from a model's plain Python."""
    package, where = model.__module__.partition(".")[0], ""
    for frame, number in traceback.walk_tb(error.__traceback__):
        module = str(frame.f_globals.get("__name__"))
        if module.partition(".")[0] == package or not is_installed(module):
            where = f" at {line(frame.f_code.co_filename, number)}"
    if isinstance(error, ValidationError) and error.errors()[0]["type"] == "frozen_instance":
        return TaskError(
            f"the model {model.__name__} changes a constant{where}; keep what changes in its state"
        )
    return TaskError(f"the model {model.__name__} raised {type(error).__name__}{where}: {reason(error)}")


def from_stage(model: type, failure: StageError) -> TaskError:
    """Explain why a model cannot be compiled, or what its compiled code has raised."""
    error, name = failure.error, f"the model {model.__name__}"
    where = f" at {line(*failure.place)}" if failure.place else ""
    if isinstance(error, TaskError):
        return error
    if isinstance(error, EndlessLoopError):
        return TaskError(
            f"{name} is stuck{where}: {reason(error)}; look for a number that has become huge or NaN"
        )
    if failure.is_from_tracing and not isinstance(error, LookupError | NameError):
        return TaskError(
            f"{name} cannot be compiled{where}: {reason(error)}; rewrite that, or give compiled=False"
        )
    return TaskError(f"{name} raised {type(error).__name__}{where}: {reason(error)}")


@takes_values
def wrong_result(model: Any, method: str, wanted: str, result: Any) -> TaskError:
    """Explain what one of its methods must return."""
    code = getattr(model, method).__code__
    where, name = line(code.co_filename, code.co_firstlineno), type(model).__name__
    return TaskError(f"in the model {name}, `{method}` ({where}) must return {wanted}, not {result!r}")


def line(file: str, number: int | None) -> str:
    """Name a line, and quote it if its source is at hand."""
    code = linecache.getline(file, number or 0).strip()
    return f"{Path(file).name}, line {number}" + (f", `{code}`" if code else "")


def reason(error: BaseException) -> str:
    """Return an error's first line, without the name of the class of symbolic numbers."""
    return re.sub(r"\bValue\b", "number", str(error).partition("\n")[0])
