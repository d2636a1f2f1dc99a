"""The rows of a stored study, in the order in which they finished."""

import json
from collections.abc import Iterator

from ..store.entries import Entry, Part
from ..store.record import SearchState, StudyRecord
from ..store.store import Store
from .columns import Row


def stored_rows(store: Store, study: StudyRecord, skip: int = 0) -> Iterator[tuple[Row, int]]:
    """Yield the rows after the first `skip`, each with its size in bytes."""
    for entry in store.database.entries(Part.ITEMS, study.number, min(skip, study.total)):
        yield json.loads(entry.data), len(entry.data)


def add_rows(store: Store, study: StudyRecord, rows: list[Row], seconds_left: float | None) -> StudyRecord:
    """Store new rows of a running study. The last one finishes it."""
    entries = [
        # A cell's spec may be long, and the study has it.
        Entry(Part.ITEMS, study.number, position, json.dumps(row | {"spec": None}).encode())
        for position, row in enumerate(rows, study.done)
    ]
    done = study.done + len(rows)
    return store.commit(
        study,
        entries,
        flush=True,
        steps=study.steps + 1,
        done=done,
        state=SearchState.FINISHED if done >= study.total else SearchState.RUNNING,
        best_fitness=study.best_with(rows),
        seconds_left=seconds_left,
    )
