"""Follows a circuit's equilibria as one parameter varies, and finds where their stability changes.

All equilibria are found at some values of the parameter, the slices. From each, pseudo-arclength
continuation goes both ways until it meets a slice again, and these arcs are joined into branches.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from ...core.arrays import FloatArray, IntArray
from .attractors import AttractorSearch, starts_for
from .cycles import Cycle
from .deadline import check_time
from .equations import Equations, classify_equilibria, matvec, regularized, sigmoid_slope, solve_batch
from .equilibria import find_roots

# The most slices, and about the most equilibria and the most weights on all of them together.
_SLICES, _SEEDS, _WEIGHTS = 40, 2000, 5000
# So many slices are taken where the equilibria are only sampled.
_FEW_SLICES = 8
# Steps are measured against each |x| + 1, and against this share of the parameter's range.
_PARAMETER_SCALE = 0.1
_LONGEST_STEP, _EVENT_STEP, _SHORTEST_STEP, _MAX_STEPS = 0.12, 1e-5, 1e-10, 3000


class Branch(NamedTuple):
    """A curve of equilibria: the parameter's values, the states, and the number of unstable eigenvalues."""

    values: FloatArray
    states: FloatArray
    unstable: IntArray


class Point(NamedTuple):
    """A bifurcation: a "fold", a "Hopf" point, or a "branch" point, where two curves cross."""

    kind: str
    value: float
    state: FloatArray


