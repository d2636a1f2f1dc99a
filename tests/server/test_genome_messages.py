import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evowalk import InputError
from evowalk.client.messages import genome_messages, genomes_from
from evowalk.v1.genome_pb2 import Genome


@given(
    arrays(np.float64, st.tuples(st.integers(0, 5), st.integers(0, 40)), elements=st.floats(allow_nan=False))
)
def test_a_batch_converts_as_it_would_number_by_number(genomes):
    plain = [Genome(genes=row) for row in genomes.tolist()]
    assert list(genome_messages(np.asfortranarray(genomes))) == plain
    np.testing.assert_array_equal(genomes_from(plain, genomes.shape[1]), genomes, strict=True)


@pytest.mark.parametrize("lengths", [(3, 2), (3, 2, 4), (3, 0)])
def test_a_genome_of_another_length_is_named_even_if_the_total_is_right(lengths):
    with pytest.raises(InputError, match=f"genome 1 has {lengths[1]} genes"):
        genomes_from([Genome(genes=[0.5] * length) for length in lengths], 3)
