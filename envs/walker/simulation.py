"""Runs circuits on the body with the general kernel, to score them, measure their gaits or record them."""

import logging
import math
from collections.abc import Callable
from typing import Self

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ..limits import most_steps
from .body import ANGLE, BODY_ROWS, X, mechanics_of, starting_body
from .circuit import Circuit
from .gait_cycles import (
    COUNTERS_END,
    CYCLES,
    EFFORT,
    FALLS,
    FIRST_STANCE,
    FIRST_STEP,
    FIRST_X,
    LAST_STANCE,
    LAST_STEP,
    LAST_X,
    LONGEST,
    SHORTEST,
)
from .general_kernel import NETWORK, RANDOM, Settings, extra_offsets, general_kernel
from .observation import Readings
from .spec import WalkerSpec
from .step_kernels import prepare_all, record_walk

GAIT = ("steady_velocity", "period", "duty_factor", "stride_length", "start_lag")
# Fewer would leave the velocity at the mercy of where the steps fall.
_LEAST_CYCLES = 4
# Windows double until the walk is this many times as long as the task's, and as an ideal stride.
_MOST_WALKS, _MOST_STRIDES = 15, 64
# The velocity that a slow start may cost over a walk 100 times as long, before it lowers the steady score.
_FREE_LOSS = 0.001
# A longer window rules out more drift, so it may let the states lie this much further apart.
_LEEWAY_GROWTH = 3.0


