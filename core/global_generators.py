"""Python's and NumPy's global random generators, which users' code may draw from in place of its own."""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def seed_global_generators(seed: int) -> None:
    """Seed the generators that careless environments draw from."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


@contextmanager
def seeded_global_generators(seed: int) -> Iterator[None]:
    """Seed the global generators for a block, and put their states back afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state(legacy=False)  # noqa: NPY002
    seed_global_generators(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002


def global_generators() -> Any:
    """Return a value that changes with each draw from a global generator."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))  # noqa: NPY002
