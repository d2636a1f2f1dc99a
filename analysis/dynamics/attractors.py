"""Finds a circuit's attractors (equilibria, limit cycles, chaos) by integrating from many initial states."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import TypeAlias

import numpy as np

from ...core.arrays import FloatArray, IntArray
from .cycles import Cycle, cycles_along
from .equations import Equations, Equilibrium, classify_equilibria, solve_batch
from .integrator import DIVERGED, Integrator
from .orbits import Orbit

# In units of the longest time constant: the length of the first round of integration, which each round
# doubles, and of one block in the average of a Lyapunov exponent.
_FIRST_ROUND, _BLOCK = 20, 1000
_ROUNDS, _QUICK_ROUNDS = 7, 4
# Blocks are added, within these limits, until a chaotic exponent has this relative error.
_MIN_BLOCKS, _MAX_BLOCKS, _PRECISION = 10, 100, 0.02
_MAX_FAILURES, _MAX_EDGES, _BISECTIONS = 4, 12, 28
# Near a stable cycle, no perturbation grows this much in a period.
_CLEARLY_UNSTABLE = 4
# At 1e-6 the integrator's own errors can trap a chaotic path in a cycle.
_LYAPUNOV_ERROR = 1e-8


@dataclass(frozen=True, eq=False)
class Aperiodic:
    """A trajectory that reached neither an equilibrium nor a cycle.

    Attributes:
        orbit: A stretch of it.
        lyapunov: Its largest Lyapunov exponent.
        error: The standard error of that.
        kind: "chaos" if the exponent is clearly above 0, "quasiperiodic" if it cannot be told from 0, and
            else "unsettled", as also when the equations are too stiff to follow for long enough.
    """

    orbit: Orbit
    lyapunov: float
    error: float
    kind: str


Attractor: TypeAlias = Equilibrium | Cycle | Aperiodic


def kind_of(attractor: Attractor) -> str:
    """Return "equilibrium", "cycle", or the kind of aperiodic motion."""
    return attractor.kind if isinstance(attractor, Aperiodic) else type(attractor).__name__.lower()


def lyapunov_of(attractor: Attractor) -> float:
    """Return the largest Lyapunov exponent. At an equilibrium and on a cycle it needs no averaging."""
    if isinstance(attractor, Equilibrium):
        return float(attractor.eigenvalues[0].real)
    return attractor.lyapunov if isinstance(attractor, Aperiodic) else 0.0


def starts_for(equations: Equations, first: FloatArray, points: list[Equilibrium], count: int) -> FloatArray:
    """Return `first`, then up to `count` states beside the unstable points, and `count` random ones."""
    rng, n = np.random.default_rng(0), len(first)
    # Spirals first, since most cycles are born of them.
    unstable = sorted(
        (each for each in points if not each.stable), key=lambda each: not each.eigenvalues[0].imag
    )
    centres = np.reshape([each.state for each in unstable[: count // 2]], (-1, n))
    values, vectors = np.linalg.eig(equations.jacobians(centres))
    ways = vectors[np.arange(len(centres)), :, values.real.argmax(1)]
    shifts = 0.02 * (ways.real + ways.imag) / max(1, np.abs(equations.gains).max())
    starts = np.vstack([first, centres + shifts, centres - shifts, equations.random_states(rng, count)])
    # A start on a line of symmetry could end at a saddle, where nothing real stays.
    return starts + rng.normal(0, 1e-8, starts.shape)


class AttractorSearch:
    """Integrates from each initial state until it reaches an equilibrium or a cycle, or time runs out.

    Args:
        is_quick: Give them less time, and try less often to close a cycle.
        is_thorough: Close the cycles that are clearly unstable too, which near chaos is most of the work.

    Attributes:
        reached: The equilibria and cycles that were reached.
        unstable: The unstable cycles that were passed on the way.
    """

    def __init__(
        self, equations: Equations, starts: FloatArray, *, is_quick: bool = False, is_thorough: bool = False
    ) -> None:
        self.integrator, self._unit = Integrator(equations), float(np.abs(equations.time_constants).max())
        self.reached: list[Equilibrium | Cycle] = []
        self.unstable: list[Cycle] = []
        self._states, self._outcomes = starts.copy(), np.full(len(starts), -1)
        self._pending = np.arange(len(starts))
        self._max_failures = 1 if is_quick else _MAX_FAILURES
        self._most_growth = math.inf if is_thorough else _CLEARLY_UNSTABLE
        for turn in range(_QUICK_ROUNDS if is_quick else _ROUNDS):
            if not len(pending := self._pending):
                break
            duration = _FIRST_ROUND * 2**turn * self._unit
            self._states[pending] = self.integrator.advance(self._states[pending], duration)
            self._assign_settled(duration, turn)
            # So that a round costs no more than the one before.
            self._pending = self._pending[: max(4, 2 * len(starts) >> (turn + 1))]

    @property
    def cycles(self) -> list[Cycle]:
        """The cycles that were reached."""
        return [each for each in self.reached if isinstance(each, Cycle)]

    @property
    def has_settled(self) -> bool:
        """Whether every start that was followed to the end reached an equilibrium or a cycle."""
        return not len(self._pending)

    @property
    def first(self) -> Attractor:
        """What the first start settles into."""
        # Following it for longer may settle it after all.
        aperiodic = self._aperiodic if self._outcomes[0] < 0 else []
        return aperiodic[0] if self._outcomes[0] < 0 else self.reached[self._outcomes[0]]

    @property
    def attractors(self) -> list[Attractor]:
        """All that was reached, with each kind of aperiodic motion once."""
        by_kind = {each.kind: each for each in reversed(self._aperiodic)}
        return [*self.reached, *by_kind.values()]

    @cached_property
    def _aperiodic(self) -> list[Aperiodic]:
        """Integrate the first and the last pending state for much longer, to classify their motion."""
        self._pending, motions = np.unique([*self._pending[:1], *self._pending[-1:]]).astype(int), {}
        for index in self._pending:
            blocks = _MIN_BLOCKS if index else _MAX_BLOCKS
            motions[index] = _estimate_lyapunov(
                self.integrator, self._states[index], _BLOCK * self._unit, blocks
            )
            self._states[index] = motions[index].orbit.states[-1]
        self._assign_settled(_BLOCK * self._unit, 0, tolerance=1e-2)
        return [motions[index] for index in self._pending]

    def _assign_settled(self, duration: float, turn: int, tolerance: float = 1e-4) -> None:
        """Assign each pending state to the attractor that it has reached, if any, and look for new cycles."""
        self._pending = self._pending[np.abs(self._states[self._pending]).max(1, initial=0) < DIVERGED]
        self._assign_to_equilibria(tolerance)
        for place, cycle in enumerate(self.reached):
            if isinstance(cycle, Cycle):
                self._assign(self._pending[cycle.contains(self._states[self._pending])], place)
        limit = self._max_failures
        for index in np.roll(self._pending, -turn * limit):
            if limit and self._outcomes[index] < 0:
                known = len(self.reached)
                self._look_for_cycle(index, duration)
                limit -= len(self.reached) == known

    def _assign(self, indices: IntArray, place: int) -> None:
        self._outcomes[indices] = place
        self._pending = self._pending[self._outcomes[self._pending] < 0]

    def _assign_to_equilibria(self, tolerance: float) -> None:
        equations, pending = self.integrator.equations, self._pending
        states, near = self._states[pending], tolerance / max(1, np.abs(equations.gains).max()) ** 0.5
        steps = solve_batch(equations.jacobians(states), equations.slopes(states))
        is_near = np.abs(steps).max(1, initial=0) < near * (1 + np.abs(states).max(1, initial=0))
        pending, states = pending[is_near], (states - steps)[is_near]
        while len(pending):
            state, is_same = states[0], np.abs(states - states[0]).max(1) < 10 * tolerance
            for _ in range(3):
                state = state - solve_batch(equations.jacobians(state), equations.slopes(state))
            point = classify_equilibria(equations, state[None])[0]
            if point.eigenvalues[0].real * self._unit < 1e-9:
                known = (
                    isinstance(each, Equilibrium) and np.abs(each.state - state).max() < 10 * tolerance
                    for each in self.reached
                )
                self._assign(pending[is_same], self._index_of(point, known))
            pending, states = pending[~is_same], states[~is_same]

    def _look_for_cycle(self, index: int, duration: float) -> None:
        times, states = self.integrator.trace(self._states[index], duration)
        known = self.cycles + self.unstable
        for cycle in cycles_along(self.integrator, times, states, known, self._most_growth):
            if cycle.stability == "unstable":
                self.unstable += [cycle] * (cycle not in self.unstable)
                continue
            is_known = (isinstance(each, Cycle) and each.is_same(cycle) for each in self.reached)
            # A start may pass a cycle on its way elsewhere.
            self._states[index] = states[-1]
            is_on = cycle.contains(self._states[self._pending])
            self._assign(self._pending[is_on], self._index_of(cycle, is_known))

    def _index_of(self, found: Equilibrium | Cycle, is_known: Iterator[bool]) -> int:
        place = next((place for place, known in enumerate(is_known) if known), len(self.reached))
        self.reached[place:] = self.reached[place:] or [found]
        return place


def _estimate_lyapunov(integrator: Integrator, state: FloatArray, block: float, most: int) -> Aperiodic:
    """Estimate the largest Lyapunov exponent by Benettin's method: the mean growth of a perturbation."""
    offset, rates, total = np.random.default_rng(0).normal(size=(1, len(state))), [], 0.0
    # A first stretch aligns the offset with the direction of fastest growth.
    state, offset, _, _ = integrator.advance_with_tangents(state, offset, block / 4, _LYAPUNOV_ERROR)
    while True:
        state, offset, growth, elapsed = integrator.advance_with_tangents(
            state, offset, block, _LYAPUNOV_ERROR
        )
        rates.append(growth / elapsed)
        total += elapsed
        mean, error = float(np.mean(rates)), float(np.std(rates) / math.sqrt(max(1, len(rates) - 1)))
        # On a torus an offset only stretches and shrinks, by a bounded factor.
        kind = "quasiperiodic" if abs(mean) * total < 15 else "chaos" if mean > 3 * error else "unsettled"
        if elapsed < block / 20 and len(rates) > 1:  # The equations are too stiff.
            kind = "unsettled"
            break
        is_precise = kind != "chaos" or (error < _PRECISION * mean and len(rates) > 3 * _MIN_BLOCKS)
        if len(rates) >= (_MIN_BLOCKS if is_precise else most):
            break
    times, states = integrator.trace(state, block, _LYAPUNOV_ERROR)
    return Aperiodic(Orbit(times, states, integrator.equations.outputs(states)), mean, error, kind)


