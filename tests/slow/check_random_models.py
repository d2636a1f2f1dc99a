"""More of the random code that `test_language.py` tries."""

import pytest
from model_snippets import assert_compiles_to_the_same
from random_code import random_snippet


@pytest.mark.parametrize("seed", range(5, 25))
def test_random_code_compiles(seed):
    assert_compiles_to_the_same(random_snippet(seed)[0])