class Simulation:
    """A batch of walkers that advance together.

    Args:
        spec: The task. Its lesions are applied here.
        parameters: A row for each circuit, as `WalkerSpec.parameters` gives.
        seeds: Each one's seed, if the task is random; by default 0.
        gains: The neurons' gains.
        counting: Count what `effort` and `measures` need.
        pause: Called before each run of `spec.steps` steps.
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
    ) -> None:
        n = spec.neurons
        self.spec, self.elapsed, self._pause = spec, -1, pause
        self.settings, self.constants = tuple(_settings(spec, counting)), mechanics_of(spec)
        feet, _, deviations, last, anchored, levels, end = extra_offsets(n)
        self.rows = np.zeros((len(parameters), NETWORK + end))
        network, wired = self.rows[:, NETWORK:], n * (n + 3)
        if spec.is_lesioned:
            factors, shifts = spec.lesion_map
            parameters, gains = parameters * factors + shifts, np.where(shifts[n : 2 * n], 1.0, gains)
        network[:, :wired], network[:, feet:deviations] = parameters[:, :wired], parameters[:, wired:]
        network[:, wired : wired + n] = gains
        network[:, last:anchored] = spec.start_states or 0.0
        network[:, levels:] = [dict(spec.clamps).get(number, -1.0) for number in range(1, n + 1)]
        self.rows[:, :BODY_ROWS] = starting_body(spec)
        if spec.is_random:
            seeds = np.zeros(len(parameters), int) if seeds is None else seeds
            unique, inverse = np.unique(seeds, return_inverse=True)
            starts = np.array([_random_start(spec, seed) for seed in unique.tolist()])[inverse]
            self.rows[:, ANGLE], self.rows[:, RANDOM:NETWORK] = starts[:, 0], starts[:, -2:]
            network[:, last:anchored] += starts[:, 1:-2]
        prepare_all(self.rows, n, self.settings, self.constants)

    @classmethod
    def of(cls, circuit: Circuit, spec: WalkerSpec, seed: int, *, counting: bool = False) -> Self:
        """Return one circuit at the start of its walk. `spec` must have its neurons and sensors."""
        return cls(spec, circuit.parameters()[None], np.array([seed]), gains=circuit.gains, counting=counting)

    def record(self, steps: int, *, states: bool = False) -> tuple[FloatArray, Readings]:
        """Walk the first walker from its start, which is row 0 of all that is returned.

        Returns:
            Its outputs, `(steps + 1, n)`, with n columns of scaled `states` in front if asked; and its body.
        """
        n = self.spec.neurons
        neurons, body = np.empty((steps + 1, n + n * states)), np.empty((steps + 1, len(Readings._fields)))
        record_walk(self.rows[0], n, neurons, body, self.settings, self.constants)
        return neurons, Readings(*body.T)

    def advance(self, steps: int) -> None:
        """Make more steps."""
        spec, goal = self.spec, max(self.elapsed, 0) + steps
        while self.elapsed < goal:
            self._pause()
            stop = min(max(self.elapsed, 0) + max(spec.steps, 1000), goal)
            general_kernel(spec.neurons)(
                self.rows, spec.neurons, self.elapsed + 1, stop, self.settings, self.constants
            )
            self.elapsed = stop

    def velocity(self) -> FloatArray:
        """Return the average velocity so far, or 0 if that is less."""
        return np.maximum(self.rows[:, X], 0.0) / (self.elapsed * self.spec.dt)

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
        gaits = np.full((len(GAIT), len(self.rows)), np.nan)
        if spec.can_settle:
            gaits[0] = 0.0
            self._find_gaits(gaits)
        return measures | dict(zip(GAIT, gaits, strict=True))

    def _find_gaits(self, gaits: FloatArray) -> None:
        spec, walking = self.spec, np.arange(len(self.rows))
        stride = min(spec.stride_time() / spec.dt, most_steps(spec.neurons) / 4)
        window, limit = 3 * spec.steps, max(_MOST_WALKS * spec.steps, _MOST_STRIDES * stride)
        while len(walking) and self.elapsed < limit:
            self.rows[:, FIRST_STEP:COUNTERS_END] = 0.0
            self.advance(window)
            counts = self.rows[:, :COUNTERS_END].T
            # The cycles must be of similar length, and go on to the end.
            is_regular = (counts[LONGEST] <= 1.05 * counts[SHORTEST] + 2) & (
                self.elapsed - counts[LAST_STEP] <= 1.05 * counts[LONGEST] + 2
            )
            settled = is_regular & (counts[CYCLES] >= _LEAST_CYCLES)
            done = counts[:, settled]
            steps, distance = done[LAST_STEP] - done[FIRST_STEP], done[LAST_X] - done[FIRST_X]
            gaits[:, walking[settled]] = (
                np.maximum(distance, 0.0) / (steps * spec.dt),
                steps * spec.dt / done[CYCLES],
                (done[LAST_STANCE] - done[FIRST_STANCE]) / steps,
                distance / done[CYCLES],
                distance / steps * done[FIRST_STEP] - done[FIRST_X],
            )
            has_stopped = (counts[FIRST_STEP] == 0) & (window >= 8 * stride)
            going = ~(settled | has_stopped)
            self.rows, walking, window = self.rows[going], walking[going], 2 * window
            settings = Settings(*self.settings)
            self.settings = tuple(
                settings._replace(leeway=min(settings.leeway * _LEEWAY_GROWTH, _LEEWAY_GROWTH**2))
            )


def fitness_from(spec: WalkerSpec, measures: dict[str, FloatArray]) -> FloatArray:
    """Return the fitness of walks with these measures."""
    velocity = measures[f"{spec.score}_velocity"]
    if spec.score == "steady":
        # Nothing else would keep a search from drifting into walkers that wait for long before they walk.
        loss = measures["start_lag"] / (100 * max(spec.duration, 5 * spec.stride_time()))
        velocity = np.maximum(velocity - np.fmax(loss - _FREE_LOSS, 0.0), 0.0)
    return velocity - spec.effort_cost * measures["effort"]


def warn_of_long_step(circuit: Circuit, spec: WalkerSpec) -> None:
    """Warn if a new search would be refused this `dt`. Stored walkers still run at theirs."""
    if fault := spec.dt_fault(circuit.time_constants.min()):
        logging.getLogger("evowalk").warning("This walk is not to be trusted. dt: %s.", fault)


def seconds_per_walk(spec: WalkerSpec) -> float:
    """Return about how long each walk of a batch takes."""
    return spec.steps * (4 + spec.neurons**2 / 2) * 1e-9 / LANES


def _settings(spec: WalkerSpec, counting: bool) -> Settings:
    angle, foot, rate = (float(sensor and not spec.sensors_off) for sensor in spec.sensors)
    return Settings(
        motors=float(spec.motors),
        angle_sensor=angle,
        foot_sensor=foot,
        rate_sensor=rate,
        amplitude=spec.modulation_amplitude,
        phase_step=2 * math.pi * spec.dt / spec.modulation_period,
        noise=spec.noise * math.sqrt(spec.dt),
        outputs_start_at_zero=float(spec.outputs_start_at_zero),
        clamping=float(bool(spec.clamps)),
        counting=float(counting),
    )


def _random_start(spec: WalkerSpec, seed: int) -> FloatArray:
    """Return what a seed decides: the first angle, the first states' shifts, and the bits of the noise."""
    rng = np.random.default_rng(seed)
    angle, shifts = spec.draw_angle(rng), rng.uniform(-1, 1, spec.neurons) * spec.start_state_spread
    return np.concatenate([[angle], shifts, rng.bit_generator.random_raw(2).view(np.float64)])
