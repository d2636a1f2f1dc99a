"""The `.ns` circuit files of Beer's lab.

A file holds numbers between white space: N, then N time constants, N biases, N gains and N×N weights,
row j holding those from neuron j. One of the lab's programs then writes all but the gains again.
"""

import math
import os
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path
from reprlib import repr as short_repr
from typing import Any, NamedTuple

import numpy as np

from ...core.errors import InputError
from ...core.files import FileKind, read_text, replacing
from ..limits import MAX_NEURONS
from .circuit import Circuit

_LAYOUT = "a circuit file holds N, then N time constants, N biases, N gains and N×N weights"
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# The largest circuit takes 1 MiB.
_MAX_BYTES = 4 * 2**20


class _Word(NamedTuple):
    line: int
    text: str


class _CircuitFile(FileKind):
    def fits(self, path: Path) -> bool:
        # Its first bytes could as well be those of a column of numbers.
        with suppress(InputError):
            return bool(read_circuit(path))
        return not path.stat().st_size


CIRCUIT_FILE = _CircuitFile("a circuit", b"")


def read_circuit(path: str | os.PathLike[str]) -> Circuit:
    """Read a `.ns` file. Gains, and values outside a genome's ranges, are kept as written.

    Raises:
        InputError: Says what is missing or wrong, and on which line.
    """
    lines = read_text(Path(path), max_bytes=_MAX_BYTES).split("\n")
    words = [_Word(number, text) for number, line in enumerate(lines, 1) for text in line.split()]
    try:
        return _parse(words)
    except ValueError as error:
        raise InputError(str(path), str(error)) from None


def write_circuit(circuit: Any, path: str | os.PathLike[str]) -> None:
    """Write a `.ns` file that reads back to the same bits.

    Args:
        circuit: A `Circuit`, or a result whose winner is the walker's or a model's CTRNN.

    Raises:
        InputError: The circuit has a sensor, for which the format has no place.
    """
    if not isinstance(circuit, Circuit):
        circuit = Circuit.from_genome(circuit)
    if circuit.has_sensor:
        raise InputError(
            str(path), "a .ns file has no place for sensor weights; they are in the result's `best_circuit`"
        )
    parts = (
        [[circuit.neurons]],
        [circuit.time_constants],
        [circuit.biases],
        [circuit.gains],
        circuit.weights,
    )
    text = "\n\n".join("\n".join(" ".join(map(str, row)) for row in rows) for rows in parts)
    with replacing(Path(path), CIRCUIT_FILE) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def _parse(words: list[_Word]) -> Circuit:
    if not words:
        raise ValueError(f"the file is empty; {_LAYOUT}")
    first, *rest = words
    size = _number(first, "N, the number of neurons")
    if not (size.is_integer() and 1 <= size <= MAX_NEURONS):
        raise ValueError(
            f"line {first.line}: N is {first.text}, but a circuit needs a whole number of neurons from 1 to "
            f"{MAX_NEURONS}; {_LAYOUT}"
        )
    n = int(size)
    count = n * (n + 3)
    values = [_number(word, _role(index, n)) for index, word in enumerate(rest[:count])]
    if len(rest) != count and not _is_repeat(rest[count:], n):
        raise ValueError(f"{_miscount(words, n)}; {_LAYOUT}, and here N is {n}")
    for index, time_constant in enumerate(values[:n]):
        if time_constant <= 0:
            raise ValueError(
                f"line {rest[index].line}: {_role(index, n)} is {time_constant:g}; give more than 0"
            )
    time_constants, biases, gains, *weights = np.reshape(values, (n + 3, n))
    return Circuit(time_constants, biases, weights, gains=gains)


def _is_repeat(surplus: list[_Word], n: int) -> bool:
    """Return whether these can be the parameters again, in whatever order, scale or precision."""
    return len(surplus) == n * (n + 2) and all(_NUMBER.fullmatch(word.text) for word in surplus)


def _number(word: _Word, role: str) -> float:
    if _NUMBER.fullmatch(word.text) and math.isfinite(value := float(word.text)):
        return value
    if "," in word.text or ";" in word.text:
        remedy = "write decimals with a point, and put spaces between numbers, not commas or semicolons"
    else:
        remedy = "write finite numbers only, such as -1.5 or 2e-3, with no titles, comments or quotes"
    raise ValueError(f"line {word.line}: found {short_repr(word.text)} in place of {role}; {remedy}")


def _role(index: int, n: int) -> str:
    """Name the number that stands `index` places after N."""
    row, column = divmod(index, n)
    if row < 3:
        return f"the {('time constant', 'bias', 'gain')[row]} of neuron {column + 1}"
    return f"the weight from neuron {row - 2} to neuron {column + 1}"


def _miscount(words: list[_Word], n: int) -> str:
    """Say how many numbers are missing or left over, and where."""
    found, count = len(words) - 1, n * (n + 3)
    if found < count:
        fault = f"the file ends on line {words[-1].line} before {_role(found, n)}, {count - found} short"
    else:
        fault = f"the weights end, and {found - count} more follow, from line {words[count + 1].line}"
    # In the usual layout each line has N numbers, so a line that does not is the likely place.
    lengths = Counter(word.line for word in words[1:])
    odd = [line for line, length in lengths.items() if length != n]
    if odd and 2 * len(odd) < len(lengths):
        return f"line {odd[0]} has {lengths[odd[0]]} numbers, not {n} ({fault})"
    return fault
