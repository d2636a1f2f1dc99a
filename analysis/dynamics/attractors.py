"""What the continuous equations settle into from many starts, and the unstable cycles in between."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import TypeAlias

import numpy as np

from ...core.arrays import FloatArray, IntArray
from .cycles import Cycle, cycles_along
from .equations import Equations, Equilibrium, classified, solved
from .flow import FAR, Flow
from .orbits import Orbit

# In units of the longest time constant: the first round's time, which each round doubles, and a block of
# those over which a Lyapunov exponent is averaged.
_FIRST_ROUND, _BLOCK = 20, 1000
_ROUNDS, _HASTY_ROUNDS = 7, 4
# Averaging goes on from the least to the most blocks, until chaos has its exponent to this share.
_LEAST_BLOCKS, _MOST_BLOCKS, _PRECISION = 10, 100, 0.02
_MOST_FAILURES, _MOST_EDGES = 4, 12
# At 1e-6 the integrator's own errors can trap a chaotic path in a cycle.
_LYAPUNOV_ERROR = 1e-8


@dataclass(frozen=True, eq=False)
class Irregular:
    """Motion that reached neither rest nor a cycle.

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


Attractor: TypeAlias = Equilibrium | Cycle | Irregular


def kind_of(attractor: Attractor) -> str:
    """Return "equilibrium", "cycle", or the kind of irregular motion."""
    return attractor.kind if isinstance(attractor, Irregular) else type(attractor).__name__.lower()


def lyapunov_of(attractor: Attractor) -> float:
    """Return the largest Lyapunov exponent. At an equilibrium and on a cycle it needs no averaging."""
    if isinstance(attractor, Equilibrium):
        return float(attractor.eigenvalues[0].real)
    return attractor.lyapunov if isinstance(attractor, Irregular) else 0.0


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


class Fates:
    """Follows starts until each is at rest or on a cycle, or has had its time.

    Args:
        is_hasty: Give them less time, and try less often to close a cycle.

    Attributes:
        regular: The equilibria and cycles that were reached.
        unstable: The unstable cycles that were passed on the way.
    """

    def __init__(self, equations: Equations, starts: FloatArray, *, is_hasty: bool = False) -> None:
        self.flow, self._unit = Flow(equations), float(np.abs(equations.time_constants).max())
        self.regular: list[Equilibrium | Cycle] = []
        self.unstable: list[Cycle] = []
        self._states, self._fates = starts.copy(), np.full(len(starts), -1)
        self._pending = np.arange(len(starts))
        self._patience = 1 if is_hasty else _MOST_FAILURES
        for turn in range(_HASTY_ROUNDS if is_hasty else _ROUNDS):
            if not len(pending := self._pending):
                break
            duration = _FIRST_ROUND * 2**turn * self._unit
            self._states[pending] = self.flow.advance(self._states[pending], duration)
            self._settle(duration, turn)
            # So that a round costs no more than the one before.
            self._pending = self._pending[: max(4, 2 * len(starts) >> (turn + 1))]

    @property
    def cycles(self) -> list[Cycle]:
        """The cycles that were reached."""
        return [each for each in self.regular if isinstance(each, Cycle)]

    @property
    def first(self) -> Attractor:
        """What the first start settles into."""
        # Following it for longer may settle it after all.
        irregular = self._irregular if self._fates[0] < 0 else []
        return irregular[0] if self._fates[0] < 0 else self.regular[self._fates[0]]

    @property
    def attractors(self) -> list[Attractor]:
        """All that was reached, with each kind of irregular motion once."""
        by_kind = {each.kind: each for each in reversed(self._irregular)}
        return [*self.regular, *by_kind.values()]

    @cached_property
    def _irregular(self) -> list[Irregular]:
        """Follow the first and the last start that are left for much longer."""
        self._pending, motions = np.unique([*self._pending[:1], *self._pending[-1:]]).astype(int), {}
        for index in self._pending:
            blocks = _LEAST_BLOCKS if index else _MOST_BLOCKS
            motions[index] = _measured(self.flow, self._states[index], _BLOCK * self._unit, blocks)
            self._states[index] = motions[index].orbit.states[-1]
        self._settle(_BLOCK * self._unit, 0, nearness=1e-2)
        return [motions[index] for index in self._pending]

    def _settle(self, duration: float, turn: int, nearness: float = 1e-4) -> None:
        """Take the starts whose fate is now known out of those pending, and look for new cycles."""
        self._pending = self._pending[np.abs(self._states[self._pending]).max(1, initial=0) < FAR]
        self._note_rests(nearness)
        for place, cycle in enumerate(self.regular):
            if isinstance(cycle, Cycle):
                self._note(self._pending[cycle.holds(self._states[self._pending])], place)
        limit = self._patience
        for index in np.roll(self._pending, -turn * limit):
            if limit and self._fates[index] < 0:
                known = len(self.regular)
                self._look_for_cycle(index, duration)
                limit -= len(self.regular) == known

    def _note(self, indices: IntArray, place: int) -> None:
        self._fates[indices] = place
        self._pending = self._pending[self._fates[self._pending] < 0]

    def _note_rests(self, nearness: float) -> None:
        equations, pending = self.flow.equations, self._pending
        states, near = self._states[pending], nearness / max(1, np.abs(equations.gains).max()) ** 0.5
        steps = solved(equations.jacobians(states), equations.slopes(states))
        is_near = np.abs(steps).max(1, initial=0) < near * (1 + np.abs(states).max(1, initial=0))
        pending, states = pending[is_near], (states - steps)[is_near]
        while len(pending):
            state, is_same = states[0], np.abs(states - states[0]).max(1) < 10 * nearness
            for _ in range(3):
                state = state - solved(equations.jacobians(state), equations.slopes(state))
            point = classified(equations, state[None])[0]
            if point.eigenvalues[0].real * self._unit < 1e-9:
                known = (
                    isinstance(each, Equilibrium) and np.abs(each.state - state).max() < 10 * nearness
                    for each in self.regular
                )
                self._note(pending[is_same], self._place(point, known))
            pending, states = pending[~is_same], states[~is_same]

    def _look_for_cycle(self, index: int, duration: float) -> None:
        times, states = self.flow.trace(self._states[index], duration)
        for cycle in cycles_along(self.flow, times, states, self.cycles + self.unstable):
            if cycle.stability == "unstable":
                self.unstable += [cycle] * (cycle not in self.unstable)
                continue
            is_known = (isinstance(each, Cycle) and each.is_same(cycle) for each in self.regular)
            # A start may pass a cycle on its way elsewhere.
            self._states[index] = states[-1]
            is_on = cycle.holds(self._states[self._pending])
            self._note(self._pending[is_on], self._place(cycle, is_known))

    def _place(self, found: Equilibrium | Cycle, is_known: Iterator[bool]) -> int:
        place = next((place for place, known in enumerate(is_known) if known), len(self.regular))
        self.regular[place:] = self.regular[place:] or [found]
        return place


