"""How a circuit's score in its body responds to lesions, parameter changes, noise and the step size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...core.arrays import FloatArray
from ...envs.embodied import GAINS, TIME_CONSTANTS, WEIGHTS, Embodied

NOISE_SAMPLES = 100
# Beyond this many neurons, connections are too many to cut or to sweep one by one.
MAX_DETAILED_NEURONS = 30
_LEVELS = {
    "genes": np.geomspace(1e-3, 1, 10),
    "neurons": np.geomspace(1e-2, 10, 10),
    "start": np.geomspace(3e-2, 30, 10),
}
_BATCH_FLOATS = 2**22


class Lesion(NamedTuple):
    """The score without one part. Neurons are numbered from 1.

    Attributes:
        source: A neuron, or a sensor's name.
        target: The neuron to which its connection is cut, or `None` if the source is silenced altogether.
    """

    source: int | str
    target: int | None
    score: float

    @property
    def name(self) -> str:
        """What is missing, as in "neuron 2", "1 → 3" or "angle sensor"."""
        if self.target:
            return f"{self.source} → {self.target}"
        return f"neuron {self.source}" if isinstance(self.source, int) else sensor_name(self.source)


def sensor_name(sensor: str) -> str:
    """Return "angle sensor" or "observation 2"."""
    return sensor.replace("_", " ") if "_" in sensor else f"{sensor} sensor"


class Curve(NamedTuple):
    """Scores against some values. With noise, `scores` has a row of random samples for each value."""

    values: FloatArray
    scores: FloatArray


def lesions_of(body: Embodied) -> list[Lesion]:
    """Silence each neuron and each sensor in turn, and then cut each connection."""
    network, n = body.network, body.network.neurons
    sources: list[int | str] = [*range(1, n + 1), *network.sensors]
    parts = [(row, None) for row in range(len(sources)) if row >= n or not network.is_silenced(row)]
    cuts = np.argwhere(network.weights).tolist() if n <= MAX_DETAILED_NEURONS else []

    def without(row: int, column: int | None) -> FloatArray:
        if column is None and row < n:
            return network.without(row).table
        return _changed(network.table, (WEIGHTS + row, slice(None) if column is None else column), 0.0)

    scores = _scores(body, (without(*part) for part in parts + cuts)).tolist()
    return [
        Lesion(sources[row], None if column is None else column + 1, score)
        for (row, column), score in zip(parts + cuts, scores, strict=True)
    ]


def parameter_range(body: Embodied, place: tuple[int, int]) -> tuple[float, float]:
    """Return the range that genes give a parameter, widened to hold its value."""
    value, (low, high) = body.network.table[place], body.ranges[:, *place]
    if low == high:
        low, high = (value / 4, 2 * value) if value and place[0] in (TIME_CONSTANTS, GAINS) else (-16, 16)
    return float(min(low, high, value)), float(max(low, high, value))


def swept_parameters(body: Embodied) -> list[str]:
    """Return the parameters that genes set, except those of a silenced neuron."""
    network, n = body.network, body.network.neurons
    silenced = [i for i in range(n) if network.is_silenced(i)]
    return [
        name
        for name, (row, column) in network.places.items()
        if row != GAINS and column not in silenced and row - WEIGHTS not in silenced
        if row < WEIGHTS or n <= MAX_DETAILED_NEURONS
    ]


def sweeps_of(body: Embodied, values: dict[str, FloatArray]) -> dict[str, Curve]:
    """Set each parameter in turn to each of its values."""
    table, places = body.network.table, body.network.places
    scores = _scores(body, (_changed(table, places[name], each) for name in values for each in values[name]))
    parts = np.split(scores, np.cumsum([len(each) for each in values.values()]))
    return dict(zip(values, map(Curve, values.values(), parts), strict=False))


def robustness_of(body: Embodied) -> dict[str, Curve]:
    """Return the scores against noise in the "genes", the "neurons" and the "start", and against "dt"."""
    seeds = np.arange(NOISE_SAMPLES)
    curves = {"genes": _scores(body, _mutants(body)).reshape(-1, NOISE_SAMPLES)}
    if body.is_open:
        curves["neurons"] = np.array([body.disturbed(seeds, noise=level) for level in _LEVELS["neurons"]])
        curves["start"] = np.array([body.disturbed(seeds, spread=level) for level in _LEVELS["start"]])
    found = {name: Curve(_LEVELS[name], scores) for name, scores in curves.items()}
    return found | {"dt": Curve(*np.transpose(list(body.by_dt().items())))} if body.is_open else found


def _mutants(body: Embodied) -> Iterator[FloatArray]:
    """Add normal noise to every gene, and hold it within its range, unless it lay outside."""
    table, (low, high), rng = body.network.table, body.ranges, np.random.default_rng(0)
    is_free = np.zeros(table.shape, bool)
    is_free[:] = [not body.network.is_silenced(i) for i in range(body.network.neurons)]
    for level in _LEVELS["genes"]:
        for _ in range(NOISE_SAMPLES):
            shifts = level * (high - low) / 2 * is_free * rng.normal(size=table.shape)
            yield np.clip(table + shifts, np.minimum(low, table), np.maximum(high, table))


def _changed(table: FloatArray, place: tuple[int, int | slice], value: float) -> FloatArray:
    table = table.copy()
    table[place] = value
    return table


def _scores(body: Embodied, tables: Iterable[FloatArray]) -> FloatArray:
    tables, size, scores = iter(tables), max(8, _BATCH_FLOATS // body.network.table.size), [np.empty(0)]
    while batch := list(islice(tables, size)):
        scores.append(body.scores(np.array(batch)))
    return np.concatenate(scores)
