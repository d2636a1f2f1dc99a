"""Finds a circuit's equilibria: all of them with a proof where that is affordable, and else by sampling."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from ...core.arrays import BoolArray, FloatArray, IntArray
from .deadline import check_time
from .equations import Equations, Equilibrium, classify_equilibria, matvec, sigmoid_slope, solve_batch
from .integrator import Integrator
from .interval_newton import certify, enclose, rounding_error

# For an effort of 1: the matrix entries in all the boxes of a proof, and in all the starts of a sample.
_PROOF_ENTRIES, _SAMPLE_ENTRIES = 4e7, 1.5e5
_MAX_ROUNDS, _NEWTON_STEPS = 8, 40
# Where equilibria merge, rounding blurs them. Those that cannot be proved distinct are one within this.
_MERGE_DISTANCE = 1e-3


class Equilibria(list[Equilibrium]):
    """A circuit's equilibria, in the order of their states.

    Attributes:
        is_complete: It is proved that each exists and that there is no other. If not, some may be missing.
    """

    is_complete = False


class Roots(NamedTuple):
    """The equilibria of a batch of equations, as their sigmoids' arguments."""

    systems: IntArray
    x: FloatArray
    is_proved: BoolArray
    is_complete: BoolArray


def find_equilibria(batch: Equations, effort: float = 1.0) -> list[Equilibria]:
    """Return the equilibria of each of a batch of equations. `effort` scales the limit on the work."""
    systems, x, is_proved, is_complete = find_roots(batch, effort)
    states = batch.at(systems).steady_states(expit(x))
    points, found = (
        classify_equilibria(batch.at(systems), states, ~is_proved),
        [Equilibria() for _ in is_complete],
    )
    for index in np.lexsort(states.round(9).T[::-1]):
        found[systems[index]].append(points[index])
    for each, complete in zip(found, is_complete.tolist(), strict=True):
        each.is_complete = complete
    return found


def find_roots(batch: Equations, effort: float, *, tries_proof: bool = True) -> Roots:
    """Solve x = b + A·σ(x) for each system: by interval arithmetic, and by sampling where that gives up."""
    offsets, couplings = batch.fixed_point_form()
    entries = max(offsets.shape[1], 4) ** 2
    most = tries_proof * effort * _PROOF_ENTRIES / entries
    (systems, low, high), is_complete = enclose(offsets, couplings, most)
    x = (low + high) / 2
    radii, is_proved = certify(x, (high - low) / 2, offsets[systems], couplings[systems])
    doubtful = [(system, x[~is_proved & (systems == system)]) for system in np.unique(systems[~is_proved])]
    count = max(20, int(effort * _SAMPLE_ENTRIES / entries))
    loose = [(system, _newton(near, offsets[system], couplings[system])) for system, near in doubtful]
    loose += [(system, _sampled_roots(batch.at(system), count)) for system in np.flatnonzero(~is_complete)]
    parts = [(systems[is_proved], x[is_proved], radii[is_proved], is_proved[is_proved])]
    for system, roots in loose:
        is_complete[system] = False
        parts.append(
            (np.full(len(roots), system), roots, *certify(roots, 0, offsets[system], couplings[system]))
        )
    return Roots(*_distinct(*map(np.concatenate, zip(*parts, strict=True))), is_complete)


def _residuals(x: FloatArray, offsets: FloatArray, couplings: FloatArray) -> FloatArray:
    return x - offsets - matvec(couplings, expit(x))


def _sampled_roots(equations: Equations, count: int) -> FloatArray:
    """Return the solutions that Newton's method reaches from many starts, and then from beside those."""
    rng, (offsets, couplings) = np.random.default_rng(0), equations.fixed_point_form()
    states = equations.random_states(rng, count)
    settled = Integrator(equations).advance(states[: 1 + count // 8], 30 * equations.time_constants.max())
    reachable = equations.gains * (np.vstack([states, settled]) + equations.biases)
    found = _newton(np.vstack([reachable, rng.normal(0, 4, states.shape)]), offsets, couplings)
    for _ in range(_MAX_ROUNDS if len(found) else 0):
        near, known = rng.choice(found, count), len(found)
        near = np.where(rng.random(near.shape) < 2 / len(offsets), rng.normal(0, 3, near.shape), near)
        found = _unique_rows(np.vstack([found, _newton(near, offsets, couplings)]))
        if len(found) == known:
            break
    return found


def _newton(x: FloatArray, offsets: FloatArray, couplings: FloatArray) -> FloatArray:
    found = []
    for _ in range(_NEWTON_STEPS):
        check_time()
        residuals = _residuals(x, offsets, couplings)
        is_done = (np.abs(residuals) <= rounding_error(offsets, couplings)).all(1)
        found.append(x[is_done])
        x, residuals = x[~is_done], residuals[~is_done]
        steps = solve_batch(np.eye(len(offsets)) - couplings * sigmoid_slope(x)[:, None], residuals)
        # Full steps overshoot on a sigmoid. Shortened as a whole, they keep their direction.
        x = x - steps / (np.abs(steps) / (3 + np.abs(x))).max(1, keepdims=True, initial=1)
    return _unique_rows(np.vstack(found))


def _unique_rows(x: FloatArray) -> FloatArray:
    return x[np.unique(x.round(8), axis=0, return_index=True)[1]]


def _distinct(
    systems: IntArray, x: FloatArray, radii: FloatArray, is_proved: BoolArray
) -> tuple[IntArray, FloatArray, BoolArray]:
    """Merge duplicate solutions. A proved one is known to be the only one within its radii."""
    order = np.argsort(~is_proved, kind="stable")
    systems, x, is_proved = systems[order], x[order], is_proved[order]
    radii = np.where(is_proved[:, None], radii[order] / 2, 0.0)
    reach = radii.max(initial=0 if is_proved.all() else _MERGE_DISTANCE)
    # A few random views find the candidates. In the states themselves, ties would slow the tree down.
    views = np.random.default_rng(0).dirichlet(np.ones(x.shape[1]), 3).T
    tree = KDTree(np.column_stack([(1 + 2 * reach) * systems, x @ views]))
    first, second = tree.query_pairs(reach + 1e-12, p=np.inf, output_type="ndarray").T
    allowed = np.where(is_proved[first, None], np.maximum(radii[first], radii[second]), _MERGE_DISTANCE)
    is_same, leaders = (np.abs(x[first] - x[second]) <= allowed).all(1), np.arange(len(x))
    np.minimum.at(leaders, second[is_same], first[is_same])
    kept = np.flatnonzero(leaders == np.arange(len(x)))
    for leader in kept[~is_proved[kept]]:
        x[leader] = x[leaders == leader].mean(0)
    return systems[kept], x[kept], is_proved[kept]
