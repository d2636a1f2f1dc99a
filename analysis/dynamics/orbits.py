"""A circuit's trajectory: its period, found on a Poincaré section, and the order of its neurons' switches."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from ...core.arrays import FloatArray
from ...envs.embodied import Recording

# Motion that spans less than this is rest.
REST_AMPLITUDE = 1e-5


class Switch(NamedTuple):
    """A neuron, numbered from 1, whose output passes ½ at some time."""

    time: float
    neuron: int
    on: bool

    def __str__(self) -> str:
        return f"{self.neuron} {'on' if self.on else 'off'}"


@dataclass(frozen=True, eq=False, repr=False)
class Orbit:
    """States over time, with a row for each moment. With a period, they make exactly one cycle.

    Attributes:
        inputs: What each sensor read, and any factor of modulation.
    """

    times: FloatArray
    states: FloatArray
    outputs: FloatArray
    period: float | None = None
    inputs: dict[str, FloatArray] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Orbit of period {self.period:.6g}>" if self.period else "<Orbit with no period>"

    @property
    def size(self) -> float:
        """The widest range of any state."""
        return float(np.ptp(self.states, axis=0).max())

    @property
    def switches(self) -> list[Switch]:
        """The switches in order. A cycle's list starts with the lowest neuron's longest time on."""
        steps, neurons = np.nonzero(np.diff(self.outputs > 0.5, axis=0))
        before, after = self.outputs[steps, neurons], self.outputs[steps + 1, neurons]
        times = self.times[steps] + np.diff(self.times)[steps] * (0.5 - before) / (after - before)
        found = sorted(map(Switch, times.tolist(), (neurons + 1).tolist(), (after > before).tolist()))
        if not (period := self.period) or not found:
            return found
        own = [each for each in found if each.neuron == neurons.min() + 1]
        spells = zip(own, [*own[1:], own[0]], strict=True)
        first = max(spells, key=lambda pair: (pair[0].on, (pair[1].time - pair[0].time) % period))[0]
        return found[found.index(first) :] + found[: found.index(first)]

    def distances(self, states: FloatArray) -> FloatArray:
        """Return how far each state lies from the path."""
        starts, steps = self.states[:-1], np.diff(self.states, axis=0)
        lengths, ahead = (steps**2).sum(1).clip(1e-300), states @ steps.T - (starts * steps).sum(1)
        along = (ahead / lengths).clip(0, 1)
        squares = cdist(states, starts, "sqeuclidean") - along * (2 * ahead - along * lengths)
        return np.sqrt(squares.min(1).clip(0))


def fastest_late_step(times: FloatArray, states: FloatArray) -> int:
    """Return the step with the greatest speed in the last third of the time."""
    first = min(int(np.searchsorted(times, times[0] / 3 + times[-1] * 2 / 3)), len(times) - 2)
    speeds = np.linalg.norm(np.diff(states[first:], axis=0), axis=1) / np.diff(times[first:]).clip(1e-300)
    return first + int(speeds.argmax())


def poincare_returns(
    times: FloatArray, states: FloatArray, step: int, tolerance: float
) -> tuple[FloatArray, FloatArray]:
    """Return when the path crossed the Poincaré section at `step` before, and by how far it missed.

    The times count back from that step, the latest first. The misses are relative to the path's size.
    """
    size = np.ptp(states[len(states) // 2 :], axis=0).max()
    if size < REST_AMPLITUDE:
        return np.empty(0), np.empty(0)
    offsets = states[:step] - states[step]
    heights = offsets @ (states[step + 1] - states[step])
    at = np.flatnonzero((heights[:-1] < 0) & (heights[1:] >= 0))[::-1]
    share = heights[at] / (heights[at] - heights[at + 1])
    misses = np.abs(offsets[at] + share[:, None] * (offsets[at + 1] - offsets[at])).max(1) / size
    ago = times[step] - times[at] - share * (times[at + 1] - times[at])
    return ago[misses < tolerance], misses[misses < tolerance]


def settled_orbit(recording: Recording, dt: float) -> Orbit:
    """Return the last cycle of a recording or, if it has none, its second half, or all of an episode."""
    states, outputs, inputs, period, is_episode = recording
    times = dt * np.arange(len(states), dtype=np.float64)
    if period is None and len(states) > 8 and "modulation" not in inputs:
        ago = poincare_returns(times, states, fastest_late_step(times, states), 0.02)[0]
        laps = np.diff(ago, prepend=0)
        if len(ago) >= 2 and np.ptp(laps) <= 0.05 * laps[0] + 2 * dt:
            period = float(laps.mean())
    first = len(states) // 2 if period is None else max(0, len(states) - 1 - round(period / dt))
    if is_episode and period is None and np.ptp(states[max(0, first - 1) :], axis=0).max() >= REST_AMPLITUDE:
        first = 0
    inputs = {name: values[first:] for name, values in inputs.items()}
    return Orbit(times[first:], states[first:], outputs[first:], period, inputs)
