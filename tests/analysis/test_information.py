"""Both estimators, on signals whose information is known in closed form."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import zscore
from xarray import Dataset

import evowalk
from evowalk import InputError
from evowalk.analysis.figures.information import information_figure, transfer_figure


def record(outputs, **conditions):
    coords = {"time": np.arange(outputs.shape[1]) / 10, "neuron": list("abc")[: outputs.shape[2]]}
    coords |= {name: ("trial", values) for name, values in conditions.items()}
    return Dataset({"neuron_output": (("trial", "time", "neuron"), outputs)}, coords)


def driven(episodes, steps, memory=0.5, scale=1.0):
    """`a` is white noise. `b` takes it in a step later, with as much noise of its own: half a bit."""
    a, noise = np.random.default_rng(0).normal(size=(2, episodes, steps))
    b = lfilter([scale], [1, -memory], lfilter([0, 1], [1], a) + noise)
    return np.stack([a, b], axis=-1)


SHAPES = np.array(["circle", "diamond"] * 200)


def test_correlated_gaussians_have_their_known_information():
    rng, correlation = np.random.default_rng(0), np.array([0, 0.5, 0.9])
    size = zscore(rng.normal(size=1000))
    outputs = correlation * size[:, None, None] + np.sqrt(1 - correlation**2) * rng.normal(size=(1000, 4, 3))
    found = evowalk.mutual_information(record(outputs, size=size), "size", shuffles=1, resolution=0)
    known = -np.log2(1 - correlation**2) / 2
    assert found["information"].mean("time").values == pytest.approx(known, abs=0.06)
    assert found["shuffled"].mean() == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("labels", [SHAPES, SHAPES == "circle", (SHAPES == "circle") * 1e-30])
def test_two_kinds_give_up_to_a_bit_however_they_are_written(labels):
    # Means two deviations apart are a Gaussian channel with binary input at 0 dB, which carries 0.486 bits.
    noise = np.random.default_rng(0).normal(size=(400, 8, 3))
    outputs = np.array([0, 2, 12]) * (SHAPES == "circle")[:, None, None] + noise
    found = evowalk.mutual_information(record(outputs, shape=labels), "shape", shuffles=1, resolution=0)
    assert found["information"].mean("time").values == pytest.approx([0, 0.486, 1], abs=0.05)


def test_a_difference_far_below_the_resolution_tells_nothing():
    outputs = np.array([1, 1e-30, 0]) * (SHAPES == "circle")[:, None, None]
    data = record(outputs, shape=SHAPES)
    for resolution, known in ((0.01, [1, 0, 0]), (0, [1, 1, 0])):
        found = evowalk.mutual_information(data, "shape", shuffles=1, resolution=resolution)
        assert found["information"].values.ravel() == pytest.approx(known, abs=0.1)


def test_each_time_uses_the_episodes_that_still_run():
    outputs = np.tile((SHAPES == "circle")[:, None, None], (1, 4, 1)).astype(float)
    outputs[:, 0], outputs[200:, 2:], outputs[6:, 3] = 0.5, np.nan, np.nan
    found = evowalk.mutual_information(record(outputs, shape=SHAPES), "shape", shuffles=3)
    assert found["information"].values[0] == pytest.approx([0, 1, 1, np.nan], abs=0.01, nan_ok=True)
    (axes,) = information_figure(found).axes
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), found["information"][0])
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == found["shuffled"].max()


@pytest.mark.parametrize(
    ("outputs", "shuffle"),
    [
        (driven(1, 3000), "shifted in time"),
        (driven(1000, 2), "from another episode"),
        (driven(10, 3000, memory=0.999, scale=1e-3), "from another episode"),
    ],
)
def test_transfer_entropy_is_half_a_bit_one_way_and_none_back(outputs, shuffle):
    found = evowalk.transfer_entropy(record(outputs), shuffles=3)
    known = np.array([[np.nan, 0.5], [0, np.nan]])
    assert found["transfer_entropy"].values == pytest.approx(known, abs=0.1, nan_ok=True)
    assert abs(found["shuffled"] + found["bias"]).max() < 0.1
    assert found.attrs["shuffle"] == shuffle


@pytest.mark.parametrize("episodes", [4, 24])
def test_smooth_signals_that_are_unrelated_transfer_nothing(episodes):
    outputs = np.random.default_rng(0).normal(size=(episodes, 700, 2))
    for _ in range(3):
        outputs = lfilter([0.02], [1, -0.98], outputs, axis=1)
    found = evowalk.transfer_entropy(record(outputs[:, 500:]), shuffles=5)
    assert found["bias"].min() > 1
    assert abs(found["transfer_entropy"]).max() < 0.2


def test_transfer_is_found_at_its_lag_in_episodes_of_any_length():
    outputs = driven(40, 100, memory=0)
    outputs[..., 1] = np.roll(outputs[..., 1], 2, axis=1)
    outputs[np.arange(100) > np.arange(20, 100, 2)[:, None]] = np.nan
    early, right = (evowalk.transfer_entropy(record(outputs), lag=lag, shuffles=3) for lag in (1, 3))
    assert [each["transfer_entropy"][0, 1] for each in (early, right)] == pytest.approx([0, 0.5], abs=0.1)
    assert [1, 0] in transfer_figure(right).axes[2].lines[0].get_xydata().tolist()


def test_a_longer_history_explains_away_what_the_target_knew_itself():
    b = lfilter([1], [1, 0, -0.9], np.random.default_rng(0).normal(size=(10, 300)))
    data = record(np.stack([np.roll(b, 1, axis=1), b, 0 * b], axis=-1))
    short, long = (evowalk.transfer_entropy(data, history=each, shuffles=1) for each in (1, 2))
    assert short["transfer_entropy"][0, 1] == pytest.approx(-np.log2(1 - 0.81) / 2, abs=0.15)
    assert long["transfer_entropy"][0, 1] == pytest.approx(0, abs=0.1)
    assert long["transfer_entropy"][2, 1] == long["transfer_entropy"][1, 2] == 0


FEW = record(driven(8, 5), shape=SHAPES[:8], rare=list("aaaaaabb"), same=[1.0] * 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evowalk.mutual_information(FEW, "size"), "about: give one of shape, rare, same, not 'size'"),
        (lambda: evowalk.mutual_information(FEW, "rare"), "at least 4 of each kind"),
        (lambda: evowalk.mutual_information(FEW, "same"), "in which same differs"),
        (lambda: evowalk.mutual_information(FEW, "shape", times=0), "times: give a whole number"),
        (lambda: evowalk.mutual_information(FEW.drop_dims("time"), "shape"), "has no traces"),
        (lambda: evowalk.mutual_information(FEW.expand_dims(winner=2), "shape"), "choose one"),
        (lambda: evowalk.transfer_entropy(FEW), "has 32 moments"),
        (lambda: evowalk.transfer_entropy(FEW, lag=9), "has 0 moments"),
        (lambda: evowalk.transfer_entropy(FEW.sel(neuron="a")), "two or more signals"),
    ],
)
def test_what_cannot_be_estimated_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
