"""Runs circuits on the body with the general kernel, to score them, measure their gaits or record them."""

import logging
import math
from collections.abc import Callable
from typing import Self

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.compilation.simd import LANES
from ..limits import most_steps
from ..steady import FIRST_STEP, LAST_STEP, STRIDES_AN_EPISODE, find_gaits, gait_measures, steady_score
from .body import ANGLE, BODY_ROWS, X, mechanics_of, starting_body
from .circuit import Circuit
from .gait_cycles import COUNTS, EFFORT, FALLS, FIRST_STANCE, LAST_STANCE
from .general_kernel import NETWORK, RANDOM, Settings, extra_offsets, general_kernel
from .observation import Readings
from .spec import WalkerSpec
from .step_kernels import prepare_all, record_walk

GAIT = ("steady_velocity", "period", "duty_factor", "stride_length", "start_lag")
# The velocity that a slow start may cost over a walk 100 times as long, before it lowers the steady score.
_FREE_LOSS = 0.001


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
        stride = min(spec.stride_time() / spec.dt, most_steps(spec.neurons) / 4)
        found = np.full(self.rows.shape, np.nan).T
        if spec.can_settle:
            found = find_gaits(self.rows, COUNTS, spec.steps, stride, self._watch).T
        gaits = gait_measures(counts := found[COUNTS:], spec.dt, spec.can_settle)
        stance = found[LAST_STANCE] - found[FIRST_STANCE]
        gaits["duty_factor"] = stance / (counts[LAST_STEP] - counts[FIRST_STEP])
        return measures | {name: gaits[name] for name in GAIT}

    def _watch(self, rows: FloatArray, window: int, leeway: float) -> bool:
        self.rows, self.settings = rows, tuple(Settings(*self.settings)._replace(leeway=leeway))
        self.advance(window)
        return True


def fitness_from(spec: WalkerSpec, measures: dict[str, FloatArray]) -> FloatArray:
    """Return the fitness of walks with these measures."""
    velocity = measures[f"{spec.score}_velocity"]
    if spec.score == "steady":
        duration = max(spec.duration, STRIDES_AN_EPISODE * spec.stride_time())
        velocity = steady_score(measures, duration, _FREE_LOSS)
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