def _measured(flow: Flow, state: FloatArray, block: float, most: int) -> Irregular:
    """Average the growth of a small offset, as Benettin and others do."""
    offset, rates, total = np.random.default_rng(0).normal(size=(1, len(state))), [], 0.0
    state, offset, _, _ = flow.carry(state, offset, block / 4, _LYAPUNOV_ERROR)  # To align the offset.
    while True:
        state, offset, growth, elapsed = flow.carry(state, offset, block, _LYAPUNOV_ERROR)
        rates.append(growth / elapsed)
        total += elapsed
        mean, error = float(np.mean(rates)), float(np.std(rates) / math.sqrt(max(1, len(rates) - 1)))
        # On a torus an offset only stretches and shrinks, by a bounded factor.
        kind = "quasiperiodic" if abs(mean) * total < 15 else "chaos" if mean > 3 * error else "unsettled"
        if elapsed < block / 20 and len(rates) > 1:  # The equations are too stiff.
            kind = "unsettled"
            break
        is_precise = kind != "chaos" or (error < _PRECISION * mean and len(rates) > 3 * _LEAST_BLOCKS)
        if len(rates) >= (_LEAST_BLOCKS if is_precise else most):
            break
    times, states = flow.trace(state, block, _LYAPUNOV_ERROR)
    return Irregular(Orbit(times, states, flow.equations.outputs(states)), mean, error, kind)


def all_cycles(fates: Fates, points: list[Equilibrium]) -> list[Cycle]:
    """Return the cycles that were reached, and then the unstable ones that can be found.

    Chaos holds unstable cycles without end, so beside it none is listed.
    """
    found = sorted(fates.cycles, key=lambda cycle: cycle.period)
    if any(kind_of(each) == "chaos" for each in fates.attractors):
        return found
    is_planar = len(fates.flow.equations.biases) == 2
    for cycle in [*fates.unstable, *(_repelling(fates, points) if is_planar else _on_edges(fates))]:
        if not any(map(cycle.is_same, found)):
            found.append(cycle)
    return found


def _repelling(fates: Fates, points: list[Equilibrium]) -> list[Cycle]:
    """In the plane an unstable cycle attracts when time runs backward, from beside what it encloses."""
    equations, rng = fates.flow.equations, np.random.default_rng(0)
    centres = [each.state for each in points if each.stable] + [each.states[0] for each in fates.cycles]
    beside = np.repeat(np.reshape(centres, (-1, 2)), 6, axis=0)
    starts = np.vstack([beside + rng.normal(0, 0.01, beside.shape), equations.random_states(rng, 16)])
    backward = Fates(equations._replace(time_constants=-equations.time_constants), starts)
    return [cycle.reversed() for cycle in backward.cycles]


def _on_edges(fates: Fates) -> Iterator[Cycle]:
    """Close in on the edge between two attractors' basins. A path from there lingers by what divides them."""
    flow, duration = fates.flow, 10 * _FIRST_ROUND * fates.flow.equations.time_constants.max()

    def turns(each: Equilibrium | Cycle) -> bool:
        return isinstance(each, Cycle) or each.kind.endswith("focus")

    ordered = sorted(fates.regular, key=lambda each: (not isinstance(each, Cycle), not turns(each)))
    for pair in islice((pair for pair in combinations(ordered, 2) if turns(pair[0])), _MOST_EDGES):
        ends = np.array([each.states[0] if isinstance(each, Cycle) else each.state for each in pair])
        for _ in range(14):
            line = np.linspace(ends[0], ends[1], 5)
            later = flow.advance(line[1:-1], duration)
            gaps = np.array([_distances(each, later) for each in [pair[0], *ordered]])
            last = int(np.append(gaps.argmin(0) == 0, False).argmin())
            ends = line[last : last + 2]
        (times, states), (other_times, others) = (flow.trace(end, duration) for end in ends)
        beside = np.transpose([np.interp(times, other_times, each) for each in others.T])
        apart = np.abs(states - beside).max(1)
        together = np.append(apart < 0.05, False).argmin()
        yield from cycles_along(flow, times[:together], states[:together], fates.cycles)


def _distances(attractor: Equilibrium | Cycle, states: FloatArray) -> FloatArray:
    if isinstance(attractor, Cycle):
        return attractor.distances(states)
    return np.linalg.norm(states - attractor.state, axis=1)
