import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evowalk.core.errors import CancelledError
from evowalk.core.execution.workers import Workers


@given(st.integers(0, 3000), st.integers(1, 7), st.floats(0, 0.01), st.integers(1, 64))
def test_the_pieces_cover_each_item_once(count, threads, seconds_each, granule):
    pieces = []
    Workers(threads).run(lambda start, stop: pieces.append((start, stop)), count, seconds_each, granule)
    covered = np.concatenate([np.arange(start, stop) for start, stop in sorted(pieces)])
    np.testing.assert_array_equal(covered, np.arange(count))
    assert all(start % granule == 0 for start, _ in pieces)


def test_a_cancel_abandons_the_rest_of_the_batch():
    done = []

    def pause():
        if len(done) == 3:
            raise CancelledError

    with pytest.raises(CancelledError):
        Workers(1, pause).run(lambda start, stop: done.append(start), 1000, 1.0)
    assert done == [0, 1, 2]
