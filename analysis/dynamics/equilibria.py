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
    x, reach = (low + high) / 2, (high - low) / 2
    for owner in np.flatnonzero(~is_complete):
        sampled = _sampled(batch.at(owner), max(20, int(effort * _SAMPLE_ENTRIES / entries)))
        owners = np.append(owners, np.full(len(sampled), owner))
        x, reach = np.vstack([x, sampled]), np.vstack([reach, 0 * sampled])
    offsets, couplings = offsets[owners], couplings[owners]
    radii, is_proved = certify(x, reach, offsets, couplings)
    is_complete[owners[~is_proved]] = False
    is_root = is_proved | (np.abs(_residuals(x, offsets, couplings)) <= 4 * rounding(offsets, couplings)).all(
        1
    )
    return Roots(*_distinct(owners[is_root], x[is_root], radii[is_root], is_proved[is_root]), is_complete)


def _residuals(x: FloatArray, offsets: FloatArray, couplings: FloatArray) -> FloatArray:
    return x - offsets - times(couplings, expit(x))


def _sampled(equations: Equations, count: int) -> FloatArray:
    """Return the solutions that Newton's method reaches from random states, and from where they flow to."""
    offsets, couplings = equations.fixed_point_form()
    states = equations.random_states(np.random.default_rng(0), count)
    settled = Flow(equations).advance(states[: 1 + count // 8], 30 * equations.time_constants.max())
    x, found = equations.gains * (np.vstack([states, settled]) + equations.biases), []
    for _ in range(100):
        residuals = _residuals(x, offsets, couplings)
        is_done = (np.abs(residuals) <= rounding(offsets, couplings)).all(1)
        found.append(x[is_done])
        x, residuals = x[~is_done], residuals[~is_done]
        steps = solved(np.eye(len(offsets)) - couplings * sigmoid_slope(x)[:, None], residuals)
        # A long step may reach a sigmoid's bend, but not leap over it.
        x = np.clip(x - steps, np.minimum(x - 2, 1), np.maximum(x + 2, -1))
    x = np.vstack(found)
    return x[np.unique(x.round(8), axis=0, return_index=True)[1]]


def _distinct(
    owners: IntArray, x: FloatArray, radii: FloatArray, is_proved: BoolArray
) -> tuple[IntArray, FloatArray, BoolArray]:
    """Merge what stands for one solution. A proved one is alone within its radii."""
    order = np.argsort(~is_proved, kind="stable")
    owners, x, is_proved = owners[order], x[order], is_proved[order]
    radii = np.where(is_proved[:, None], radii[order] / 2, 0.0)
    reach = max(_BLUR, radii.max(initial=0))
    tree = KDTree(np.column_stack([2 * reach * owners, x]))
    first, second = tree.query_pairs(reach, p=np.inf, output_type="ndarray").T
    allowed = np.where(is_proved[first, None], np.maximum(radii[first], radii[second]), _BLUR)
    is_same, leaders = (np.abs(x[first] - x[second]) <= allowed).all(1), np.arange(len(x))
    np.minimum.at(leaders, second[is_same], first[is_same])
    kept = np.flatnonzero(leaders == np.arange(len(x)))
    for leader in kept[~is_proved[kept]]:
        x[leader] = x[leaders == leader].mean(0)
    return owners[kept], x[kept], is_proved[kept]
