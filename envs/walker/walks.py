"""Walks circuits under any task's settings, and measures their gaits."""

import math
from collections.abc import Callable

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.simd import LANES
from ..limits import most_steps
from .body import ANGLE, HEIGHT, X, mechanics_of
from .experiment import NETWORK, RANDOM, Setup, experiment_kernel, extra_offsets
from .spec import WalkerSpec
from .stepping import prepare_all
from .strides import (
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
    TALLY_END,
)

GAIT = ("steady_velocity", "period", "duty_factor", "stride_length", "start_lag")
# Fewer would leave the velocity at the mercy of where the steps fall.
_LEAST_CYCLES = 4
# Windows double until the walk is this many times as long as the task's, and as an ideal stride.
_MOST_WALKS, _MOST_STRIDES = 15, 64
# The velocity that a slow start may cost over a walk 100 times as long, before it lowers the steady score.
_FREE_LOSS = 0.001
# A longer window rules out more drift, so it may let the states lie this much further apart.
_SLACK_GROWTH = 3.0


class Walks:
    """Some walkers, all of which have made the same number of steps.

    Args:
        spec: The task. Its lesions are applied here.
        parameters: A row for each circuit, as `WalkerSpec.parameters` gives.
        seeds: Each one's seed, if the task has chance in it; by default 0.
        gains: The neurons' gains.
        tallies: Keep what `effort` and `measures` need.
        pause: Called before each run of `spec.steps` steps.
    """

    def __init__(
        self,
        spec: WalkerSpec,
        parameters: FloatArray,
        seeds: IntArray | None = None,
        *,
        gains: FloatArray | float = 1.0,
        tallies: bool = False,
        pause: Callable[[], None] = lambda: None,
    ) -> None:
        n = spec.neurons
        self.spec, self.elapsed, self._pause = spec, -1, pause
        self.settings, self.constants = tuple(_setup(spec, tallies)), mechanics_of(spec)
        feet, _, deviations, last, anchored, end = extra_offsets(n)
        self.rows = np.zeros((len(parameters), NETWORK + end))
        network, wired = self.rows[:, NETWORK:], n * (n + 3)
        if spec.is_lesioned:
            factors, shifts = spec.lesion_map
            parameters, gains = parameters * factors + shifts, np.where(shifts[n : 2 * n], 1.0, gains)
        network[:, :wired], network[:, feet:deviations] = parameters[:, :wired], parameters[:, wired:]
        network[:, wired : wired + n] = gains
        network[:, last:anchored] = spec.start_states or 0.0
        self.rows[:, HEIGHT], self.rows[:, ANGLE] = spec.leg_length, spec.first_angle
        if spec.is_random:
            seeds = np.zeros(len(parameters), int) if seeds is None else seeds
            unique, inverse = np.unique(seeds, return_inverse=True)
            draws = np.array([_chances(spec, seed) for seed in unique.tolist()])[inverse]
            self.rows[:, ANGLE], self.rows[:, RANDOM:NETWORK] = draws[:, 0], draws[:, -2:]
            network[:, last:anchored] += draws[:, 1:-2]
        prepare_all(self.rows, n, self.settings, self.constants)

    def advance(self, steps: int) -> None:
        """Make more steps."""
        spec, goal = self.spec, max(self.elapsed, 0) + steps
        while self.elapsed < goal:
            self._pause()
            stop = min(max(self.elapsed, 0) + max(spec.steps, 1000), goal)
            experiment_kernel(spec.neurons)(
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
        """Walk for the task's steps and then on, until each gait is known. The walkers are used up."""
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
            self.rows[:, FIRST_STEP:TALLY_END] = 0.0
            self.advance(window)
            tally = self.rows[:, :TALLY_END].T
            # The cycles must be alike, and go on to the end.
            is_regular = (tally[LONGEST] <= 1.05 * tally[SHORTEST] + 2) & (
                self.elapsed - tally[LAST_STEP] <= 1.05 * tally[LONGEST] + 2
            )
            settled = is_regular & (tally[CYCLES] >= _LEAST_CYCLES)
            done = tally[:, settled]
            steps, distance = done[LAST_STEP] - done[FIRST_STEP], done[LAST_X] - done[FIRST_X]
            gaits[:, walking[settled]] = (
                np.maximum(distance, 0.0) / (steps * spec.dt),
                steps * spec.dt / done[CYCLES],
                (done[LAST_STANCE] - done[FIRST_STANCE]) / steps,
                distance / done[CYCLES],
                distance / steps * done[FIRST_STEP] - done[FIRST_X],
            )
            has_stopped = (tally[FIRST_STEP] == 0) & (window >= 8 * stride)
            going = ~(settled | has_stopped)
            self.rows, walking, window = self.rows[going], walking[going], 2 * window
            setup = Setup(*self.settings)
            self.settings = tuple(setup._replace(slack=min(setup.slack * _SLACK_GROWTH, _SLACK_GROWTH**2)))


def fitness_from(spec: WalkerSpec, measures: dict[str, FloatArray]) -> FloatArray:
    """Return the fitness of walks with these measures."""
    velocity = measures[f"{spec.score}_velocity"]
    if spec.score == "steady":
        # Nothing else would keep a search from drifting into walkers that dawdle for long before they walk.
        loss = measures["start_lag"] / (100 * max(spec.duration, 5 * spec.stride_time()))
        velocity = np.maximum(velocity - np.fmax(loss - _FREE_LOSS, 0.0), 0.0)
    return velocity - spec.effort_cost * measures["effort"]


def seconds_a_walk(spec: WalkerSpec) -> float:
    """Return about how long each walk of a batch takes."""
    return spec.steps * (4 + spec.neurons**2 / 2) * 1e-9 / LANES


def _setup(spec: WalkerSpec, tallies: bool) -> Setup:
    angle, foot, rate = (float(sensor and not spec.sensors_off) for sensor in spec.sensors)
    return Setup(
        motors=float(spec.motors),
        angle_sensor=angle,
        foot_sensor=foot,
        rate_sensor=rate,
        amplitude=spec.modulation_amplitude,
        phase_step=2 * math.pi * spec.dt / spec.modulation_period,
        noise=spec.noise * math.sqrt(spec.dt),
        outputs_start_at_zero=float(spec.outputs_start_at_zero),
        tallies=float(tallies),
    )


def _chances(spec: WalkerSpec, seed: int) -> FloatArray:
    """Return what a seed decides: the first angle, the first states' shifts, and the bits of the noise."""
    rng = np.random.default_rng(seed)
    angle, shifts = spec.draw_angle(rng), rng.uniform(-1, 1, spec.neurons) * spec.start_state_spread
    return np.concatenate([[angle], shifts, rng.bit_generator.random_raw(2).view(np.float64)])
