"""Mutual information and transfer entropy in bits, by the nearest-neighbour estimators of `ennemi`.

Those are Kraskov, Stögbauer and Grassberger's (2004), Ross's (2014) for categories, and Frenzel and
Pompe's (2007) for the conditional information that transfer entropy is.
"""

import json
import math
from functools import partial
from itertools import permutations
from numbers import Integral
from typing import Any

import numpy as np
from ennemi import estimate_mi
from numpy.typing import NDArray
from xarray import Dataset

from ..core.arrays import FloatArray
from ..core.errors import InputError
from .traces import Variable, by_episode, find, is_number, signals

NEIGHBORS = 3
MIN_EPISODES, MIN_SAMPLES = 8, 50
_ROUNDING, _JITTER = 1e-12, 1e-3


def mutual_information(
    data: Dataset,
    about: Variable,
    variable: Variable = "neuron_output",
    *,
    times: int = 40,
    shuffles: int = 20,
    neighbors: int = NEIGHBORS,
    resolution: float = 0.01,
    seed: int = 0,
) -> Dataset:
    """Return what each neuron tells of a condition, at each time. Every episode is one sample.

    Args:
        data: What `evowalk.record` returned. Choose neurons or times with its `sel`.
        about: A condition, or anything else that has one value for each episode.
        variable: The trace to read, if not the neurons' outputs.
        times: How many evenly spaced times to look at, at most.
        shuffles: How often to deal the condition's values out to the episodes at random.
        neighbors: How many the estimator looks at. More give less scatter, and miss fine structure.
        resolution: The deviation of the noise that is added to the trace, as a share of its whole range.
            Without noise, a difference far too small to act on anything would count in full.
        seed: Of the noise and the shuffles.

    Returns:
        `information` by signal and time, and `shuffled` by shuffle too. A time uses the episodes that
        still run, and is NaN if they are too few.
    """
    _check_counts(times=times, shuffles=shuffles, neighbors=neighbors)
    if not 0 <= resolution < 1:
        raise InputError("resolution", f"give a share from 0 to below 1, not {resolution}")
    trace, condition = _one_network(data, variable), find(data, about, "about", trace=False)
    labels = by_episode(condition, trace, "about")
    if not _are_enough(labels, neighbors):
        raise InputError(
            "about",
            f"record {max(MIN_EPISODES, neighbors + 1)} or more episodes in which {condition.name} differs "
            f"and is finite, with at least {neighbors + 1} of each kind if it is no number",
        )
    names, values = signals(trace)
    deviation = resolution * np.ptp(values[np.isfinite(values)]) if np.isfinite(values).any() else 0
    rows = np.unique(np.linspace(0, values.shape[1] - 1, times).round().astype(int))
    rng = np.random.default_rng(seed)
    estimate = partial(_information, labels, deviation, int(neighbors), shuffles, rng)
    bits = np.array([[estimate(values[:, row, signal]) for row in rows] for signal in range(len(names))])
    dim = "neuron" if "neuron" in trace.dims else "signal"
    estimator = "Kraskov, Stögbauer and Grassberger" if is_number(labels) else "Ross"
    coords = {dim: names, "time": trace["time"].values[rows]}
    attrs = {"variable": trace.name, "about": condition.name, "episodes": len(labels)}
    attrs |= {"estimator": estimator, "neighbors": neighbors, "resolution": resolution}
    return _beside_shuffles("information", bits, coords, attrs)


