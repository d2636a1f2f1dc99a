"""Turns a replay's table into charts and animation data. Its columns' names decide which charts."""

import json
import re
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import FloatArray
from ..core.lazy import deferred
from ..envs.replay import Replay
from .charts import Span, chart
from .formatting import sentence, spaced

Lines: TypeAlias = dict[str, FloatArray]

_leg_columns = deferred("evowalk.web.leg:leg_columns")

# Of a longer episode, the start is shown.
MAX_STEPS = 5000
_MAX_POINTS, _MAX_LINES, _MAX_NEURONS = 1200, 12, 64
_FIRST_CHARTS, _MAX_CHARTS = 4, 16
_WALK = ("x", "foot_x", "hip_height", "foot_down", "fallen")
# A stride at the replay's own pace takes nine seconds, which is long to wait for each generation.
_WALK_SPEED = 4
# Any other episode is sped up to play in this time.
_MAX_SECONDS = 20


def episode_view(replay: Replay, span: Span | None, network: Any, has_all_charts: bool) -> dict[str, Any]:
    """Return the charts of an episode, and the data with which `episode.js` plays it.

    Args:
        span: The times or steps to zoom in on.
        network: The `NetworkTable` whose neurons it lights, if any.
        has_all_charts: Otherwise it has only the first few, since each takes time to send.
    """
    whole = replay.table()
    clock = "time" if "time" in whole else "step"
    every = whole.get(clock, np.arange(len(next(iter(whole.values())))))
    rows = np.flatnonzero((span[0] <= every) & (every <= span[1])) if span else np.arange(0)
    length = len(rows := rows if len(rows) > 1 else np.arange(len(every)))
    stride = -(-min(length, MAX_STEPS) // _MAX_POINTS)
    last, rows = int(rows[:MAX_STEPS][-1]), rows[:MAX_STEPS:stride]
    table, times = {name: column[rows].astype(float) for name, column in whole.items()}, every[rows]
    families: dict[str, Lines] = {}
    for name, column in table.items():
        if name not in ("step", "time"):
            family, number = re.split(r"(?:_(\d+))?$", name, maxsplit=1)[:2]
            families.setdefault(family, {})[number or family] = column
    neurons = next((families[name] for name in ("neuron", "activity", "output") if name in families), {})
    fits = _outputs_and_targets(families, replay.task)
    walk, legs = (table, 1) if table.keys() >= set(_WALK) else ({}, 0)
    shown = (name for name in families if not (walk or (fits and name in ("output", "target"))))
    groups = fits | {sentence(spaced(name)): families[name] for name in shown}
    if not walk and replay.task.stamp() and not hasattr(replay.task, "draw"):
        walk, legs = _leg_columns(replay, rows)
    if walk:
        groups.pop("Neuron", None)
        velocity = {"Walker's velocity" if groups else "Velocity": {"velocity": walk["velocity"]}}
        groups = ({"Neuron outputs": neurons} if neurons else {}) | velocity | groups
    lit = zip(islice(neurons.values(), _MAX_NEURONS), network.least_outputs if network else (), strict=False)
    pace = replay.fps * _WALK_SPEED if walk else max(replay.fps, min(length, MAX_STEPS) / _MAX_SECONDS)
    data = {
        "rows": len(times),
        "first": int(rows[0]),
        "stride": stride,
        "rate": pace / stride,
        "outputs": [_rounded(((column - least) / (1 - least)).clip(0, 1), 2) for column, least in lit],
        "walk": {name: _rounded(walk[name], 4) for name in _WALK} if walk else None,
        "leg": float(np.nanmax(whole.get("hip_height", walk["hip_height"]))) if walk else None,
    }
    return {
        "data": json.dumps(data, separators=(",", ":")),
        "charts": [
            chart(title, clock, {name: (times, lines[name]) for name in islice(lines, _MAX_LINES)})
            for title, lines in islice(groups.items(), _MAX_CHARTS if has_all_charts else _FIRST_CHARTS)
        ],
        "all_charts": min(len(groups), _MAX_CHARTS),
        "gait": {name: _spans(walk[name]) for name in ("foot_down", "fallen")} if walk else None,
        "legs": legs,
        "fits": len(fits),
        "last": last,
        "is_cut": length > MAX_STEPS,
    }


def _outputs_and_targets(families: dict[str, Lines], task: Any) -> dict[str, Lines]:
    """Return each output with its target, by the name of its joint if there are several."""
    outputs, targets = families.get("output", {}), families.get("target", {})
    if len(outputs) != len(targets):
        return {}
    names = getattr(getattr(task, "target", None), "names", ())
    titles = [f"{name}: output" for name in (names if len(names) == len(targets) else targets)]
    pairs = zip(titles if len(titles) > 1 else ["Output"], targets.values(), outputs.values(), strict=False)
    return {
        f"{title} over its target": {"output": output, "target": target} for title, target, output in pairs
    }


def _rounded(values: Any, digits: int) -> list[float]:
    return np.nan_to_num(values, posinf=0, neginf=0).round(digits).tolist()


def _spans(is_on: Any) -> list[tuple[float, float]]:
    """Return the start and the width of each run of true values, in percent."""
    edges = np.flatnonzero(np.diff(is_on > 0, prepend=False, append=False)).reshape(-1, 2) * 100 / len(is_on)
    return [(round(start, 2), round(end - start, 2)) for start, end in edges.tolist()]
