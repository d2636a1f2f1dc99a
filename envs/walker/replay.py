"""The walker's `Replay`: one walk as a table, a figure, a video or a circuit file."""

import json
import logging
import shlex
from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ...core.arrays import FloatArray
from ...core.compilation.vector_math import LOG2_E
from ...core.lazy import deferred
from ..rendering import Frame
from ..replay import Replay, numbered, shown_steps
from ..traces import Trace, shared_trace
from ..winner import finite_measures
from .circuit import Circuit
from .circuit_file import CIRCUIT_FILE, write_circuit
from .circuit_task import WALK_FIELDS, task_for
from .env import FPS, new_renderer
from .observation import OBSERVED, Readings, as_effectors, effort_of, observation_factors
from .reference_gait import reference_gait, reference_velocity
from .simulation import Simulation, fitness_from, warn_of_long_step
from .spec import MOTOR_NAMES, WalkerSpec

_gait_figure = deferred("evowalk.envs.walker.gait_figure:gait_figure")


def replay_genome(task: WalkerSpec, genome: FloatArray, seed: int) -> Replay:
    """Return a genome's walk."""
    return WalkerReplay(Circuit.from_genome(genome, task), task, seed)


def replay_circuit(circuit: Circuit, changes: dict[str, Any], seed: int) -> Replay:
    """Return a circuit's walk, on the default task with some fields changed."""
    return WalkerReplay(circuit, task_for(circuit, changes), seed)


class WalkerReplay(Replay):
    """A circuit, exactly as it is given, on the task's body. Its table's first row is the start."""

    network_files: ClassVar = {".ns": CIRCUIT_FILE}

    def __init__(self, circuit: Circuit, task: WalkerSpec, seed: int = 0) -> None:
        warn_of_long_step(circuit, task)
        self._states, outputs, body = Simulation.of(circuit, task, seed).record(task.steps)
        outputs[:, [number - 1 for number in task.lesions]] = 0
        self.circuit, self.task, self._seed, self._body = circuit, task, seed, body
        self._velocity = max(0.0, float(body.x[-1])) / task.duration
        columns = {
            "step": np.arange(task.steps + 1),
            "time": np.arange(task.steps + 1) * task.dt,
            **{name: getattr(body, name) for name in ("x", "velocity", "angle", "omega")},
            "foot_x": body.x + body.foot_offset,
            "hip_height": body.hip_height,
            **{name: getattr(body, name).astype(int) for name in ("foot_down", "fallen")},
            **numbered("output", outputs),
        }
        super().__init__(self._velocity, columns, fps=FPS)
        self.steps = task.steps
        if task.score == "steady" or task.effort_cost:
            self.fitness = float(fitness_from(task, self._measures)[0])

    def traces(self) -> dict[str, Trace]:
        """Return the body's columns, and what the environment and the neurons would show."""
        task, circuit, columns = self.task, self.circuit, super().traces()
        names = [f"neuron_{number}" for number in range(1, task.neurons + 1)]
        outputs = np.column_stack([columns.pop(name.replace("neuron", "output")).values for name in names])
        # A lesion, or a gain of 0, hides the state.
        gains = np.where(circuit.gains, circuit.gains, np.nan)
        gains[[number - 1 for number in task.lesions]] = np.nan
        actions = np.vstack([2 * outputs[1:, : task.motors] - 1, np.full(task.motors, np.nan)])
        costs = np.append(0.0, effort_of(as_effectors(actions[:-1]), task).cumsum())
        observations = np.column_stack(self._body[:OBSERVED]) * observation_factors(task)
        return (
            columns
            | shared_trace("observation", observations, Readings._fields[:OBSERVED])
            | shared_trace("action", actions, MOTOR_NAMES[task.motors])
            | shared_trace("neuron_state", self._states / (LOG2_E * gains) - circuit.biases, names)
            | shared_trace("neuron_output", outputs, names)
            | shared_trace("total_reward", self._body.x - costs)
        )

    def measures(self) -> dict[str, float]:
        """Return those of the task's measures that this walk has."""
        return finite_measures(self._measures)

    @cached_property
    def _measures(self) -> dict[str, FloatArray]:
        return Simulation.of(self.circuit, self.task, self._seed, counting=True).measures()

    def figure(self) -> Any:
        """Return the gait figure."""
        reference = reference_gait(self.task)
        steady = self.measures().get("steady_velocity")
        title = (
            f"this walker: average velocity {self._velocity:.4f}, "
            f"steady {'undefined' if steady is None else format(steady, '.4f')}\n"
            f"reference gait: average velocity {reference['x'][-1] / self.task.duration:.4f}, "
            f"steady {reference_velocity(self.task):.4f}"
        )
        return _gait_figure(
            self.table(), reference, self.task.max_angle, title, MOTOR_NAMES[self.task.motors]
        )

    def frames(self, stride: int = 1) -> Generator[Frame, None, None]:
        """Yield the environment's pictures."""
        renderer = new_renderer(self.task)
        for step in shown_steps(self.steps, stride):
            yield renderer.draw(step * self.task.dt, Readings(*(column.item(step) for column in self._body)))

    def _write_network(self, path: Path) -> None:
        write_circuit(self.circuit, path)
        unsaved = {name: getattr(self.task, name) for name in self.task.changed(*sorted(WALK_FIELDS))}
        if "dt" in unsaved:
            unsaved["steps"] = self.steps
        if unsaved:
            options = " ".join(f"--set {name}={_as_option(value)}" for name, value in unsaved.items())
            logging.getLogger("evowalk").info("A .ns file holds no task; replay it with %s", options)


def _as_option(value: Any) -> str:
    return value if isinstance(value, str) else shlex.quote(json.dumps(value))
