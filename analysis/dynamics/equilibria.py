"""Finds a circuit's equilibria: all of them with a proof where that is affordable, and else by sampling."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit

from ...core.arrays import BoolArray, FloatArray, IntArray
from .boxes import certify, enclose, rounding
from .equations import Equations, Equilibrium, classified, sigmoid_slope, solved, times
from .flow import Flow

# For an effort of 1: the matrix entries in all the boxes of a proof, and in all the starts of a sample.
_PROOF_ENTRIES, _SAMPLE_ENTRIES = 4e7, 5e5
# Where equilibria merge, rounding blurs them. Those that cannot be proved distinct are one within this.
_BLUR = 1e-3


class Equilibria(list[Equilibrium]):
    """A circuit's equilibria, in the order of their states.

    Attributes:
        is_complete: It is proved that each exists and that there is no other. If not, some may be missing.
    """

    is_complete = False


class Roots(NamedTuple):
    """The equilibria of a batch of equations, as their sigmoids' arguments."""

    owners: IntArray
    x: FloatArray
    is_proved: BoolArray
    is_complete: BoolArray


def find_equilibria(batch: Equations, effort: float = 1.0) -> list[Equilibria]:
    """Return the equilibria of each of a batch of equations. `effort` scales the limit on the work."""
    owners, x, is_proved, is_complete = find_roots(batch, effort)
    states = batch.at(owners).steady_states(expit(x))
    points, found = classified(batch.at(owners), states, ~is_proved), [Equilibria() for _ in is_complete]
    for index in np.lexsort(states.round(9).T[::-1]):
        found[owners[index]].append(points[index])
    for each, complete in zip(found, is_complete.tolist(), strict=True):
        each.is_complete = complete
    return found


def find_roots(batch: Equations, effort: float) -> Roots:
    """Do the work of `find_equilibria`."""
    offsets, couplings = batch.fixed_point_form()
    entries = max(offsets.shape[1], 4) ** 2
    (owners, low, high), is_complete = enclose(offsets, couplings, effort * _PROOF_ENTRIES / entries)
    x = (low + high) / 2
    radii, is_proved = certify(x, (high - low) / 2, offsets[owners], couplings[owners])
    doubtful = [(owner, x[~is_proved & (owners == owner)]) for owner in np.unique(owners[~is_proved])]
    count, rng = max(20, int(effort * _SAMPLE_ENTRIES / entries)), np.random.default_rng(0)
    loose = [(owner, _newton(near, offsets[owner], couplings[owner], rng)) for owner, near in doubtful]
    loose += [(owner, _sampled(batch.at(owner), count)) for owner in np.flatnonzero(~is_complete)]
    parts = [(owners[is_proved], x[is_proved], radii[is_proved], is_proved[is_proved])]
    for owner, roots in loose:
        is_complete[owner] = False
        parts.append(
            (np.full(len(roots), owner), roots, *certify(roots, 0, offsets[owner], couplings[owner]))
        )
    return Roots(*_distinct(*map(np.concatenate, zip(*parts, strict=True))), is_complete)


def _residuals(x: FloatArray, offsets: FloatArray, couplings: FloatArray) -> FloatArray:
    return x - offsets - times(couplings, expit(x))


def _sampled(equations: Equations, count: int) -> FloatArray:
    """Return the solutions that Newton's method reaches from many starts, and then from beside those."""
    rng, (offsets, couplings) = np.random.default_rng(0), equations.fixed_point_form()
    states = equations.random_states(rng, count)
    settled = Flow(equations).advance(states[: 1 + count // 8], 30 * equations.time_constants.max())
    reachable = equations.gains * (np.vstack([states, settled]) + equations.biases)
    found = _newton(np.vstack([reachable, rng.normal(0, 4, states.shape)]), offsets, couplings, rng)
    if len(found):
        near = rng.choice(found, count)
        near = np.where(rng.random(near.shape) < 2 / len(offsets), rng.normal(0, 3, near.shape), near)
        found = np.vstack([found, _newton(near, offsets, couplings, rng)])
    return found


def _newton(
    x: FloatArray, offsets: FloatArray, couplings: FloatArray, rng: np.random.Generator
) -> FloatArray:
    found = []
    for _ in range(60):
        residuals = _residuals(x, offsets, couplings)
        is_done = (np.abs(residuals) <= rounding(offsets, couplings)).all(1)
        found.append(x[is_done])
        x, residuals = x[~is_done], residuals[~is_done]
        steps = solved(np.eye(len(offsets)) - couplings * sigmoid_slope(x)[:, None], residuals)
        # Limits that are drawn anew break the loops into which Newton's method falls on a sigmoid.
        limits = (1 + np.abs(x) / 3) * rng.choice([1, 3, np.inf], (len(x), 1))
        x = x - steps.clip(-limits, limits)
    x = np.vstack(found)
    return x[np.unique(x.round(8), axis=0, return_index=True)[1]]


def _distinct(
    owners: IntArray, x: FloatArray, radii: FloatArray, is_proved: BoolArray
) -> tuple[IntArray, FloatArray, BoolArray]:
    """Merge what stands for one solution. A proved one is alone within its radii."""
    order = np.argsort(~is_proved, kind="stable")
    owners, x, is_proved = owners[order], x[order], is_proved[order]
    radii = np.where(is_proved[:, None], radii[order] / 2, 0.0)
    reach = radii.max(initial=0 if is_proved.all() else _BLUR)
    # A few random views find the candidates. In the states themselves, ties would slow the tree down.
    views = np.random.default_rng(0).dirichlet(np.ones(x.shape[1]), 3).T
    tree = KDTree(np.column_stack([(1 + 2 * reach) * owners, x @ views]))
    first, second = tree.query_pairs(reach + 1e-12, p=np.inf, output_type="ndarray").T
    allowed = np.where(is_proved[first, None], np.maximum(radii[first], radii[second]), _BLUR)
    is_same, leaders = (np.abs(x[first] - x[second]) <= allowed).all(1), np.arange(len(x))
    np.minimum.at(leaders, second[is_same], first[is_same])
    kept = np.flatnonzero(leaders == np.arange(len(x)))
    for leader in kept[~is_proved[kept]]:
        x[leader] = x[leaders == leader].mean(0)
    return owners[kept], x[kept], is_proved[kept]
