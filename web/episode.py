"""Turns a replay's table into charts and animation data. Its columns' names decide which charts."""

import json
import re
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from ..core.arrays import FloatArray
from ..envs.replay import Replay
from .charts import Span, chart
from .circuit import MAX_NEURONS
from .formatting import sentence, spaced

Lines: TypeAlias = dict[str, FloatArray]

# Of a longer episode, the start is shown.
MAX_STEPS = 5000
_MAX_POINTS, _MAX_CHARTS, _MAX_LINES = 1200, 16, 12
_WALK = ("x", "foot_x", "hip_height", "foot_down", "fallen")
# A stride at the replay's own pace takes nine seconds, which is long to wait for each generation.
_WALK_SPEED = 4


def episode_view(replay: Replay, span: Span | None) -> dict[str, Any]:
    """Return the charts of an episode, and the data with which `episode.js` plays it.

    Args:
        span: The times or steps to zoom in on.
    """
    whole = replay.table()
    clock = "time" if "time" in whole else "step"
    every = whole.get(clock, np.arange(len(next(iter(whole.values())))))
    rows = np.flatnonzero((span[0] <= every) & (every <= span[1])) if span else np.arange(0)
    length = len(rows := rows if len(rows) > 1 else np.arange(len(every)))
    stride = -(-min(length, MAX_STEPS) // _MAX_POINTS)
    table = {name: column[rows[:MAX_STEPS:stride]].astype(float) for name, column in whole.items()}
    times = every[rows[:MAX_STEPS:stride]]
    families: dict[str, Lines] = {}
    for name, column in table.items():
        if name not in ("step", "time"):
            family, number = re.split(r"(?:_(\d+))?$", name, maxsplit=1)[:2]
            families.setdefault(family, {})[number or family] = column
    neurons = next((families[name] for name in ("neuron", "activity", "output") if name in families), {})
    is_walk, fits = table.keys() >= set(_WALK), _outputs_and_targets(families, replay.task)
    if is_walk:
        groups = {"Neuron outputs": neurons, "Velocity": families.get("velocity", {})}
    else:
        shown = (name for name in families if not (fits and name in ("output", "target")))
        groups = fits | {sentence(spaced(name)): families[name] for name in shown}
    data = {
        "rows": len(times),
        "rate": replay.fps * (_WALK_SPEED if is_walk else 1) / stride,
        "outputs": [_rounded(column.clip(0, 1), 2) for column in islice(neurons.values(), MAX_NEURONS)],
        "walk": {name: _rounded(table[name], 4) for name in _WALK} if is_walk else None,
        "leg": float(whole["hip_height"].max()) if is_walk else None,
    }
    return {
        "data": json.dumps(data, separators=(",", ":")),
        "charts": [
            chart(title, clock, {name: (times, lines[name]) for name in islice(lines, _MAX_LINES)})
            for title, lines in islice(groups.items(), _MAX_CHARTS)
        ],
        "gait": {name: _spans(table[name]) for name in ("foot_down", "fallen")} if is_walk else None,
        "fits": len(fits),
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
