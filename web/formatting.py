"""Template filters that format numbers, times and names, and figures as text."""

import io
import math
import time
from base64 import b64encode
from typing import Any

_UNITS = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


def number(value: Any) -> str:
    """Write a count in full, a fraction to five digits, and what is missing as a dash."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:z.5g}"
    return f"{value:,}" if type(value) is int else str(value)


def duration(seconds: float) -> str:
    """Write a length of time in its largest unit."""
    size, unit = next((each for each in _UNITS if seconds >= each[0]), _UNITS[-1])
    return f"{max(seconds, 0) // size:.0f} {unit}"


def ago(moment: float) -> str:
    """Write how long ago a Unix time was."""
    seconds = time.time() - moment
    return "just now" if seconds < 60 else f"{duration(seconds)} ago"


def spaced(name: object) -> str:
    """Write an identifier as words."""
    return str(name).replace("_", " ")


def sentence(text: str) -> str:
    """Start a message with a capital, unless it starts with a field's name."""
    return text if text.partition(" ")[0].endswith(":") else text[:1].upper() + text[1:]


def data_address(figure: Any) -> str:
    """Write a Matplotlib figure as the address of a picture."""
    figure.savefig(picture := io.BytesIO(), format="png", dpi=160)
    return "data:image/png;base64," + b64encode(picture.getvalue()).decode()


FILTERS = {each.__name__: each for each in (number, duration, ago, spaced, sentence)}
