"""Proves that a list of equilibria is complete: encloses every solution of x = b + A·σ(x) in a box.

Over a box, each sigmoid lies within a band about a straight line. The solutions of that linear system hold
the true ones, and the bands narrow with the square of the box (Kolev's form of the interval Newton method).
Every bound is widened by more than rounding can move it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ...core.arrays import BoolArray, FloatArray, IntArray
from .deadline import check_time
from .equations import inverse_sigmoid_slope, invert_batch, matvec, sigmoid_slope

# Boxes are worked on this many matrix entries at a time, the newest first, so that few are ever held.
_BATCH_ENTRIES = 150_000


class Boxes(NamedTuple):
    """Boxes, each with the index of the system that it belongs to."""

    systems: IntArray
    low: FloatArray
    high: FloatArray

    def at(self, index: BoolArray | slice) -> "Boxes":
        """Return some of them."""
        return Boxes(self.systems[index], self.low[index], self.high[index])


def joined(*parts: Boxes) -> Boxes:
    """Return all these boxes together."""
    return Boxes(*map(np.concatenate, zip(*parts, strict=True)))


def rounding_error(offsets: FloatArray, couplings: FloatArray) -> FloatArray:
    """Return a bound on the rounding error of each equation."""
    size = 1 + np.abs(offsets) + np.abs(couplings).sum(-1)
    return (offsets.shape[-1] + 8) * np.finfo(np.float64).eps * size


def enclose(offsets: FloatArray, couplings: FloatArray, most: float) -> tuple[Boxes, BoolArray]:
    """Return boxes in which the systems are linear to within rounding, and mark those with no other solution.

    Args:
        offsets: b, for each system.
        couplings: A, likewise.
        most: A system is given up after this many boxes, or thrice as many if they yield solutions. It
            is given up sooner if it clears its volume far too slowly to end by then.
    """
    (count, n), slack = offsets.shape, rounding_error(offsets, couplings)
    low, high = (
        offsets + couplings.clip(max=0).sum(-1) - slack,
        offsets + couplings.clip(min=0).sum(-1) + slack,
    )
    waiting = Boxes(np.arange(count), low, high)
    whole = _log_volumes(waiting)
    finished, spent, size = [waiting.at(slice(0))], np.zeros(count), max(16, _BATCH_ENTRIES // n**2)
    is_whole, limits = np.ones(count, bool), np.full(count, most)
    while len(waiting.systems):
        check_time()
        boxes, waiting = waiting.at(slice(-size, None)), waiting.at(slice(-size))
        spent += np.bincount(boxes.systems, minlength=count)
        boxes = _narrowed_by_neuron(boxes, offsets, couplings, slack)
        done, going = _narrowed_together(boxes, offsets, couplings, slack)
        finished.append(done)
        waiting = joined(waiting, going)
        limits = np.minimum(limits + 20 * np.bincount(done.systems, minlength=count), 3 * most)
        is_slow = spent > limits / 20
        if is_slow[waiting.systems].any():
            left = np.bincount(waiting.systems, np.exp(_log_volumes(waiting) - whole[waiting.systems]), count)
            is_slow &= spent > limits * np.minimum(1, 3 * (1 - left))
        if (is_over := is_slow[waiting.systems]).any():
            is_whole[waiting.systems[is_over]] = False
            waiting = waiting.at(~is_over)
    return joined(*finished), is_whole


def _log_volumes(boxes: Boxes) -> FloatArray:
    """Measure boxes by their outputs, of which a held neuron has no range."""
    return np.log(expit(boxes.high) - expit(boxes.low) + 1e-9).sum(1)


def certify(
    x: FloatArray, reach: FloatArray | float, offsets: FloatArray, couplings: FloatArray
) -> tuple[FloatArray, BoolArray]:
    """Return radii of at least `reach`, and mark each x within whose radii there is exactly one solution.

    That is Krawczyk's test. A marked x lies within a sixth of its radii of that solution.
    """
    identity, slopes = np.eye(x.shape[1]), sigmoid_slope(x)
    jacobians = identity - couplings * slopes[:, None]
    inverses = invert_batch(jacobians)
    errors = np.abs(x - offsets - matvec(couplings, expit(x))) + rounding_error(offsets, couplings)
    radii = 8 * (matvec(np.abs(inverses), errors) + reach)
    # As |σ″| ≤ σ′, this bounds how far σ′ can change.
    changes = np.where(radii < 1, slopes * np.expm1(radii.clip(max=1)), 0.25)
    spread = np.abs(inverses @ couplings) * changes[:, None] + np.abs(identity - inverses @ jacobians)
    return radii, np.asarray((matvec(spread, radii) <= radii / 4).all(1))


def _extremes(slopes: FloatArray, low: FloatArray, high: FloatArray) -> FloatArray:
    """Return four points of each interval, among which σ(x) − slope·x is least and greatest."""
    knee = inverse_sigmoid_slope(slopes)
    return np.stack([low, high, np.clip(-knee, low, high), np.clip(knee, low, high)])


def _narrowed_by_neuron(boxes: Boxes, offsets: FloatArray, couplings: FloatArray, slack: FloatArray) -> Boxes:
    """Drop each box in which a neuron cannot balance what the others give it, and narrow the rest."""
    systems, low, high = boxes
    matrices, least, most = couplings[systems], expit(low), expit(high)
    own, middle, half = np.diagonal(matrices, axis1=1, axis2=2), (most + least) / 2, (most - least) / 2
    centre = offsets[systems] + matvec(matrices, middle)
    radius = matvec(np.abs(matrices), half) + slack[systems]
    points = _extremes(1 / np.maximum(own, 4), low, high)
    excess, allowed = points - own * (expit(points) - middle) - centre, radius - np.abs(own) * half
    low, high = np.maximum(low, centre - radius), np.minimum(high, centre + radius)
    is_possible = (excess.min(0) <= allowed) & (excess.max(0) >= -allowed) & (low <= high)
    return Boxes(systems, low, high).at(is_possible.all(1))


def _narrowed_together(
    boxes: Boxes, offsets: FloatArray, couplings: FloatArray, slack: FloatArray
) -> tuple[Boxes, Boxes]:
    """Narrow boxes to the linear system's solutions. Return those that are finished, and what is left."""
    systems, low, high = boxes
    matrices, slack, identity = couplings[systems], slack[systems], np.eye(low.shape[1])
    centre, widths = (low + high) / 2, high - low
    slopes = np.where(widths > 1e-4, (expit(high) - expit(low)) / widths.clip(1e-4), sigmoid_slope(centre))
    points = _extremes(slopes, low, high)
    gaps = expit(points) - slopes * (points - centre)
    gap, band = (gaps.max(0) + gaps.min(0)) / 2, (gaps.max(0) - gaps.min(0)) / 2
    jacobians = identity - matrices * slopes[:, None]
    inverses = invert_batch(jacobians)
    centre = centre + matvec(inverses, offsets[systems] + matvec(matrices, gap) - centre)
    radius = matvec(np.abs(inverses @ matrices), band) + matvec(np.abs(inverses), slack)
    radius += matvec(np.abs(identity - inverses @ jacobians), widths / 2)
    boxes = Boxes(systems, low := np.fmax(low, centre - radius), high := np.fmin(high, centre + radius))

    doubts = np.abs(matrices) * band[:, None] / slack[..., None]
    is_left, is_linear = (low <= high).all(1), (doubts.sum(2) <= 1).all(1)
    worst = np.arange(low.shape[1]) == doubts.sum(1).argmax(1)[:, None]
    is_stuck = (high - low)[worst] > 0.5 * widths[worst]
    # On a scale that is fine where the sigmoid bends, and off the middle, where symmetry puts solutions.
    cuts = np.clip(np.sinh(0.53 * np.arcsinh(low) + 0.47 * np.arcsinh(high)), low, high)
    going, is_cut = is_left & ~is_linear, worst & is_stuck[:, None]
    lower, upper = (
        Boxes(systems, low, np.where(is_cut, cuts, high)),
        Boxes(systems, np.where(is_cut, cuts, low), high),
    )
    return boxes.at(is_left & is_linear), joined(lower.at(going), upper.at(going & is_stuck))
