"""The pinned histories, with the kernels compiled afresh for other x86-64 processors."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

HERE = Path(__file__).parent
AVX2 = "+avx,+avx2,+fma"

pytestmark = [
    pytest.mark.skipif(not binding.get_host_cpu_features().get("avx2"), reason="needs x86-64 with AVX2"),
    pytest.mark.timeout(900),
]


@pytest.fixture
def python_on(tmp_path):
    def run(processor, features, *arguments):
        target = {
            "NUMBA_CPU_NAME": processor,
            "NUMBA_CPU_FEATURES": features,
            "NUMBA_CACHE_DIR": str(tmp_path),
        }
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=os.environ | target, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    ("processor", "features", "lanes"),
    [
        ("x86-64", "+avx,+fma", 4),
        # We see the first mention of AVX-512 and LLVM heeds the last, so eight lanes run as pairs of four.
        ("haswell", f"{AVX2},+avx512f,-avx512f", 8),
    ],
)
def test_every_history_is_the_same(python_on, processor, features, lanes):
    shown = python_on(
        processor, features, "-c", "from evowalk.core.compilation.simd import LANES; print(LANES)"
    )
    assert int(shown.stdout) == lanes
    files = HERE / "test_pinned_histories.py", HERE / "test_same_bits.py", HERE / "test_lab_histories.py"
    done = python_on(processor, features, "-m", "pytest", "-q", "-k", "history_that_it_gave", *files)
    assert done.returncode == 0, done.stdout


def test_without_fused_multiply_add_a_history_differs(python_on):
    test = f"{HERE / 'test_pinned_histories.py'}::test_a_seed_gives_the_history_that_it_gave[de-oscillator]"
    done = python_on("x86-64", "+avx", "-m", "pytest", "-q", test)
    assert "AssertionError" in done.stdout
