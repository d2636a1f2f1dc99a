import numba
import numpy as np
import pytest
from scipy.special import expit

from evowalk.core.compilation.simd import LANES, aligned, vectors
from evowalk.core.compilation.vector_math import arctan2, sigmoid, sin_cos

RNG = np.random.default_rng(0)
COUNT = 20_000
SIGMOID, SINE, COSINE, ARCTANGENT = range(4)


@numba.njit(error_model="numpy")
def apply_all(rows):
    x, y = rows[0], rows[1]
    rows[SIGMOID] = sigmoid(x)
    rows[SINE], rows[COSINE] = sin_cos(x)
    rows[ARCTANGENT] = arctan2(x, y)


@numba.njit(error_model="numpy")
def apply_to_vectors(pool):
    for start in range(0, len(pool), 4 * LANES):
        apply_all(vectors(pool, start))


def computed(x, y=1.0):
    """Each function's values, after checking that scalars and vectors get the same bits."""
    scalars = np.zeros((len(x), 4))
    scalars[:, 0], scalars[:, 1] = x, y
    pool = aligned(np.empty(scalars.size + LANES))
    pool[:] = scalars.reshape(-1, LANES, 4).transpose(0, 2, 1).ravel()
    apply_to_vectors(pool)
    for rows in scalars:
        apply_all(rows)
    np.testing.assert_array_equal(pool.reshape(-1, 4, LANES).transpose(0, 2, 1).reshape(-1, 4), scalars)
    return scalars.T


def test_sigmoid_is_accurate_in_both_tails():
    x = np.linspace(-60, 60, COUNT)
    np.testing.assert_allclose(computed(x)[SIGMOID], expit(x), rtol=1e-14)


def test_sigmoid_takes_any_argument():
    values = computed([0, 1e3, 1e308, np.inf, -1e3, -1e308, -np.inf, np.nan])[SIGMOID]
    assert values[:4].tolist() == [0.5, 1, 1, 1]
    assert values[4:7] == pytest.approx(0, abs=1e-80)
    assert 0 <= values[7] <= 1


def test_sine_and_cosine_are_accurate_over_a_half_turn():
    angles = np.linspace(-np.pi / 2, np.pi / 2, COUNT)
    np.testing.assert_allclose(
        computed(angles)[[SINE, COSINE]], [np.sin(angles), np.cos(angles)], rtol=0, atol=5e-16
    )


def test_arctangent_is_accurate_at_any_slope():
    y, x = RNG.normal(size=COUNT) * 10 ** RNG.uniform(-3, 3, COUNT), RNG.uniform(0.01, 10, COUNT)
    np.testing.assert_allclose(computed(y, x)[ARCTANGENT], np.arctan2(y, x), rtol=1e-15)
