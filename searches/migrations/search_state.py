"""Converts the search state in the checkpoints of earlier releases."""

import logging
from typing import Any

import numpy as np

from ...core.lazy import deferred
from ...optimizers.reevaluation import SOLVED_MARGIN

_PolicyClimb = deferred("evowalk.optimizers.auto.policy_climb:PolicyClimb")
_log = logging.getLogger("evowalk")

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
# Format 3 renamed parts of `auto`. A record is known by having all of a row's old names and its other ones.
_RENAMED = [
    (
        {"leader": "attempt_best", "leader_fitness": "attempt_fitness", "draws": "sampled", "watch": "stall"},
        {"network", "climb"},
    ),
    (
        {
            "rival": "earlier_best",
            "is_summit": "is_optimum",
            "credit": "ascent_budget",
            "survey_step": "scan_step",
            "smooth_surveys": "smooth_scans",
            "watch": "stall",
        },
        {"ascents", "climb"},
    ),
    (
        {
            "reach": "trust_radius",
            "promise": "predicted_gain",
            "blind": "flat_batches",
            "is_over": "is_done",
            "is_at_summit": "has_converged",
        },
        {"curvature"},
    ),
    ({"hurry": "rate_boost"}, {"mean", "shape", "directions"}),
]


def upgraded_state(state: dict[str, Any]) -> dict[str, Any]:
    """Return a loop's stored state in today's format."""
    if state["version"] > 2:
        return state
    optimizer = state["optimizer"]
    if state["version"] == 1 and "library" in optimizer:
        optimizer = _own_cmaes(dict(optimizer))
    is_asked = state["batch"] is not None and state["waiting"] is None
    optimizer = _mirrored_policy_search(optimizer, is_asked)
    state = {"answers": None, "uncut": None} | state
    return state | {
        "version": 3,
        "optimizer": _renamed(optimizer),
        # Format 1 had no first step for `cmaes`, and only climbs for `auto`.
        "optimizer_is_partial": state["version"] == 1,
        "reevaluation": [state["waiting"], state["closing"], state.get("is_duel", False)],
        "margin": SOLVED_MARGIN * state.get("deviation", 0.0),
        "convergence": state.get("settling", {}),
    }


def _renamed(data: Any) -> Any:
    if isinstance(data, list):
        return [_renamed(each) for each in data]
    if not isinstance(data, dict):
        return data
    names = next((names for names, others in _RENAMED if data.keys() >= names.keys() | others), {})
    return {names.get(name, name): _renamed(value) for name, value in data.items()}


def _mirrored_policy_search(optimizer: dict[str, Any], is_asked: bool) -> dict[str, Any]:
    """Format 2 searched for policies by MA-ES. Go on from its mean, or from a batch that is under way."""
    if "inner" in optimizer:
        return optimizer | {"inner": _mirrored_policy_search(optimizer["inner"], is_asked)}
    if "last_duel" not in optimizer:
        return optimizer
    _log.warning(
        "The search for policies has been rebuilt, so this one goes on from what it had, by another path."
    )
    ascent, mean = None, optimizer["favourite"]
    if (climb := optimizer["climb"]) and not is_asked:
        ascent = vars(_PolicyClimb.start(mean, len(climb["points"]), climb["step"], "wide"))
    return {
        "restarts": max(optimizer["restarts"], 1),
        "candidate": mean,
        "last_reevaluation": optimizer["last_duel"],
        "spared": 0.0,
        "is_fresh": False,
        "ascent": ascent,
        "episodes": {"bonus": 0.0},
    }


def _own_cmaes(optimizer: dict[str, Any]) -> dict[str, Any]:
    optimizer["run"] = None
    if library := optimizer.pop("library"):
        optimizer["run"] = {ours: library.get(theirs) for ours, theirs in _CMAES_ATTRIBUTES.items()}
        best, worst = library["_funhist_values"].reshape(-1, 2).T
        optimizer["run"]["recent_costs"] = np.column_stack([np.zeros(len(best)), best != worst]).ravel()
    return optimizer
