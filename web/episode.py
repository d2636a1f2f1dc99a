"""Turns a replay's table into what a page shows of it. The columns that it has decide what that is."""

import json
import re
from typing import Any

import numpy as np

from ..envs.replay import Replay
from .charts import Chart, chart
from .words import sentence, spaced

# Of a longer episode, the start is shown.
MAX_STEPS = 5000
_MAX_POINTS, _MAX_CHARTS, _MAX_LINES = 1200, 16, 12
_WALK = ("x", "foot_x", "hip_height", "foot_down", "fallen")
# A stride at the replay's own pace takes nine seconds, which is long to wait for each generation.
_WALK_SPEED = 4


def episode_view(replay: Replay) -> dict[str, Any]:
    """Return the charts of an episode, and the data with which `episode.js` plays it."""
    whole = replay.table()
    length = len(next(iter(whole.values())))
    stride = -(-min(length, MAX_STEPS) // _MAX_POINTS)
    table = {name: column[:MAX_STEPS:stride].astype(float) for name, column in whole.items()}
    clock = "time" if "time" in table else "step"
    times = table.get(clock, np.arange(0, min(length, MAX_STEPS), stride))
    is_walk, is_fit = table.keys() >= set(_WALK), any(name.startswith("target") for name in table)
    families: dict[str, list[str]] = {}
    for name in table:
        if name not in ("step", "time"):
            families.setdefault(re.sub(r"_\d+$", "", name), []).append(name)
    neurons = next((families[name] for name in ("neuron", "activity", "output") if name in families), [])

    def drawn(title: str, names: list[str]) -> Chart:
        is_family = names in families.values()
        words = [name.rpartition("_")[2] if is_family else spaced(name) for name in names[:_MAX_LINES]]
        return chart(
            title, clock, {word: (times, table[name]) for word, name in zip(words, names, strict=False)}
        )

    if is_walk:
        groups = {"Neuron outputs": neurons, "Velocity": ["velocity"]}
    else:
        targets = families.pop("target") if is_fit and "target" in families else []
        groups = {
            f"Output over its {spaced(target)}": [target.replace("target", "output", 1), target]
            for target in targets
            if target.replace("target", "output", 1) in table
        }
        groups |= {
            sentence(spaced(name)): names
            for name, names in families.items()
            if not (groups and name == "output")
        }
    data = {
        "rows": len(times),
        "rate": replay.fps * (_WALK_SPEED if is_walk else 1) / stride,
        "outputs": [_rounded(table[name].clip(0, 1), 2) for name in neurons[:40]],
        "walk": {name: _rounded(table[name], 4) for name in _WALK} if is_walk else None,
        "leg": float(table["hip_height"].max()) if is_walk else None,
    }
    return {
        "data": json.dumps(data, separators=(",", ":")),
        "charts": [drawn(title, names) for title, names in list(groups.items())[:_MAX_CHARTS]],
        "gait": {name: _spans(table[name]) for name in ("foot_down", "fallen")} if is_walk else None,
        "is_fit": is_fit,
        "is_cut": length > MAX_STEPS,
    }


def _rounded(values: Any, digits: int) -> list[float]:
    return np.nan_to_num(values, posinf=0, neginf=0).round(digits).tolist()


def _spans(is_on: Any) -> list[tuple[float, float]]:
    """Return the start and the width of each run of true values, in percent."""
    edges = np.flatnonzero(np.diff(is_on > 0, prepend=False, append=False)).reshape(-1, 2) * 100 / len(is_on)
    return [(round(start, 2), round(end - start, 2)) for start, end in edges.tolist()]
