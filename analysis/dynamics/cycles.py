"""Limit cycles of the continuous equations, found by Newton shooting, and their Floquet multipliers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ...core.arrays import FloatArray
from .integrator import LOOSE_TOLERANCE, TIGHT_TOLERANCE, Integrator
from .orbits import REST_AMPLITUDE, Orbit, fastest_late_step, poincare_returns


@dataclass(frozen=True, eq=False, repr=False)
class Cycle(Orbit):
    """A periodic solution of the continuous equations.

    Attributes:
        multipliers: The Floquet multipliers, largest first: the growth of a perturbation in one period.
            The one along the cycle, which is always 1, is left out.
    """

    period: float = 0.0
    multipliers: NDArray[np.complex128] = field(default_factory=lambda: np.empty(0, np.complex128))

    def __repr__(self) -> str:
        return f"<Cycle of period {self.period:.6g}, {self.stability}>"

    @property
    def stability(self) -> str:
        """One of "stable", "unstable" and, where a multiplier cannot be told from 1 in size, "neutral"."""
        growth = np.abs(self.multipliers).max() - 1
        return "neutral" if abs(growth) < 1e-6 else "stable" if growth < 0 else "unstable"

    @property
    def stable(self) -> bool:
        """Whether nearby states are drawn to it."""
        return self.stability == "stable"

    def is_same(self, other: "Cycle") -> bool:
        """Return whether two are one cycle, or members of one neutral family."""
        if not math.isclose(self.period, other.period, rel_tol=1e-4):
            return False
        return self.stability == other.stability == "neutral" or self.contains(other.states[:1]).item()

    def contains(self, states: FloatArray, tolerance: float = 1e-3) -> NDArray[np.bool_]:
        """Mark the states that lie on it, to within this share of its size."""
        return self.distances(states) < tolerance * self.size

    def reversed(self) -> "Cycle":
        """Return the same cycle with time running the other way."""
        # A multiplier too small to compute is known only to be below the integrator's error.
        multipliers = np.reciprocal(
            np.where(np.abs(self.multipliers) < TIGHT_TOLERANCE, TIGHT_TOLERANCE, self.multipliers)
        )[::-1]
        times = self.period - self.times[::-1]
        return Cycle(times, self.states[::-1], self.outputs[::-1], self.period, multipliers=multipliers)


def cycles_along(
    integrator: Integrator,
    times: FloatArray,
    states: FloatArray,
    known: Sequence[Cycle],
    most_growth: float = math.inf,
) -> list[Cycle]:
    """Return the cycles that a path nearly follows at its end, up to the first that is not unstable.

    No attempt is made to close one along which a perturbation grows by more than `most_growth`.
    """
    if len(times) < 8:
        return []
    step, found = fastest_late_step(times, states), []
    ago, misses = poincare_returns(times, states, step, 0.05)
    # A cycle of several loops comes back nearer after all of them than after some.
    is_nearer = misses < 0.5 * np.minimum.accumulate(np.append(1.0, misses))[:-1]
    for period in ago[is_nearer][:4]:
        alike = (each for each in known if math.isclose(each.period, period, rel_tol=3e-3))
        near = next((each for each in alike if each.contains(states[step, None], 1e-2).item()), None)
        if cycle := near or _close_by_shooting(integrator, states[step], period, most_growth):
            found.append(cycle)
            if cycle.stability != "unstable":
                break
    return found


def _close_by_shooting(
    integrator: Integrator, state: FloatArray, period: float, most_growth: float = math.inf
) -> Cycle | None:
    """Correct a state on its Poincaré section, and the period, by Newton's method until the path closes."""
    equations, identity, guess, last_miss = integrator.equations, np.eye(len(state)), period, math.inf
    speed = np.abs(equations.slopes(state)).max()
    # Most guesses lead nowhere, which a loose integration shows at a sixth of the cost.
    error = LOOSE_TOLERANCE
    for attempt in range(12):
        end, tangents, growth, elapsed = integrator.advance_with_tangents(state, identity, period, error)
        monodromy, miss = tangents.T * math.exp(min(growth, 200)), np.abs(end - state).max()
        if elapsed < period * (1 - 1e-9) or (attempt > 2 and miss > last_miss):
            return None
        if not attempt and np.abs(np.linalg.eigvals(monodromy)).max() > most_growth:
            return None
        if miss < 100 * error * (1 + np.abs(state).max()):
            if error == TIGHT_TOLERANCE:
                return _traced_cycle(integrator, state, period, monodromy, miss)
            error, miss = TIGHT_TOLERANCE, math.inf
        system = np.block(
            [[monodromy - identity, equations.slopes(end)[:, None]], [equations.slopes(state), 0]]
        )
        step = np.linalg.lstsq(system, np.append(state - end, 0), rcond=1e-10)[0]
        state, period, last_miss = state + step[:-1], period + step[-1], miss
        # From a slow spiral, the steps lead to the equilibrium within it.
        if not guess / 2 < period < 2 * guess or np.abs(equations.slopes(state)).max() < speed / 5:
            return None
    return None


def _traced_cycle(
    integrator: Integrator, state: FloatArray, period: float, monodromy: FloatArray, miss: float
) -> Cycle | None:
    times, states = integrator.trace(state, period, TIGHT_TOLERANCE)
    if np.ptp(states, axis=0).max() < max(
        10 * REST_AMPLITUDE, 1e5 * miss
    ):  # It has shrunk onto an equilibrium.
        return None
    ago = poincare_returns(times, states, len(times) - 2, 1e-4)[0]
    if len(ago) and ago[0] < 0.75 * period:  # It has gone round more than once.
        return _close_by_shooting(integrator, state, ago[0])
    across = np.linalg.svd(integrator.equations.slopes(state)[None])[2][1:]
    multipliers = np.linalg.eigvals(across @ monodromy @ across.T).astype(np.complex128)
    multipliers = multipliers[np.argsort(-np.abs(multipliers))]
    cycle = Cycle(times, states, integrator.equations.outputs(states), float(period), multipliers=multipliers)
    # At a Hopf point, a small spiral closes to within the integrator's error, though it is no cycle.
    is_spiral = cycle.size < 0.1 and miss > 0.01 * cycle.size * (np.abs(multipliers - 1).min() - 1e-6)
    return None if is_spiral else cycle
