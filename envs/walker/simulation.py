"""Runs circuits on the body with the general kernel, to score them, measure their gaits or record them."""

import logging
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ...core.variants import Variants
from ..limits import most_steps
from ..neurons import network_rows
from ..steady import FIRST_STEP, LAST_STEP, STRIDES_AN_EPISODE, find_gaits, gait_measures, steady_score
from .body import ANGLE, X, mechanics_of, starting_body
from .circuit import Circuit
from .gait_cycles import COUNTS, EFFORT, FALLS, FIRST_STANCE, LAST_STANCE
from .general_kernel import AMPLITUDE, MECHANICS, NETWORK, RANDOM, Settings, extra_offsets, general_kernel
from .observation import Readings
from .spec import WalkerSpec
from .step_kernels import prepare_all

GAIT = ("steady_velocity", "period", "duty_factor", "stride_length", "start_lag")
# The walkers of a batch may differ in these, as in the task's `batch_fields`.
NEURON_FIELDS = ("lesions", "clamps", "cut_connections", "start_states")
# The velocity that a slow start may cost over a walk 100 times as long, before it lowers the steady score.
_FREE_LOSS = 0.001
_NO_TRACE = np.empty((0, 0))


class Simulation:
    """A batch of walkers that advance together.

    Args:
        spec: The task. Its lesions are applied here.
        parameters: A row for each circuit, as `WalkerSpec.parameters` gives.
        seeds: Each one's seed, if the task is random; by default 0.
        gains: The neurons' gains.
        counting: Count what `effort` and `measures` need.
        pause: Called before each run of `spec.steps` steps.
        variants: Each one's own task, if they differ. What is 0 in `spec` must be so in all.

    Attributes:
        numbers: The task, `stacked` if there are variants.
    """

    def __init__(
        self,
        spec: WalkerSpec,
        parameters: FloatArray,
        seeds: IntArray | None = None,
        *,
        gains: FloatArray | float = 1.0,
        counting: bool = False,
        pause: Callable[[], None] = lambda: None,
        variants: Variants | None = None,
    ) -> None:
        n, count = spec.neurons, len(parameters)
        tasks, choices = (variants.tasks, variants.choices) if variants else ([spec], 0)
        self.spec, self.elapsed, self._pause = spec, -1, pause
        self.numbers = numbers = stacked(variants) if variants else spec
        self.settings = tuple(_settings(spec, any(task.clamps for task in tasks), counting))
        feet, _, deviations, last, anchored, levels, end = extra_offsets(n)
        self.rows = np.zeros((count, NETWORK + end))
        network, wired = self.rows[:, NETWORK:], n * (n + 3)
        if any(task.is_lesioned for task in tasks):
            factors, shifts = np.stack([task.lesion_map for task in tasks], 1)[:, choices]
            parameters, gains = parameters * factors + shifts, np.where(shifts[..., n : 2 * n], 1.0, gains)
        network[:, :wired], network[:, feet:deviations] = parameters[:, :wired], parameters[:, wired:]
        network[:, wired : wired + n] = gains
        network.T[deviations:last] = numbers.noise * np.sqrt(numbers.dt)
        network[:, last:anchored] = np.array([task.start_states or [0.0] * n for task in tasks])[choices]
        held = [[dict(task.clamps).get(number, -1.0) for number in range(1, n + 1)] for task in tasks]
        network[:, levels:] = np.array(held)[choices]
        for column, value in (
            *enumerate(starting_body(numbers)),
            *enumerate(mechanics_of(numbers), MECHANICS),
        ):
            self.rows[:, column] = value
        self.rows[:, AMPLITUDE] = numbers.modulation_amplitude
        if spec.is_random:
            unique, inverse = np.unique(np.zeros(count, int) if seeds is None else seeds, return_inverse=True)
            draws = np.array([_random_start(n, seed) for seed in unique.tolist()])[inverse].T
            if spec.random_start_angle:
                self.rows[:, ANGLE] = numbers.max_angle * draws[0]
            network.T[last:anchored] += draws[1:-2] * numbers.start_state_spread
            self.rows.T[RANDOM:MECHANICS] = draws[-2:]
        prepare_all(self.rows, n, self.settings)

    @classmethod
    def of(cls, circuit: Circuit, spec: WalkerSpec, seed: int, *, counting: bool = False) -> Self:
        """Return one circuit at the start of its walk. `spec` must have its neurons and sensors."""
        return cls(spec, circuit.parameters()[None], np.array([seed]), gains=circuit.gains, counting=counting)

    def record(self, steps: int) -> tuple[FloatArray, FloatArray, Readings]:
        """Walk a lone walker, and return its scaled states, its outputs and its body. Row 0 is the start."""
        n, readings = self.spec.neurons, len(Readings._fields)
        end, trace = NETWORK + network_rows(n), np.empty((steps + 1, readings + 2 * n))
        start = self.rows[0, end - 2 * n : end].copy()
        self.advance(steps, trace)
        # A network is one step ahead of its body.
        neurons = np.vstack([start, trace[:-1, readings:]])
        return neurons[:, :n], neurons[:, n:], Readings(*trace[:, :readings].T)

    def advance(self, steps: int, trace: FloatArray = _NO_TRACE) -> None:
        """Make more steps."""
        n, goal = self.spec.neurons, max(self.elapsed, 0) + steps
        while self.elapsed < goal:
            self._pause()
            stop = min(max(self.elapsed, 0) + max(self.spec.steps, 1000), goal)
            general_kernel(n)(self.rows, n, self.elapsed + 1, stop, self.settings, trace)
            self.elapsed = stop

    def velocity(self) -> FloatArray:
        """Return the average velocity so far, or 0 if that is less."""
        return np.maximum(self.rows[:, X], 0.0) / (self.elapsed * self.numbers.dt)

    def effort(self) -> FloatArray:
        """Return the mean of the drive squared so far."""
        return self.rows[:, EFFORT] / self.elapsed

    def measures(self) -> dict[str, FloatArray]:
        """Walk for the task's steps and then on, until each gait is known. Call it only once."""
        spec = self.spec
        self.advance(spec.steps)
        measures = {
            "average_velocity": self.velocity(),
            "effort": self.effort(),
            "falls": self.rows[:, FALLS].copy(),
        }
        stride = np.minimum(self.numbers.stride_time() / self.numbers.dt, most_steps(spec.neurons) / 4)
        found = np.full(self.rows.shape, np.nan).T
        if spec.can_settle:
            found = find_gaits(self.rows, COUNTS, spec.steps, stride, self._watch).T
        gaits = gait_measures(counts := found[COUNTS:], self.numbers.dt, spec.can_settle)
        stance = found[LAST_STANCE] - found[FIRST_STANCE]
        gaits["duty_factor"] = stance / (counts[LAST_STEP] - counts[FIRST_STEP])
        return measures | {name: gaits[name] for name in GAIT}

    def _watch(self, rows: FloatArray, window: int, leeway: float) -> bool:
        self.rows, self.settings = rows, tuple(Settings(*self.settings)._replace(leeway=leeway))
        self.advance(window)
        return True