def all_cycles(search: AttractorSearch, points: list[Equilibrium]) -> list[Cycle]:
    """Return the cycles that were reached, and then the unstable ones that can be found.

    Chaos holds unstable cycles without end, so beside it none is listed.
    """
    found = sorted(search.cycles, key=lambda cycle: cycle.period)
    if any(kind_of(each) == "chaos" for each in search.attractors):
        return found
    is_planar = len(search.integrator.equations.biases) == 2
    unstable = _repelling_cycles(search, points) if is_planar else _cycles_between_basins(search)
    for cycle in [*search.unstable, *unstable]:
        if not any(map(cycle.is_same, found)):
            found.append(cycle)
    return found


def _repelling_cycles(search: AttractorSearch, points: list[Equilibrium]) -> list[Cycle]:
    """Find the unstable cycles of two neurons by reversing time, which makes them attract."""
    equations, rng = search.integrator.equations, np.random.default_rng(0)
    centres = [each.state for each in points if each.stable] + [each.states[0] for each in search.cycles]
    beside = np.repeat(np.reshape(centres, (-1, 2)), 6, axis=0)
    starts = np.vstack([beside + rng.normal(0, 0.01, beside.shape), equations.random_states(rng, 16)])
    backward = AttractorSearch(equations._replace(time_constants=-equations.time_constants), starts)
    return [cycle.reversed() for cycle in backward.cycles]


