"""What a task hands to `evowalk.record`.

A task may have a method `record_episodes(genome, variants, seeds, selection, workers)`, which plays a
genome in each of some `Variants` with that one's seed, and returns `Episodes`. Without it, each variant is
evaluated and replayed in turn.
"""

import math
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.execution.workers import available_memory
from ..core.registry import suggest

# The dimensions of the variables that every task names alike, and their roles.
_SHARED = {
    "observation": ("observation", "sensor"),
    "action": ("action", "motor"),
    "neuron_state": ("neuron", "neuron"),
    "neuron_output": ("neuron", "neuron"),
    "total_reward": ("reward",),
}
# Joining and saving traces may each take a copy.
_SHARE_OF_MEMORY = 1 / 3


class Trace(NamedTuple):
    """A variable by time and then by its own `dims`. In `Episodes` it is by episode first.

    Row k belongs to the state after k steps, and so do the observation of it and the action taken on it.

    Attributes:
        labels: The names along its last dimension, if it has any.
    """

    values: FloatArray
    role: str = "body"
    dims: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()


def shared_trace(name: str, values: FloatArray, labels: Iterable[str] = ()) -> dict[str, Trace]:
    """Return one of the variables that every task names alike."""
    return {name: Trace(values, _SHARED[name][0], _SHARED[name][1:], tuple(labels))}


class Episodes(NamedTuple):
    """The fitness and the measures of each variant, and the traces of its first episode, padded with NaN."""

    scores: dict[str, FloatArray]
    traces: dict[str, Trace]
    is_noisy: bool = False


class Selection(NamedTuple):
    """The traces that are wanted, which `None` makes all, at each `every`-th step."""

    names: tuple[str, ...] | None = None
    every: int = 1

    def among(self, known: Collection[str]) -> list[str]:
        """Return the wanted ones of a task's variables."""
        for name in self.names or ():
            if name not in known:
                raise InputError(
                    "traces", f"this task has no variable '{name}'; {suggest(name, list(known))}"
                )
        return [name for name in known if self.names is None or name in self.names]


def check_memory(floats: int, *, has_traces: bool = True) -> None:
    """Refuse to record this many numbers, unless they fit."""
    if 8 * floats > (limit := _SHARE_OF_MEMORY * available_memory()):
        remedies = (
            "choose variables with traces=[...], thin the time with every=..., "
            "ask for scores alone with traces=False, or "
        )
        size = f"this takes at least {8 * floats / 1e9:,.1f} GB of memory, and the limit is {limit / 1e9:.1f}"
        raise InputError(
            "traces" if has_traces else "over", f"{size}; {remedies * has_traces}give fewer conditions"
        )


def blank(*shape: int) -> FloatArray:
    """Return an array of NaN, if it fits in memory."""
    check_memory(math.prod(shape))
    return np.full(shape, np.nan)


def joined(parts: list[tuple[Any, Episodes]], count: int) -> Episodes:
    """Put parts, each at its places, among `count` episodes. What a part lacks is NaN."""
    if len(parts) == 1 and np.array_equal(parts[0][0], np.arange(count)):
        return parts[0][1]
    shapes: dict[str, Any] = {}
    widest: dict[str, Trace] = {}
    for name, trace in (each for _, part in parts for each in part.traces.items()):
        shapes[name] = np.maximum(shapes.get(name, 0), trace.values.shape[1:]).tolist()
        widest[name] = max(widest.get(name, trace), trace, key=lambda each: len(each.labels))
    check_memory(count * sum(map(math.prod, shapes.values())))
    traces = {name: trace._replace(values=blank(count, *shapes[name])) for name, trace in widest.items()}
    scores = {name: blank(count) for name in {name: 0 for _, part in parts for name in part.scores}}
    for places, part in parts:
        for name, values in part.scores.items():
            scores[name][places] = values
        for name, trace in part.traces.items():
            traces[name].values[(places, *map(slice, trace.values.shape[1:]))] = trace.values
    return Episodes(scores, traces, any(part.is_noisy for _, part in parts))


def traces_of(replays: Iterable[Any], wanted: Selection) -> dict[str, Trace]:
    """Return the wanted traces of some `Replay`s, by episode."""
    parts = []
    for place, known in enumerate(replay.traces() for replay in replays):
        traces = {
            name: known[name]._replace(values=np.array(known[name].values[None, :: wanted.every], float))
            for name in wanted.among(known)
        }
        parts.append(([place], Episodes({}, traces)))
    return joined(parts, len(parts)).traces