class ParameterFamily:
    """Equations that depend linearly on a parameter from 0 to 1. A point is x, then that parameter."""

    def __init__(self, first: Equations, last: Equations) -> None:
        self._first, self._last = first, last
        self._offsets, self._couplings = first.fixed_point_form()
        offsets, couplings = last.fixed_point_form()
        self._more_offsets, self._more_couplings = offsets - self._offsets, couplings - self._couplings

    def at(self, shares: FloatArray) -> Equations:
        """Return a batch of its equations."""
        pairs = zip(self._first, self._last, strict=True)
        return Equations(*(first + np.multiply.outer(shares, last - first) for first, last in pairs))

    def linearised(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return x − b − A·σ(x) at each point, and its derivatives."""
        x, shares = points[:, :-1], points[:, -1:]
        couplings, outputs = self._couplings + shares[..., None] * self._more_couplings, expit(x)
        by_x = np.eye(x.shape[1]) - couplings * sigmoid_slope(x)[:, None]
        by_share = -self._more_offsets - outputs @ self._more_couplings.T
        residuals = x - self._offsets - shares * self._more_offsets - matvec(couplings, outputs)
        return residuals, np.concatenate([by_x, by_share[..., None]], axis=2)

    def eigenvalues(self, points: FloatArray) -> Any:
        """Return those of the equilibria at these points."""
        first, last = self._first.time_constants, self._last.time_constants
        time_constants = first + points[:, -1:] * (last - first)
        return np.linalg.eigvals(-self.linearised(points)[1][..., :-1] / time_constants[..., None])

    def states(self, points: FloatArray) -> FloatArray:
        """Return y at these points."""
        return self.at(points[:, -1]).steady_states(expit(points[:, :-1]))


@dataclass(frozen=True, eq=False, repr=False)
class Bifurcation:
    """The equilibria of the continuous equations over a range of one parameter.

    Attributes:
        points: The bifurcations, in the order of their values.
        is_complete: At each slice, the equilibria are proved to be all. A closed curve that lies wholly
            between two slices would still be missed.
    """

    parameter: str
    low: float
    high: float
    branches: list[Branch]
    points: list[Point]
    is_complete: bool
    _family: ParameterFamily
    _shares: FloatArray

    def __repr__(self) -> str:
        points = ", ".join(f"{each.kind} at {each.value:.6g}" for each in self.points) or "no bifurcation"
        return f"<Bifurcation over {self.parameter} from {self.low:g} to {self.high:g}: {points}>"

    @cached_property
    def cycles(self) -> list[tuple[float, Cycle]]:
        """The stable cycles that a few starts reach at the slices and between the points, with each value."""
        marks = (np.array([each.value for each in self.points]) - self.low) / (self.high - self.low)
        between = np.linspace(marks[:-1], marks[1:], 5)[1:-1] if len(marks) <= 8 else marks[:0]
        shares = np.union1d(self._shares, between)
        batch, found = self._family.at(shares), list[tuple[float, Cycle]]()
        for k, value in enumerate(self.low + shares * (self.high - self.low)):
            points = classify_equilibria(equations := batch.at(k), self._states_at(value))
            followed = [cycle.states[0] for at, cycle in found if at == found[-1][0]]
            starts = np.vstack([*followed, starts_for(equations, 0 * equations.biases, points, 4)])
            found += [(value, cycle) for cycle in AttractorSearch(equations, starts, is_quick=True).cycles]
        return found

    def _states_at(self, value: float) -> FloatArray:
        """Return about where the branches meet a value."""
        found = [np.empty((0, len(self._family.at(self._shares[0]).biases)))]
        slack = 1e-9 * (self.high - self.low)
        for values, states, _ in self.branches:
            sides = np.sign(values - value) * (np.abs(values - value) > slack)
            found.append(states[(sides == 0) | np.append(sides[:-1] * sides[1:] < 0, False)])
        return np.vstack(found)


def bifurcation_of(
    family: ParameterFamily, parameter: str, low: float, high: float, effort: float
) -> Bifurcation:
    """Return the diagram of a family whose parameter runs from `low` to `high`."""
    trial = find_roots(family.at(np.array([0.5])), effort := effort / 8)
    is_provable = trial.is_complete[0]
    most = np.clip(is_provable * _WEIGHTS / trial.x.shape[1] ** 2, _FEW_SLICES, _SLICES)
    count = int(np.clip(_SEEDS / max(1, len(trial.x)), 3, most))
    # Off the round values, at which a symmetric circuit may be degenerate.
    shares = np.clip((np.arange(count + 1) - 0.0618) / (count - 0.1618), 0, 1)
    roots = find_roots(family.at(shares), effort, tries_proof=is_provable)
    seeds = np.column_stack([roots.x, shares[roots.systems]])
    arcs, branches, points = _Arcs(family, shares, seeds), [], []
    if not roots.is_complete.all():
        arcs.add_missed_seeds()
    for chain in arcs.chains():
        path = np.vstack([arcs.paths[chain[0]][:1], *(arcs.paths[arc][1:] for arc in chain)])
        values = family.eigenvalues(path)
        branches.append(
            Branch(low + path[:, -1] * (high - low), family.states(path), (values.real > 0).sum(1))
        )
        for kind, point in _stability_changes(path, values):
            points.append(Point(kind, float(low + point[-1] * (high - low)), family.states(point[None])[0]))
    points = sorted(_without_duplicates(points, high - low), key=lambda point: point.value)
    return Bifurcation(parameter, low, high, branches, points, bool(roots.is_complete.all()), family, shares)


def _matching_seeds(points: FloatArray, seeds: FloatArray) -> IntArray:
    """Return the index of the seed that coincides with each point, or -1."""
    gaps, nearest = KDTree(np.arcsinh(seeds)).query(np.arcsinh(points))
    return np.where(gaps < 1e-5, nearest, -1)


def _without_duplicates(points: list[Point], width: float) -> Iterator[Point]:
    """Keep one point at each branch point: every curve through it reports it, and rounding adds folds."""
    crossings: list[Point] = []
    for point in sorted(points, key=lambda point: point.kind != "branch"):
        near = (each for each in crossings if abs(each.value - point.value) < 1e-5 * width)
        if not any(np.abs(each.state - point.state).max() < 1e-2 for each in near):
            crossings += [point] * (point.kind == "branch")
            yield point


def _stability_changes(path: FloatArray, values: Any) -> Iterator[tuple[str, FloatArray]]:
    """Yield the kind and the place of each change of stability. The steps there are tiny."""
    unstable = (values.real > 0).sum(1)
    for k in np.flatnonzero(np.diff(unstable)):
        before, after = (each[np.abs(each.real).argmin()] for each in values[k : k + 2])
        share = abs(before.real) / (abs(before.real) + abs(after.real))
        # Beyond the tiny steps, a fold's two arms lie on one side of it.
        near = np.flatnonzero(np.abs(path - path[k]).max(1) > 100 * _EVENT_STEP * (1 + np.abs(path[k]).max()))
        sides = (
            path[[near[near < k].max(initial=0), near[near > k].min(initial=len(path) - 1)], -1] - path[k, -1]
        )
        kind = "Hopf" if before.imag else "fold" if sides[0] * sides[1] > 0 else "branch"
        yield kind, path[k] + share * (path[k + 1] - path[k])


class _Arcs:
    """Pseudo-arclength continuation from every seed at once. A seed is an equilibrium on a slice.

    Arc 2k leaves seed k towards lower values of the parameter, and arc 2k + 1 towards higher ones.
    """

    def __init__(self, family: ParameterFamily, shares: FloatArray, seeds: FloatArray) -> None:
        self._family, self._shares, self._seeds = family, shares, seeds
        sides, slices = np.tile([0, 1], len(seeds)), np.repeat(np.abs(seeds[:, -1:] - shares).argmin(1), 2)
        live = np.flatnonzero((slices + sides > 0) & (slices + sides < len(shares)))
        bounds = shares[np.clip((slices + sides)[:, None] + [-1, 0], 0, len(shares) - 1)]
        points, lengths = np.repeat(seeds, 2, axis=0), np.full(len(sides), _LONGEST_STEP / 4)
        across = np.zeros_like(points)
        across[:, -1] = 2 * sides - 1
        tangents, marks = self._tangents_and_marks(points, across)
        arcs, path, self._arrivals = [np.arange(len(sides))], [points.copy()], np.full(len(sides), -1)
        for _ in range(_MAX_STEPS):
            if not len(live):
                break
            check_time()
            moved, lands, is_good = self._stepped(points[live], tangents[live], lengths[live], bounds[live])
            turned, new_marks = self._tangents_and_marks(moved, tangents[live])
            scales = _scales(moved)
            is_smooth = (turned * tangents[live] / scales**2).sum(1) > 0.97 * _norms(tangents[live] / scales)
            is_good &= is_smooth & ((new_marks == marks[live]) | (lengths[live] < _EVENT_STEP))
            lengths[live] = np.minimum(lengths[live] * np.where(is_good, 2, 0.25), _LONGEST_STEP)
            good = live[is_good]
            points[good], tangents[good], marks[good] = moved[is_good], turned[is_good], new_marks[is_good]
            arcs.append(good)
            path.append(moved[is_good])
            self._arrivals[live[is_good & lands]] = turned[is_good & lands, -1] < 0
            live = live[~(is_good & lands) & (lengths[live] > _SHORTEST_STEP)]
        order = np.argsort(np.concatenate(arcs), kind="stable")
        self.paths = np.split(np.vstack(path)[order], np.cumsum(np.bincount(np.concatenate(arcs)))[:-1])
        self._ends = points

    def add_missed_seeds(self) -> None:
        """Go on from equilibria that a sample has missed and that arcs lead to, or curves would break off."""
        while 0 < len(self._seeds) < 2 * _SEEDS:
            fresh = self._ends[(self._arrivals >= 0) & (_matching_seeds(self._ends, self._seeds) < 0)]
            if not len(fresh):
                break
            fresh = fresh[np.unique(np.arcsinh(fresh).round(5), axis=0, return_index=True)[1]]
            more = _Arcs(self._family, self._shares, fresh)
            self._seeds, self._ends = np.vstack([self._seeds, fresh]), np.vstack([self._ends, more._ends])
            self.paths, self._arrivals = self.paths + more.paths, np.append(self._arrivals, more._arrivals)

    def chains(self) -> Iterator[list[int]]:
        """Yield the arcs of each branch in order. Each stretch has two arcs, of which one is taken."""
        reached = _matching_seeds(self._ends, self._seeds)
        opposites = np.where((self._arrivals >= 0) & (reached >= 0), 2 * reached + self._arrivals, -1)
        is_used = defaultdict(bool, {arc: len(path) < 2 for arc, path in enumerate(self.paths)})
        # Loose ends come first, so that only a closed curve is begun in its middle.
        for arc in sorted(range(len(opposites)), key=lambda arc: opposites[arc ^ 1] >= 0):
            chain = []
            while arc >= 0 and not is_used[arc]:
                chain.append(arc)
                is_used[arc] = is_used[opposites[arc]] = True
                arc = opposites[arc] ^ 1
            if chain:
                yield chain

    def _bordered(self, points: FloatArray, row: FloatArray) -> tuple[FloatArray, FloatArray]:
        residuals, derivatives = self._family.linearised(points)
        return residuals, np.concatenate([derivatives, row[:, None]], axis=1)

    def _tangents_and_marks(self, points: FloatArray, before: FloatArray) -> tuple[FloatArray, IntArray]:
        """Return the tangents, and a mark that changes with stability and where another curve is crossed."""
        scales = _scales(points)
        systems = regularized(self._bordered(points, before / scales**2)[1])
        tangents = np.linalg.inv(systems)[..., -1]
        unstable = (self._family.eigenvalues(points).real > 0).sum(1)
        return tangents / _norms(tangents / scales)[:, None], 2 * unstable + (
            np.linalg.slogdet(systems)[0] > 0
        )

    def _stepped(
        self, points: FloatArray, tangents: FloatArray, lengths: FloatArray, bounds: FloatArray
    ) -> tuple[FloatArray, Any, Any]:
        """Return the next points, and mark those that are on a slice, and those that can be trusted."""
        scales, walls = _scales(points), np.where(tangents[:, -1] > 0, bounds[:, 1], bounds[:, 0])
        distance = np.abs(walls - points[:, -1]) / np.abs(tangents[:, -1]).clip(1e-300)
        lands, lengths = distance <= 1.2 * lengths, np.where(distance <= 1.2 * lengths, distance, lengths)
        moved = guesses = points + lengths[:, None] * tangents
        rows = np.where(lands[:, None], np.eye(points.shape[1])[-1], tangents / scales**2)
        for _ in range(3):
            residuals, systems = self._bordered(moved, rows)
            steps = solve_batch(systems, np.pad(residuals, ((0, 0), (0, 1))))
            moved = moved - steps
        is_good = (_norms(steps / scales) < 1e-7) & (
            _norms((moved - guesses) / scales) <= 0.2 * lengths + 1e-9
        )
        is_good &= lands | ((bounds[:, 0] < moved[:, -1]) & (moved[:, -1] < bounds[:, 1]))
        return np.where(is_good[:, None], moved, points), lands, is_good


def _scales(points: FloatArray) -> FloatArray:
    return np.column_stack([1 + np.abs(points[:, :-1]), np.full(len(points), _PARAMETER_SCALE)])


def _norms(vectors: FloatArray) -> FloatArray:
    return np.linalg.norm(vectors, axis=1)
