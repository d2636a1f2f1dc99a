"""Gives `evowalk.analyze` a walker's circuit, and runs variants of it on the body."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.compilation.vector_math import LOG2_E
from ...core.execution.workers import Workers
from ..embodied import Embodied, Part, Recording
from ..limits import most_steps
from ..network_table import BIASES, GAINS, TIME_CONSTANTS, WEIGHTS, NetworkTable, Neuron, Parameters, as_table
from ..winner import finite_measures
from .circuit import Circuit
from .circuit_task import task_for
from .simulation import Simulation, seconds_per_walk
from .spec import MOTOR_NAMES, SENSORS, WalkerSpec

_SENSOR_NAMES = ("angle", "foot", "rate")
_DT_FACTORS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)
# A recording lasts this many of the task's walks or ideal strides, whichever is longer.
_RECORDED_WALKS, _RECORDED_STRIDES, _MOST_RECORDED_STEPS = 8, 40, 400_000
# Holds an output at 0, for all that a sum of doubles can tell.
_SILENCING_BIAS = -100.0


def embodied_genome(task: WalkerSpec, genome: FloatArray, seed: int) -> Embodied:
    """Return a genome's circuit on its task's body."""
    return EmbodiedWalker(Circuit.from_genome(genome, task), task, seed)


def embodied_circuit(circuit: Circuit, changes: dict[str, Any], seed: int) -> Embodied:
    """Return a circuit on the default task, with some fields changed."""
    is_ambiguous = circuit.neurons == 2 and "motors" not in changes
    task = task_for(circuit, changes | {"motors": 1} if is_ambiguous else changes)
    return EmbodiedWalker(circuit, task, seed, guess_motors=is_ambiguous)


class EmbodiedWalker(Embodied):
    """A circuit on the walker's body. Its scores are velocities, with no cost of effort.

    Args:
        guess_motors: Two neurons may have one motor or two. Take whichever walks faster.
    """

    def __init__(self, circuit: Circuit, task: WalkerSpec, seed: int, *, guess_motors: bool = False) -> None:
        self._circuit, self._given_task, self._seed, self._guess_motors = circuit, task, seed, guess_motors
        n, self._sensors = circuit.neurons, np.flatnonzero(task.sensors if not task.sensors_off else [])
        sensor_weights = np.array([getattr(circuit, name) for name in SENSORS.values()])[self._sensors]
        table = as_table(
            circuit.time_constants, circuit.biases, circuit.weights, sensor_weights, gains=circuit.gains
        )
        rows, columns = np.mgrid[: len(table), :n]
        limits = [task.max_weight] * n + [task.max_sensor_weight] * len(self._sensors)
        high = np.array([task.max_time_constant, task.max_bias, 0, *limits])
        low = np.array([task.min_time_constant, *-high[1:]])
        genes = np.where(rows == GAINS, -1, rows * n + columns)
        parts: tuple[Any, ...] = table, low[rows], high[rows], genes, rows, columns
        for source, target in task.cut_connections:
            rows[WEIGHTS + source - 1, target - 1] = -1
        roles = [*(() if guess_motors else MOTOR_NAMES[task.motors]), *[""] * n]
        self.network = NetworkTable(
            Parameters(*(each.ravel() for each in parts)),
            tuple(Neuron(str(i + 1), roles[i], task.levels.get(i + 1)) for i in range(n)),
            {_SENSOR_NAMES[each]: 0.0 for each in self._sensors},
        )
        self.dt, self.score_name = task.dt, f"{task.score} velocity"

    @property
    def start(self) -> FloatArray:
        return np.array(self._given_task.start_states or np.zeros(self.network.neurons), np.float64)

    def scores(self, values: FloatArray) -> FloatArray:
        tables = values.reshape(len(values), *self.network.table.shape)
        return self._velocities(self._task, tables, np.full(len(tables), self._seed))

    def without(self, part: Part) -> FloatArray:
        # Nothing changes a walker's parameters during life, so they can stand for its signals.
        (source, target), table = part, self.network.table.copy()
        table[WEIGHTS + source, slice(None) if target is None else target] = 0.0
        if target is None and source < self.network.neurons:
            table[WEIGHTS:, source], table[BIASES, source], table[GAINS, source] = 0.0, _SILENCING_BIAS, 1.0
        return table.ravel()

    def disturbed(self, seeds: IntArray, noise: float = 0.0, spread: float = 0.0) -> FloatArray:
        task = self._task
        more = {
            "noise": math.hypot(task.noise, noise),
            "start_state_spread": task.start_state_spread + spread,
        }
        tables = np.repeat(self.network.table[None], len(seeds), axis=0)
        return self._velocities(task.model_copy(update=more), tables, seeds)

    def by_dt(self) -> dict[float, float]:
        task, found = self._task, {}
        for factor in _DT_FACTORS:
            if 1 <= (steps := round(task.steps / factor)) <= most_steps(task.neurons):
                changed = task.model_copy(update={"dt": task.dt * factor, "steps": steps})
                found[changed.dt] = self._velocity(changed)
        return found

    def record(self) -> Recording:
        task, table = self._task, self.network.table
        duration = max(_RECORDED_WALKS * task.duration, _RECORDED_STRIDES * task.stride_time())
        if task.modulation_amplitude:
            duration = max(task.duration, 2 * task.modulation_period)
        steps = round(min(duration / task.dt, _MOST_RECORDED_STEPS, most_steps(task.neurons)))
        scaled, outputs, body = Simulation.of(self._circuit, task, self._seed).record(steps)
        # A gain of 0 hides the state.
        states = scaled / (LOG2_E * np.where(table[GAINS], table[GAINS], np.inf)) - table[BIASES]
        states[:, [number - 1 for number in task.levels]] = 0.0
        read = (body.angle / task.max_angle, body.foot_down, body.omega / task.max_angular_speed)
        inputs = {_SENSOR_NAMES[each]: read[each] for each in self._sensors}
        if task.modulation_amplitude:
            phases = math.tau * task.dt / task.modulation_period * np.arange(steps + 1)
            inputs["modulation"] = 1 + task.modulation_amplitude * np.sin(phases)
        return Recording(states, outputs, inputs, self.measures().get("period"))

    def measures(self) -> dict[str, float]:
        return finite_measures(self._measures)

    def verdict(self) -> str:
        gait = self.measures()
        if "steady_velocity" not in gait:
            return ""
        if not (steady := gait["steady_velocity"]):
            return "It does not walk steadily: it settles into no gait that carries it forward."
        stance = f"its foot down {gait['duty_factor']:.0%} of the time"
        return f"It walks, at a steady velocity of {steady:.4g}, with {stance}."

    def notes(self) -> list[str]:
        task, notes = self._task, []
        if self._guess_motors:
            notes.append(
                f"A circuit of two neurons does not say how many motors it has. It is walked with motors = "
                f"{task.motors}, which is no slower than the other choice."
            )
        if fault := task.dt_fault(self._circuit.time_constants.min()):
            notes.append(f"The walks are not to be trusted. dt: {fault}.")
        if self.network.sensors:
            readings = ("the leg's angle over max_angle", "1 while it is down", "ω over max_angular_speed")
            notes += [f"The {_SENSOR_NAMES[each]} sensor reads {readings[each]}." for each in self._sensors]
        if task.modulation_amplitude:
            notes.append("The task modulates every input. The continuous equations hold that factor still.")
        if task.score == "steady":
            notes.append(
                "No gait is steady under noise in the neurons, so there the velocity is the average."
            )
        return notes

    @cached_property
    def _task(self) -> WalkerSpec:
        task = self._given_task
        return max(task, task.replace(motors=2), key=self._velocity) if self._guess_motors else task

    @cached_property
    def _measures(self) -> dict[str, FloatArray]:
        return Simulation.of(self._circuit, self._task, self._seed, counting=True).measures()

    def _velocity(self, task: WalkerSpec) -> float:
        return self._velocities(task, self.network.table[None], np.array([self._seed])).item()

    def _velocities(self, task: WalkerSpec, tables: FloatArray, seeds: IntArray) -> FloatArray:
        n, is_steady = task.neurons, task.score == "steady" and task.can_settle
        rows = [TIME_CONSTANTS, BIASES, *range(WEIGHTS, tables.shape[1])]
        parameters, velocities = np.zeros((len(tables), n + 5, n)), np.empty(len(tables))
        parameters[:, [*range(n + 2), *(n + 2 + self._sensors)]] = tables[:, rows]

        def walk(start: int, stop: int) -> None:
            some = slice(start, stop)
            flat = parameters[some].reshape(stop - start, -1)
            walkers = Simulation(task, flat, seeds[some], gains=tables[some, GAINS], counting=is_steady)
            if not is_steady:
                walkers.advance(task.steps)
            velocities[some] = walkers.measures()["steady_velocity"] if is_steady else walkers.velocity()

        Workers().run(walk, len(tables), seconds_per_walk(task), LANES)
        return velocities
