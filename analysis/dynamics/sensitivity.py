"""How a circuit's score in its body responds to lesions, parameter changes, noise and the step size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from time import monotonic
from typing import NamedTuple

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...envs.embodied import Embodied, Part
from ...envs.network_table import GAINS, TIME_CONSTANTS, WEIGHTS, NetworkTable
from .deadline import check_time

NOISE_SAMPLES = 100
# More connections than this are too many to cut or to sweep one by one.
MAX_CONNECTIONS = 1000
_LEVELS = {
    "genes": np.geomspace(1e-3, 1, 10),
    "neurons": np.geomspace(1e-2, 10, 10),
    "start": np.geomspace(3e-2, 30, 10),
}
# Batches grow to these limits.
_BATCH_FLOATS, _BATCH_SECONDS = 2**22, 0.2


class Lesion(NamedTuple):
    """The score without one part. A neuron goes by its name or, without layers, by its number from 1.

    Attributes:
        source: A neuron, or a sensor's name.
        target: The neuron to which its connection is cut, or `None` if the source is silenced altogether.
    """

    source: int | str
    target: int | str | None
    score: float

    @property
    def name(self) -> str:
        """What is missing, as in "neuron 2", "1 → 3" or "angle sensor"."""
        if self.target:
            return f"{self.source} → {self.target}".replace("_", " ")
        return f"neuron {self.source}" if isinstance(self.source, int) else sensor_name(self.source)


def sensor_name(sensor: str) -> str:
    """Return "angle sensor" or "observation 2"."""
    return sensor.replace("_", " ") if "_" in sensor else f"{sensor} sensor"


class Curve(NamedTuple):
    """Scores against some values. With noise, `scores` has a row of random samples for each value."""

    values: FloatArray
    scores: FloatArray


def is_detailed(network: NetworkTable, is_chosen: BoolArray) -> bool:
    """Return whether the connections to some neurons are few enough to be taken one by one."""
    *_, rows, columns = network.parameters
    return bool(np.count_nonzero((rows >= WEIGHTS) & is_chosen[columns]) <= MAX_CONNECTIONS)


def lesions_of(body: Embodied, is_chosen: BoolArray) -> list[Lesion]:
    """Silence each chosen neuron and each source of theirs in turn, and then cut each connection to them."""
    network = body.network
    names = [int(name) if name.isdigit() else name for name in (*network.names, *network.sensors)]
    *_, rows, columns = network.parameters
    pairs = np.unique(
        np.column_stack([rows - WEIGHTS, columns])[(rows >= WEIGHTS) & is_chosen[columns]], axis=0
    )
    silent = np.flatnonzero(network.levels == 0)
    sources, held = [*np.flatnonzero(is_chosen), *pairs[:, 0]], np.flatnonzero(~np.isnan(network.levels))
    parts: list[Part] = [(row, None) for row in np.setdiff1d(sources, held).tolist()]
    if is_detailed(network, is_chosen):
        living = [(j, i) for j, i in pairs.tolist() if not (network.is_silenced(i) or j in silent)]
        # A weight of 0 may grow.
        parts += [pair for pair in living if network.weights[pair] or body.may_learn]
    scores = _scores(body, map(body.without, parts)).tolist()
    return [
        Lesion(names[source], None if target is None else names[target], score)
        for (source, target), score in zip(parts, scores, strict=True)
    ]


def parameter_range(network: NetworkTable, name: str) -> tuple[float, float]:
    """Return the range that genes give a parameter, widened to hold its value."""
    value, low, high, _, row, _ = (each[network.places[name]] for each in network.parameters)
    if low == high:
        low, high = (value / 4, 2 * value) if value and row in (TIME_CONSTANTS, GAINS) else (-16, 16)
    return float(min(low, high, value)), float(max(low, high, value))


def swept_parameters(network: NetworkTable, is_chosen: BoolArray) -> list[str]:
    """Return a parameter for each gene that bears on the chosen neurons, unless they are held."""
    (*_, genes, rows, columns), first = network.parameters, dict[int, str]()
    is_swept = (genes >= 0) & (is_chosen & np.isnan(network.levels))[columns]
    is_swept &= ~np.isin(rows - WEIGHTS, np.flatnonzero(network.levels == 0))
    is_swept &= (rows < WEIGHTS) | is_detailed(network, is_chosen)
    for name, place in network.places.items():
        if is_swept[place]:
            first.setdefault(genes[place], name)
    return list(first.values())


def sweeps_of(body: Embodied, values: dict[str, FloatArray]) -> dict[str, Curve]:
    """Set each parameter in turn to each of its values."""
    scores = _scores(
        body, (body.network.values_with({name: each}) for name in values for each in values[name])
    )
    parts = np.split(scores, np.cumsum([len(each) for each in values.values()]))
    return dict(zip(values, map(Curve, values.values(), parts), strict=False))


def robustness_of(body: Embodied) -> dict[str, Curve]:
    """Return the scores against noise in the "genes", the "neurons" and the "start", and against "dt"."""
    seeds = np.arange(NOISE_SAMPLES)
    curves = {"genes": _scores(body, _mutants(body.network)).reshape(-1, NOISE_SAMPLES)}
    for cause, field in (("neurons", "noise"), ("start", "spread")):
        if cause in body.disturbances:
            curves[cause] = np.empty((len(_LEVELS[cause]), NOISE_SAMPLES))
            for row, level in enumerate(_LEVELS[cause]):
                check_time()
                curves[cause][row] = body.disturbed(seeds, **{field: level})
    found = {name: Curve(_LEVELS[name], scores) for name, scores in curves.items()}
    if "dt" in body.disturbances:
        found["dt"] = Curve(*np.transpose(list(body.by_dt().items())))
    return found


def _mutants(network: NetworkTable) -> Iterator[FloatArray]:
    """Add normal noise to every gene, and hold it within its range, unless it lay outside."""
    (values, low, high, genes, *_), rng = network.parameters, np.random.default_rng(0)
    for level in _LEVELS["genes"]:
        for _ in range(NOISE_SAMPLES):
            shifted = values + level * (high - low) / 2 * rng.normal(size=genes.max() + 1)[genes]
            yield np.where(genes < 0, values, shifted.clip(np.minimum(low, values), np.maximum(high, values)))


def _scores(body: Embodied, variants: Iterable[FloatArray]) -> FloatArray:
    variants, most = iter(variants), max(8, _BATCH_FLOATS // len(body.network.parameters.values))
    scores, size = [np.empty(0)], 32
    while batch := list(islice(variants, min(size, most))):
        check_time()
        start = monotonic()
        scores.append(body.scores(np.array(batch)))
        size *= 2 if monotonic() - start < _BATCH_SECONDS else 1
    return np.concatenate(scores)
