"""How observations become a network's inputs, and how its outputs become actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from ...core.arrays import FloatArray

# Many environments write "unbounded" as the greatest float.
UNBOUNDED = 1e6
# Wide bounds tend to be loose: squeezed into ±1, the values actually met (Acrobot's speeds) would vanish.
MAX_INPUT = 10.0
# An action whose bounds lie further than this from their middle gets a gene for its scale.
MAX_UNSCALED_RADIUS = 10.0
# A variance below this share of the mean square is rounding error.
_MIN_RELATIVE_VARIANCE = 1e-13
_MAX_EXPONENT = 200.0


class ObservationScaler:
    """Centres and scales observations: first by their bounds, then by the statistics in a genome.

    Those genes hold a shift for each input, then a scale factor for each. Zeros change nothing.

    Attributes:
        size: The length of a flattened observation.
        genes: How many genes hold statistics.
    """

    def __init__(self, space: spaces.Space[Any], normalize: bool) -> None:
        box = spaces.flatten_space(space)
        self._centre, self._radius = _centre_and_radius(box)
        has_floats = np.dtype(box.dtype).kind == "f"
        if isinstance(space, spaces.Discrete):
            # Left as 0 and 1, each state has weights of its own.
            self._centre[:], self._radius[:] = 0, 1
        elif has_floats:
            self._radius = np.maximum(np.minimum(self._radius, 1), self._radius / MAX_INPUT)
        self.size = len(self._centre)
        self.genes = 2 * self.size if normalize and _has_box(space) else 0

    def centres_and_scales(self, genes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return two `(len(genes), size)` arrays. An input is (observation − centre) / scale."""
        if not self.genes:
            genes = np.zeros((len(genes), 2 * self.size))
        exponents = genes / np.maximum(1 - np.abs(genes), 1 / _MAX_EXPONENT)
        shift, factor = np.sinh(exponents[:, : self.size]), np.exp(exponents[:, self.size :])
        return self._centre + shift * self._radius, factor * self._radius

    def statistics(self, sums: FloatArray) -> FloatArray:
        """Return the genes that standardise observations, given their count, sums and sums of squares."""
        mean, square = (sums[1:] / sums[0]).reshape(2, -1)
        variance = square - mean * mean
        variance = np.where(variance > _MIN_RELATIVE_VARIANCE * square, variance, 0)
        deviation = np.where(variance > 0, np.sqrt(variance), self._radius)
        shift = (mean - self._centre) / self._radius
        exponents = np.append(np.arcsinh(shift), np.log(deviation / self._radius))
        return exponents / (1 + np.abs(exponents))


class ActionScaler:
    """Turns a network's outputs into actions. Outputs from −1 to 1 span the bounds of a box.

    Very wide bounds say little of the useful actions, so such an action has a gene for its scale. The scale
    is 1 when the gene is 0, and half the range when it is 1.

    Attributes:
        size: The number of outputs.
        genes: How many genes hold scales.
    """

    def __init__(self, space: spaces.Box | spaces.Discrete, normalize: bool) -> None:
        self._space = space
        box: Any = spaces.flatten_space(space)
        self._centre, self._radius = _centre_and_radius(box)
        if isinstance(space, spaces.Box):
            self._low, self._high = np.nan_to_num(space.low), np.nan_to_num(space.high)
        low, high = box.low.astype(np.float64), box.high.astype(np.float64)
        radius = np.minimum(high / 2 - low / 2, UNBOUNDED)
        self._wide = np.flatnonzero(normalize & (radius > MAX_UNSCALED_RADIUS))
        self._wide_range = low[self._wide], high[self._wide], radius[self._wide]
        self.size, self.genes = len(low), len(self._wide)

    def centres_and_radii(self, genes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return two `(len(genes), size)` arrays. An action is output · radius + centre."""
        centres, radii = (np.tile(each, (len(genes), 1)) for each in (self._centre, self._radius))
        low, high, widest = self._wide_range
        radii[:, self._wide] = scale = widest ** (genes * np.abs(genes))
        centres[:, self._wide] = np.clip(0, low + scale, high - scale)
        return centres, radii

    def actions(self, outputs: FloatArray, centres: FloatArray, radii: FloatArray) -> Any:
        """Return an action for each row: the one with the greatest output, or the outputs fitted to a box."""
        space = self._space
        if isinstance(space, spaces.Discrete):
            return outputs.argmax(axis=1) + space.start if space.start else outputs.argmax(axis=1)
        values = (outputs * radii + centres).reshape(-1, *space.shape)
        if space.dtype.kind != "f":
            values = values.round()
        return np.minimum(np.maximum(values, self._low), self._high).astype(space.dtype)


def subspaces(space: spaces.Space[Any]) -> dict[Any, spaces.Space[Any]]:
    """Return the spaces within a `Dict` or a `Tuple`, by key or index."""
    if isinstance(space, spaces.Tuple):
        return dict(enumerate(space.spaces))
    return dict(space.spaces) if isinstance(space, spaces.Dict) else {}


def _has_box(space: spaces.Space[Any]) -> bool:
    return isinstance(space, spaces.Box) or any(map(_has_box, subspaces(space).values()))


def _centre_and_radius(box: Any) -> tuple[FloatArray, FloatArray]:
    """Return the middle and half-width of each entry's range, or 0 and 1 where it has none."""
    low, high = box.low.astype(np.float64), box.high.astype(np.float64)
    bounded = (low > -UNBOUNDED) & (high < UNBOUNDED) & (low < high)
    low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
    return (high + low) / 2, (high - low) / 2
