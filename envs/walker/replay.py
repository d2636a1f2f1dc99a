"""A circuit's walk, on record."""

import json
import logging
import shlex
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...core.arrays import FloatArray
from ...core.files import FileKind
from ...core.lazy import deferred
from ..rendering import Frame, from_extra
from ..replay import Replay, numbered, shown_steps
from ..winner import defined
from .circuit import Circuit
from .circuit_file import CIRCUIT_FILE, write_circuit
from .fitting import WALK_FIELDS, fit_circuit
from .observation import FPS, VIEW
from .reference import reference_gait, reference_velocity
from .rollout import note_unfit_dt, rollout, walks_of
from .spec import MOTOR_NAMES, WalkerSpec
from .walks import fitness_from

_gait_figure = deferred("evowalk.envs.walker.figure:gait_figure")


def replay_genome(task: WalkerSpec, genome: FloatArray, seed: int) -> Replay:
    """Return a genome's walk."""
    return WalkerReplay(Circuit.from_genome(genome, task), task, seed)


def replay_circuit(circuit: Circuit, changes: dict[str, Any], seed: int) -> Replay:
    """Return a circuit's walk, on the default task with some fields changed."""
    return WalkerReplay(*fit_circuit(circuit, changes), seed)


class WalkerReplay(Replay):
    """A circuit, exactly as it is given, on the task's body. Its table's first row is the start."""

    def __init__(self, circuit: Circuit, task: WalkerSpec, seed: int = 0) -> None:
        note_unfit_dt(circuit, task)
        self.circuit, self.task, self._walk = circuit, task, (walk := rollout(circuit, task, seed))
        self._seed = seed
        columns = {
            "step": np.arange(task.steps + 1),
            "time": walk.time,
            **{name: walk[name] for name in ("x", "velocity", "angle", "omega")},
            "foot_x": walk["x"] + walk["foot_offset"],
            "hip_height": walk["hip_height"],
            **{name: (walk[name] > 0).astype(int) for name in ("foot_down", "fallen")},
            **numbered("output", walk.outputs),
        }
        super().__init__(walk.fitness, columns, fps=FPS)
        self.steps = task.steps
        if task.score == "steady" or task.effort_cost:
            self.fitness = float(fitness_from(task, self._measures)[0])

    def measures(self) -> dict[str, float]:
        """Return those of the task's measures that this walk has."""
        return defined(self._measures)

    @cached_property
    def _measures(self) -> dict[str, FloatArray]:
        return walks_of(self.circuit, self.task, self._seed, tallies=True).measures()

    def figure(self) -> Any:
        """Return the gait figure."""
        reference = reference_gait(self.task)
        steady = self.measures().get("steady_velocity")
        title = (
            f"this walker: average velocity {self._walk.fitness:.4f}, "
            f"steady {'undefined' if steady is None else format(steady, '.4f')}\n"
            f"reference gait: average velocity {reference['x'][-1] / self.task.duration:.4f}, "
            f"steady {reference_velocity(self.task):.4f}"
        )
        return _gait_figure(
            self.table(), reference, self.task.max_angle, title, MOTOR_NAMES[self.task.motors]
        )

    def frames(self, stride: int = 1) -> Generator[Frame, None, None]:
        """Yield the environment's pictures."""
        view = from_extra(VIEW)(self.task, "rgb_array")
        for step in shown_steps(self.steps, stride):
            yield view.frame(self._walk.pose(step))

    def _kinds(self) -> dict[str, FileKind]:
        return super()._kinds() | {".ns": CIRCUIT_FILE}

    def _write(self, path: Path, speed: float) -> None:
        if path.suffix.lower() != ".ns":
            super()._write(path, speed)
            return
        write_circuit(self.circuit, path)
        unsaved = {name: getattr(self.task, name) for name in self.task.changed(*sorted(WALK_FIELDS))}
        if "dt" in unsaved:
            unsaved["steps"] = self.steps
        if unsaved:
            options = " ".join(f"--set {name}={_as_option(value)}" for name, value in unsaved.items())
            logging.getLogger("evowalk").info("A .ns file holds no task; replay it with %s", options)


def _as_option(value: Any) -> str:
    return value if isinstance(value, str) else shlex.quote(json.dumps(value))
