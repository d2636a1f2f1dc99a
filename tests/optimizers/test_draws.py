"""Kernels draw what NumPy draws, and leave the generator where NumPy would."""

import numpy as np
import pytest

from evowalk.optimizers.draws import hold
from evowalk.optimizers.kernels import fill_uniform, mutate


@pytest.mark.parametrize("seed", [0, 1, 2**63])
def test_they_draw_numpys_numbers_between_numpys_own_draws(seed):
    ours, theirs = np.random.default_rng(seed), np.random.default_rng(seed)
    held, (lower, upper), drawn = hold(ours), np.outer([-1e9, 1e9], np.arange(1, 30)), np.empty((3000, 29))
    for _ in range(2):
        fill_uniform(held, lower, upper, drawn)
        assert np.array_equal(drawn, theirs.random(drawn.shape) * (upper - lower) + lower)
        # This leaves half a word in the generator.
        assert ours.integers(9, dtype=np.int32) == theirs.integers(9, dtype=np.int32)
        mutate(np.zeros((1, 29)), np.zeros(3000, int), 0, held, 1e-3, lower, upper, drawn)
        directions, lengths = np.hsplit(theirs.standard_normal((3000, 30)), [29])
        moves = directions / np.linalg.norm(directions, axis=1, keepdims=True) * lengths * 1e-3 * upper
        np.testing.assert_allclose(drawn, moves, rtol=1e-12)
        assert ours.bit_generator.state == theirs.bit_generator.state
        ours.bit_generator.state = theirs.bit_generator.state = np.random.default_rng(7).bit_generator.state
