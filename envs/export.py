"""Saves a policy for use without evowalk: as data, or as a module that holds the data and runs it."""

import inspect
import json
import os
import re
from abc import ABC, abstractmethod
from pathlib import Path
from pprint import pformat
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.files import FileKind, replacing
from . import standalone

POLICY_FILES = {
    ".json": FileKind("an exported network", rb'\s*\{\s*"format":\s*"evowalk-(network|oscillator)"'),
    ".py": FileKind("an exported policy", re.escape(b'"""Runs a network that evowalk has exported.')),
}


class Exportable(ABC):
    """A policy that can be run elsewhere."""

    @abstractmethod
    def export(self) -> dict[str, Any]:
        """Return all that is needed to run the network elsewhere, as JSON data."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write that data (.json), or a module (.py) whose `policy` needs only NumPy."""
        if (suffix := Path(path).suffix.lower()) not in POLICY_FILES:
            raise InputError(str(path), "the suffix chooses the format; end the name in .py or .json")
        if suffix == ".json":
            text = json.dumps(self.export(), indent=1)
        else:
            data = pformat(self.export(), width=110, compact=True, sort_dicts=False)
            text = f"{inspect.getsource(standalone)}\n\nNETWORK = {data}\npolicy = Policy(NETWORK)"
        with replacing(Path(path), POLICY_FILES[suffix]) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")


def exported(**parts: Any) -> dict[str, Any]:
    """Return a network's parts, which may hold arrays, as the data that `standalone.Policy` takes."""
    data = {"format": standalone.FORMAT, "version": standalone.VERSION} | parts
    return json.loads(json.dumps(data, default=lambda array: np.asarray(array).tolist()))
