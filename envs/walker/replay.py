"""A circuit's walk, and the reference gait that it is compared with."""

import json
import logging
import math
import shlex
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...core.files import FileKind
from ...core.lazy import deferred
from ..rendering import Frame, from_extra
from ..replay import Replay, numbered, shown_steps
from .circuit import Circuit
from .circuit_file import CIRCUIT_FILE, write_circuit
from .env import WalkerEnv
from .observation import FPS, VIEW
from .rollout import note_unfit_dt, rollout, walks_of
from .spec import MOTOR_NAMES, BodySpec, WalkerSpec
from .walks import fitness_from

_gait_figure = deferred("evowalk.envs.walker.figure:gait_figure")
# The fields that bear on a circuit's walk, and that its file does not hold.
_WALK_FIELDS = WalkerSpec.model_fields.keys() - {
    *("kind", "trials", "combine", *WalkerSpec.layout_fields),
    *("min_time_constant", "max_time_constant", "max_bias", "max_weight", "max_sensor_weight"),
}
_MOST_REFERENCE_STEPS = 200_000
_PUSH, _SWING = np.array([1.0, 1.0, -1.0]), np.array([-1.0, -1.0, 1.0])


def reference_gait(body: BodySpec) -> dict[str, NDArray[Any]]:
    """Return the walk that pushes until the body stops, swings the leg fully forward, and repeats."""
    env = WalkerEnv(**body.model_dump(include=BodySpec.model_fields.keys() - {"random_start_angle"}))
    _, info = env.reset()
    rows = [(info["x"], info["velocity"], info["angle"], False)]
    pushing = True
    for _ in range(body.steps):
        *_, info = env.step(_PUSH if pushing else _SWING)
        rows.append((info["x"], info["velocity"], info["angle"], pushing))
        pushing = info["velocity"] > 0 if pushing else info["angle"] >= body.max_angle
    columns = dict(zip(("x", "velocity", "angle", "foot_down"), np.transpose(rows), strict=True))
    return {"time": np.arange(len(rows)) * body.dt, **columns}


def reference_velocity(body: BodySpec) -> float:
    """Return the steady velocity of the reference gait: that of its last whole stride in a long walk."""
    steps = math.ceil(min(4 * body.stride_time() / body.dt, _MOST_REFERENCE_STEPS))
    walk = reference_gait(body.model_copy(update={"steps": steps}))
    lifts = np.flatnonzero(np.diff(walk["foot_down"]) < 0)[-2:]
    return (
        float(np.diff(walk["x"][lifts])[0] / np.diff(walk["time"][lifts])[0]) if len(lifts) == 2 else math.nan
    )


def replay_genome(task: WalkerSpec, genome: FloatArray, seed: int) -> Replay:
    """Return a genome's walk."""
    return WalkerReplay(Circuit.from_genome(genome, task), task, seed)


def replay_circuit(circuit: Circuit, changes: dict[str, Any], seed: int) -> Replay:
    """Return a circuit's walk, on the default task with some fields changed."""
    return WalkerReplay(*fit_circuit(circuit, changes), seed)


def fit_circuit(circuit: Circuit, changes: dict[str, Any]) -> tuple[Circuit, WalkerSpec]:
    """Return a circuit, and the default task fitted to it, under some changes to that task."""
    task = WalkerSpec.parse({"motors": changes.get("motors", 3)})
    task = task.replace(**circuit.fitted(task)).for_replay(**changes)
    for name in sorted(changes.keys() - {*_WALK_FIELDS, "kind"}):
        raise InputError(name, "a circuit is run as written, so this field has no effect; leave it out")
    if "outputs_start_at_zero" in changes:
        circuit = Circuit(**vars(circuit) | {"outputs_start_at_zero": task.outputs_start_at_zero})
    return circuit, task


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
        return {name: values.item() for name, values in self._measures.items() if np.isfinite(values).all()}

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
        unsaved = {name: getattr(self.task, name) for name in self.task.changed(*sorted(_WALK_FIELDS))}
        if "dt" in unsaved:
            unsaved["steps"] = self.steps
        if unsaved:
            options = " ".join(f"--set {name}={_as_option(value)}" for name, value in unsaved.items())
            logging.getLogger("evowalk").info("A .ns file holds no task; replay it with %s", options)


def _as_option(value: Any) -> str:
    return value if isinstance(value, str) else shlex.quote(json.dumps(value))
