"""Writes and reads the column in which a row keeps a few evaluations, to recheck its task by."""

import json
from collections.abc import Iterable

import numpy as np

from ...core.arrays import FloatArray
from ...optimizers.samples import Sample
from .columns import SAMPLES, Row

# A spreadsheet cuts a longer cell.
_MAX_CHARACTERS = 32_000

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def samples_text(samples: Iterable[Sample], winner: FloatArray | None) -> str:
    """Return as many samples as fit in a cell. The winner's genome has its own column, and is left out."""
    texts, room, winning = [], _MAX_CHARACTERS, None if winner is None else winner.tolist()
    for stage, genome, *rest in samples:
        genes = genome.tolist()
        if len(text := _to_json([stage, None if genes == winning else genes, *rest])) < room:
            texts.append(text)
            room -= len(text) + 1
    return f"[{','.join(texts)}]"


def samples_in(row: Row) -> list[Sample]:
    """The inverse of `samples_text`."""
    return [
        Sample(stage, np.array(genes or json.loads(str(row["best_genome"])), float), *rest)
        for stage, genes, *rest in json.loads(str(row.get(SAMPLES) or "[]"))
    ]