def _cycles_between_basins(search: AttractorSearch) -> Iterator[Cycle]:
    """Bisect to the boundary between two basins. A path from there lingers by any unstable cycle on it."""
    integrator = search.integrator
    duration = 10 * _FIRST_ROUND * integrator.equations.time_constants.max()

    def turns(each: Equilibrium | Cycle) -> bool:
        return isinstance(each, Cycle) or each.kind.endswith("focus")

    ordered = sorted(search.reached, key=lambda each: (not isinstance(each, Cycle), not turns(each)))
    for pair in islice((pair for pair in combinations(ordered, 2) if turns(pair[0])), _MAX_EDGES):
        ends = np.array([each.states[0] if isinstance(each, Cycle) else each.state for each in pair])
        for _ in range(_BISECTIONS):
            middle = ends.mean(0)
            ends[int(_nearest_later(integrator, middle, duration, ordered) is not pair[0])] = middle
        (times, states), (other_times, others) = (integrator.trace(end, duration) for end in ends)
        beside = np.transpose([np.interp(times, other_times, each) for each in others.T])
        apart = np.abs(states - beside).max(1)
        together = np.append(apart < 0.05, False).argmin()
        yield from cycles_along(integrator, times[:together], states[:together], search.cycles)


def _nearest_later(
    integrator: Integrator, state: FloatArray, duration: float, attractors: list[Equilibrium | Cycle]
) -> Equilibrium | Cycle:
    """Return the attractor that a state reaches or, after some time, is nearest to."""
    states = state[None]
    for share in (0.1, 0.15, 0.25, 0.5):
        states = integrator.advance(states, share * duration)
        gaps = np.array([_distances(each, states) for each in attractors])
        if gaps.min() < 1e-2:
            break
    return attractors[gaps.argmin()]


def _distances(attractor: Equilibrium | Cycle, states: FloatArray) -> FloatArray:
    if isinstance(attractor, Cycle):
        return attractor.distances(states)
    return np.linalg.norm(states - attractor.state, axis=1)
