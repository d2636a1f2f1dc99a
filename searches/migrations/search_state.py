"""Converts the search state in the checkpoints of earlier releases."""

from typing import Any

import numpy as np

# Format 1 held a run of `cmaes` as the attributes of the library of that name.
_CMAES_ATTRIBUTES = {
    "mean": "_mean",
    "step_size": "_sigma",
    "covariance": "_C",
    "axes": "_B",
    "axis_lengths": "_D",
    "step_size_path": "_p_sigma",
    "covariance_path": "_pc",
    "generation": "_g",
}


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return a loop's stored state in today's format."""
    optimizer = dict(state["optimizer"])
    if state["version"] > 1 or "library" not in optimizer:
        return state
    optimizer["run"] = None
    if library := optimizer.pop("library"):
        optimizer["run"] = {ours: library.get(theirs) for ours, theirs in _CMAES_ATTRIBUTES.items()}
        best, worst = library["_funhist_values"].reshape(-1, 2).T
        optimizer["run"]["recent_costs"] = np.column_stack([np.zeros(len(best)), best != worst]).ravel()
    return state | {"optimizer": optimizer}
