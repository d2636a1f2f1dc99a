"""One circuit's whole walk, step by step."""

import logging
from dataclasses import dataclass

import numpy as np

from ...core.arrays import FloatArray
from .body_spec import BodySpec
from .circuit import Circuit
from .observation import READINGS, Pose, pose_of
from .spec import WalkerSpec
from .stepping import record_walk
from .walks import Walks


@dataclass(frozen=True, eq=False)
class Trajectory:
    """A walk. Row 0 is the start, and row k the state after step k.

    Attributes:
        body: What walked.
        outputs: `(steps + 1, neurons)`.
        readings: `(steps + 1, len(READINGS))`. `trajectory["angle"]` gives one column.
    """

    body: BodySpec
    outputs: FloatArray
    readings: FloatArray

    def __getitem__(self, reading: str) -> FloatArray:
        return self.readings[:, READINGS.index(reading)]

    @property
    def time(self) -> FloatArray:
        """The time of each row."""
        return np.arange(len(self.readings), dtype=np.float64) * self.body.dt

    @property
    def fitness(self) -> float:
        """The mean forward speed, or 0."""
        return max(0.0, float(self["x"][-1])) / self.body.duration

    def pose(self, row: int) -> Pose:
        """Return the body in one row."""
        return pose_of(row * self.body.dt, tuple(self.readings[row].tolist()))


def note_unfit_dt(circuit: Circuit, body: BodySpec) -> None:
    """Say so if `dt` is one that a new search would be refused. Stored walkers still run at theirs."""
    if fault := body.dt_fault(circuit.time_constants.min()):
        logging.getLogger("evowalk").warning("This walk is not to be trusted. dt: %s.", fault)


def walks_of(circuit: Circuit, task: WalkerSpec, seed: int = 0, *, tallies: bool = False) -> Walks:
    """Return a circuit that is about to make its first step."""
    task = task.replace(**circuit.fitted(task), outputs_start_at_zero=circuit.outputs_start_at_zero)
    return Walks(task, circuit.parameters()[None], np.array([seed]), gains=circuit.gains, tallies=tallies)


def record_rows(walks: Walks, steps: int, *, states: bool = False) -> tuple[FloatArray, FloatArray]:
    """Return the first walker's outputs, after its network's `states` if asked, and its readings."""
    n = walks.spec.neurons
    kept, readings = np.empty((steps + 1, n + n * states)), np.empty((steps + 1, len(READINGS)))
    record_walk(walks.rows[0], n, kept, readings, walks.settings, walks.constants)
    return kept, readings


def rollout(circuit: Circuit, task: WalkerSpec, seed: int = 0) -> Trajectory:
    """Walk for one episode."""
    walk = Trajectory(task, *record_rows(walks_of(circuit, task, seed), task.steps))
    walk.outputs[:, [number - 1 for number in task.lesions]] = 0
    return walk
