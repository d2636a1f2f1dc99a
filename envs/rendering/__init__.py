"""Video frames (pygame) and figures (Matplotlib). Frames need the `box2d` extra, which loads on first use."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ...core.errors import EvowalkError
from ...core.files import FileKind

Frame: TypeAlias = NDArray[np.uint8]

# Matplotlib signs its files, which tells them from a photograph or a paper.
FIGURE_FILES = {
    ".png": FileKind("a figure", rb"\x89PNG.{,200}Matplotlib"),
    ".svg": FileKind("a figure", rb"<\?xml.{,2000}Matplotlib"),
    ".pdf": FileKind("a figure", rb"%PDF-1.\d\n%\xac\xdc \xab\xba"),
}
VIDEO_FILES = {".gif": FileKind("a GIF", rb"GIF8"), ".mp4": FileKind("a video", rb"....ftyp")}


class NoPictureError(EvowalkError):
    """The `box2d` extra is missing, or a window has no screen to go to."""


@contextmanager
def importing_extra() -> Iterator[None]:
    """Import the extra's libraries quietly, or say how to install them."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    try:
        with warnings.catch_warnings():
            # Box2D's bindings crash the interpreter if this warning is an error.
            warnings.filterwarnings("ignore", "builtin type", DeprecationWarning)
            yield
    except ModuleNotFoundError as error:
        raise NoPictureError(
            f"pictures need the box2d extra ({error.name} is missing); in a clone of evowalk, "
            'run: pip install ".[box2d]" (Box2D has no wheels for Linux on ARM, or after Python 3.13)'
        ) from None


def from_extra(path: str) -> Any:
    """Return the class or function at `module:Name`, whose module needs the extra."""
    with importing_extra():
        return resolve_name(path)