def stacked(variants: Variants) -> Any:
    """Return a task whose `batch_fields` are arrays, which hold each variant's value."""
    task = variants.tasks[0]
    columns = {name: variants.column(name) for name in task.batch_fields}
    angles = columns["start_angle"]
    columns["start_angle"] = np.where(np.isnan(angles), columns["max_angle"], angles)
    return task.model_copy(update=columns)


def fitness_from(spec: WalkerSpec, measures: dict[str, FloatArray]) -> FloatArray:
    """Return the fitness of walks with these measures."""
    velocity = measures[f"{spec.score}_velocity"]
    if spec.score == "steady":
        duration = np.maximum(spec.duration, STRIDES_AN_EPISODE * spec.stride_time())
        velocity = steady_score(measures, duration, _FREE_LOSS)
    return velocity - spec.effort_cost * measures["effort"]


def warn_of_long_step(circuit: Circuit, spec: WalkerSpec) -> None:
    """Warn if a new search would be refused this `dt`. Stored walkers still run at theirs."""
    if fault := spec.dt_fault(circuit.time_constants.min()):
        logging.getLogger("evowalk").warning("This walk is not to be trusted. dt: %s.", fault)


def seconds_per_walk(spec: WalkerSpec) -> float:
    """Return about how long each walk of a batch takes."""
    return spec.steps * (4 + spec.neurons**2 / 2) * 1e-9 / LANES


def _settings(spec: WalkerSpec, clamping: bool, counting: bool) -> Settings:
    angle, foot, rate = (float(sensor and not spec.sensors_off) for sensor in spec.sensors)
    return Settings(
        motors=float(spec.motors),
        angle_sensor=angle,
        foot_sensor=foot,
        rate_sensor=rate,
        phase_step=2 * math.pi * spec.dt / spec.modulation_period if spec.modulation_amplitude else 0.0,
        noise=spec.noise,
        outputs_start_at_zero=float(spec.outputs_start_at_zero),
        clamping=float(clamping),
        counting=float(counting),
    )


def _random_start(neurons: int, seed: int) -> FloatArray:
    """Return what a seed decides: the first angle and the states' shifts, within ±1, and the noise's bits."""
    rng = np.random.default_rng(seed)
    angle, shifts = 2 * rng.random() - 1, rng.uniform(-1, 1, neurons)
    return np.concatenate([[angle], shifts, rng.bit_generator.random_raw(2).view(np.float64)])
