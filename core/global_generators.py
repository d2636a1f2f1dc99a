"""Python's and NumPy's global random generators, which users' code may draw from in place of its own."""

import pickle
import random
from typing import Any

import numpy as np


def seed_global_generators(seed: int) -> None:
    """Seed the generators that careless environments draw from."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002


def global_generators() -> Any:
    """Return a value that changes with each draw from a global generator."""
    return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))  # noqa: NPY002