def transfer_entropy(
    data: Dataset,
    variable: Variable = "neuron_output",
    *,
    lag: int = 1,
    history: int = 1,
    samples: int = 1000,
    shuffles: int = 20,
    seed: int = 0,
) -> Dataset:
    """Return what each neuron tells of another's next value, beyond what that one's own past does.

    Args:
        data: What `evowalk.record` returned. Choose neurons or times with its `sel`.
        variable: The trace to read, if not the neurons' outputs.
        lag: How many recorded rows ahead the next value is. The past values are as far apart.
        history: How many values of the target count as its past. The source gives one.
        samples: How many moments to draw from all episodes and times, at most.
        shuffles: How often to take the source from another episode, at the same time. With fewer than
            8 episodes it is shifted in time instead, and the attribute `shuffle` says which.
        seed: Of the draws and the shuffles.

    Returns:
        `transfer_entropy` by source and target, and `shuffled` by shuffle too. Both have had the mean of the
        shuffles taken off, which is `bias`.
    """
    _check_counts(lag=lag, history=history, samples=samples, shuffles=shuffles)
    if samples < MIN_SAMPLES:
        raise InputError("samples", f"give {MIN_SAMPLES} or more")
    trace = _one_network(data, variable)
    names, values = signals(trace)
    if len(names) < 2:
        raise InputError("variable", f"give a trace of two or more signals; {trace.name} has {len(names)}")
    rng = np.random.default_rng(seed)
    offsets = lag * np.arange(-history + 1, 2)  # From the present: the target's past, then its next value.
    usable = _usable_moments(values, offsets)
    moments = np.flatnonzero(usable)
    drawn = rng.choice(len(moments), min(samples, len(moments)), replace=False)
    episodes, rows = np.unravel_index(moments[drawn], usable.shape)
    if swaps := len(values) >= MIN_EPISODES:
        others = [(_other_episodes(episodes, rows, usable, rng), rows) for _ in range(shuffles)]
    else:
        shifts = rng.integers(len(moments) // 10, len(moments) * 9 // 10, shuffles)
        others = [np.unravel_index(moments[drawn - shift], usable.shape) for shift in shifts]
    sources = np.stack([values[episodes, rows], *(values[each] for each in others)], axis=-1)
    targets = values[episodes[:, None], rows[:, None] + offsets]
    bits = np.full((len(names), len(names), 1 + shuffles), np.nan)
    for source, target in permutations(range(len(names)), 2):
        bits[source, target] = _transfer(sources[:, source], targets[..., target], rng)
    attrs = {"variable": trace.name, "samples": len(drawn), "lag": lag, "history": history}
    attrs["shuffle"] = "from another episode" if swaps else "shifted in time"
    attrs |= {"estimator": "Frenzel and Pompe", "neighbors": NEIGHBORS}
    coords = {"source": names, "target": names}
    # Moments of one smooth path are each other's neighbours, which gives unrelated signals a bit or more.
    bias = bits[..., 1:].mean(axis=-1)
    found = _beside_shuffles("transfer_entropy", bits - bias[..., None], coords, attrs)
    return found.assign(bias=([*coords], bias, {"units": "bits"}))


def _information(
    labels: NDArray[Any],
    deviation: float,
    neighbors: int,
    shuffles: int,
    rng: np.random.Generator,
    signal: FloatArray,
) -> FloatArray:
    """Return the estimate for the labels as they are, and then for each shuffle of them."""
    running = np.isfinite(signal)
    signal, labels = signal[running], labels[running]
    if not _are_enough(labels, neighbors):
        return np.full(1 + shuffles, np.nan)
    if not _varies(signal):
        return np.zeros(1 + shuffles)
    signal = signal + rng.normal(0, deviation, len(signal))
    categories = not is_number(labels)
    labels = np.unique(labels, return_inverse=True)[1] if categories else _standardised(labels, rng)
    columns = np.column_stack([labels, *(rng.permutation(labels) for _ in range(shuffles))])
    return _bits(_standardised(signal, rng), columns, k=neighbors, discrete_x=categories)


def _usable_moments(values: FloatArray, offsets: NDArray[Any]) -> NDArray[np.bool_]:
    """Return, by episode and row, whether the rows at these offsets all lie within the episode."""
    finite = np.asarray(np.isfinite(values).all(axis=2))
    rows = np.arange(-offsets[0], finite.shape[1] - offsets[-1])
    usable = np.zeros_like(finite)
    usable[:, rows] = finite[:, rows[:, None] + offsets].all(axis=2)
    if usable.sum() < MIN_SAMPLES:
        remedy = "record more, or lower lag or history"
        raise InputError("data", f"this has {usable.sum()} moments, and {MIN_SAMPLES} are needed; {remedy}")
    return usable


def _other_episodes(
    episodes: NDArray[Any], rows: NDArray[Any], usable: NDArray[np.bool_], rng: np.random.Generator
) -> NDArray[Any]:
    """Put the episodes in a random ring. For each moment, return the next episode that still runs then."""
    ring = rng.permutation(len(usable))
    following = np.roll(ring, -1)[np.argsort(ring)]
    others = following[episodes]
    while (ended := ~usable[others, rows]).any():
        others[ended] = following[others[ended]]
    return others


def _transfer(sources: FloatArray, target: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return an estimate for each column of `sources`. Those of `target` are its past and its next value."""
    past, future = target[:, :-1], target[:, -1]
    past = past[:, [_varies(column) for column in past.T]]
    # In small steps the next value is almost the last, and the neighbours would hide the difference.
    # Taking off what the past predicts linearly leaves the true quantity as it is.
    predictors = np.column_stack([np.ones(len(past)), _z_scores(past)])
    residual = future - predictors @ np.linalg.lstsq(predictors, future)[0]
    bits, varying = np.zeros(sources.shape[1]), [_varies(column) for column in sources.T]
    if any(varying) and np.ptp(residual) > _ROUNDING * np.abs(future).max():
        given = _standardised(past, rng) if past.size else None
        columns = _standardised(sources[:, varying], rng)
        bits[varying] = _bits(_standardised(residual, rng), columns, k=NEIGHBORS, cond=given)
    return bits


def _bits(signal: FloatArray, columns: NDArray[Any], **options: Any) -> FloatArray:
    return estimate_mi(signal, columns, preprocess=False, **options)[0] / math.log(2)


def _beside_shuffles(name: str, bits: FloatArray, coords: dict[str, Any], attrs: dict[str, Any]) -> Dataset:
    variables = {
        name: ([*coords], bits[..., 0], {"units": "bits"}),
        "shuffled": ([*coords, "shuffle"], bits[..., 1:], {"units": "bits"}),
    }
    return Dataset(variables, coords, attrs)


def _one_network(data: Dataset, variable: Variable) -> Any:
    trace = find(data, variable, "variable", trace=True)
    if trace.sizes.get("winner", 1) > 1:
        raise InputError("data", "each winner has neurons of its own; choose one, as in data.isel(winner=0)")
    for dim in json.loads(data.attrs.get("shared_noise", "[]")):
        if trace.sizes.get(dim, 1) > 1:
            remedy = "record again with shared_noise=False (--no-shared-noise)"
            raise InputError(
                "data", f"each {dim} got the same noise, which would pass for information; {remedy}"
            )
    return trace


def _are_enough(labels: NDArray[Any], neighbors: int) -> bool:
    if len(labels) < max(MIN_EPISODES, neighbors + 1):
        return False
    if is_number(labels):
        return bool(np.isfinite(labels).all()) and _varies(labels)
    counts = np.unique(labels, return_counts=True)[1]
    return len(counts) > 1 and counts.min() > neighbors


def _varies(values: NDArray[Any]) -> bool:
    return bool(values.std() > 0 and np.ptp(values) > 0)


def _standardised(values: NDArray[Any], rng: np.random.Generator) -> FloatArray:
    # Equal values must be told apart. ennemi's own jitter is so small that many of them give -inf.
    return _z_scores(values) + rng.normal(0, _JITTER, values.shape)


def _z_scores(values: NDArray[Any]) -> FloatArray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def _check_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if not isinstance(count, Integral) or int(count) < 1:
            raise InputError(name, f"give a whole number of 1 or more, not {count!r}")
