"""Kernels that a new process loads from the cache, without numba's compiler."""

import subprocess
import sys

import pytest
from servers import EVOWALK

SCRIPT = """
import sys
import numpy as np
from evowalk.core.compilation import jit

jit.is_ours = lambda module: True  # Only evowalk's own kernels are cached.

@jit.kernel
def allocate(matrix):
    return np.dot(matrix, matrix[0])[0] + len([1, 2]) + {1: 2.0}[1] + 0 * np.random.random()

@jit.kernel
def look_up():
    return {"a": 1.0, "bb": 2.0}["bb"]

print(allocate(np.eye(2)), "numba.np.random.generator_methods" in sys.modules, look_up())
"""


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--angle-sensor", "--score=steady"],
        ["--task=oscillator", "--algorithm=cea"],
        ["--task=oscillator", "--target={kind='sine', period=30}"],
        ["--task=gym"],
    ],
    ids=str,
)
def test_a_second_search_compiles_nothing(options):
    command = [*EVOWALK, "search", "--max-generations=3", "--seed=0", *options]
    _, second = (subprocess.run(command, capture_output=True, text=True, check=True) for _ in range(2))
    assert "generation 3" in second.stderr
    assert "Compiling" not in second.stderr


def test_they_give_what_they_gave_when_compiled(tmp_path):
    (tmp_path / "main.py").write_text(SCRIPT)
    runs = [subprocess.check_output([sys.executable, "main.py"], cwd=tmp_path, text=True) for _ in range(2)]
    assert [run.split() for run in runs] == [["5.0", "True", "2.0"], ["5.0", "False", "2.0"]]
