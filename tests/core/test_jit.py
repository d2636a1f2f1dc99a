import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evowalk.core.compilation.jit import kernel

HELPER = """
from evowalk.core.compilation.jit import inlined

@inlined
def value():
    return {}
"""
MAIN = """
import helper
from evowalk.core.compilation.jit import kernel

@kernel
def read():
    return helper.value()

print(read())
"""


def test_a_users_kernel_follows_a_module_that_it_inlines(tmp_path):
    def run():
        return subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path, text=True).split()

    (tmp_path / "main.py").write_text(MAIN)
    (tmp_path / "helper.py").write_text(HELPER.format(1))
    assert run() == ["1"]
    (tmp_path / "helper.py").write_text(HELPER.format(2))
    assert run() == ["2"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Define a kernel anew, as another process would. Return its answer, and whether it was cached."""
    monkeypatch.setitem(sys.modules, "evowalk.scaling", sys.modules[__name__])
    path = tmp_path / "script.py"
    path.write_text("@kernel\ndef scaled(x):\n    return x * FACTOR\n")

    def run(factor=3, file=path, module="evowalk.scaling"):
        names = {"__name__": module, "kernel": kernel, "FACTOR": factor}
        exec(compile(path.read_text(), file, "exec"), names)
        return names["scaled"](2), bool(names["scaled"].stats.cache_hits), names["scaled"].stats.cache_path

    return run


def cache_file(run):
    answer, cached, folder = run()
    assert (answer, cached, run()[:2]) == (6, False, (6, True))
    [file] = Path(folder).glob("*.nbc")
    return file


def test_a_damaged_cache_costs_one_compile(run):
    file = cache_file(run)
    whole = file.read_bytes()
    garbage = np.random.default_rng(0).bytes(len(whole))
    holed = [whole[:at] + bytes(512) + whole[at + 512 :] for at in (0, 512, len(whole) // 2)]
    for damaged in (b"", whole[: len(whole) // 2], garbage, *holed):
        file.write_bytes(damaged)
        assert [run()[:2], run()[:2]] == [(6, False), (6, True)]


def test_a_cache_that_cannot_be_written_costs_a_compile_each_time(run):
    file = cache_file(run)
    file.unlink()
    file.mkdir()
    assert [run()[:2], run()[:2]] == [(6, False)] * 2
    assert list(file.parent.iterdir()) == [file]


def test_a_users_kernel_follows_its_constants_and_needs_no_file(run):
    assert [run(3, module=__name__)[0], run(4, module=__name__)[0], run(5, "<cell>", __name__)[0]] == [
        6,
        8,
        10,
    ]
